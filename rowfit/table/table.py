"""A table's columns as numbers, dates and labels, wherever they came from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from rowfit.errors import require
from rowfit.table import cells
from rowfit.table.cells import Reading
from rowfit.table.layout import Sheet, frames, read_sheet

Source: TypeAlias = Path | pd.DataFrame  # or a Polars or Arrow frame
Values = dict[str, np.ndarray]  # by column: numbers, dates as days since 1970, or labels
FEW_ROWS = 100  # With fewer, fetching a frame's columns one by one costs more than all the rest.


def suffix_key(name: str) -> str:
    """Where `Table.values` has a column's suffixes. A file's names never end in a space."""
    return f"{name} (suffix) "


@dataclass(frozen=True)
class Table:
    values: Values  # NaN or "" is a blank. Suffixes that are kept stand under `suffix_key`.
    kinds: dict[str, str]  # number, date or category
    readings: dict[str, Reading]  # how each column's cells were understood
    notes: list[str]  # what was left out or had to be interpreted
    lines: np.ndarray  # where each row stands in its source
    line_word: str

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray | slice) -> "Table":
        values = {name: column[rows] for name, column in self.values.items()}
        return replace(self, values=values, lines=self.lines[rows])

    def append(self, other: "Table") -> "Table":
        """With the rows of `other`, which are blank in any column that it lacks."""
        values = {}
        for name, column in self.values.items():
            blanks = np.full(len(other), "" if column.dtype == object else np.nan, column.dtype)
            values[name] = np.concatenate([column, other.values.get(name, blanks)])
        return replace(self, values=values, lines=np.append(self.lines, other.lines))

    @staticmethod
    def infer(
        sheet: Sheet, flags: Reading, as_text: Collection[str] = (), target: str = ""
    ) -> "Table":
        """For training: decide what each column holds, and how it is written."""
        frame, readings, notes = cells.read_columns(
            sheet.cells, sheet.separator, flags, as_text, [target]
        )
        by_dtype = {"f": "number", "M": "date"}
        kinds = {name: by_dtype.get(frame[name].dtype.kind, "category") for name in frame}
        values = {name: _as_values(frame[name]) for name in frame}
        suffixes = _suffixes(sheet.cells, {name: name for name in frame}, values, readings)
        for name in suffixes:
            require(name not in values, f"Rename the column {name!r}: rowfit needs that name.")
        return Table(
            values | suffixes, kinds, readings, sheet.notes + notes, sheet.lines, sheet.line_word
        )

    @staticmethod
    def read_as(
        sheet: Sheet,
        flags: Reading,
        names: Mapping[str, str],  # training's name for a column: the sheet's
        kinds: Mapping[str, str],
        readings: Mapping[str, Reading],
    ) -> "Table":
        """For new rows: read each column as training did."""
        frame, notes = sheet.cells, list(sheet.notes)
        values = {} if flags.missing else _ready_numbers(frame, names, readings)
        columns = {name: frame[theirs] for name, theirs in names.items() if name not in values}
        mark = cells.decimal_mark({n: c for n, c in columns.items() if kinds[n] == "number"})
        for name, column in columns.items():
            read, more = cells.read_column_as(
                column, kinds[name], readings[name], flags, sheet.separator, mark
            )
            values[name] = _as_values(read)
            notes += more
        values |= _suffixes(frame, names, values, readings)
        return Table(values, dict(kinds), dict(readings), notes, sheet.lines, sheet.line_word)


def open_sheet(
    source: Source,
    encoding: str = "utf-8",
    sheet: str | None = None,
    *,
    head_only: bool = False,
    names: Sequence[str] = (),  # columns to expect, which help to find a file's header
) -> Sheet:
    if frames.is_frame(source):
        frame = frames.to_pandas(source)
        return Sheet.of(frame.head(0) if head_only else frame)
    require(isinstance(source, Path), f"A table is a path or a DataFrame, not {type(source)}.")
    return read_sheet(source, encoding, sheet, head_only=head_only, names=names)


def _ready_numbers(
    frame: pd.DataFrame, names: Mapping[str, str], readings: Mapping[str, Reading]
) -> Values:
    """The columns of a short frame that are numbers already, and need nothing done to them."""
    if len(frame) >= FEW_ROWS:
        return {}
    plain = frame.select_dtypes(("integer", "floating"), exclude="timedelta")
    block = plain.to_numpy(float, na_value=np.nan).T
    ready = dict(zip(plain, np.where(np.isinf(block), np.nan, block), strict=True))
    simple = (name for name in names if readings[name].unit == "" and not readings[name].missing)
    return {name: ready[names[name]] for name in simple if names[name] in ready}


def _suffixes(
    frame: pd.DataFrame, names: Mapping[str, str], values: Values, readings: Mapping[str, Reading]
) -> Values:
    return {
        suffix_key(name): cells.to_suffixes(frame[theirs], values[name], readings[name])
        for name, theirs in names.items()
        if readings[name].keeps_suffix
    }


def _as_values(column: pd.Series | np.ndarray) -> np.ndarray:
    values = np.asarray(column)
    if values.dtype.kind == "M":
        return (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return values
