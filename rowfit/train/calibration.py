"""Making a Model of a PointModel: its limits, intervals and background, from held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rowfit.model import spread
from rowfit.model.forecast import Estimate
from rowfit.model.inputs import REACH
from rowfit.model.intervals import Intervals, Sizes
from rowfit.model.model import Model, PointModel
from rowfit.model.neighbours import StoredRows
from rowfit.model.unfamiliar import Widening
from rowfit.prepare import mixing
from rowfit.prepare.columns import Category, is_often
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder
from rowfit.support import least_squares
from rowfit.support.host import in_chunks
from rowfit.support.stats import relevance, sample, z_scores
from rowfit.table import Table

MOST_ROWS = 30_000  # More would add time, and nothing else.
LINE_ROWS, LINE_COLUMNS = 3000, 100  # for the straight line that shows whether targets bend
MEAN_TO_SIGMA = np.sqrt(np.pi / 2)  # A mean of absolute errors is steadier than their RMSE.
MOST_ALONE = 30  # columns that are blanked one by one. The rest share one measurement.
BLANKED_IN_ALL, LEAST_BLANKED, MOST_BLANKED = 2400, 120, 400  # rows: in all, and for each column
BLANKED_CELLS = 150_000  # in one altered copy
ENOUGH_BLANKS = 20
BACKGROUND_ROWS, BACKGROUND_SAMPLE = 50, 2000
EXPLAINING_CELLS = 50_000_000  # for each row explained. A wide table gets a smaller background.


@dataclass(frozen=True)
class OutOfFold:
    """Rows, each predicted by a part of the model that never saw it."""

    table: Table
    raw: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    prediction: np.ndarray  # before the limits
    covariates: Callable[[np.ndarray], np.ndarray]  # of some of these rows, by their places
    # From altered copies of some of these rows, and their places, to predictions and covariates
    retry: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

    def estimate(self, model: Model, places: np.ndarray) -> Estimate:
        def of_chunk(some: slice) -> np.ndarray:
            return model.with_offsets(self.prediction[places[some]], self.covariates(places[some]))

        return Estimate(*in_chunks(of_chunk, len(places)).T)


def calibrate(
    point: PointModel, held: OutOfFold, optimism: float = 1.0, stored: StoredRows | None = None
) -> Model:
    """`optimism` widens the intervals, for what was chosen on these same rows."""
    places = sample(np.ones(len(held.y), bool), MOST_ROWS)
    raw, y = held.raw[places], held.y[places]
    prediction = point.limited(held.prediction[places])

    piles = [end for end in (y.min(), y.max()) if is_often(y == end)]
    at_limit = np.isin(y, [limit for limit in point.limits if limit is not None] + piles)
    copies = pd.factorize(point.encoder.fingerprints(raw))[0]
    known = held.covariates(places)
    intervals, sizes = Intervals.fit(known, prediction, y, at_limit, copies, optimism)

    widening = _widening(point, held, places, intervals.sizes, sizes)
    if point.blend.is_straight:  # Then the mean row stands exactly for all rows.
        background = held.raw.mean(axis=0, keepdims=True)
    else:
        background = _background(point.encoder, raw, y)
    spreads = spread.of_columns(point.encoder, held.table.take(places), raw)
    return Model(
        **vars(point),
        intervals=intervals,
        widening=widening,
        background=background,
        stored=stored,
        spreads=spreads,
    )


# The target's range


def limits(data: Dataset) -> list[float | None]:
    """The lowest and highest prediction allowed; None where there is no limit."""
    if data.request.target_range is not None:
        low, high = data.request.target_range or (-np.inf, np.inf)
        return [None if np.isinf(limit) else float(limit) for limit in (low, high)]
    y = data.y[~data.split.test]
    if y.min() < 0:
        return [None, 0.0 if y.max() <= 0 else None]
    if y.max() <= 1:
        return [0.0, 1.0]
    is_percentage = data.encoder.readings[data.encoder.target].unit == "%" or (y == 100).sum() > 2
    return [0.0, 100.0 if is_percentage and y.max() <= 100 else None]


def guessed(data: Dataset) -> list[bool]:
    """A limit is known if it was typed, or if targets sit on it, or bend to stay inside it."""
    if data.request.target_range is not None:
        return [False, False]
    rows = sample(~data.split.test, LINE_ROWS)
    x = data.encoder.scale(data.raw[rows])[:, :LINE_COLUMNS]
    y = data.y[rows]
    line = least_squares.predict(least_squares.solve(x, y, None).in_raw_units(), x)
    return [
        limit is not None and not is_often((y == limit) | (side * (line - limit) > 0))
        for side, limit in zip((-1, 1), limits(data), strict=True)
    ]


# Unfamiliar cells


def excess(errors: np.ndarray, usual: float) -> float:
    """The further error in `errors`, beyond a `usual` mean size."""
    return float(np.sqrt(max(0.0, excess_squared(errors, usual))))


def excess_squared(errors: np.ndarray, usual: float) -> float:
    return float(MEAN_TO_SIGMA**2 * (np.mean(np.abs(errors)) ** 2 - usual**2))


def _widening(
    point: PointModel, held: OutOfFold, places: np.ndarray, sizer: Sizes, sizes: np.ndarray
) -> Widening:
    """Blank each column of some held-out rows in turn, and see how far their errors grow."""
    encoder, groups = point.encoder, point.encoder.groups
    raw, y = held.raw[places], held.y[places]
    typical = float(np.median(sizes) + 1e-9 * y.std())  # A blank costs an exact fit too.
    errors = (point.limited(held.prediction[places]) - y) / np.hypot(sizes, typical)
    usual = float(np.mean(np.abs(errors)))

    strength = relevance(z_scores(encoder.scale(raw)), y)
    ranked = sorted(groups, key=lambda name: -strength[groups[name]].max())
    bundles = [[name] for name in ranked[:MOST_ALONE]]
    if ranked[MOST_ALONE:]:
        bundles.append(ranked[MOST_ALONE:])
    count = np.clip(BLANKED_IN_ALL // len(bundles), LEAST_BLANKED, MOST_BLANKED)
    count = min(count, len(y), max(LEAST_BLANKED // 3, BLANKED_CELLS // raw.shape[1]))

    copies = [mixing.blanked(encoder, raw[:count], names) for names in [*bundles, ranked, []]]
    prediction, known = held.retry(np.concatenate(copies), np.tile(places[:count], len(copies)))
    units = np.hypot(sizer(known, prediction), typical).reshape(-1, count)
    *each, all_blank, unaltered = (prediction.reshape(-1, count) - y[:count]) / units
    before = float(np.mean(np.abs(unaltered)))
    if_unknown = {
        name: excess(own, before) / len(bundle) ** 0.5
        for bundle, own in zip(bundles, each, strict=True)
        for name in bundle
    }

    # Where training had enough blanks, real ones say more than made-up ones do.
    if_blank = {
        feature.column: excess(errors[raw[:, j] > 0], usual)
        for j, feature in enumerate(encoder.features)
        if feature.role == "blank" and raw[:, j].sum() >= ENOUGH_BLANKS
    }
    sigmas = {name: float(raw[:, own[0]].std()) or 1.0 for name, own in groups.items()}
    # The prediction follows a value up to REACH past the range, whose middle is as far again.
    furthest = 2.0 * REACH if point.preprocessor.trend else None
    of_all = excess(all_blank, before)
    return Widening(typical, usual, if_unknown, if_blank, of_all, sigmas, furthest)


# What a prediction is explained against


def _background(encoder: Encoder, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Made-up rows, in which each column has its own quantiles, and columns go together as usual.

    Real rows would do as well, but a model that stored them would give them away.
    """
    raw, y = raw[:BACKGROUND_SAMPLE], y[:BACKGROUND_SAMPLE]
    groups = mixing.originals(encoder)
    count = np.clip(EXPLAINING_CELLS // (2 * len(groups) * raw.shape[1]), 2, BACKGROUND_ROWS)
    blends = np.random.default_rng(0).standard_normal((count, len(raw)))
    quantiles = ((np.arange(count) + 0.5) / count * len(raw)).astype(int)
    categories = {column.name for column in encoder.columns if isinstance(column, Category)}
    rows = np.zeros((count, raw.shape[1]))
    for name, places in groups.items():
        own = raw[:, places]
        # Levels have no order of their own, so they go by their effect on the target.
        key = own @ (own.T @ (y - y.mean())) if name in categories else own[:, 0]
        order = np.argsort(key, kind="stable")
        # Random sums of the rows' ranks are correlated as the ranks are: a Gaussian copula.
        draws = blends @ (np.argsort(order) - len(raw) / 2)
        rows[np.argsort(draws)[:, None], places] = own[order[quantiles]]
    mixing.derive(encoder, rows)
    return rows
