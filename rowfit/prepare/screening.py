"""Finding codes for "missing" and slips of the hand, so that neither can poison a model.

Both lie far from all other values. How far is far depends on the column's own tail: among claims
or fire areas, one value may well be several times the next. More than a few such values are slips
only if no other column tells their rows apart, as when some rows are in another unit.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from rowfit import host
from rowfit.errors import require
from rowfit.prepare.request import Request
from rowfit.prepare.split import Split
from rowfit.table import Table, Values
from rowfit.text import listed

NINES = r"-?(9+[6-9]|888+|777+)(\.9+)?|-9|-?9+\.9+"  # 99, -999, 9998, 999.9
ABSURD = 6  # times as far from the middle as the furthest ordinary value
SURPRISE = 5.5  # and this many of the tail's usual steps beyond it, or more if few show those
NINES_APART, NINES_SURPRISE = 2, 2.5  # the same two, for a repeated number that looks like a code
TAIL = 20  # values that show how long the tail is
MOST_CODES = 3
LEAST_ROWS = 10
FEW, MANY = 0.01, 0.2  # of the rows: slips anyway, and slips unless another column explains them
CHANCE = 1e-4  # that some column seems to explain them, though none does
MOST_NAMED = 3  # More slips than this in one column are reported as one.


@dataclass(frozen=True)
class Extreme:
    """A value that was taken for a blank, or the first of many such."""

    column: str
    value: str
    is_code: bool
    count: int
    lines: list[int]  # the first few
    line_word: str

    def describe(self, target: str) -> str:
        where = f"{self.line_word} {listed(self.lines)}" + ", ..." * (self.count > len(self.lines))
        what = 'looks like a code for "missing"' if self.is_code else "is far from all other values"
        what += ", and so are more like it" * (self.count > MOST_NAMED and not self.is_code)
        done = "row(s) are left out of the fit and the scores"
        done = done if self.column == target else "cell(s) are read as blank"
        return f"Column {self.column!r}: {self.value} {what} ({where}). {self.count:,} {done}."


def clean(table: Table, split: Split, request: Request) -> tuple[Table, Split, list[Extreme]]:
    """Make blanks of the codes and slips, and leave out the rows that then have no target."""
    if request.keep_extremes:
        return table, split, []
    table, extremes = _blank_out(table, request.target, split.test, request.time_column)
    known = ~np.isnan(table.values[request.target])
    require(known[split.train].any(), f"No training row has a usable {request.target}.")
    return (
        (table, split, extremes)
        if known.all()
        else (table.take(known), split.take(known), extremes)
    )


def _blank_out(
    table: Table, target: str, test: np.ndarray, time_column: str | None
) -> tuple[Table, list[Extreme]]:
    """Test rows are screened too, but have no say about the others."""
    names = [n for n, kind in table.kinds.items() if kind != "category" and n != time_column]
    found = _find_all(table.take(~test).values if test.any() else table.values, names, target)
    in_test = _find_all(table.values, names, target) if test.any() else found
    values, readings, extremes = dict(table.values), dict(table.readings), []
    for name in (name for name in names if found[name] or in_test[name]):
        kind, column, is_code = table.kinds[name], table.values[name], in_test[name] | found[name]
        caught = np.isin(column, list(found[name])) | (test & np.isin(column, list(in_test[name])))
        values[name] = np.where(caught, np.nan, column)
        slips = [value for value in is_code if not is_code[value]]
        groups = [[value] for value in is_code if is_code[value] or len(slips) <= MOST_NAMED]
        for group in groups + [slips] * (len(slips) > MOST_NAMED):
            if len(rows := np.flatnonzero(caught & np.isin(column, group))):
                first, where = column[rows[0]], (table.lines[rows[:3]].tolist(), table.line_word)
                extremes.append(
                    Extreme(name, _spell(first, kind), is_code[first], len(rows), *where)
                )
        if codes := [_spell(value, kind) for value in found[name] if is_code[value]]:
            readings[name] = replace(readings[name], missing=readings[name].missing + codes)
    return replace(table, values=values, readings=readings), extremes


def _spell(value: float, kind: str) -> str:
    if kind == "date":
        return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
    return f"{value:.15g}"


def _find_all(values: Values, names: list[str], target: str) -> dict[str, dict[float, bool]]:
    """A code that is plain to see in one column needs less evidence in the others."""

    def search(known: Collection[float]) -> dict[str, dict[float, bool]]:
        def of_one(name: str) -> dict[float, bool]:
            are_explained = partial(_others_tell_apart, values, name)
            return find(values[name], name == target, known, are_explained)

        each = host.on_all_cores(of_one, names, worth_it=len(values[target]) > 100_000)
        return dict(zip(names, each, strict=True))

    found = search(())
    codes = {v for own in found.values() for v, is_code in own.items() if is_code and abs(v) > 1}
    return search(codes) if codes else found


def find(
    values: np.ndarray,
    is_target: bool,
    known: Collection[float] = (),
    are_explained: Callable[[np.ndarray], bool] = lambda rows: True,
) -> dict[float, bool]:
    """A column's extreme values, each with whether it is a code."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if counts.sum() < LEAST_ROWS or len(levels) < 3:
        return {}
    negative = _negative_codes(levels, counts, is_target, known)
    rest = levels[len(negative) :], counts[len(negative) :], is_target, known
    found, many = _far_out(*rest, FEW), _far_out(*rest, MANY)
    if many != found:
        slips = [value for value in many.keys() - found.keys() if not many[value]]
        found = many if slips and not are_explained(np.isin(values, slips)) else found
    return dict.fromkeys(negative, True) | found


def _others_tell_apart(values: Values, name: str, rows: np.ndarray) -> bool:
    """Whether `rows` gather in some level or range of another column, by Pearson's chi-squared."""
    from scipy.special import chdtrc

    columns = [column for other, column in values.items() if other != name]
    share, bins = rows.mean(), int(np.clip(rows.sum() // 5, 2, 10))
    for column in columns:
        if column.dtype.kind == "f" and len(pd.unique(column)) > bins:
            column = np.ceil(pd.Series(column).rank(pct=True).to_numpy() * bins)
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected = share * np.bincount(codes)
        surprise = np.sum((np.bincount(codes, rows) - expected) ** 2 / expected) / (1 - share)
        if chdtrc(max(1, len(expected) - 1), surprise) < CHANCE / len(columns):
            return True
    return False


def _negative_codes(
    levels: np.ndarray, counts: np.ndarray, is_target: bool, known: Collection[float]
) -> list[float]:
    """Where nothing else is negative, a code need not be far: -200 among values of 2 to 1,500."""
    negatives = int(np.searchsorted(levels, 0))
    if not 0 < negatives <= MOST_CODES or len(levels) - negatives < 5:
        return []
    spread = np.ptp(np.quantile(levels[negatives:], [0.25, 0.75]))
    spacing = np.diff(levels[negatives : negatives + TAIL]).mean()
    codes = []
    for value, count in zip(levels[:negatives].tolist(), counts, strict=False):
        gap = levels[negatives] - value
        # A target of -1 may well be a lost stake, and leaving those rows out would be ruinous.
        apart = gap > max(spacing, min(spread, ABSURD * spacing)) and (value <= -9 or not is_target)
        if (_looks_like_a_code(value, known) and (count > 1 or value <= -99)) or (
            count > 2 and apart
        ):
            codes.append(value)
    return codes if len(codes) == negatives else []


def _far_out(
    levels: np.ndarray, counts: np.ndarray, is_target: bool, known: Collection[float], share: float
) -> dict[float, bool]:
    few = max(min(3, counts.sum() // LEAST_ROWS), int(share * counts.sum()))
    distances = np.abs(levels - levels[len(levels) // 2])
    looked_at = min(few + MOST_CODES + TAIL, len(levels) - 1)
    outermost = np.argpartition(-distances, looked_at - 1)[:looked_at]
    outermost = outermost[np.argsort(-distances[outermost], kind="stable")]
    far = distances[outermost]

    # Try each wide gap as the border of the ordinary values, from the innermost one out.
    gaps = 1 + np.flatnonzero(far[:-1] >= NINES_APART * far[1:])
    for border in gaps[gaps <= min(few + MOST_CODES, len(levels) / 2)][::-1]:
        ordinary = len(levels) - border
        tail = far[border : border + 1 + min(TAIL, ordinary // 4)]
        # In a short list, the many values near zero would pass for a short tail.
        upper = levels[len(levels) // 2 : ordinary][::-1][: len(tail)]
        step = max(_usual_step(tail), _usual_step(upper) if levels[0] >= 0 and len(upper) else 0)
        found, strays, far_rows = {}, 0, counts[outermost[:border]].sum()
        for i in outermost[:border]:
            value, count, ratio = float(levels[i]), counts[i], distances[i] / far[border]
            steps = np.log(ratio) / step
            needed = SURPRISE * (1 + 3 / len(tail)) + np.log(border)
            is_absurd = ratio >= ABSURD and steps >= needed and ordinary >= LEAST_ROWS // 2
            is_plain = count > 4 or value in known or (count > 1 and steps >= NINES_SURPRISE)
            if _looks_like_a_code(value, known) and is_plain:
                found[value] = True
            elif is_absurd and not (is_target and value == 0 and count > 1):  # Shops do shut.
                # Among many slips, three may be equal by chance.
                found[value] = bool(count > 2 and count >= far_rows / (2 * MOST_CODES))
            strays += 0 if found.get(value) else count
        if found and strays <= few and sum(found.values()) <= MOST_CODES:
            return found
    return {}


def _usual_step(tail: np.ndarray) -> float:
    """Hill's estimate of how far, in logs, the furthest value usually lies beyond the next."""
    steps = np.log(tail[:-1] / tail[-1])
    return float((steps.sum() + 0.5) / (len(steps) + 1))  # With few values, assume a fair tail.


def _looks_like_a_code(value: float, known: Collection[float]) -> bool:
    return value in known or bool(re.fullmatch(NINES, f"{value:.15g}"))
