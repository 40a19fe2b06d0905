"""The shape of a table in time: its spacing, the columns that tell its series apart, its season."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from rowfit.prepare import groups
from rowfit.prepare.columns import loosely
from rowfit.support.stats import TINY, ranks, z_scores
from rowfit.table import Values

DAYS = {"second": 1 / 86_400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1.0, "week": 7.0}
UNITS: dict[str, dict[str, float]] = {"day": DAYS, "month": {"month": 1, "year": 12}, "": {}}
YEAR = 365.2425  # days
USUAL_GAP = 0.25  # of the gaps between times are equal, where they are regular
MOST_ROWS, LEAST_STEPS, MOST_COLUMNS, MOST_NAMES = 30_000, 10, 12, 3  # that are searched
SPARSE, DENSE = 0.1, 0.5  # the share of its steps at which a series has a row
CHANCE = 0.1  # Series have at most this share of the clashes that random labels would.
TELLING = 0.05  # of the variance of the errors' ranks
SEASONS = (*range(2, 32), 48, 52, 96, 168)  # that are tried where the times are no dates
CLEAR, AS_GOOD = 3.0, 0.9  # standard errors of a correlation, and a share of the best one


@dataclass(frozen=True)
class Spacing:
    """Turns times into steps 0, 1, 2."""

    start: float
    length: float  # of a step
    unit: str  # of those two: day or month, or "" where the times are plain numbers

    @staticmethod
    def of(times: np.ndarray, are_dates: bool) -> Spacing:
        distinct = np.unique(times)
        unit = "day" if are_dates else ""
        if len(distinct) < 2:
            return Spacing(float(distinct[0]), 1.0, unit)
        if are_dates and np.quantile(np.diff(distinct), 0.25) > 28:
            distinct, unit = np.unique(months(distinct)), "month"
        gaps = np.diff(distinct)
        values, counts = np.unique(gaps.round(9), return_counts=True)
        near = np.isclose(gaps, values[counts.argmax()], rtol=0.01)
        if near.mean() >= USUAL_GAP and near.sum() >= min(2, len(gaps)):
            length = float(np.median(gaps[near]))
            length = round(length * 86_400) / 86_400 or length if are_dates else length
            return Spacing(float(distinct[0] - length / 2), length, unit)
        if unit != "day":
            return Spacing(float(distinct[0]), 1.0 if unit else float(gaps.mean()), unit)
        # Times that keep no rhythm, such as those of sales, go by the hour, day or week.
        length = 7.0 if gaps.mean() > 3 else 1.0 if gaps.sum() > 28 else DAYS["hour"]
        return Spacing(float(np.floor(distinct[0])), length, unit)

    def steps(self, times: np.ndarray) -> np.ndarray:
        """-1 for a blank."""
        known = ~np.isnan(times)
        times = np.where(known, times, 0).clip(-1e15, 1e15)
        times = months(times) if self.unit == "month" else times
        return np.where(known, np.floor((times - self.start) / self.length), -1).astype(int)

    @property
    def days(self) -> float:
        """In a step. 0 where the times are no dates."""
        return self.length * {"day": 1, "month": YEAR / 12, "": 0}[self.unit]

    def spell(self, steps: int) -> str:
        """Such as "4 weeks"."""
        count, name = float(steps), "step"
        for own, size in UNITS[self.unit].items():
            if (each := self.length / size) > 0.999 and abs(each - round(each)) < 1e-3:
                count, name = steps * round(each), own
        return f"{count:,.0f} {name}{'' if count == 1 else 's'}"


def months(days: np.ndarray) -> np.ndarray:
    """Since January 1970."""
    return np.floor(days).astype("datetime64[D]").astype("datetime64[M]").astype(int)


@dataclass(frozen=True)
class Series:
    """Which series a row is of, and which step."""

    time_column: str
    spacing: Spacing
    names: list[str] = field(default_factory=list)  # of the columns that tell them apart
    labels: list[list[str]] = field(default_factory=lambda: [[]])  # each one's cells in those
    season: int = 1  # in steps

    @property
    def rule_name(self) -> str:
        if self.season == 1:
            return "the last value"
        return f"the seasonal rule (repeat the last {self.spacing.spell(self.season)})"

    def of_rows(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place among the labels, or -1 for a new series. And its step."""
        steps = self.spacing.steps(values[self.time_column])
        if not self.names:
            return np.zeros(len(steps), int), steps
        rows, labels = _labels(values, self.names)
        exact, loose = self._places
        found = [exact.get(own, loose.get(tuple(map(loosely, own)), -1)) for own in labels]
        return np.array(found, int)[rows], steps

    @cached_property
    def _places(self) -> tuple[dict[tuple[str, ...], int], dict[tuple[str, ...], int]]:
        exact = {tuple(own): place for place, own in enumerate(self.labels)}
        return exact, {tuple(map(loosely, own)): place for own, place in exact.items()}

    def by(self, names: list[str], values: Values) -> Series:
        """With a series for each set of cells that `values` has in these columns."""
        labels = [list(own) for own in _labels(values, names)[1]] if names else [[]]
        return replace(self, names=names, labels=labels)


def _labels(values: Values, names: list[str]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    rows = groups.keys(values, names)
    firsts = np.unique(rows, return_index=True)[1]
    return rows, list(
        zip(*(map(str, values[name][firsts].tolist()) for name in names), strict=True)
    )


def find_names(columns: Values, steps: np.ndarray, errors: np.ndarray) -> list[str]:
    """The fewest columns with which no two rows share a step.

    A table of single sales has none. There, it is the category that says most about a model's
    `errors` on later rows, if any does.
    """
    distinct = np.unique(steps)
    if len(steps) < 1.2 * len(distinct):
        return []
    first = min(np.sort(steps)[-MOST_ROWS:][0], distinct[-LEAST_STEPS:][0])
    rows = steps >= first
    at = pd.factorize(steps[rows])[0]
    codes = {
        name: pd.factorize(own[rows], use_na_sentinel=False)[0] for name, own in columns.items()
    }

    def filled(names: tuple[str, ...]) -> tuple[float, float]:
        """The share of all series' steps that have a row, and of the rows that clash."""
        labels = np.zeros(len(at), int)
        for name in names:
            labels = pd.factorize(labels * len(at) + codes[name])[0]
        cells = len(pd.unique(labels * len(at) + at))
        return cells / (labels.max() + 1) / (at.max() + 1), 1 - cells / len(at)

    alone = {name: filled((name,)) for name in codes if codes[name].any()}
    usable = [name for name in alone if alone[name][0] >= SPARSE]
    usable.sort(
        key=lambda name: (columns[name].dtype != object, -alone[name][0] * (1 - alone[name][1]))
    )
    best: tuple[float, tuple[str, ...]] = SPARSE, ()
    for count in range(1, MOST_NAMES + 1):
        for names in combinations(usable[:MOST_COLUMNS], count):
            share, clashes = filled(names)
            if share > best[0] and clashes <= CHANCE * share:
                best = share, names
        if best[0] >= DENSE:
            break
    if best[1]:
        return list(best[1])
    labels = [name for name in usable if columns[name].dtype == object and alone[name][0] >= DENSE]
    told = {name: _explained(columns[name], errors) for name in labels}
    return [name for name in sorted(told, key=told.__getitem__)[-1:] if told[name] > TELLING]


def _explained(labels: np.ndarray, errors: np.ndarray) -> float:
    """The share of the errors' variance that lies between levels, beyond chance."""
    known = ~np.isnan(errors)
    codes = pd.factorize(labels[known])[0]
    sums = np.bincount(codes, z_scores(ranks(errors[known])))
    return float((sums @ (sums / np.bincount(codes)) - 2 * len(sums)) / known.sum())


def find_season(grid: np.ndarray, spacing: Spacing) -> int:
    """From targets [series, steps]: the shortest turn after which their changes repeat, or 1."""
    turns = [round(days / spacing.days) for days in (1, 7, YEAR)] if spacing.days else list(SEASONS)
    if 0 < spacing.days < 7:  # A year of days is too long to repeat. The network has that cycle.
        turns = turns[:2]
    changes = np.diff(grid, axis=1)
    known = ~np.isnan(changes)
    changes = np.nan_to_num(changes)
    sizes = np.abs(changes).sum(axis=1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
    changes = np.tanh(changes / (2 * sizes + TINY))  # Every series counts alike, and no spike much.
    variance = np.sum(changes**2) / max(1, known.sum()) + TINY
    likeness = {}
    for turn in (turn for turn in turns if 1 < turn < changes.shape[1]):
        pairs = np.sum(known[:, turn:] & known[:, :-turn])
        own = np.sum(changes[:, turn:] * changes[:, :-turn]) / max(1, pairs) / variance
        if own * np.sqrt(pairs) > CLEAR:
            likeness[turn] = own
    return min((t for t in likeness if likeness[t] >= AS_GOOD * max(likeness.values())), default=1)
