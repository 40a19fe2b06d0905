"""All that training learns about the columns: from cells to the scaled matrix, always alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from rowfit.errors import require
from rowfit.prepare.choosing import Choice
from rowfit.prepare.columns import (
    Category,
    Column,
    Date,
    Number,
    Ordinary,
    Product,
    Ratio,
    TimeOfDay,
)
from rowfit.prepare.features import Feature, fit_features, fit_labels, flag_limit, unfitted
from rowfit.prepare.scaling import Scale
from rowfit.prepare.words import Words
from rowfit.table import Reading, Sheet, Table, Values, is_small, name_key
from rowfit.text import listed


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
        require(len(target), f"No training row has a usable {choice.target}.")
        require(
            np.ptp(target) > 0,
            f"The target {choice.target!r} is {target[0]:g} in every training row, so there is "
            "nothing to predict. Name another column with --target.",
        )
        columns, features, left_out = [], [], dict(choice.left_out)
        taken = {choice.target, *choice.candidates}
        most_flags = flag_limit(table, rows, choice)
        for name in choice.candidates:
            values = {key: own[rows] for key, own in choice.values(table, name).items()}
            column = unfitted(name, table, choice)
            if isinstance(column, Category):
                column = fit_labels(column, values, target, choice, most_flags)
            else:
                column = column.fit(values, target)
            if isinstance(column, Category) and not (column.levels or column.words):
                left_out[name] = "text that differs in most rows, and whose words tell nothing"
                continue
            if fitted := fit_features(column, values, methods.get(name, scaling), taken):
                columns.append(column)
                features += fitted
            else:
                has_levels = isinstance(column, Category) and len(column.levels) > 1
                left_out[name] = "its levels tell nothing" if has_levels else "constant or empty"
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
        for column, places in zip(self.columns, self.groups.values(), strict=True):
            self.fill_in(matrix, column, places, table.values)
        for j, column in self.by_mean().items() if self.guesses else ():
            if line := self.guesses.get(self.features[j].name):
                new = column.codes(table.values) < 0
                matrix[new, j] = np.clip(line[0] + matrix[new] @ line[1:], *self.features[j].range)
        return matrix

    def fill_in(
        self, matrix: np.ndarray, column: Column, places: list[int], values: Values
    ) -> None:
        parts = {part.suffix: part.values for part in column.expand(values)}
        for j in places:
            feature, raw = self.features[j], parts[self.features[j].suffix]
            matrix[:, j] = feature.scale.apply(np.where(np.isnan(raw), feature.fill, raw))

    def unscale(self, matrix: np.ndarray) -> np.ndarray:
        """Back in the columns' own units, where a straight line is still straight."""
        raw = np.empty(matrix.shape, order="F")
        for j, feature in enumerate(self.features):
            raw[:, j] = feature.scale.undo(matrix[:, j])
        return raw

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The matrix columns that each of the table's columns became."""
        runs = groupby(range(len(self.features)), lambda j: self.features[j].column)
        return {name: list(places) for name, places in runs}

    def column(self, name: str) -> Column:
        return self.columns[list(self.groups).index(name)]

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

    def typical_row(self) -> np.ndarray:
        """The same, but with nothing marked as blank."""
        return self.blank_row() * [feature.role != "blank" for feature in self.features]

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


# The tags are part of the stored format, so they stay when a class gets another name.
TAGS: dict[str, type] = {"Encoder": Encoder, "Feature": Feature, "Scale": Scale, "Words": Words}
TAGS |= {"Reading": Reading, "Ordinary": Ordinary, "Category": Category, "Number": Number}
TAGS |= {"Ratio": Ratio, "Product": Product, "Date": Date, "TimeOfDay": TimeOfDay}
