"""Fitting a Forecast: the views are tried on later rows from several starting points."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rowfit.model.aim import RMSE, Aim
from rowfit.model.forecast import NETWORK_VIEWS, Forecast, Mix, causes
from rowfit.model.intervals import FLOOR, MOST_SCORES, thin
from rowfit.prepare import series
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.series import Series
from rowfit.support.lazy import optimize
from rowfit.support.stats import TINY, evenly, some_of
from rowfit.train import blending
from rowfit.train.scoring import Fit
from rowfit.train.smoothing import LEAST_STEPS, Past

STARTS, MOST_ROWS = 16, 10_000  # The rows are those that are tried from each.
KNOTS = 4
FEW_CELLS = 2_000_000  # series × steps: so many cost little, however empty they are
# Errors go together in time, so later rows are only a few lessons, however many there are. These
# are imaginary rows for each real one, and they hold the history back more than the network.
DOUBT_OF_NETWORK, DOUBT_OF_HISTORY = 0.05, 0.5
MOST_POWER = 1.0
LEAST_SPREAD = 0.1  # of a cause's log
LEAST_RATE = 0.01  # of the network's


def find_series(
    data: Dataset, fit: Fit, shape: Series, inputs: list[str], times: np.ndarray
) -> tuple[Past, np.ndarray]:
    """The table's series as `fit` sees them, and the size of its usual error for later rows.

    Test rows have no say in what the series are.
    """
    name, spacing = shape.time_column, shape.spacing
    network, sizes = predictions(data, fit)
    steps = spacing.steps(times)
    rows = ~data.split.test
    others = [other for other in inputs if other != name]
    columns = {other: data.table.values[other][rows] for other in others}
    errors = np.where(data.split.validation, data.y - network, np.nan)
    names = series.find_names(columns, steps[rows], errors[rows])
    cells = len(shape.by(names, columns).labels) * min(np.ptp(steps[rows]), LEAST_STEPS)
    is_sparse = cells > max(FEW_CELLS, rows.sum() / series.SPARSE)  # Most series ended long ago.
    shape = shape.by([] if is_sparse else names, data.table.values)

    weights = data.weights * data.own_rows
    past = Past(
        shape, shape.of_rows(data.table.values | {name: times})[0], steps, data.y, weights, network
    )
    untested = replace(past, weights=weights * rows).grid(data.y, steps[rows].max() + 1)[0]
    season = series.find_season(untested, spacing)
    return replace(past, shape=replace(shape, season=season)), sizes


def predictions(data: Dataset, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """For each row, from a part of the model that never saw it where there is one. And its size."""
    held = fit.out_of_fold
    places = pd.Index(held.table.lines).get_indexer(pd.Index(data.table.lines))
    others = (places < 0) | ~data.own_rows
    network, sizes = held.prediction[places], np.full(len(places), np.nan)
    if others.any():
        estimate = fit.model.estimate(data.encode(fit.model.encoder, others)[1])
        network[others], sizes[others] = estimate.prediction, estimate.size
    return network, sizes


def fit(past: Past, sizes: np.ndarray, later: np.ndarray, aim: Aim) -> Forecast | None:
    """Weights and intervals from the `later` rows. None if no series reaches into those."""
    parts = []
    for start in evenly(np.unique(past.steps[later]), STARTS):
        recent = past.recent(start)
        ahead = recent.ahead(past.series, past.steps)
        rows = some_of(later & ~np.isnan(ahead), MOST_ROWS)
        own = past.series[rows]
        views = recent.views(own, past.steps[rows], past.network[rows])
        parts.append((rows, views, ahead[rows], recent.moves[own]))
    rows, views, ahead, moves = map(np.concatenate, zip(*parts, strict=True))
    if len(rows) < 2:
        return None

    y, weights = past.y[rows], past.weights[rows]
    counts = weights / (moves / moves.mean() + 0.5) ** 2  # Large series don't decide.
    mix = _weigh(views, y, counts, ahead)
    mean = np.sum(views * mix.weights_at(ahead), axis=1)
    mix = replace(mix, powers=_powers(causes(ahead, sizes[rows], moves), y - mean, moves))
    units = mix.sizes(ahead, sizes[rows], moves)
    relative = (y - mean) / units
    mix = replace(mix, scores=thin(np.abs(relative), min(len(y), MOST_SCORES)))
    if not (aim.is_rmse or aim.is_poisson):
        best = optimize.minimize_scalar(
            lambda shift: aim.score(mean + shift * units, y, weights / units),
            bounds=(relative.min(), relative.max()),
        )
        mix = replace(mix, shift=float(best.x))
    return Forecast(past.shape, recent, mix, LEAST_RATE if aim.is_poisson else None)


def _weigh(views: np.ndarray, y: np.ndarray, counts: np.ndarray, ahead: np.ndarray) -> Mix:
    """Each knot's weights come mostly from the rows that lie about so far ahead."""
    knots = np.unique(np.geomspace(ahead.min(), ahead.max(), KNOTS).round())
    is_network = np.arange(views.shape[1]) < NETWORK_VIEWS
    doubts = [len(y) * (DOUBT_OF_NETWORK if own else DOUBT_OF_HISTORY) for own in is_network]
    nearness = (np.exp(-(np.log(ahead / knot) ** 2) / 2) for knot in knots)
    weights = [blending.best_weights(RMSE, views, y, counts * own, doubts) for own in nearness]
    return Mix(knots, np.array(weights), np.empty(0), np.empty(0))


def _powers(logs: np.ndarray, errors: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """A line through the logs of the errors, in which no cause makes an error smaller."""
    floor = FLOOR * moves * np.mean(np.abs(errors) / moves) + TINY
    wanted = np.log(np.abs(errors) + floor)
    centred = (logs - logs.mean(axis=0))[:, 1:]
    centred[:, centred.std(axis=0) < LEAST_SPREAD] = 0  # One that hardly varied shows nothing.
    powers = optimize.nnls(centred, wanted - wanted.mean())[0].clip(0, MOST_POWER)
    return np.append(np.mean(wanted - logs[:, 1:] @ powers), powers)


def spans(steps: np.ndarray, horizon: int | None, most: int) -> list[range]:
    """The spans of steps in which rows are scored, each from what was known at its start."""
    first, end = int(steps.min()), int(steps.max()) + 1
    if not horizon or horizon >= end - first:
        return [range(first, end)]
    starts = first + np.unique((steps - first) // horizon) * horizon
    return [range(start, start + horizon) for start in evenly(starts, most).tolist()]
