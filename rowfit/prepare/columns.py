"""A class for each kind of column. Each learns from training rows, then makes plain numbers."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from rowfit.prepare.evidence import left_by
from rowfit.prepare.level_means import held_out_means, level_means
from rowfit.prepare.tags import Tags
from rowfit.prepare.words import Words
from rowfit.support.text import brief
from rowfit.table import Values, suffix_key, truth_of

MAX_LEVELS = 40  # A category with more is described by each level's mean target.
PANDAS_BLANKS = {"None", "NA", "N/A", "n/a", "null", "NULL", "NaN", "nan", "#N/A", "<NA>"}
COMMON = 20  # rows. Among so many levels, one needs these and 1% of all for a flag of its own.
OFTEN = 10, 0.01  # rows, and a share of all. What training had so often needs no caution.
WORDS = " (words)"
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days


class Part(NamedTuple):
    """One of the numbers that a column becomes."""

    suffix: str  # what it adds to the column's name
    role: str  # value, cycle, flag or blank (both 0 or 1), or mean (made from the target)
    values: np.ndarray  # NaN stands for unknown


@dataclass(frozen=True)
class Ordinary:
    """Which of a column's numbers are taken at face value, in training and ever after."""

    apart: list[float] = field(default_factory=list)  # Each of these gets a flag instead.
    low: float | None = None  # Beyond these, training found slips, which count as blanks.
    high: float | None = None

    def within(self, low: float | None, high: float | None) -> Ordinary:
        """With bounds that are at least as tight as these."""
        lows, highs = {self.low, low} - {None}, {self.high, high} - {None}
        return replace(self, low=max(lows, default=None), high=min(highs, default=None))  # type: ignore[type-var]

    def is_slip(self, numbers: np.ndarray) -> np.ndarray:
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return ((numbers < low) | (numbers > high)) & ~np.isin(numbers, self.apart)

    def only(self, numbers: np.ndarray) -> np.ndarray:
        return np.where(self.is_slip(numbers) | np.isin(numbers, self.apart), np.nan, numbers)


@dataclass(frozen=True)
class Number:
    name: str
    flag_blanks: bool = False
    _: KW_ONLY
    ordinary: dict[str, Ordinary] = field(default_factory=dict)  # for the sources that have one
    often_blank: bool = False
    suffixes: Category | None = None  # the letters after its numbers, where they are no one unit
    kind = "number"

    @property
    def sources(self) -> list[str]:
        return [self.name]

    @property
    def apart(self) -> list[float]:
        return self.ordinary[self.name].apart if self.name in self.ordinary else []

    def read(self, values: Values) -> np.ndarray:
        """The numbers that count at face value. The others are NaN."""
        own = {name: values[name] for name in self.sources}
        return self.combine(own | {n: rule.only(own[n]) for n, rule in self.ordinary.items()})

    def combine(self, values: Values) -> np.ndarray:
        return values[self.name]

    def unknown(self, values: Values) -> np.ndarray:
        """The rows with a blank or a slip."""
        is_missing = np.isnan(self.read(values))
        return is_missing & ~np.isin(values[self.name], self.apart) if self.apart else is_missing

    def fit(self, values: Values, target: np.ndarray) -> Self:
        unknown = self.unknown(values)
        column = replace(self, flag_blanks=bool(unknown.any()), often_blank=is_often(unknown))
        if suffix_key(self.name) not in values:
            return column
        suffixes = Category(suffix_key(self.name)).fit(values, target)
        return replace(column, suffixes=replace(suffixes, means=[]))

    def expand(self, values: Values) -> Iterator[Part]:
        yield from self.parts(self.read(values))
        if self.suffixes:
            for part in self.suffixes.expand(values):
                yield part._replace(suffix=" (suffix)" + part.suffix.replace("(blank)", "none"))
        if not (self.apart or self.flag_blanks):
            return
        unknown = self.unknown(values)
        for value in self.apart:
            yield Part(
                self.label(value), "flag", np.where(unknown, np.nan, values[self.name] == value)
            )
        if self.flag_blanks:
            yield Part(" (blank)", "blank", unknown.astype(float))

    def label(self, value: float) -> str:
        return "=" + exactly(value, self.kind)

    def parts(self, numbers: np.ndarray) -> Iterator[Part]:
        yield Part("", "value", numbers)

    def spell(self, value: float, digits: int = 4) -> str:
        return "blank" if np.isnan(value) else brief(value, digits)


@dataclass(frozen=True)
class Ratio(Number):
    top: str = ""
    bottom: str = ""
    kind = "ratio"

    @property
    def sources(self) -> list[str]:
        return [self.top, self.bottom]

    def combine(self, values: Values) -> np.ndarray:
        return values[self.top] / np.where(values[self.bottom] == 0, np.nan, values[self.bottom])


@dataclass(frozen=True)
class Product(Number):
    factors: list[str] = field(default_factory=list)
    kind = "product"

    @property
    def sources(self) -> list[str]:
        return self.factors

    def combine(self, values: Values) -> np.ndarray:
        return np.prod([values[name] for name in self.factors], axis=0)


@dataclass(frozen=True)
class Date(Number):
    cycles: list[str] = field(default_factory=list)
    kind = "date"

    def fit(self, values: Values, target: np.ndarray) -> Self:
        days = self.read(values)
        gaps = np.diff(np.unique(days[~np.isnan(days)]))
        # A cycle shows only if training spans it well over once, with several dates in each turn.
        cycles = [c for c, turn in CYCLES.items() if gaps.sum() >= 1.5 * turn > 3 * gaps.min()]
        return replace(super().fit(values, target), cycles=cycles)

    def parts(self, numbers: np.ndarray) -> Iterator[Part]:
        yield Part(" (trend)", "value", numbers)
        for cycle in self.cycles:
            yield from _cycle(numbers, cycle)
            if cycle == "week":  # Dates are days since 1 January 1970, a Thursday.
                yield Part(" (weekend)", "flag", np.floor((numbers + 3) % 7 / 5))

    def spell(self, value: float, digits: int = 4) -> str:
        return "blank" if np.isnan(value) else str(np.datetime64(int(np.floor(value + 0.01)), "D"))


@dataclass(frozen=True)
class TimeOfDay(Number):
    """In minutes after midnight. 23:59 lies next to 00:01."""

    kind = "time of day"

    def parts(self, numbers: np.ndarray) -> Iterator[Part]:
        yield Part("", "value", numbers)
        yield from _cycle(numbers / (24 * 60), "day")

    def spell(self, value: float, digits: int = 4) -> str:
        return "blank" if np.isnan(value) else "{:02}:{:02}".format(*divmod(round(value), 60))


@dataclass(frozen=True)
class Category:
    name: str
    levels: list[str] = field(default_factory=list)  # commonest first
    flagged: int = 0  # how many of the levels are common enough to stand alone
    means: list[float] = field(default_factory=list)  # each level's mean target
    words: Words | None = None  # if they tell more. Free text has these, and no levels.
    often_blank: bool = False
    tags: Tags | None = None  # if its cells are lists. Then it has neither levels nor words.
    beside: list[str] = field(default_factory=list)  # The words predict what these columns leave.
    kind = "category"

    @property
    def sources(self) -> list[str]:
        return [self.name]

    @property
    def has_flags(self) -> bool:
        return self.flagged > 0 and len(self.levels) > 1

    def spell(self, value: float, digits: int = 4) -> str:
        """A level by its code. Without flags, a mean target."""
        if not self.has_flags:
            return brief(value, digits)
        return [*self.levels[: self.flagged], "(rare)", "(new)"][int(value)] or "(blank)"

    def fit(self, values: Values, target: np.ndarray, most_flags: int | None = None) -> Category:
        """With more than `most_flags` levels, it gets no flags at all."""
        counts = pd.Series(values[self.name]).value_counts().sort_index()
        counts = counts.sort_values(ascending=False, kind="stable")
        # A rare spelling of a common level is a slip. Two common ones, like aa and Aa, both stay.
        usual = counts.groupby(counts.index.map(loosely)).transform("max")
        counts = counts[(counts == usual) | (counts > np.maximum(1, usual / 10))]
        many = len(counts) > MAX_LEVELS
        flagged = int((counts >= (max(COMMON, len(target) / 100) if many else 2)).sum())
        if most_flags is not None and len(counts) > most_flags:
            many, flagged = True, 0
        column = replace(self, levels=counts.index.tolist(), flagged=flagged)
        if not many or flagged >= max(2, len(counts) - 1):  # Then the flags say it all.
            return column
        means = level_means(column.codes(values), target, len(counts))
        return replace(column, means=means.tolist())

    def refit(self, values: Values, target: np.ndarray) -> Category:
        """With the same flags, but the means and words of more rows, and any levels they bring."""
        labels = values[self.name]
        column = self
        if self.means:
            column = replace(
                self, levels=[*self.levels, *sorted(set(labels[self.codes(values) < 0]))]
            )
            means = level_means(column.codes(values), target, len(column.levels))
            column = replace(column, means=means.tolist())
        if not self.words:
            return column
        return replace(column, words=Words.fit(labels, self.for_words(values, target)))

    def for_words(
        self, values: Values, target: np.ndarray, learned: np.ndarray | None = None
    ) -> np.ndarray:
        """What its words are to predict."""
        learned = np.ones(len(target), bool) if learned is None else learned
        return left_by({name: values[name] for name in self.beside}, target, learned)

    def held_out(
        self,
        suffix: str,
        values: Values,
        target: np.ndarray,
        blocks: np.ndarray,
        learned: np.ndarray,
    ) -> np.ndarray:
        """A part that is made of targets, [rows, members]: from each one's `learned` rows alone."""
        if self.words and suffix == WORDS:
            held_out = partial(self.words.held_out, values[self.name], blocks=blocks)
            if not self.beside:
                return held_out(target, learned=learned)
            wanted = ((self.for_words(values, target, own), own[:, None]) for own in learned.T)
            return np.hstack([held_out(own, learned=rows) for own, rows in wanted])
        codes = self.codes(values)
        each = [held_out_means(codes, target, blocks, own, self.flagged) for own in learned.T]
        return np.column_stack(each)

    def unknown(self, values: Values) -> np.ndarray:
        """The rows with a new level, or for free text those with no known word or tag."""
        if self.tags:
            return np.isnan(self.tags.flags(values[self.name])[:, 0])
        if self.words and not self.levels:
            return np.isnan(self.words.predict(values[self.name]))
        return self.codes(values) < 0

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def codes(self, values: Values) -> np.ndarray:
        """Each row's position among the levels, or -1 for a label that training never saw."""
        rows, distinct = pd.factorize(values[self.name])
        exact = self._exact
        if all(label in exact for label in distinct):
            return np.array([exact[label] for label in distinct], dtype=int)[rows]
        loose = {loosely(level): code for level, code in reversed(exact.items())}
        truths = {truth_of(level): code for level, code in exact.items() if level}
        if truths.keys() == {"True", "False"} and len(exact.keys() - {""}) == 2:
            loose = {x: truths[truth_of(x)] for x in map(loosely, distinct) if truth_of(x)} | loose
        # pandas turns None and NA into blanks, so a blank may well have been one of those.
        if len(swallowed := exact.keys() & PANDAS_BLANKS) == 1:
            loose.setdefault("", exact[swallowed.pop()])
        return np.array([exact.get(x, loose.get(loosely(x), -1)) for x in distinct])[rows]

    def expand(self, values: Values) -> Iterator[Part]:
        if self.tags:
            for name, flags in zip(
                self.tags.names, self.tags.flags(values[self.name]).T, strict=True
            ):
                yield Part(f" has {name}", "flag", flags.astype(float))
            return
        codes = self.codes(values)
        unknown = np.where(codes < 0, np.nan, 0.0)
        # The commonest level needs no flag of its own: it is the row with no other flag set.
        for code, level in enumerate(self.levels[1 : self.flagged], 1):
            yield Part(f"={level or '(blank)'}", "flag", (codes == code) + unknown)
        if 0 < self.flagged < len(self.levels):
            yield Part(" (rare)", "flag", (codes >= self.flagged) + unknown)
        if self.means:
            yield Part(" (mean target)", "mean", np.append(self.means, np.nan)[codes])
        if self.words and not self.levels:  # Otherwise a blank is a level.
            yield Part(" (blank)", "blank", (values[self.name] == "").astype(float))
        if self.words:
            yield Part(WORDS, "mean", self.words.predict(values[self.name]))


Column = Number | Category
KINDS: dict[str, type[Column]] = {"number": Number, "date": Date, "category": Category}


def is_often(rows: np.ndarray) -> bool:
    return bool(rows.sum() >= max(OFTEN[0], OFTEN[1] * len(rows)))


def exactly(value: float, kind: str) -> str:
    """A number or date, exactly."""
    if kind == "date":
        return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
    return f"{value:.15g}"


def _cycle(days: np.ndarray, cycle: str) -> Iterator[Part]:
    angle = 2 * np.pi * (days % CYCLES[cycle]) / CYCLES[cycle]
    yield Part(f" (sin of {cycle})", "cycle", np.sin(angle).round(9))
    yield Part(f" (cos of {cycle})", "cycle", np.cos(angle).round(9))


def loosely(label: str) -> str:
    """A spreadsheet or a typist may change case, drop leading zeros or add a full stop."""
    return label.lstrip("0") or "0" if label.isdecimal() else label.casefold().rstrip(".")


def is_near_unique(labels: np.ndarray | pd.Series) -> bool:
    """Whether most rows have a label that no other row has."""
    counts = pd.Series(labels).value_counts().drop("", errors="ignore")
    return bool((counts == 1).sum() > counts.sum() / 2)
