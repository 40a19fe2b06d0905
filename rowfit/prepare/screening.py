"""Deciding what the values that stand apart are: real, codes for "missing", or slips.

The rest of the table decides. Nothing is lost on a guess: a doubtful feature gets a flag, a
doubtful target stays in, and a slip that stays out of the fit is still scored.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rowfit.prepare import outlying
from rowfit.prepare.columns import Ordinary, exactly
from rowfit.prepare.evidence import MOST_ROWS, RoughModel, agreement, singled_out
from rowfit.prepare.outlying import Gap
from rowfit.prepare.request import Request
from rowfit.support import host
from rowfit.support.stats import ranks, some_of
from rowfit.support.text import listed, number
from rowfit.table import Table, Values

HANDFUL = 5  # More unexplained targets than this are the table's nature.
MOSTLY = 0.5  # how well another column must tell some rows apart, to explain them
MUCH = 0.9  # of a target's distance may be left, where a far-out feature explains it
FEW = 4  # rows
CLEAR = 3.0  # standard errors
MOST_GAPS = 4  # that are looked at in one column, from the widest on
PLAIN_CODE = r"-9{3,}(\.9+)?|9{4,}(\.9+)?"
MINORITY = 1 / 3  # of the rows. A value that only may be a code is taken for one below this.
ROUND_FACTORS = np.array([1e-6, 1e-3, 1e-2, 1e2, 1e3, 1e6])  # millions, thousands and cents
MOST_LINES = 100  # that are recorded for each value
VERDICTS = {
    "code": 'is a code for "missing" ({where}). {count:,} row(s) are left out.',
    "flag": "recurs, apart from the other values ({where}). Its {count:,} row(s) get a flag.",
    "slip": "is far from all other values ({where}). {count:,} {done}.",
    "unit": "is in another unit, {factor} times the usual ({where}). {count:,} such {done}.",
    "kept": "stands apart, and may be no true value ({where}). {count:,} such row(s) are kept.",
    "": "was taken for a blank ({where}), in {count:,} row(s).",  # as format 2 did
}


@dataclass(frozen=True)
class Extreme:
    """A value that stands apart, or the first of several, and what was made of it."""

    column: str
    value: str
    is_code: bool
    count: int
    lines: list[int]  # the first MOST_LINES
    line_word: str
    verdict: str = ""  # one of VERDICTS
    factor: float | None = None  # between their unit and the column's

    @property
    def where(self) -> str:
        more = f" and {self.count - 5:,} more" if self.count > 5 else ""
        return f"{self.line_word} {listed(self.lines[:5])}{more}"

    def describe(self, target: str) -> str:
        done = "row(s) stay out of the fit" if self.column == target else "cell(s) count as blank"
        figures = {"where": self.where, "count": self.count, "factor": number(self.factor or 1, 2)}
        return f"Column {self.column!r}: {self.value} " + VERDICTS[self.verdict].format(
            done=done, **figures
        )


@dataclass(frozen=True)
class Screened:
    table: Table  # as it was, but that the target's codes are blanks
    slips: np.ndarray  # [rows]: those whose target stays out of the fit
    ordinary: dict[str, Ordinary] = field(default_factory=dict)  # for the features that need it
    extremes: list[Extreme] = field(default_factory=list)

    @staticmethod
    def as_it_is(table: Table) -> Screened:
        return Screened(table, np.zeros(len(table), bool))

    def fitted(self, target: str) -> np.ndarray:
        """The rows that a model may learn from, unless they are held out."""
        return ~self.slips & ~np.isnan(self.table.values[target])


def screen(table: Table, test: np.ndarray, request: Request) -> Screened:
    """Test rows are screened too, but have no say about the others."""
    if request.keep_extremes:
        return Screened.as_it_is(table)
    target, weight = request.target, request.weight_column
    names = [n for n, kind in table.kinds.items() if kind != "category"]
    names = [name for name in names if name not in (target, request.time_column, weight)]

    def suspects_in(name: str) -> _Suspects:
        return _Suspects.of(np.where(test, np.nan, table.values[name]), is_target=False)

    each = host.on_all_cores(suspects_in, names, worth_it=len(table) > 100_000)
    suspects = dict(zip(names, each, strict=True))
    strays = Counter(value for own in each for value in own.repeated)

    columns = {name: table.values[name] for name in table.kinds if name not in (target, weight)}
    y = table.values[target]
    codes = _codes(np.where(test, np.nan, y), columns, strays)
    test_codes = _codes(y, columns, strays) if test.any() else []
    is_code = np.isin(y, codes) | (test & np.isin(y, test_codes))
    codes = list(dict.fromkeys(codes + test_codes))
    extremes = [_extreme(table, target, is_code & (y == code), "code") for code in codes]
    y = np.where(is_code, np.nan, y)

    features = _Features(columns, np.where(test, np.nan, y))
    ordinary = {}
    for name, own in suspects.items():
        verdicts, rule = features.judge(name, own)
        if verdicts:
            ordinary[name] = rule
            extremes += [_extreme(table, name, *verdict) for verdict in verdicts]

    def judged(y: np.ndarray) -> list[Verdict]:
        real = features.real | _weigh_little(y, table.values[weight]) if weight else features.real
        return _judge_targets(y, columns, real)

    verdicts = judged(features.y)
    if test.any():
        verdicts = _with_test_slips(verdicts, judged(y), test)
    extremes += [_extreme(table, target, *verdict) for verdict in verdicts]
    slips = np.zeros(len(y), bool)
    for rows, verdict, _ in verdicts:
        slips |= rows & (verdict != "kept")

    reading = table.readings[target]
    reading = replace(
        reading, missing=reading.missing + [exactly(code, "number") for code in codes]
    )
    values = table.values | {target: y}
    readings = table.readings | {target: reading}
    table = replace(table, values=values, readings=readings)
    return Screened(table, slips, ordinary, [extreme for extreme in extremes if extreme])


Verdict = tuple[np.ndarray, str, float | None]  # rows, one of VERDICTS, and their unit's factor


def _weigh_little(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rows that don't stand out once they are weighed, such as one claim in a day's cover."""
    pulls = (y - np.nanmedian(y)) * weights
    return ~_Suspects.of(pulls).rows(pulls) & (weights < np.median(weights[~np.isnan(y)]))


def _extreme(
    table: Table, name: str, rows: np.ndarray, verdict: str, factor: float | None = None
) -> Extreme | None:
    if not rows.any():
        return None
    value = exactly(table.values[name][rows.argmax()], table.kinds[name])
    lines = table.lines[rows][:MOST_LINES].tolist()
    is_code = verdict in ("code", "flag")
    return Extreme(name, value, is_code, int(rows.sum()), lines, table.line_word, verdict, factor)


@dataclass(frozen=True)
class _Suspects:
    repeated: list[float]
    gaps: list[Gap]  # the far ones from the outside in, then any near zero

    @staticmethod
    def of(values: np.ndarray, is_target: bool = True) -> _Suspects:
        repeated = list[float]()
        gaps = list[Gap]()
        for _ in range(MOST_GAPS):
            if found := outlying.repeated(values) if not repeated or gaps else []:
                repeated += found
                values = np.where(np.isin(values, found), np.nan, values)
            if not (gap := outlying.far_out(values) or outlying.near_zero(values)):
                break
            if gap.is_near_zero and gap.beyond.sum() < FEW and not (is_target and gap.is_absurd):
                break  # Any column that starts at 0 has such rows, too few to show another unit.
            gaps.append(gap)
            values = np.where(gap.beyond, np.nan, values)
        return _Suspects(repeated, gaps)

    def rows(self, values: np.ndarray) -> np.ndarray:
        return np.any([np.isin(values, self.repeated), *(gap.beyond for gap in self.gaps)], axis=0)


# Features


class _Features:
    """Judges a feature's suspects by where their targets lie."""

    def __init__(self, columns: Values, y: np.ndarray) -> None:
        self.columns, self.y = columns, y  # NaN marks the rows that have no say.
        self.real = np.zeros(len(y), bool)  # the rows whose target follows a far-out feature

    @cached_property
    def usable(self) -> np.ndarray:
        gaps = _Suspects.of(self.y).gaps
        return ~np.any([np.isnan(self.y), *(gap.beyond for gap in gaps)], axis=0)

    @cached_property
    def model(self) -> RoughModel:
        return RoughModel.fit(self.columns, self.y, self.usable)

    def judge(self, name: str, suspects: _Suspects) -> tuple[list[Verdict], Ordinary]:
        if not (suspects.repeated or suspects.gaps):
            return [], Ordinary()
        x = self.columns[name]
        rule = Ordinary()
        verdicts = list[Verdict]()
        trend = self._trend(name, self.usable & ~np.isnan(x) & ~suspects.rows(x))
        for value in suspects.repeated:
            if not (trend and trend.runs_through(*self._points(name, x == value))):
                rule = replace(rule, apart=[*rule.apart, value])
                verdicts.append((x == value, "flag", None))
        real: list[Gap] = []
        for gap in suspects.gaps if trend else ():
            assert trend
            far, effect = self._points(name, gap.beyond)
            factor = trend.factor(far, effect)
            if trend.reaches(far, effect):
                rows = some_of(gap.beyond & ~np.isnan(self.y), MOST_ROWS)
                self.real[rows[trend.explains(far, effect)]] = True
            elif factor or self._is_unexplained(gap):
                # Bounds can't shut these out and let in values that lie further out still.
                if not any(other.is_near_zero == gap.is_near_zero for other in real):
                    before = rule
                    rule = rule.within(gap.low, gap.high)
                    caught = rule.is_slip(x) & ~before.is_slip(x)
                    verdicts.append((caught, "unit" if factor else "slip", factor))
                continue
            real.append(gap)
        return verdicts, rule

    def _is_unexplained(self, gap: Gap) -> bool:
        """A city among states has an absurd density, but its name explains that."""
        if gap.is_near_zero or not gap.is_absurd:
            return False
        labels = {name: own for name, own in self.columns.items() if own.dtype == object}
        return singled_out(labels, gap.beyond, ~gap.beyond & ~np.isnan(self.y)) < MOSTLY

    def _points(self, name: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column's values, and what the other columns leave of those rows' targets."""
        some = some_of(rows & ~np.isnan(self.y), MOST_ROWS)
        left = self.y[some] - self.model.predict(self.columns, some, without=[name])
        return self.columns[name][some], left

    def _trend(self, name: str, ordinary: np.ndarray) -> _Trend | None:
        x, effect = self._points(name, ordinary)
        if len(x) < outlying.LEAST_LEVELS or not np.ptp(x):
            return None
        middle = float(np.median(x))
        slope, level = np.polyfit(x - middle, effect, 1)
        noise = np.std(effect - slope * (x - middle))
        return _Trend(middle, x.min(), x.max(), level, slope, effect.std(), noise)


@dataclass(frozen=True)
class _Trend:
    """A column's effect on the target as a straight line, through its ordinary values."""

    middle: float
    low: float
    high: float
    level: float
    slope: float
    spread: float  # of the effect
    noise: float  # around the line

    def misses(self, x: np.ndarray | float, effect: np.ndarray) -> np.ndarray:
        return effect - self.level - self.slope * (x - self.middle)

    def prefers(self, x: np.ndarray, other: np.ndarray | float, effect: np.ndarray) -> bool:
        """Whether the rows' targets clearly suit the values `x` better than the `other` ones."""
        gains = np.abs(self.misses(other, effect)) - np.abs(self.misses(x, effect))
        return bool(gains.sum() > CLEAR * self.spread * np.sqrt(len(gains)))

    def runs_through(self, x: np.ndarray, effect: np.ndarray) -> bool:
        is_on_it = abs(self.misses(x, effect).sum()) <= CLEAR * self.noise * np.sqrt(len(x))
        return bool(is_on_it) and self.prefers(x, self.middle, effect)

    def reaches(self, x: np.ndarray, effect: np.ndarray) -> bool:
        """Whether the targets follow the values out, or for many rows at least to the edge."""
        levels_off = len(x) > HANDFUL and self.prefers(self.edge(x), self.middle, effect)
        return levels_off or self.prefers(x, self.middle, effect)

    def explains(self, x: np.ndarray, effect: np.ndarray) -> np.ndarray:
        """For each row, whether its value accounts for much of how far out its target is."""
        return np.abs(self.misses(x, effect)) < MUCH * np.abs(self.misses(self.middle, effect))

    def factor(self, x: np.ndarray, effect: np.ndarray) -> float | None:
        """The one by which the values would have to be divided to suit their targets, if any."""
        if not (len(x) and self.middle and (factor := float(np.median(x)) / self.middle) > 0):
            return None
        suits = all(self.prefers(x / factor, other, effect) for other in (x, self.edge(x)))
        return factor if suits and agreement(self.slope * x, effect) > CLEAR else None

    def edge(self, x: np.ndarray) -> np.ndarray:
        return x.clip(self.low, self.high)


# The target. In `y`, NaN marks the rows that have no say.


def _codes(y: np.ndarray, columns: Values, strays: Counter[float]) -> list[float]:
    """The targets that stand for a blank: by convention, or because other columns have them too."""
    codes = []
    known = ~np.isnan(y)
    suspects = _Suspects.of(y)
    lone = [value for gap in suspects.gaps if gap.is_absurd for value in np.unique(y[gap.beyond])]
    for value in [*suspects.repeated, *map(float, lone)]:
        rows = y == value
        if re.fullmatch(PLAIN_CODE, exactly(value, "number")):
            is_code = value < 0 or singled_out(columns, rows, known & ~rows) < 0.9  # or a top price
        elif value and strays[value]:
            is_code = strays[value] > 1 or rows.sum() < MINORITY * known.sum()
        elif value in (-99, 999) and rows.sum() < MINORITY * known.sum():
            is_code = not singled_out(columns, rows, known & ~rows)
        else:
            is_code = False
        if is_code:
            codes.append(value)
    return codes


def _judge_targets(y: np.ndarray, columns: Values, explained: np.ndarray) -> list[Verdict]:
    suspects = _Suspects.of(y)
    known = ~np.isnan(y)
    ordinary = known & ~suspects.rows(y)
    verdicts = list[Verdict]()
    handful = min(HANDFUL, known.sum() // outlying.LEAST_ROWS)
    for value in filter(None, suspects.repeated):  # Shops do shut, so 0 needs no word.
        if singled_out(columns, y == value, ordinary) < MOSTLY:
            verdicts.append((y == value, "kept", None))
    for gap in suspects.gaps:
        rows = gap.beyond & ~explained
        if not rows.any():
            continue
        factor, are_misses = _target_factor(y, columns, rows, ordinary & (y != 0))
        told_apart = singled_out(columns, rows, ordinary)
        if told_apart:  # Then a model can learn them. But one site may count in another unit.
            is_doubtful = told_apart < MOSTLY or (factor and max(factor, 1 / factor) > 10)
            verdict = "kept" if is_doubtful and (gap.is_absurd or factor) else ""
        elif factor:
            verdict = "unit"
        elif gap.is_absurd and are_misses:
            verdict = "slip" if rows.sum() <= handful else "kept"
            handful -= rows.sum()
        else:
            verdict = ""
        if verdict:
            verdicts.append((rows, verdict, factor))
    return verdicts


def _target_factor(
    y: np.ndarray, columns: Values, suspects: np.ndarray, ordinary: np.ndarray
) -> tuple[float | None, bool]:
    """The factor at which the suspects follow a model of the ordinary rows, if there is one.

    And whether that model misses them by far more than it misses its own rows.
    """
    usual = some_of(ordinary, MOST_ROWS)
    own = some_of(suspects, MOST_ROWS)
    if len(usual) < outlying.LEAST_LEVELS:
        return None, False
    ordered = np.sort(y[usual])
    model = RoughModel.fit(columns, ranks(y, ordered), ordinary)
    usual_rank, rank = (model.predict(columns, rows).clip(0, 1) for rows in (usual, own))
    expected = np.quantile(ordered, rank)
    noise = np.median(np.abs(y[usual] - np.quantile(ordered, usual_rank)))
    are_misses = bool(np.median(np.abs(y[own] - expected)) > outlying.ABSURD * noise)

    factor = float(np.median(y[own] / expected) if expected.all() else 0)
    if factor <= 0:
        return None, are_misses
    converted = ranks(y[own] / factor, ordered)
    usual_miss = np.abs(ranks(y[usual], ordered) - usual_rank).mean()
    fits = np.abs(converted - rank).mean() < 1.5 * usual_miss + 0.01
    # Where the model knows little, few rows can't be seen to follow it. A round factor tells too.
    is_round = len(own) > HANDFUL and np.abs(np.log(factor / ROUND_FACTORS)).min() < 0.25
    is_spread_alike = 0.2 < converted.std() < 0.38  # Ranks have a σ of 0.29.
    follows = agreement(rank, y[own]) > CLEAR or (is_round and is_spread_alike)
    return (factor if fits and follows else None), are_misses


def _with_test_slips(
    verdicts: list[Verdict], of_all: list[Verdict], test: np.ndarray
) -> list[Verdict]:
    """Add the test rows that are found when all rows are judged, each to the rows of its kind."""
    for rows, verdict, factor in of_all:
        alike = [i for i, (own, v, _) in enumerate(verdicts) if v == verdict and (own & rows).any()]
        if alike:
            own, _, factor = verdicts[alike[0]]
            verdicts[alike[0]] = own | (rows & test), verdict, factor
        else:
            verdicts.append((rows & test, verdict, factor))
    return verdicts
