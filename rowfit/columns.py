"""How each kind of column becomes numbers, before any scaling."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rowfit import splits

MAX_LEVELS = 40  # A category with more is described by each level's mean target.
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # number, ratio, date or category
    parts: list[str] = field(default_factory=list)  # a ratio's two columns, or a date's cycles
    flag_blanks: bool = False
    levels: list[str] = field(default_factory=list)  # commonest first
    flagged: int = 0  # how many of the levels are common enough to stand alone
    means: list[float] = field(default_factory=list)  # each level's mean target

    @property
    def sources(self) -> list[str]:
        return self.parts if self.kind == "ratio" else [self.name]

    def expand(self, table: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The column as numbers, keyed by what they add to its name. NaN stands for unknown."""
        if self.kind == "category":
            return self._expand_category(self.codes(table[self.name]))
        if self.kind == "ratio":
            top, bottom = (table[name] for name in self.parts)
            values = top / np.where(bottom == 0, np.nan, bottom)
        else:
            values = table[self.name]
        numbers = {" (trend)" if self.kind == "date" else "": values}
        for cycle in self.parts if self.kind == "date" else ():
            angle = 2 * np.pi * (values % CYCLES[cycle]) / CYCLES[cycle]
            numbers[f" (sin of {cycle})"] = np.sin(angle).round(9)
            numbers[f" (cos of {cycle})"] = np.cos(angle).round(9)
            if cycle == "week":  # Dates are days since 1 January 1970, a Thursday.
                numbers[" (weekend)"] = np.floor((values + 3) % 7 / 5)
        if self.flag_blanks:
            numbers[" (blank)"] = np.isnan(values).astype(float)
        return numbers

    def codes(self, labels: np.ndarray) -> np.ndarray:
        """Each label's position among the levels, or -1 for one that training never saw."""
        rows, distinct = pd.factorize(labels)
        exact = dict(zip(self.levels, range(len(self.levels)), strict=True))
        if all(label in exact for label in distinct):
            return np.array([exact[label] for label in distinct], dtype=int)[rows]
        loose = {_loosely(level): code for level, code in reversed(exact.items())}
        return np.array([exact.get(x, loose.get(_loosely(x), -1)) for x in distinct])[rows]

    def _expand_category(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        # The commonest level needs no flag of its own: it is the row with no other flag set.
        flags = np.where(codes < 0, np.nan, codes)
        numbers = {
            f"={level or '(blank)'}": 1.0 - np.sign(np.abs(flags - code))
            for code, level in enumerate(self.levels[1 : self.flagged], 1)
        }
        if 0 < self.flagged < len(self.levels):
            numbers[" (rare)"] = (flags >= self.flagged) + 0 * flags
        if self.means:
            numbers[" (mean target)"] = np.append(self.means, np.nan)[codes]
        return numbers


def _loosely(label: str) -> str:
    """A spreadsheet or a typist may change case, drop leading zeros or add a full stop."""
    return label.lstrip("0") or "0" if label.isdecimal() else label.casefold().rstrip(".")


def fit_column(name: str, kind: str, values: np.ndarray, target: np.ndarray) -> Column:
    """Learn a column's levels, cycles and blanks from its training rows."""
    if kind != "category":
        blank = np.isnan(values)
        gaps = np.diff(np.unique(values[~blank])) if kind == "date" else np.empty(0)
        # A cycle shows only if training spans it well over once, with several dates in each turn.
        cycles = [c for c, days in CYCLES.items() if gaps.sum() >= 1.5 * days > 3 * gaps.min()]
        return Column(name, kind, cycles, flag_blanks=bool(blank.any()))
    counts = (
        pd.Series(values).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    # A rare spelling of a common level is a slip. Two common ones, like aa and Aa, are two levels.
    usual = counts.groupby(counts.index.map(_loosely)).transform("max")
    counts = counts[(counts == usual) | (counts > np.maximum(1, usual / 10))]
    many = len(counts) > MAX_LEVELS
    flagged = int((counts >= max(2, len(values) / 100 if many else 0)).sum())
    column = Column(name, kind, levels=counts.index.tolist(), flagged=flagged)
    if many:
        column.means.extend(level_means(column.codes(values), target, len(counts)).tolist())
    return column


def level_means(codes: np.ndarray, target: np.ndarray, levels: int) -> np.ndarray:
    """Each level's mean target, pulled towards the overall mean as far as its rows are few."""
    counts = np.bincount(codes, minlength=levels)
    sums = np.bincount(codes, target - target.mean(), minlength=levels)
    seen = np.count_nonzero(counts)
    explained = (sums**2 / np.maximum(counts, 1)).sum()
    within = (target.var() * len(target) - explained) / max(1, len(target) - seen)
    between = (explained - seen * within) / len(target)
    prior_rows = within / between if between > 0 else len(target)
    return target.mean() + sums / (counts + max(prior_rows, 0.01))


def held_out_means(
    codes: np.ndarray, target: np.ndarray, blocks: np.ndarray, in_time: bool
) -> np.ndarray:
    """For training rows, level means from other blocks, so that none contains its own target."""
    means = np.full(len(codes), target.mean())
    for block in np.unique(blocks):
        rows, seen = blocks == block, splits.visible(blocks, block, in_time)
        if seen.any():
            others = level_means(codes[seen], target[seen], codes.max() + 1)
            means[rows] += others[codes[rows]] - target[seen].mean()
    return means


def is_near_unique(labels: np.ndarray | pd.Series) -> bool:
    """Whether most rows have a label that no other row has."""
    counts = pd.Series(labels).value_counts().drop("", errors="ignore")
    return bool((counts == 1).sum() > counts.sum() / 2)
