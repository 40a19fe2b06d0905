"""Running a script: flags from its dataclass, Ctrl-C, and errors without a traceback."""

import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tyro

from rowfit.errors import InputError


class _Output(io.TextIOWrapper):
    """Standard output that outlives its reader: after `| head`, the run still has work to save."""

    def write(self, text: str) -> int:
        try:
            super().write(text)
            self.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
        return len(text)


def run(function: Callable[..., object], settings: type, description: str | None) -> None:
    """Call `function` with the settings that the command line asks for."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A column's name must not crash an old console.
        sys.stdout = _Output(sys.stdout.buffer, sys.stdout.encoding, "backslashreplace")
    try:
        function(tyro.cli(settings, description=description))
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer rows or columns, or a smaller network.")
    except KeyboardInterrupt:
        sys.stderr.write("Stopped. Earlier results are untouched.\n")
        sys.exit(130)
    except Exception as error:
        tf = sys.modules.get("tensorflow")  # It has its own errors for a full disk or memory.
        if not (tf and isinstance(error, tf.errors.OpError)):
            raise
        sys.exit("Error in TensorFlow: " + " ".join(error.message.split("}}")[-1].split()))


@contextmanager
def patience() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a request to stop, so that the work so far can be saved."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return

    def on_interrupt(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield asked
    finally:
        signal.signal(signal.SIGINT, usual)
