"""A table's columns as numbers, dates and labels, wherever they came from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rowfit.errors import require
from rowfit.table.cells import numbers
from rowfit.table.cells.common import Reading, tidy
from rowfit.table.cells.kinds import read_column_as, read_columns
from rowfit.table.layout.sheet import Sheet

Values = dict[str, np.ndarray]  # by column: numbers, dates as days since 1970, or labels
KINDS = {"f": "number", "M": "date", "O": "category"}  # by NumPy's letter for the type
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

    def take(self, rows: np.ndarray | slice) -> Table:
        values = {name: column[rows] for name, column in self.values.items()}
        return replace(self, values=values, lines=self.lines[rows])

    def append(self, other: Table) -> Table:
        """With the rows of `other`, which are blank in any column that it lacks."""
        values = {}
        for name, column in self.values.items():
            blanks = np.full(len(other), "" if column.dtype == object else np.nan, column.dtype)
            values[name] = np.concatenate([column, other.values.get(name, blanks)])
        return replace(self, values=values, lines=np.append(self.lines, other.lines))

    @staticmethod
    def infer(
        sheet: Sheet, flags: Reading, as_text: Collection[str] = (), target: str = ""
    ) -> Table:
        """For training: decide what each column holds, and how it is written."""
        columns, notes = read_columns(sheet.cells, sheet.separator, flags, as_text, target)
        values = {name: _dates_as_days(column.values) for name, column in columns.items()}
        kinds = {name: KINDS[column.values.dtype.kind] for name, column in columns.items()}
        readings = {name: column.reading for name, column in columns.items()}
        values |= _suffixes(sheet.cells, {name: name for name in columns}, values, readings)
        return Table(values, kinds, readings, sheet.notes + notes, sheet.lines, sheet.line_word)

    @staticmethod
    def read_as(
        sheet: Sheet,
        flags: Reading,
        names: Mapping[str, str],  # training's name for a column: the sheet's
        kinds: Mapping[str, str],
        readings: Mapping[str, Reading],
    ) -> Table:
        """For new rows: read each column as training did."""
        values = {} if flags.missing else _ready_numbers(sheet.cells, names, readings)
        columns = {name: sheet.cells[own] for name, own in names.items() if name not in values}
        mark = numbers.decimal_mark(c for name, c in columns.items() if kinds[name] == "number")
        file = Reading(mark, separator=sheet.separator)
        notes = list(sheet.notes)
        for name, column in columns.items():
            read, more = read_column_as(column, kinds[name], flags, readings[name], file)
            values[name] = _dates_as_days(read)
            notes += more
        values |= _suffixes(sheet.cells, names, values, readings)
        return Table(values, dict(kinds), dict(readings), notes, sheet.lines, sheet.line_word)


def _ready_numbers(
    frame: pd.DataFrame, names: Mapping[str, str], readings: Mapping[str, Reading]
) -> Values:
    """The columns of a short frame that are numbers already, and need nothing done to them."""
    if len(frame) >= FEW_ROWS:
        return {}
    plain = frame.select_dtypes(("integer", "floating"), exclude="timedelta")
    ready = dict(zip(plain, numbers.finite(plain.to_numpy(float, na_value=np.nan).T), strict=True))
    simple = (name for name in names if readings[name].unit == "" and not readings[name].missing)
    return {name: ready[names[name]] for name in simple if names[name] in ready}


def _suffixes(
    frame: pd.DataFrame, names: Mapping[str, str], values: Values, readings: Mapping[str, Reading]
) -> Values:
    suffixes = {}
    for name in (name for name in names if readings[name].keeps_suffix):
        key = suffix_key(name)
        require(key not in values, f"Rename the column {key!r}: rowfit needs that name.")
        suffixes[key] = numbers.to_suffixes(tidy(frame[names[name]]), values[name], readings[name])
    return suffixes


def _dates_as_days(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "M":
        return (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return values
