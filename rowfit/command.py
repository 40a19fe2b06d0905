"""Running a script: flags from its dataclass, recipes, and errors without a traceback."""

import io
import math
import os
import shlex
import signal
import sys
import textwrap
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

import tyro

from rowfit.errors import InputError, require


def run(function: Callable[..., object], settings: type, description: str | None) -> None:
    """Call `function` with the settings that the command line asks for."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A column's name must not crash an old console.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        function(tyro.cli(settings, description=description))
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer rows or columns, or a smaller network.")
    except KeyboardInterrupt:
        print("Stopped. Earlier results are untouched.", file=sys.stderr)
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


def flags_given() -> set[str]:
    """The settings named on the command line, even those set to their default value."""
    flags = (word[2:].partition("=")[0] for word in sys.argv[1:] if word.startswith("--"))
    return {flag.replace("-", "_").removeprefix("no_") for flag in flags}


def changed(settings: Any) -> set[str]:
    """The settings that differ from their defaults: a program's way of giving a flag."""
    return {f.name for f in fields(settings) if getattr(settings, f.name) != f.default}


def differences(before: Any, after: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(after).items() if value != getattr(before, name)}


def override(settings: Any, values: Mapping[str, Any], given: Collection[str], by: str) -> Any:
    """Apply a recipe's values, except where a flag was given, and say what that changed."""
    new = {k: v for k, v in values.items() if k not in given and getattr(settings, k) != v}
    if new:
        say(f"{by} sets {describe(new)}")
    return replace(settings, **new)


def announce(plans: Mapping[str, Mapping[str, Any]]) -> None:
    """Say what each team changes, and what they all do only once."""
    first = next(iter(plans.values()))
    shared = {k: v for k, v in first.items() if all(plan.get(k) == v for plan in plans.values())}
    if shared:
        say(f"Training with {describe(shared)}")
    for name, plan in plans.items():
        if own := {k: v for k, v in plan.items() if k not in shared}:
            say(f"- team {name}: {describe(own)}")


def at_least(settings: Any, least: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        values = value if isinstance(value, tuple) else () if value is None else (value,)
        flag = "--" + name.replace("_", "-")
        require(all(least <= v < math.inf for v in values), f"{flag} must be {least} or more.")


def say(text: str) -> None:
    print(
        textwrap.fill(
            text, 100, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
    )


def describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def quote(text: object) -> str:
    """One word of a command that the user may paste into a shell."""
    word = shlex.quote(str(text))
    if os.name == "nt" and word != str(text):
        return '"' + str(text).replace('"', '""') + '"'
    return word
