"""Where a model is weak: its held-out rows, the segments with large errors, and the coverage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from rowfit.explain import readback
from rowfit.least_squares import rmse
from rowfit.prepare import mixing
from rowfit.prepare.columns import Date, TimeOfDay
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.split import TEST, TRAIN, VALIDATION
from rowfit.trials import Outcome

MOST_COLUMNS, LEAST_ROWS, RANGES = 60, 20, 5
CHANCE = 0.05  # that any segment is named, where all are alike
WORSE, BIASED = 1.2, 0.15  # times the overall RMSE: for a segment's own, and for its bias


@dataclass(frozen=True)
class Segment:
    label: str
    rows: int
    rmse: float
    bias: float
    is_worse: bool  # These two mean: beyond chance, and by enough to matter.
    is_biased: bool


def held_out_rows(outcome: Outcome[Any], data: Dataset, validation: str) -> pd.DataFrame:
    """Indexed by the table's rows, and a slip by -1. A line holds out every row, one at a time."""
    parts = []
    for name, held in outcome.scores.items():
        code = TEST if name == "test" else VALIDATION if validation == "validation" else TRAIN
        rows = np.flatnonzero(data.split.part == code)
        sets = [(held, data.table.lines[rows], rows)]
        if name in outcome.slips:
            lines = data.slips.table.lines[data.slips.split.part == code]
            sets.append((outcome.slips[name], lines, np.full(len(lines), -1)))
        for own, lines, index in sets:
            assert own.bounds is not None
            columns = {"line": lines, "target": own.y, "prediction": own.prediction}
            columns |= {"lower": own.bounds[0], "upper": own.bounds[1]}
            part = name if name == "test" else validation
            parts.append(pd.DataFrame(columns, index).assign(part=part))
    held = pd.concat(parts)
    is_another_file = (held.part == "test") & (data.request.test_data is not None)
    return held.iloc[np.lexsort([held.line, is_another_file])]


def coverage_by_fifth(held: pd.DataFrame) -> list[list[float]]:
    """For each fifth of the predictions: its lowest and highest, rows, coverage and mean width."""
    ranked = held.sort_values("prediction", kind="stable")
    fifths = (ranked.iloc[rows] for rows in np.array_split(range(len(held)), min(5, len(held))))
    return [
        [
            *own.prediction.iloc[[0, -1]],
            len(own),
            own.target.between(own.lower, own.upper).mean(),
            (own.upper - own.lower).mean(),
        ]
        for own in fifths
    ]


def segments(held: pd.DataFrame, data: Dataset, leading: Iterable[str]) -> list[Segment]:
    """The levels and ranges whose error or bias is large beyond chance, the worst first."""
    x, errors = data.x[held.index], (held.prediction - held.target).to_numpy()
    names = list(dict.fromkeys([*leading, *mixing.originals(data.encoder)]))[:MOST_COLUMNS]
    cuts = [cut for name in names for cut in _cuts(data.encoder, x, name)]
    cuts = [cut for cut in cuts if LEAST_ROWS <= cut[1].sum() <= len(x) - LEAST_ROWS]
    if not cuts or rmse(errors) <= 1e-6 * held.target.std():
        return []
    surprise = NormalDist().inv_cdf(1 - CHANCE / (3 * len(cuts)))  # Bonferroni, for three tails
    sizes, overall, found = pd.Series(np.abs(errors)).rank().to_numpy(), rmse(errors), []
    for label, rows in cuts:
        own, bias = rmse(errors[rows]), float(errors[rows].mean())
        is_worse = own > WORSE * overall and _z(sizes, rows) > surprise
        is_biased = abs(bias) > BIASED * overall and np.sign(bias) * _z(errors, rows) > surprise
        if is_worse or is_biased:
            found.append(Segment(label, int(rows.sum()), own, bias, is_worse, bool(is_biased)))
    return sorted(found, key=lambda segment: -segment.rmse)


def _z(values: np.ndarray, rows: np.ndarray) -> float:
    """By how many standard errors the mean of `rows` lies above the others'."""
    spread, count = max(values[rows].std(), values.std()), rows.sum()
    error = spread * np.sqrt(1 / count + 1 / (len(rows) - count))
    return float((values[rows].mean() - values[~rows].mean()) / (error or np.inf))


def _cuts(encoder: Encoder, x: np.ndarray, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """A column's levels, or its fifths and its blanks: each one's label and rows."""
    if (labels := readback.levels(encoder, x, name)) is not None:
        codes, levels = pd.factorize(labels)
        yield from ((f"{name}: {level}", codes == code) for code, level in enumerate(levels))
        return
    values = mixing.numbers(encoder, x, name)
    known = values[~np.isnan(values)]
    yield f"{name}: blank", np.isnan(values)
    edges = np.unique(known)
    if len(edges) > RANGES:
        edges = np.unique(np.quantile(known, np.arange(RANGES) / RANGES, method="lower"))
    is_time = isinstance(encoder.column(name), Date | TimeOfDay)
    under, more = ("before", "later") if is_time else ("under", "more")
    spelled = [readback.spell(encoder, name, edge) for edge in edges]
    for k, (low, high) in enumerate(pairwise([*edges, np.inf])):
        rows = (low <= values) & (values < high)
        if np.ptp(values[rows]) == 0:
            label = spelled[k]
        elif high == np.inf:
            label = f"{spelled[k]} or {more}"
        else:
            label = f"{spelled[k]} to " * (k > 0) + f"{under} {spelled[k + 1]}"
        yield f"{readback.measure(encoder, name)}: {label}", rows
