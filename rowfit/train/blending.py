"""Weighing the teams and the lines by their held-out errors."""

from collections.abc import Sequence

import numpy as np

from rowfit.support.lazy import optimize
from rowfit.support.stats import TINY

DOUBT = 15.0  # imaginary rows of unrelated errors, which hold a weight back when real rows are few
DOUBT_PER_FEATURE = 1.5  # for neighbours, whose column weights were fitted on the same rows
LUCK = 5.0  # A blend that gains under LUCK / rows of the squared error may have gained by chance.
LEAST_WEIGHT = 0.03  # A predictor with less is not worth its time at prediction.


def best_weights(errors: np.ndarray, doubts: Sequence[float]) -> np.ndarray:
    """Weights for errors [rows, predictors]: none negative, summing to 1, with the least error."""
    rows, count = errors.shape
    errors = errors / (np.abs(errors).mean(axis=0).min() + TINY)
    stacked = np.vstack([errors, np.diag(np.sqrt(doubts))]) / np.sqrt(rows)
    # The last row asks for a sum of 1. It only sets their scale, which is put right below.
    wanted = np.append(np.zeros(len(stacked)), 1)
    weights = optimize.nnls(np.vstack([stacked, np.ones(count)]), wanted)[0]
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


def choose_weights(
    errors: np.ndarray, uses_neighbours: Sequence[bool], features: int
) -> np.ndarray:
    """The columns of `errors` are the teams, then ridge regression and the mean if they compete."""
    doubts = [DOUBT + DOUBT_PER_FEATURE * features * uses for uses in uses_neighbours]
    if errors.shape[1] == len(doubts):
        return best_weights(errors, doubts)
    weights = best_weights(errors, [*doubts, DOUBT, 0.0])
    ridge_alone = np.eye(len(weights))[len(doubts)]
    of_blend, of_ridge = (np.mean((errors @ w) ** 2) for w in (weights, ridge_alone))
    # Where a few rows hold most of the error, only those few tell the two apart.
    squares = (errors @ weights) ** 2
    rows = min(len(errors), 3 * squares.sum() ** 2 / (squares @ squares + TINY))
    # Where the two are as good, take the line: it extrapolates best.
    return ridge_alone if of_ridge <= (1 + LUCK / rows) * of_blend else weights
