"""Running a script: flags from its dataclass, Ctrl-C, and errors without a traceback."""

import atexit
import codecs
import gc
import inspect
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import tyro

from rowfit.errors import InputError
from rowfit.support import watch
from rowfit.support.text import visible

GARBAGE = 200_000  # new objects between searches; Python's own figure is 700 to 2,000
SPELLINGS = {"θ": "theta", "σ": "sigma", "λ": "lambda", "α": "alpha", "Σ": "sum ", "√": "sqrt "}
SPELLINGS |= {"→": "->", "−": "-", "×": "x", "÷": "/", "²": "^2", "±": "+/-", "…": "..."}


class _Output(io.TextIOWrapper):
    """Standard output that outlives its reader: after `| head`, the run still has work to save."""

    def write(self, text: str) -> int:
        try:
            super().write(text)
            self.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
        return len(text)


class _Shown:
    """A stream that shows escape codes as text. Any name or cell that is printed may hold some."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        start = "\r" if text.startswith("\r") else ""  # That is how a progress bar is redrawn.
        return self.stream.write(start + visible(text.removeprefix(start)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _spell_out(error: Any) -> tuple[str, int]:
    """For a letter that the output's encoding lacks. On Windows, a pipe's is often cp1252."""
    letter = error.object[error.start]
    is_a_line = "\u2500" <= letter <= "\u257f"  # of the boxes in --help
    escaped = " " if is_a_line else letter.encode("unicode_escape").decode()
    return SPELLINGS.get(letter, escaped), error.start + 1


def run(function: Callable[..., object], settings: type, description: str | None) -> None:
    """Call `function` with the settings that the command line asks for."""
    if watch.is_on():  # The script is running again, in a process that is set up already.
        with _as_messages():
            function(tyro.cli(settings, description=description))
        return

    # Python would search TensorFlow's million objects for garbage again and again: as they load,
    # as we train, and at the exit.
    gc.set_threshold(GARBAGE)
    atexit.register(gc.freeze)
    codecs.register_error("spell out", _spell_out)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout = _Output(sys.stdout.buffer, sys.stdout.encoding, "spell out")
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors="spell out")
    # Under pythonw there are no streams.
    output, errors = (stream and _Shown(stream) for stream in (sys.stdout, sys.stderr))
    try:
        asked: Any = tyro.cli(settings, description=description)  # --help has its own colours.
        with _as_messages(), redirect_stdout(output), redirect_stderr(errors):
            if getattr(asked, "watch", False):
                watch.forever(Path(inspect.getfile(function)))
            else:
                function(asked)
    except KeyboardInterrupt:
        sys.stderr.write("Stopped. Earlier results are untouched.\n")
        sys.exit(130)


@contextmanager
def _as_messages() -> Iterator[None]:
    """End with one line where the fault is not in the code."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(visible(f"Error: {error}"))
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer rows or columns, or a smaller network.")
    except Exception as error:
        tf = sys.modules.get("tensorflow")  # It has its own errors for a full disk or memory.
        if not (tf and isinstance(error, tf.errors.OpError)):
            raise
        reason = " ".join(error.message.split("}}")[-1].split())
        sys.exit(visible(f"Error in TensorFlow: {reason}"))


@contextmanager
def stop_on_ctrl_c() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a request to stop, so that the work so far can be saved."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return

    def on_interrupt(*_: object) -> None:
        asked.set()
        watch.end_after_this_run()
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield asked
    finally:
        signal.signal(signal.SIGINT, usual)
