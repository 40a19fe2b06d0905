"""Values that stand apart from the rest of their column.

One column can't tell -25 the code from -25 the loss, so these are only suspects. screening.py asks
the other columns about them.
"""

import re
from dataclasses import dataclass

import numpy as np

NINES = r"-?(9+[6-9]|888+|777+)(\.9+)?|-9|-?9+\.9+"  # 99, -999, 9998, 999.9
LEAST_ROWS, LEAST_LEVELS = 10, 5  # that must be left to show what is ordinary
TAIL = 20  # values that show how long a column's tail is
MOST_REPEATED = 3  # at each end of a column
MOST_FAR = 0.25  # of the rows
WIDE, ABSURD = 2, 6  # times as far out as the furthest ordinary value
SURPRISE = 5.5  # An absurd value also lies this many of the tail's usual steps beyond it.


@dataclass(frozen=True)
class Gap:
    """An empty stretch, with a minority of the rows beyond it."""

    beyond: np.ndarray  # [rows]
    low: float | None  # Ordinary values lie between these two.
    high: float | None
    is_absurd: bool  # whether it is wider than the column's own tail would leave by chance

    @property
    def is_near_zero(self) -> bool:
        """Whether those beyond it are too small, rather than too far from the middle."""
        return self.low is None or self.high is None


def looks_like_a_code(value: float) -> bool:
    return bool(re.fullmatch(NINES, f"{value:.15g}"))


def repeated(values: np.ndarray) -> list[float]:
    """The few values at either end that recur or look like codes, and that a gap sets apart."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if counts.sum() < LEAST_ROWS:
        return []
    lowest = _at_the_start(levels, counts)
    highest = _at_the_start(levels[len(lowest) :][::-1], counts[len(lowest) :][::-1])
    return lowest + highest


def _at_the_start(levels: np.ndarray, counts: np.ndarray) -> list[float]:
    for count in range(min(MOST_REPEATED, len(levels) - LEAST_LEVELS), 0, -1):
        ends = levels[:count].tolist()
        rest = levels[count:]
        are_codes = [looks_like_a_code(end) and counts[i] > 1 for i, end in enumerate(ends)]
        are_the_only_negatives = ends[-1] < 0 <= rest[0]
        if are_the_only_negatives:  # Then even one -999 stands out.
            are_codes = [looks_like_a_code(end) for end in ends]
        if not all(is_code or counts[i] > 2 for i, is_code in enumerate(are_codes)):
            continue
        gap = abs(rest[0] - ends[-1])
        spacing = np.abs(np.diff(rest[:TAIL])).mean()
        spread = abs(rest[len(rest) // 4] - rest[3 * len(rest) // 4])
        if are_the_only_negatives:  # -200 needn't be far from values of 2 to 1,500.
            is_apart = all(are_codes) or gap > WIDE * spacing
        elif all(are_codes) or counts[:count].min() > WIDE * np.median(counts[count:]):
            is_apart = gap > max(ABSURD * spacing, spread / 2)
        else:  # Where all values recur, that tells nothing, so these must lie further off.
            is_apart = gap > max(ABSURD * spacing, WIDE * spread)
        if is_apart:
            return ends
    return []


def far_out(values: np.ndarray) -> Gap | None:
    """The widest gap in the values' distances from their middle."""
    varied = _without_the_commonest(values)
    if len(varied) < LEAST_ROWS:
        return None
    middle = float(np.median(varied))
    distances = np.abs(values - middle)
    if not (found := _widest_gap(distances)):
        return None
    border, is_absurd = found
    return Gap(distances > border, middle - border, middle + border, is_absurd)


def near_zero(values: np.ndarray) -> Gap | None:
    """The widest gap in their closeness to zero, as when some are in thousands. Zero is no slip."""
    signs = np.sign(values[np.abs(values) > 0])
    if len(signs) < LEAST_ROWS or np.ptp(signs):
        return None
    with np.errstate(over="ignore"):
        closeness = 1 / np.where(values == 0, np.nan, np.abs(values))
    if not (found := _widest_gap(closeness)):
        return None
    border, is_absurd = found
    low, high = (1 / border, None) if signs[0] > 0 else (None, -1 / border)
    return Gap(closeness > border, low, high, is_absurd)


def _without_the_commonest(values: np.ndarray) -> np.ndarray:
    """Where most rows are 0, the others show what is ordinary."""
    known = values[~np.isnan(values)]
    others = known[known != np.median(known)] if len(known) else known
    return others if len(others) < len(known) / 2 else known


def _widest_gap(sizes: np.ndarray) -> tuple[float, bool] | None:
    """A size in the middle of the gap, and whether the gap is absurd."""
    levels, counts = np.unique(sizes[(sizes > 0) & np.isfinite(sizes)], return_counts=True)
    levels, counts = levels[::-1], counts[::-1]
    outer = min(int(np.sum(counts.cumsum() <= MOST_FAR * counts.sum())), len(levels) - LEAST_LEVELS)
    if outer < 1:
        return None
    widths = np.log(levels[:outer]) - np.log(levels[1 : outer + 1])
    far = 1 + int(widths.argmax())
    width = widths.max()
    if width < np.log(WIDE):
        return None
    tail = levels[far : far + 1 + min(TAIL, (len(levels) - far) // 4)]
    needed = SURPRISE * (1 + 3 / len(tail)) + np.log(far)  # More, if few values show the tail.
    is_absurd = width >= max(np.log(ABSURD), needed * _usual_step(tail))
    return float(levels[far] * min(np.exp(width / 2), ABSURD)), bool(is_absurd)


def _usual_step(tail: np.ndarray) -> float:
    """Hill's estimate of how far, in logs, the furthest value usually lies beyond the next."""
    steps = np.log(tail[:-1] / tail[-1])
    return float((steps.sum() + 0.5) / (len(steps) + 1))  # With few values, assume a fair tail.
