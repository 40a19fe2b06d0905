"""What the readers of cells share: their settings, looking at a column, and a cell's spelling."""

import math
import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rowfit.errors import InputError, require

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
BLANK = re.compile(
    r"|[-–—?.]+|n/?a|n\.a\.?|<na>|nat|null|none|nil|missing|\\n|[-+]?(nan|inf|infinity|∞)"
    r"|#(n/a|name\?|(div/0|value|ref|num|null)!)",
    re.IGNORECASE,
)
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), "True")
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), "False")
LONGEST_VALUE = 100  # characters, in a number or a date
LONG_COLUMN = 1000  # rows, from which Arrow is quicker than parsing each distinct cell


@dataclass(frozen=True)
class Reading:
    """How to read cells: as the user's flags say, as a file shows, or as training read a column."""

    decimal: str | None = None  # "." or ","
    date_format: str | None = None  # for strptime
    missing: list[str] = field(default_factory=list)  # codes that stand for a blank
    separator: str = ""  # of the file that showed the decimal mark
    unit: str | None = None  # such as "kg" or "%"; "" for plain numbers; None if it wasn't recorded
    currency: str = ""
    factors: dict[str, float] = field(default_factory=dict)  # of units that this column settles
    small: bool = False  # whether the numbers are shares, or 0 and 1
    daily: bool = False  # whether they are times of day
    remarks: list[str] = field(default_factory=list)  # such as "(est.)": they change no number
    keeps_suffix: bool = False  # whether what follows the number is kept beside it, as a label
    zone: str = ""  # of the times: "local", "UTC" or "offset"; "" if it wasn't recorded
    former_rules: bool = True  # whether cells mean what they did in formats 1 and 2

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is either . or , and not {self.decimal!r}.")


class Parsed(NamedTuple):
    """A column that has been read."""

    values: np.ndarray  # floats, datetime64 or labels
    reading: Reading
    notes: list[str]


class Unread(str):
    """A note on cells that became blanks. A program gets these as warnings."""


def report_unreadable(name: str, bad: dict[str, int], n_good: int, what: str) -> list[str]:
    """A note on the `bad` cells (text: count), or an error if they are most of the column."""
    if not bad:
        return []
    n_bad = sum(bad.values())
    found = f"{n_bad:,} of {n_bad + n_good:,} cells, like {next(iter(bad))[:40]!r}"
    if n_bad > n_good and n_bad + n_good > 3:
        raise InputError(f"Column {name!r} should hold {what}, but {found}, do not.")
    return [Unread(f"Column {name!r}: left blank {found}, that can't be read as {what}.")]


def tidy(column: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """A frame's column as the readers expect it, with the `missing` codes made blanks."""
    require(column.dtype.kind != "c", f"Column {column.name!r} holds complex numbers.")
    if column.dtype == object:
        holds = pd.api.types.infer_dtype(column)
        if holds in ("string", "empty"):
            column = column.astype(TEXT)
        elif holds.startswith("mixed"):
            column = column.map(lambda cell: cell if isinstance(cell, Hashable) else str(cell))
    elif column.dtype != TEXT and column.dtype.kind in "OUS" and column.dtype != "category":
        column = column.astype(TEXT)
    if missing and column.dtype.kind == "O":
        column = column.mask(column.astype(TEXT).str.strip().isin(missing))
    return column


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of the distinct cells, so that each is parsed only once."""
    if len(column) == 1:
        cell = column.array[0]
        return np.zeros(1, dtype=int), ["" if pd.isna(cell) else cell]
    codes, uniques = column.array.factorize()
    cells = [*(uniques.tolist() if column.dtype == TEXT else uniques), ""]
    return codes % len(cells), cells  # A missing value's code is -1, which becomes the "".


def sample_of(column: pd.Series, size: int) -> list[Any]:
    """The filled cells among about `size` evenly spaced ones."""
    step = max(1, len(column) // size)
    if len(column) > 100_000:  # Arrow would copy the whole column to take rows from it.
        cells = [column.array[i] for i in range(0, len(column), step)]
    else:
        cells = column.array[::step].tolist()
    return [cell for cell in cells if (cell if isinstance(cell, str) else not pd.isna(cell))]


def to_labels(column: pd.Series) -> np.ndarray:
    """Category names, spelled the same whether a file or a frame supplied them."""
    codes, cells = distinct(column)
    return np.array([label_of(cell) for cell in cells], dtype=object)[codes]


def label_of(cell: Any) -> str:
    if isinstance(cell, str) and cell.isascii() and cell.isalnum() and cell[-1] not in "eE":
        return cell  # It is tidy already, and neither true nor false.
    if isinstance(cell, float | np.floating) and math.isfinite(cell) and cell == int(cell):
        return str(int(cell))
    text = _clean(str(cell))
    if isinstance(cell, date):
        return text.removesuffix(" 00:00:00")
    if text.lower() in ("true", "false"):
        return text.capitalize()
    return text.partition(".")[0] if re.fullmatch(r"-?\d+\.0+", text) else text


def _clean(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def parsable(text: str) -> str:
    """All that a pattern for numbers or dates may see, so that a long cell can't make one slow."""
    text = _clean(text)
    return text if len(text) <= LONGEST_VALUE else ""


def is_blank(cell: Any) -> bool:
    return bool(BLANK.fullmatch(label_of(cell)))


def truth_of(label: str) -> str:
    """The label True or False for any usual spelling of those, and otherwise an empty one."""
    return TRUTHS.get(label.lower(), "")


def hour_of(hour: str, half: str) -> int:
    """From 0 to 23, given "am" or "pm"."""
    if not half:
        return int(hour or 0)
    return int(hour) % 12 + (12 if half[0] in "pP" else 0)


def words_of(name: str) -> str:
    """A column's name as lower-case words, to search for what it says."""
    return re.sub("(?<=[a-z])(?=[A-Z])|[_.-]", " ", str(name)).lower()
