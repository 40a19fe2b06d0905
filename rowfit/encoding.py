"""From a table's columns to the scaled matrix that a model sees, the same way every time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rowfit import cells
from rowfit.cells import Reading
from rowfit.columns import Column
from rowfit.errors import require
from rowfit.reading import name_key
from rowfit.scaling import Scale

Values = dict[str, np.ndarray]  # by column: numbers, dates as days since 1970, or labels


@dataclass(frozen=True)
class Feature:
    """One column of the matrix."""

    name: str
    column: str  # the Column that it comes from
    part: str  # which of that column's numbers it is
    is_flag: bool  # 0 or 1, and left unscaled
    fill: float  # stands in for a blank
    low: float  # the training range and skew, before scaling
    high: float
    skew: float
    scale: Scale


@dataclass(frozen=True)
class Encoding:
    target: str
    columns: list[Column]
    features: list[Feature]
    kinds: dict[str, str]  # of the table's columns that are needed, and of the target
    readings: dict[str, Reading]  # how training settled ambiguous numbers and dates
    positions: list[str] | None  # every column in order, if the table had no header

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.kinds if name != self.target]

    @property
    def expected_names(self) -> list[str]:
        """What helps the reader to tell a new file's header from its data."""
        return self.positions[:-1] if self.positions else self.inputs

    def match(self, names: list[Any]) -> dict[str, Any]:
        """Which of a new table's columns is which of ours. Those that it lacks are left out."""
        if self.positions:
            untargeted = [name for name in self.positions if name != self.target]
            ours = untargeted if len(names) == len(untargeted) else self.positions
            return dict(zip(ours, names, strict=True)) if len(ours) == len(names) else {}
        found = {name: name for name in self.kinds.keys() & set(names)}
        if len(found) < len(self.kinds) and len(found) < len(names):
            spare = {name_key(str(name)): name for name in names if name not in found}
            found = {n: spare[name_key(n)] for n in self.kinds if name_key(n) in spare} | found
        return found

    def lacking(self, names: list[Any]) -> str:
        """Why a table with these columns can't be predicted, or "" if it can."""
        found = self.match(names)
        missing = [name for name in self.inputs if name not in found]
        if missing and self.positions:
            return (
                f"The model was trained without a header, so it takes {len(self.positions) - 1} "
                f"columns by position, or one more with the target. These rows have {len(names)}."
            )
        return f"These columns are missing: {', '.join(map(repr, missing))}." if missing else ""

    def read(
        self, frame: pd.DataFrame, flags: Reading, separator: str = ",", with_target: bool = True
    ) -> tuple[Values, list[str]]:
        """Read new rows as training read its own. The target is included if it is there."""
        require(frame.columns.is_unique, "Two columns have the same name.")
        found = self.match(list(frame.columns))
        problem = self.lacking(list(frame.columns))
        require(not problem, problem)
        mark = cells.decimal_mark(frame)
        values, notes = {}, []
        if len(frame) < 100:  # Then fetching each column would cost more than all the rest.
            plain = frame.select_dtypes("number")
            block = plain.to_numpy(float, na_value=np.nan).T
            ready = dict(zip(plain, np.where(np.isinf(block), np.nan, block), strict=True))
            numbers = (name for name in found if self.kinds.get(name) == "number")
            values = {name: ready[found[name]] for name in numbers if found[name] in ready}
        for name, kind in self.kinds.items():
            if name in values or name not in found or (name == self.target and not with_target):
                continue
            column, trained = frame[found[name]], self.readings[name]
            if kind == "number":
                trained = replace(trained, decimal=mark or trained.decimal)
                values[name], more = cells.to_numbers(column, flags, trained, separator)
            elif kind == "date":
                dates, more = cells.to_dates(column, flags, trained)
                values[name] = as_values(dates)
            else:
                values[name], more = as_values(cells.to_labels(column)), []
            notes += more
        return values, notes

    def encode(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The scaled matrix [rows, features], and which rows lie outside what training saw."""
        rows = len(values[self.inputs[0]])
        matrix, outside = np.empty((rows, len(self.features)), order="F"), np.zeros(rows, bool)
        columns = {column.name: column for column in self.columns}
        current, numbers = None, {}
        for j, feature in enumerate(self.features):
            if feature.column != current:
                current, numbers = feature.column, columns[feature.column].expand(values)
            raw = numbers[feature.part]
            unknown = np.isnan(raw)
            if columns[current].kind == "category":
                outside |= unknown
            elif not feature.is_flag:
                outside |= (raw < feature.low) | (raw > feature.high)
            matrix[:, j] = feature.scale.apply(np.where(unknown, feature.fill, raw))
        return matrix, outside

    def unscale(self, matrix: np.ndarray) -> np.ndarray:
        """Back in the columns' own units, where a straight line is still straight."""
        raw = np.empty(matrix.shape, order="F")
        for j, feature in enumerate(self.features):
            raw[:, j] = feature.scale.undo(matrix[:, j])
        return raw

    def groups(self) -> dict[str, list[int]]:
        """The matrix columns that each of the table's columns became."""
        groups: dict[str, list[int]] = {}
        for j, feature in enumerate(self.features):
            groups.setdefault(feature.column, []).append(j)
        return groups

    @staticmethod
    def from_json(saved: Mapping[str, Any]) -> "Encoding":
        return Encoding(
            saved["target"],
            [Column(**column) for column in saved["columns"]],
            [Feature(**{**f, "scale": Scale(**f["scale"])}) for f in saved["features"]],
            saved["kinds"],
            {name: Reading(**reading) for name, reading in saved["readings"].items()},
            saved["positions"],
        )


def as_values(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        return (column.to_numpy() - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return column.to_numpy()
