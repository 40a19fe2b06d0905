"""Printing paragraphs and tables."""

import sys
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rowfit.support import watch
from rowfit.support.text import number, visible


def say(text: str) -> None:
    print(wrapped(text))


def wrapped(text: str) -> str:
    return textwrap.fill(
        text, 100, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )


@contextmanager
def optional(what: str) -> Iterator[None]:
    """For work whose failure must not cost the model."""
    try:
        yield
    except Exception as error:
        warn(what, error)


def warn(what: str, error: Exception) -> None:
    reason = " ".join(str(error).split())[:200]
    text = wrapped(f"Warning: {what} failed, and the run goes on. {type(error).__name__}: {reason}")
    print(text)
    watch.tell(text)


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[Any]], most: int = 100, end: str = "\n"
) -> None:
    """Text to the left and figures to the right. A long table is cut after `most` rows."""
    lines = [[_cell(value) for value in row] for row in [header, *rows[:most]]]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    is_text = text_columns(rows, len(header))
    print()
    for line in lines:
        pads = [" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)]
        padded = (c + p if left else p + c for c, p, left in zip(line, pads, is_text, strict=True))
        print("  ".join(padded).rstrip())
    print(f"... and {len(rows) - most:,} more\n" if len(rows) > most else "", end=end)


def text_columns(rows: Sequence[Sequence[Any]], count: int) -> list[bool]:
    """The first column, and any that holds some cell that is no figure."""

    def is_text(cell: Any) -> bool:
        return isinstance(cell, str) and cell.lstrip("-+<")[:1] not in "0123456789"

    return [j == 0 or any(is_text(row[j]) for row in rows) for j in range(count)]


def _cell(value: Any) -> str:
    text = number(value) if isinstance(value, float) else str(value)
    text = "".join(c if c.isprintable() else " " for c in visible(text))
    encoding = sys.stdout.encoding or "utf-8"  # A letter that it lacks is spelled out, and wider.
    return text.encode(encoding, sys.stdout.errors or "strict").decode(encoding)


def _width(text: str) -> int:
    """Chinese and Korean characters take two places on a terminal."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
