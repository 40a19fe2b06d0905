"""Fitting one column: what kind it is, and the features of the matrix that it becomes."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rowfit.files import free_name
from rowfit.prepare.choosing import ID, Choice
from rowfit.prepare.columns import (
    KINDS,
    MAX_LEVELS,
    Category,
    Column,
    Date,
    TimeOfDay,
    is_near_unique,
    is_often,
)
from rowfit.prepare.scaling import Scale, fit_scale, skew
from rowfit.prepare.words import Words, are_telling
from rowfit.table import Table, Values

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


def unfitted(name: str, table: Table, choice: Choice) -> Column:
    if name in choice.derived:
        column: Column = choice.derived[name]
    else:
        column = (TimeOfDay if table.readings[name].daily else KINDS[table.kinds[name]])(name)
    if isinstance(column, Category):
        return column
    rules = {name: choice.ordinary[name] for name in column.sources if name in choice.ordinary}
    return replace(column, ordinary=rules)


def flag_limit(table: Table, rows: np.ndarray, choice: Choice) -> int | None:
    """Where flags would swamp a large table, the most levels for which a category keeps them."""
    labels = (table.values[n][rows] for n in choice.candidates if table.kinds.get(n) == "category")
    levels = np.sort([min(len(pd.unique(each)), MAX_LEVELS + 1) for each in labels])
    too_many = np.cumsum(levels - 1) > max(FLAGS, FLAG_CELLS / rows.sum())
    return max(2, int(levels[too_many.argmax()]) - 1) if too_many.any() else None


def fit_labels(
    column: Category, values: Values, target: np.ndarray, choice: Choice, most_flags: int | None
) -> Category:
    """Levels unless most rows have their own, and words wherever there are many levels."""
    labels, name = values[column.name], column.name
    if not is_near_unique(labels) or (name in choice.insisted and name not in choice.texts):
        column = column.fit(values, target, most_flags)
    has_many = len(column.levels) > MAX_LEVELS or not column.levels
    is_guessed = has_many and not re.fullmatch(ID, name) and name not in choice.as_text
    if name in choice.texts or (is_guessed and are_telling(labels, target)):
        return replace(column, words=Words.fit(labels, target), often_blank=is_often(labels == ""))
    return column


def fit_features(column: Column, values: Values, method: str, taken: set[str]) -> list[Feature]:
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
