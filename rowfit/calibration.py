"""Giving a model its intervals, its range and its background, from rows that it held out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from rowfit import least_squares
from rowfit.host import in_chunks
from rowfit.learn import shapley, widening
from rowfit.learn.folds import sample
from rowfit.learn.inputs import REACH
from rowfit.learn.intervals import Intervals
from rowfit.model import Model
from rowfit.prepare import entities
from rowfit.prepare.columns import is_often
from rowfit.prepare.dataset import Dataset

MOST_ROWS = 30_000  # More would add time, and nothing else.
LINE_ROWS, LINE_COLUMNS = 3000, 100  # for the straight line that shows whether targets bend


def target_range(data: Dataset) -> list[float | None]:
    """The lowest and highest prediction allowed; None where there is no limit."""
    if data.request.target_range is not None:
        low, high = data.request.target_range or (-np.inf, np.inf)
        return [None if np.isinf(limit) else float(limit) for limit in (low, high)]
    y = data.y[~data.split.test]
    if y.min() < 0:
        return [None, 0.0 if y.max() <= 0 else None]
    is_percentage = data.encoder.readings[data.encoder.target].unit == "%" or (y == 100).sum() > 2
    return [0.0, 1.0 if y.max() <= 1 else 100.0 if is_percentage and y.max() <= 100 else None]


def guessed(data: Dataset, limits: list[float | None]) -> list[bool]:
    """A limit is known if it was typed, or if targets sit on it, or bend to stay inside it."""
    if data.request.target_range is not None or limits == [None, None]:
        return [False, False]
    rows = sample(~data.split.test, LINE_ROWS)
    x, y = data.x[rows][:, :LINE_COLUMNS], data.y[rows]
    line = least_squares.predict(least_squares.solve(x, y, None).in_raw_units(), x)
    return [
        limit is not None and not is_often((y == limit) | (side * (line - limit) > 0))
        for side, limit in zip((-1, 1), limits, strict=True)
    ]


def calibrate(
    model: Model,
    x: np.ndarray,  # these four are of held-out rows, in random order
    y: np.ndarray,
    prediction: np.ndarray,
    clues: np.ndarray,
    predict: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    optimism: float = 1.0,
) -> Model:
    """`predict` takes altered copies of those rows with their numbers: -> predictions and clues."""
    piles = [end for end in (y.min(), y.max()) if is_often(y == end)]
    at_limit = np.isin(y, [limit for limit in model.limits if limit is not None] + piles)
    twins = pd.factorize(entities.fingerprints(model.encoder, x))[0]
    intervals, sizes = Intervals.fit(clues, prediction, y, at_limit, twins)
    intervals = replace(intervals, scores=optimism * intervals.scores)

    def retry(altered: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        prediction, clues = predict(altered, rows)
        return prediction - y[rows], intervals.sizes(clues, prediction)

    wider = widening.measure(model.encoder, x, y, prediction - y, sizes, retry)
    # The prediction follows a value up to REACH past the range, whose middle is as far again.
    furthest = 2.0 * REACH if model.preprocessor.trend else None
    wider, usual = replace(wider, furthest=furthest), shapley.background(model.encoder, x, y)
    return replace(model, intervals=intervals, widening=wider, background=usual)


def estimate(model: Model, unlimited: np.ndarray, clues: np.ndarray) -> np.ndarray:
    """`Model.estimate` for held-out rows whose predictions are known already."""
    return in_chunks(lambda rows: model.with_offsets(unlimited[rows], clues[rows]).T, len(clues)).T
