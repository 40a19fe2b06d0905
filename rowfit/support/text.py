"""Figures, names and commands as people read them."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

ON_WINDOWS = os.name == "nt"
# What a terminal obeys, apart from tabs and line ends. The last two reverse the text.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, with thousands separators and rarely an exponent."""
    if not math.isfinite(value):
        return "-"
    if value == 0 or not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def signed(value: float, digits: int = 4) -> str:
    return f"+{number(value, digits)}" if value > 0 else number(value, digits)


def brief(value: float, digits: int = 4) -> str:
    """Without trailing zeros, and without a separator where it may be a year."""
    text = number(value, digits)
    if "." in text and "e" not in text:
        text = text.rstrip("0").rstrip(".")
    return text if abs(value) >= 10_000 else text.replace(",", "")


def describe(values: Mapping[str, Any]) -> str:
    """Settings, with a list written as its flag takes it: hidden_units=64 64"""
    return ", ".join(f"{name}={words(value)}" for name, value in values.items())


def words(value: Any) -> str:
    return " ".join(map(str, value)) or "()" if isinstance(value, tuple) else str(value)


def listed(items: Iterable[object], most: int = 10) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def visible(text: str) -> str:
    """With escape codes spelled out, so that a terminal shows them and doesn't obey them."""
    return CONTROL.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def quote(text: object) -> str:
    """One word of a command that the user may paste into a shell: on Windows, PowerShell."""
    word = str(text)
    if not ON_WINDOWS:
        return shlex.quote(word)
    if re.fullmatch(r"[\w\\/:.-]+", word):
        return word
    return "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"  # It takes curly quotes for quotes too.


def command(*parts: object) -> str:
    line = " ".join(map(quote, parts))
    return f"& {line}" if ON_WINDOWS and line.startswith("'") else line
