"""Where a model is weak: its held-out rows, the segments with large errors, and the coverage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from rowfit.prepare import mixing
from rowfit.prepare.columns import Category, Date, TimeOfDay
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder
from rowfit.support.stats import bin_edges, bin_rows, ranks, rmse
from rowfit.train.outcome import Outcome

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
    """The rows of the validation and test scores, by line, each with its part."""
    held = pd.concat(
        own.rows.assign(part=name if name == "test" else validation)
        for name, own in outcome.scores.items()
    )
    is_another_file = (held.part == "test") & (data.request.test_data is not None)
    return held.iloc[np.lexsort([held.line, is_another_file])]


def coverage_by_fifth(held: pd.DataFrame) -> list[list[float]]:
    """For each fifth of the predictions: its lowest and highest, rows, coverage and mean width."""
    fifths = (held.iloc[rows] for rows in bin_rows(held.prediction.to_numpy(), 5))
    return [
        [
            *own.prediction.iloc[[0, -1]],
            len(own),
            own.target.between(own.lower, own.upper).mean(),
            (own.upper - own.lower).mean(),
        ]
        for own in fifths
    ]


def segments(
    held: pd.DataFrame, data: Dataset, leading: Iterable[str], of_mean: bool = True
) -> list[Segment]:
    """The levels and ranges whose error or bias is large beyond chance, the worst first.

    Only a prediction `of_mean` should have no bias.
    """
    rows = held.index.to_numpy()
    table = data.table.take(rows)
    raw = data.raw[rows]
    errors = (held.prediction - held.target).to_numpy()
    weights = data.weights[rows] / data.weights[rows].mean()
    names = list(dict.fromkeys([*leading, *mixing.originals(data.encoder)]))[:MOST_COLUMNS]
    shown = {name: data.encoder.shown(name, table, raw) for name in names}
    cuts = [cut for name, values in shown.items() for cut in _cuts(data.encoder, name, values)]
    cuts = [cut for cut in cuts if LEAST_ROWS <= cut[1].sum() <= len(raw) - LEAST_ROWS]
    if not cuts or rmse(errors) <= 1e-6 * held.target.std():
        return []
    surprise = NormalDist().inv_cdf(1 - CHANCE / (3 * len(cuts)))  # Bonferroni, for three tails
    sizes = ranks(weights * errors**2)
    overall = rmse(errors, weights)
    found = []
    for label, rows in cuts:
        own = rmse(errors[rows], weights[rows])
        bias = float(np.average(errors[rows], weights=weights[rows]))
        is_worse = own > WORSE * overall and _z(sizes, rows) > surprise
        leans = np.sign(bias) * _z(weights * errors, rows) > surprise
        is_biased = of_mean and abs(bias) > BIASED * overall and leans
        if is_worse or is_biased:
            found.append(Segment(label, int(rows.sum()), own, bias, is_worse, bool(is_biased)))
    return sorted(found, key=lambda segment: -segment.rmse)


def _z(values: np.ndarray, rows: np.ndarray) -> float:
    """By how many standard errors the mean of `rows` lies above the others'."""
    spread = max(values[rows].std(), values.std())
    count = rows.sum()
    error = spread * np.sqrt(1 / count + 1 / (len(rows) - count))
    return float((values[rows].mean() - values[~rows].mean()) / (error or np.inf))


def _cuts(encoder: Encoder, name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """A column's levels, or its fifths and its blanks: each one's label and rows."""
    column = encoder.column(name)
    if isinstance(column, Category) and column.has_flags:
        yield from ((f"{name}: {column.spell(code)}", values == code) for code in np.unique(values))
        return
    has_flagged = not isinstance(column, Category) and column.apart
    yield f"{name}: blank or flagged" if has_flagged else f"{name}: blank", np.isnan(values)
    known = values[~np.isnan(values)]
    edges = np.unique(known)
    if len(edges) > RANGES:
        edges = bin_edges(known, RANGES, method="lower")[:-1]
    under, more = ("before", "later") if isinstance(column, Date | TimeOfDay) else ("under", "more")
    for low, high in pairwise([*edges, np.inf]):
        rows = (low <= values) & (values < high)
        if np.ptp(values[rows]) == 0:
            label = column.spell(low)
        elif high == np.inf:
            label = f"{column.spell(low)} or {more}"
        elif low == edges[0]:
            label = f"{under} {column.spell(high)}"
        else:
            label = f"{column.spell(low)} to {under} {column.spell(high)}"
        yield f"{encoder.caption(name)}: {label}", rows
