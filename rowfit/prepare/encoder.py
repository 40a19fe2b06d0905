"""All that training learns about the columns: from cells to a matrix of numbers, always alike."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from rowfit.errors import require
from rowfit.prepare import columns
from rowfit.prepare.choosing import ID, Choice
from rowfit.prepare.columns import MAX_LEVELS, Category, Column, Date, Number, TimeOfDay
from rowfit.prepare.request import Request
from rowfit.prepare.scaling import Scale, fit_scale
from rowfit.prepare.tags import Tags
from rowfit.prepare.words import Words, telling
from rowfit.support.files import free_name
from rowfit.support.stats import skew
from rowfit.support.text import listed
from rowfit.table import Reading, Sheet, Table, Values, is_small, name_key

FLAGS, FLAG_CELLS = 400, 5_000_000  # A table may have flags up to either limit.
MOST_TRIED = 20_000  # rows, on which a text is judged
TELLING = 2.5  # standard errors, by which a text's words must predict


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
        return self.scale.apply(self.scale.cut(np.array([self.low, self.high])))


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
    weight: str | None = None  # the column of weights. Like the target, new rows may lack it.

    @staticmethod
    def fit(table: Table, rows: np.ndarray, choice: Choice, request: Request) -> Encoder:
        """Learn levels, fill values and scales from `rows`."""
        methods = dict(spec.rsplit("=", 1) for spec in request.column_scaling)
        target = table.values[choice.target][rows]
        require(len(target), f"No training row has a usable {choice.target}.")
        require(
            np.ptp(target) > 0,
            f"The target {choice.target!r} is {target[0]:g} in every training row, so there is "
            "nothing to predict. Name another column with --target.",
        )
        used = list[Column]()
        features = list[Feature]()
        left_out = dict(choice.left_out)
        taken = {choice.target, *choice.candidates}
        most_flags = _flag_limit(table, rows, choice)
        for name in choice.candidates:
            values = {key: own[rows] for key, own in choice.values(table, name).items()}
            column = _unfitted(name, table, choice)
            if isinstance(column, Category):
                column = _fit_labels(column, values, target, choice, most_flags)
                column = _with_words(column, table, rows, choice)
            else:
                column = column.fit(values, target)
            if isinstance(column, Category) and not (column.levels or column.words or column.tags):
                left_out[name] = "text that differs in most rows, and whose words add nothing"
                continue
            if fitted := _fit_features(column, values, methods.get(name, request.scaling), taken):
                used.append(column)
                features += fitted
            else:
                has_levels = isinstance(column, Category) and len(column.levels) > 1
                left_out[name] = "its levels tell nothing" if has_levels else "constant or empty"
        reasons = listed(f"{name} ({why})" for name, why in left_out.items())
        require(used, f"No column is left to predict {choice.target!r} from. {reasons}".strip())

        weight = request.weight_column
        needed = {choice.target, weight, *(name for column in used for name in column.sources)}
        kinds = {name: kind for name, kind in table.kinds.items() if name in needed}
        readings = {name: table.readings[name] for name in kinds}
        for name in (name for name, kind in kinds.items() if kind == "number"):
            readings[name] = replace(readings[name], small=is_small(table.values[name][rows]))
        return Encoder(
            choice.target, used, features, kinds, readings, choice.positions, left_out, {}, weight
        )

    def weights(self, table: Table) -> np.ndarray:
        """[rows]. They are 1 where the table has none."""
        if self.weight is None or self.weight not in table.values:
            return np.ones(len(table))
        return np.nan_to_num(table.values[self.weight], nan=1.0)

    def transform(self, table: Table) -> np.ndarray:
        """The raw matrix [rows, features]: numbers in their own units, with blanks filled."""
        raw = np.empty((len(table), len(self.features)), order="F")
        for column in self.columns:
            self.fill_in(raw, column, table.values)
        for j, column in self.by_mean.items():
            feature = self.features[j]
            if line := self.guesses.get(feature.name):
                new = column.codes(table.values) < 0
                guess = line[0] + self.scale(raw[new]) @ line[1:]
                raw[new, j] = feature.scale.undo(guess.clip(*feature.range))
        return raw

    def fill_in(self, raw: np.ndarray, column: Column, values: Values) -> None:
        parts = {part.suffix: part.values for part in column.expand(values)}
        for j in self.groups[column.name]:
            feature = self.features[j]
            part = parts[feature.suffix]
            raw[:, j] = feature.scale.cut(np.where(np.isnan(part), feature.fill, part))

    def scale(self, raw: np.ndarray) -> np.ndarray:
        """The scaled matrix, as scaled.csv shows it."""
        x = np.empty(raw.shape, order="F")
        for j, feature in enumerate(self.features):
            x[:, j] = feature.scale.apply(raw[:, j])
        return x

    def held_out_means(self, table: Table, blocks: np.ndarray, learned: np.ndarray) -> np.ndarray:
        """[rows, members, features by mean]: from a member's `learned` rows in other blocks."""
        y = table.values[self.target]
        means = np.empty((*learned.shape, len(self.by_mean)))
        for k, (j, column) in enumerate(self.by_mean.items()):
            feature = self.features[j]
            own = column.held_out(feature.suffix, table.values, y, blocks, learned)
            means[:, :, k] = np.where(np.isnan(own), feature.fill, own)
        return means

    def put_means(self, raw: np.ndarray, means: np.ndarray) -> None:
        for j, own in zip(self.by_mean, means.T, strict=True):
            raw[:, j] = self.features[j].scale.cut(own)

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The matrix columns that each of the table's columns became."""
        runs = groupby(range(len(self.features)), lambda j: self.features[j].column)
        return {name: list(places) for name, places in runs}

    def column(self, name: str) -> Column:
        return self.columns[list(self.groups).index(name)]

    @cached_property
    def by_mean(self) -> dict[int, Category]:
        """The features that are made of targets, a level's mean or words, with their columns."""
        named = {column.name: column for column in self.columns if isinstance(column, Category)}
        return {j: named[f.column] for j, f in enumerate(self.features) if f.role == "mean"}

    def blank_row(self) -> np.ndarray:
        """The raw row for blank numbers and new levels."""
        fills = (1.0 if f.role == "blank" else f.scale.cut(np.array(f.fill)) for f in self.features)
        return np.fromiter(fills, float)

    def fingerprints(self, raw: np.ndarray, names: Collection[str] | None = None) -> np.ndarray:
        """A number for each row, shared by rows that are equal in these columns, or else in all."""
        total = np.zeros(len(raw))
        for j, feature in enumerate(self.features):
            if feature.role != "mean" and (names is None or feature.column in names):
                total += feature.scale.apply(raw[:, j]) * np.sqrt(j + np.pi)
        return total

    def shown(self, name: str, table: Table, raw: np.ndarray) -> np.ndarray:
        """One number a row, for a chart: its value, its level's code, or the target it suggests."""
        column = self.column(name)
        if isinstance(column, Number):
            return column.read(table.values)
        if column.tags:
            return column.tags.flags(table.values[name]).sum(axis=1, dtype=float)
        if column.has_flags:
            return np.minimum(column.codes(table.values), column.flagged).astype(float)
        return raw[:, self.groups[name][-1]]

    def caption(self, name: str) -> str:
        """What those numbers are."""
        column = self.column(name)
        reading = self.readings.get(name)
        if isinstance(column, Category) and column.tags:
            return f"{name}: how many tags it has"
        if isinstance(column, Category) and not column.has_flags:
            source = "its words suggest" if column.words else "is usual for its level"
            return f"{name}: the {self.target} that {source}"
        if not reading or reading.daily or not (reading.currency or reading.unit):
            return name
        return f"{name} ({' '.join(filter(None, [reading.currency, reading.unit]))})"

    # Finding these columns in a new table

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.kinds if name not in (self.target, self.weight)]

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
            unweighted = [name for name in untargeted if name != self.weight]
            ways = {len(ours): ours for ours in (self.positions, untargeted, unweighted)}
            return dict(zip(ways.get(len(names), []), names, strict=False))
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


def _unfitted(name: str, table: Table, choice: Choice) -> Column:
    if name in choice.derived:
        column: Column = choice.derived[name]
    else:
        column = (TimeOfDay if table.readings[name].daily else columns.KINDS[table.kinds[name]])(
            name
        )
    if isinstance(column, Category):
        return column
    rules = {name: choice.ordinary[name] for name in column.sources if name in choice.ordinary}
    return replace(column, ordinary=rules)


def _flag_limit(table: Table, rows: np.ndarray, choice: Choice) -> int | None:
    """Where flags would swamp a large table, the most levels for which a category keeps them."""
    labels = (table.values[n][rows] for n in choice.candidates if table.kinds.get(n) == "category")
    levels = np.sort([min(len(pd.unique(each)), MAX_LEVELS + 1) for each in labels])
    too_many = np.cumsum(levels - 1) > max(FLAGS, FLAG_CELLS / rows.sum())
    return max(2, int(levels[too_many.argmax()]) - 1) if too_many.any() else None


def _fit_labels(
    column: Category, values: Values, target: np.ndarray, choice: Choice, most_flags: int | None
) -> Category:
    """Tags if the cells are lists. Otherwise levels, unless most rows have their own."""
    labels = values[column.name]
    name = column.name
    is_guessed = name not in choice.as_text and not re.fullmatch(ID, name)
    if is_guessed and (tags := Tags.find(labels)):
        return replace(column, tags=tags)
    if not columns.is_near_unique(labels) or (name in choice.insisted and name not in choice.texts):
        return column.fit(values, target, most_flags)
    return column


def _with_words(column: Category, table: Table, rows: np.ndarray, choice: Choice) -> Category:
    """Where there are many levels, the words count if they add to what the other columns say."""
    name = column.name
    has_many = len(column.levels) > MAX_LEVELS or not (column.levels or column.tags)
    is_guessed = has_many and not re.fullmatch(ID, name) and name not in choice.as_text
    if not (is_guessed or name in choice.texts):
        return column
    others = [other for other in choice.candidates if other != name and other in table.kinds]
    tried = table.take(np.flatnonzero(rows)[:MOST_TRIED]).values
    labels, target = tried[name], tried[choice.target]
    added = telling(labels, replace(column, beside=others).for_words(tried, target))
    if added < TELLING and name not in choice.texts:
        return column
    if added > telling(labels, target):  # The others drown what it says, so it learns the rest.
        column = replace(column, beside=others)
    values = {own: table.values[own][rows] for own in (name, choice.target, *column.beside)}
    labels, target = values[name], column.for_words(values, values[choice.target])
    often_blank = columns.is_often(labels == "")
    return replace(column, words=Words.fit(labels, target), often_blank=often_blank)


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
