"""What the readers of numbers, dates and labels share: their settings, and looking at a column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rowfit.errors import InputError

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


@dataclass(frozen=True)
class Reading:
    """How to read ambiguous cells: as the user's flags say, or as training read a column."""

    decimal: str | None = None  # "." or ","
    date_format: str | None = None  # for strptime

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


def sample_of(column: pd.Series, size: int) -> list[str]:
    step = max(1, len(column) // size)
    if len(column) > 100_000:  # Arrow would copy the whole column to take rows from it.
        return [column.array[i] for i in range(0, len(column), step)]
    return column.array[::step].tolist()


def contains(column: pd.Series, character: str) -> bool:
    """Search the bytes behind a text column, which is far quicker than looking cell by cell."""
    text = pa.array(column.array)
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    if len(column) < 100:
        return any(character in cell for cell in text.drop_null().to_pylist())
    return any(character.encode() in bytes(chunk.buffers()[2] or b"") for chunk in chunks)


def report_unreadable(column: pd.Series, bad: dict[str, int], n_good: int, what: str) -> list[str]:
    """A note on the `bad` cells (text: count), or an error if they are most of the column."""
    if not bad:
        return []
    n_bad = sum(bad.values())
    found = f"{n_bad:,} of {n_bad + n_good:,} cells, like {next(iter(bad))[:40]!r}"
    if n_bad > n_good and n_bad + n_good > 3:
        raise InputError(f"Column {column.name!r} should hold {what}, but {found}, do not.")
    return [Unread(f"Column {column.name!r}: left blank {found}, that can't be read as {what}.")]
