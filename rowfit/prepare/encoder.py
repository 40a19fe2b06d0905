"""All that training learns about the columns: from cells to the scaled matrix, always alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pandas as pd

from rowfit.errors import require
from rowfit.files import free_name
from rowfit.prepare.choosing import ID, Choice
from rowfit.prepare.columns import (
    KINDS,
    MAX_LEVELS,
    Category,
    Column,
    Date,
    Number,
    Ratio,
    TimeOfDay,
    is_near_unique,
)
from rowfit.prepare.scaling import Scale, fit_scale, skew
from rowfit.prepare.words import Words, are_telling
from rowfit.table import Reading, Sheet, Table, Values, is_small, name_key
from rowfit.text import listed

FLAGS, FLAG_CELLS = 400, 5_000_000  # A table may have flags up to either limit.


@dataclass(frozen=True)
class Feature:
    """One column of the matrix."""

    name: str
    column: str  # the Column that it comes from
    suffix: str  # which of that column's Parts it is
    role: str
    fill: float  # stands in for a blank
    low: float  # the training range and skew, before scaling
    high: float
    skew: float
    scale: Scale

    @property
    def range(self) -> np.ndarray:
        return self.scale.apply(np.array([self.low, self.high]))


@dataclass(frozen=True)
class Encoder:
    target: str
    columns: list[Column]
    features: list[Feature]
    kinds: dict[str, str]  # of the table's columns that are needed, and of the target
    readings: dict[str, Reading]  # how training read their cells
    positions: list[str] | None  # every column in order, if the table had no header
    left_out: dict[str, str]  # the other columns, each with the reason
    # For a new level of a category: its mean as an intercept and a slope for each feature
    guesses: dict[str, list[float]] = field(default_factory=dict)

    @staticmethod
    def fit(
        table: Table, rows: np.ndarray, choice: Choice, scaling: str, exceptions: Sequence[str]
    ) -> "Encoder":
        """Learn levels, fill values and scales from `rows`. An exception is COLUMN=METHOD."""
        methods = dict(spec.rsplit("=", 1) for spec in exceptions)
        target = table.values[choice.target][rows]
        require(
            np.ptp(target) > 0,
            f"The target {choice.target!r} is {target[0]:g} in every training row, so there is "
            "nothing to predict. Name another column with --target.",
        )
        columns, features, left_out = [], [], dict(choice.left_out)
        taken = {choice.target, *choice.candidates}
        most_flags = _most_flags(table, rows, choice)
        for name in choice.candidates:
            values = {source: table.values[source][rows] for source in choice.sources(name)}
            column = _unfitted(name, table, choice)
            if isinstance(column, Category):
                column = _fit_labels(column, values, target, choice, most_flags)
            else:
                column = column.fit(values, target)
            if isinstance(column, Category) and not (column.levels or column.words):
                left_out[name] = "text that differs in most rows, and whose words tell nothing"
                continue
            if fitted := _fit_features(column, values, methods.get(name, scaling), taken):
                columns.append(column)
                features += fitted
            else:
                left_out[name] = "constant or empty"
        reasons = listed(f"{name} ({why})" for name, why in left_out.items())
        require(columns, f"No column is left to predict {choice.target!r} from. {reasons}".strip())

        needed = {choice.target, *(name for column in columns for name in column.sources)}
        kinds = {name: kind for name, kind in table.kinds.items() if name in needed}
        readings = {name: table.readings[name] for name in kinds}
        for name in (name for name, kind in kinds.items() if kind == "number"):
            readings[name] = replace(readings[name], small=is_small(table.values[name][rows]))
        return Encoder(
            choice.target, columns, features, kinds, readings, choice.positions, left_out
        )

    def transform(self, table: Table) -> np.ndarray:
        """The scaled matrix [rows, features]."""
        matrix = np.empty((len(table), len(self.features)), order="F")
        for column, places in zip(self.columns, self.groups().values(), strict=True):
            parts = {part.suffix: part.values for part in column.expand(table.values)}
            for j in places:
                feature, raw = self.features[j], parts[self.features[j].suffix]
                matrix[:, j] = feature.scale.apply(np.where(np.isnan(raw), feature.fill, raw))
        for j, column in self.by_mean().items() if self.guesses else ():
            if line := self.guesses.get(self.features[j].name):
                new = column.codes(table.values) < 0
                matrix[new, j] = np.clip(line[0] + matrix[new] @ line[1:], *self.features[j].range)
        return matrix

    def unscale(self, matrix: np.ndarray) -> np.ndarray:
        """Back in the columns' own units, where a straight line is still straight."""
        raw = np.empty(matrix.shape, order="F")
        for j, feature in enumerate(self.features):
            raw[:, j] = feature.scale.undo(matrix[:, j])
        return raw

    def groups(self) -> dict[str, list[int]]:
        """The matrix columns that each of the table's columns became."""
        runs = groupby(range(len(self.features)), lambda j: self.features[j].column)
        return {name: list(places) for name, places in runs}

    def by_mean(self) -> dict[int, Category]:
        """The features that are made of targets, a level's mean or words, with their columns."""
        named = {column.name: column for column in self.columns if isinstance(column, Category)}
        return {j: named[f.column] for j, f in enumerate(self.features) if f.role == "mean"}

    def blank_row(self) -> np.ndarray:
        """The matrix row for blank numbers and new levels."""
        fills = (
            1.0 if f.role == "blank" else f.scale.apply(np.array(f.fill)) for f in self.features
        )
        return np.fromiter(fills, float)

    # Finding these columns in a new table

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.kinds if name != self.target]

    @property
    def expected_names(self) -> list[str]:
        """What helps the reader to tell a new file's header from its data."""
        return self.positions[:-1] if self.positions else self.inputs

    def read(self, sheet: Sheet, flags: Reading, with_target: bool = True) -> Table:
        """Read new rows as training read its own. The target is included if it is there."""
        problem = self.lacking(list(sheet.cells))
        require(not problem, problem)
        found = self.match(list(sheet.cells))
        wanted = self.kinds if with_target else self.inputs
        names = {name: found[name] for name in wanted if name in found}
        return Table.read_as(sheet, flags, names, self.kinds, self.readings)

    def match(self, names: list[str]) -> dict[str, str]:
        """Which of a new table's columns is which of ours. Those that it lacks are left out."""
        if self.positions:
            untargeted = [name for name in self.positions if name != self.target]
            ours = untargeted if len(names) == len(untargeted) else self.positions
            return dict(zip(ours, names, strict=True)) if len(ours) == len(names) else {}
        found = {name: name for name in self.kinds.keys() & set(names)}
        if len(found) < len(self.kinds) and len(found) < len(names):
            spare = {name_key(name): name for name in names if name not in found}
            found = {n: spare[name_key(n)] for n in self.kinds if name_key(n) in spare} | found
        return found

    def lacking(self, names: list[str]) -> str:
        """Why a table with these columns can't be predicted, or "" if it can."""
        found = self.match(names)
        missing = [name for name in self.inputs if name not in found]
        if missing and self.positions:
            return (
                f"The model was trained without a header, so it takes {len(self.positions) - 1} "
                f"columns by position, or one more with the target. These rows have {len(names)}."
            )
        return f"These columns are missing: {', '.join(map(repr, missing))}." if missing else ""


SAVED_TYPES = (Encoder, Feature, Scale, Reading, Number, Ratio, Date, TimeOfDay, Category, Words)


def _unfitted(name: str, table: Table, choice: Choice) -> Column:
    if name in choice.ratios:
        return Ratio(name, False, *choice.ratios[name])
    return (TimeOfDay if table.readings[name].daily else KINDS[table.kinds[name]])(name)


def _most_flags(table: Table, rows: np.ndarray, choice: Choice) -> int | None:
    """Where flags would swamp a large table, the most levels for which a category keeps them."""
    labels = (table.values[n][rows] for n in choice.candidates if table.kinds.get(n) == "category")
    levels = np.sort([min(len(pd.unique(each)), MAX_LEVELS + 1) for each in labels])
    too_many = np.cumsum(levels - 1) > max(FLAGS, FLAG_CELLS / rows.sum())
    return max(2, int(levels[too_many.argmax()]) - 1) if too_many.any() else None


def _fit_labels(
    column: Category, values: Values, target: np.ndarray, choice: Choice, most_flags: int | None
) -> Category:
    """Levels unless most rows have their own, and words wherever there are many levels."""
    labels, name = values[column.name], column.name
    if not is_near_unique(labels) or (name in choice.insisted and name not in choice.texts):
        column = column.fit(values, target, most_flags)
    has_many = len(column.levels) > MAX_LEVELS or not column.levels
    is_guessed = has_many and not re.fullmatch(ID, name) and name not in choice.as_text
    if name in choice.texts or (is_guessed and are_telling(labels, target)):
        return replace(column, words=Words.fit(labels, target))
    return column


def _fit_features(column: Column, values: Values, method: str, taken: set[str]) -> list[Feature]:
    """A feature for each of the column's parts that varies. `taken` collects their names."""
    if method == "auto" and isinstance(column, Date | TimeOfDay | Category):
        method = "linear"
    features = []
    for suffix, role, raw in column.expand(values):
        known = raw[~np.isnan(raw)]
        if len(known) == 0 or known.min() == known.max():
            continue
        fill = float(known.mean() if role in ("flag", "blank", "mean") else np.median(known))
        scale = fit_scale(
            np.where(np.isnan(raw), fill, raw), "none" if role in ("flag", "blank") else method
        )
        name = free_name(column.name + suffix, taken) if suffix else column.name
        taken.add(name)
        figures = fill, float(known.min()), float(known.max()), skew(known)
        features.append(Feature(name, column.name, suffix, role, *figures, scale))
    return features
