"""What the readers of numbers, dates and labels share: their settings, and looking at a column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rowfit.errors import InputError

IS_OLD = pd.__version__.startswith("2.2.")  # as on Colab, where this type has another name
TEXT = pd.StringDtype("pyarrow_numpy") if IS_OLD else pd.StringDtype("pyarrow", na_value=np.nan)


@dataclass(frozen=True)
class Reading:
    """How to read cells: as the user's flags say, or as training read a column."""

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


class Unread(str):
    """A note on cells that became blanks. A program gets these as warnings."""


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of the distinct cells, so that each is parsed only once."""
    if len(column) == 1:
        cell = column.array[0]
        return np.zeros(1, dtype=int), ["" if pd.isna(cell) else cell]
    codes, uniques = column.array.factorize()
    cells = [*(uniques.tolist() if column.dtype == TEXT else uniques), ""]
    return codes % len(cells), cells  # A missing value's code is -1, which becomes the "".


def sample_of(column: pd.Series, size: int) -> list[Any]:
    step = max(1, len(column) // size)
    if len(column) > 100_000:  # Arrow would copy the whole column to take rows from it.
        cells = [column.array[i] for i in range(0, len(column), step)]
    else:
        cells = column.array[::step].tolist()
    return [cell if isinstance(cell, str) or not pd.isna(cell) else "" for cell in cells]


def tidy(column: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """A frame's column as the readers expect it, with the `missing` codes made blanks."""
    if column.dtype == object:
        holds = pd.api.types.infer_dtype(column)
        if holds in ("string", "empty"):
            column = column.astype(TEXT)
        elif holds.startswith("mixed"):
            column = column.map(lambda cell: cell if isinstance(cell, Hashable) else str(cell))
    elif column.dtype != TEXT and column.dtype.kind in "OUS" and column.dtype != "category":
        column = column.astype(TEXT)
    if column.dtype.kind == "c":
        raise InputError(f"Column {column.name!r} holds complex numbers.")
    if missing and column.dtype.kind == "O":
        column = column.mask(column.astype(TEXT).str.strip().isin(missing))
    return column


def contains(column: pd.Series, character: str) -> bool:
    """Search the bytes behind a text column, which is far quicker than looking cell by cell."""
    text = pa.array(column.array)
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    if len(column) < 100:
        return any(character in cell for cell in text.drop_null().to_pylist())
    return any(character.encode() in bytes(chunk.buffers()[2] or b"") for chunk in chunks)


def report_unreadable(name: str, bad: dict[str, int], n_good: int, what: str) -> list[str]:
    """A note on the `bad` cells (text: count), or an error if they are most of the column."""
    if not bad:
        return []
    n_bad = sum(bad.values())
    found = f"{n_bad:,} of {n_bad + n_good:,} cells, like {next(iter(bad))[:40]!r}"
    if n_bad > n_good and n_bad + n_good > 3:
        raise InputError(f"Column {name!r} should hold {what}, but {found}, do not.")
    return [Unread(f"Column {name!r}: left blank {found}, that can't be read as {what}.")]
