"""Weighing the teams and the lines by their held-out errors."""

from collections.abc import Callable, Sequence

import numpy as np

from rowfit.model.aim import Aim
from rowfit.support.lazy import optimize
from rowfit.support.stats import TINY

DOUBT = 15.0  # imaginary rows of unrelated errors, which hold a weight back when real rows are few
DOUBT_PER_FEATURE = 1.5  # for neighbours, whose column weights were fitted on the same rows
DOUBTS_COST = (
    0.3  # Such a row raises a score by this share of a real one's part, as it does an RMSE.
)
LUCK = 5.0  # A blend that gains under LUCK / rows of the loss may have gained by chance.
LEAST_WEIGHT = 0.03  # A predictor with less is not worth its time at prediction.


def best_weights(
    aim: Aim, each: np.ndarray, y: np.ndarray, counts: np.ndarray, doubts: Sequence[float]
) -> np.ndarray:
    """The weights that score best for predictions [rows, predictors]: none negative, and 1 in all.

    `counts` are the rows' own weights.
    """
    if aim.is_rmse:
        weights = _least_squares(
            (each - y[:, None]) * np.sqrt(counts / counts.mean())[:, None], doubts
        )
    else:
        weights = _search(lambda weights: aim.score(each @ weights, y, counts), doubts, len(y))
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


def _least_squares(errors: np.ndarray, doubts: Sequence[float]) -> np.ndarray:
    rows, count = errors.shape
    errors = errors / (np.abs(errors).mean(axis=0).min() + TINY)
    stacked = np.vstack([errors, np.diag(np.sqrt(doubts))]) / np.sqrt(rows)
    # The last row asks for a sum of 1. It only sets their scale, which is put right afterwards.
    wanted = np.append(np.zeros(len(stacked)), 1)
    return optimize.nnls(np.vstack([stacked, np.ones(count)]), wanted)[0]


def _search(score: Callable[[np.ndarray], float], doubts: Sequence[float], rows: int) -> np.ndarray:
    even = np.full(len(doubts), 1 / len(doubts))
    unit = abs(score(even)) + TINY
    return optimize.minimize(
        lambda weights: score(weights) / unit + DOUBTS_COST * weights**2 @ doubts / rows,
        even,
        bounds=[(0, 1)] * len(even),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"eps": 1e-3},
    ).x


def choose_weights(
    aim: Aim,
    each: np.ndarray,  # [rows, predictors]: the teams, then the line and one number if they compete
    y: np.ndarray,
    counts: np.ndarray,
    uses_neighbours: Sequence[bool],
    features: int,
) -> np.ndarray:
    doubts = [DOUBT + DOUBT_PER_FEATURE * features * uses for uses in uses_neighbours]
    if each.shape[1] == len(doubts):
        return best_weights(aim, each, y, counts, doubts)
    weights = best_weights(aim, each, y, counts, [*doubts, DOUBT, 0.0])
    ridge_alone = np.eye(len(weights))[len(doubts)]
    of_blend, of_ridge = (counts * aim.losses(each @ w, y) for w in (weights, ridge_alone))
    # Where a few rows hold most of the error, only those few tell the two apart.
    rows = min(len(y), 3 * of_blend.sum() ** 2 / (of_blend @ of_blend + TINY))
    # Where the two are as good, take the line: it extrapolates best.
    return ridge_alone if of_ridge.sum() <= (1 + LUCK / (rows + TINY)) * of_blend.sum() else weights
