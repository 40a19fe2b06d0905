"""A table's columns as numbers, dates and labels, wherever they came from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from rowfit.errors import require
from rowfit.table import cells
from rowfit.table.cells import TEXT, Reading
from rowfit.table.layout import Sheet, read_for_training, read_sheet

Source: TypeAlias = Path | pd.DataFrame
Values = dict[str, np.ndarray]  # by column: numbers, dates as days since 1970, or labels
FEW_ROWS = 100  # With fewer, fetching a frame's columns one by one costs more than all the rest.


@dataclass(frozen=True)
class Table:
    values: Values  # NaN or "" is a blank
    kinds: dict[str, str]  # number, date or category
    readings: dict[str, Reading]  # how each column's cells were understood
    notes: list[str]  # what was left out or had to be interpreted

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def take(self, rows: np.ndarray | slice) -> "Table":
        return replace(self, values={name: column[rows] for name, column in self.values.items()})

    @staticmethod
    def infer(sheet: Sheet, flags: Reading, as_text: Collection[str] = ()) -> "Table":
        """For training: decide what each column holds, and how it is written."""
        frame, readings, notes = cells.read_columns(sheet.cells, sheet.separator, flags, as_text)
        by_dtype = {"f": "number", "M": "date"}
        kinds = {name: by_dtype.get(frame[name].dtype.kind, "category") for name in frame}
        values = {name: _as_values(frame[name]) for name in frame}
        return Table(values, kinds, readings, sheet.notes + notes)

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
        mark, ready = cells.decimal_mark(frame), _ready_numbers(frame)
        values = {}
        for name, theirs in names.items():
            trained, more = readings[name], list[str]()
            if kinds[name] == "number" and theirs in ready:
                values[name] = ready[theirs]
            elif kinds[name] == "number":
                trained = replace(trained, decimal=mark or trained.decimal)
                values[name], more = cells.to_numbers(
                    frame[theirs], flags, trained, sheet.separator
                )
            elif kinds[name] == "date":
                dates, more = cells.to_dates(frame[theirs], flags, trained)
                values[name] = _as_values(dates)
            else:
                values[name] = _as_values(cells.to_labels(frame[theirs]))
            notes += more
        return Table(values, dict(kinds), dict(readings), notes)


def open_sheet(
    source: Source,
    encoding: str = "utf-8",
    *,
    head_only: bool = False,
    names: Sequence[str] = (),  # columns to expect, which help to find a file's header
    keep_text: bool = True,  # False lets a large file of plain numbers arrive as floats
) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return _sheet_of(source.head(0) if head_only else source)
    if keep_text:
        return read_sheet(source, encoding, head_only=head_only, names=names)
    return read_for_training(source, encoding)


def _sheet_of(frame: pd.DataFrame) -> Sheet:
    """A frame whose columns are only numbered has no header, so they go by position."""
    names = [str(name) for name in frame.columns]
    require(names, "The DataFrame has no columns.")
    require(len(set(names)) == len(names), "Two columns have the same name.")
    has_header = list(frame.columns) != list(range(len(names)))
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    texts = [name for name, dtype in frame.dtypes.items() if _is_text(dtype)]
    if texts:
        frame = frame.assign(**{name: frame[name].astype(TEXT).fillna("") for name in texts})
    return Sheet(frame, has_header, ",", [])


def _is_text(dtype: object) -> bool:
    return dtype != np.dtype(object) and pd.api.types.is_string_dtype(dtype)


def _ready_numbers(frame: pd.DataFrame) -> Values:
    if len(frame) >= FEW_ROWS:
        return {}
    plain = frame.select_dtypes(("integer", "floating"), exclude="timedelta")
    block = plain.to_numpy(float, na_value=np.nan).T
    return dict(zip(plain, np.where(np.isinf(block), np.nan, block), strict=True))


def _as_values(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        return (column.to_numpy() - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return column.to_numpy()
