"""A network's two simple rivals, a line and one number, both aiming where the network does."""

import numpy as np

from rowfit.model.aim import Aim
from rowfit.model.blend import Line
from rowfit.support import least_squares
from rowfit.support.least_squares import Solution
from rowfit.support.stats import TINY, evenly, support

RARE = 10  # rows, on which a column rests
ROUNDS = 6  # of reweighting
MOST_CELLS = 2_000_000  # that are reweighted
NEAR = 0.2  # of the mean error. A row that is nearer the line than this weighs no more.


def ridge(raw: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Solution:
    """A column that rests on a few rows is held back further, as if by two more with no effect."""
    if len(y) <= 10 * RARE:
        return least_squares.solve(raw, y, None, weights=weights)
    rows = np.maximum(support(evenly(raw)), 1)
    own_ridges = 2 * len(y) * np.maximum(1 / rows - 1 / RARE, 0)
    return least_squares.solve(raw, y, None, own_ridges=own_ridges, weights=weights)


def aimed(
    aim: Aim, fitted: Solution, raw: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The intercept and slopes of the line for `aim`, given the one `fitted` for squared errors.

    Least squares again and again, with the rows weighed anew, finds a quantile or a Poisson rate.
    """
    coefficients = fitted.in_raw_units()
    if not (aim.is_poisson or aim.is_quantile):
        return coefficients
    raw, y, weights = (evenly(part, MOST_CELLS // raw.shape[1]) for part in (raw, y, weights))
    if aim.is_poisson:
        logs = np.log((y + np.average(y, weights=weights)) / 2 + TINY)
        for _ in range(ROUNDS):
            rate = np.exp(logs) + TINY
            coefficients = ridge(raw, logs + y / rate - 1, weights * rate).in_raw_units()
            logs = least_squares.predict(coefficients, raw).clip(-50, np.log(y.max() + TINY))
        return coefficients
    penalty = fitted.ridge * raw.shape[1] / fitted.rows
    for _ in range(ROUNDS):
        short = y - least_squares.predict(coefficients, raw)
        sides = np.where(short > 0, aim.quantile, 1 - aim.quantile)
        pull = sides / (np.maximum(np.abs(short) / (np.abs(short).mean() + TINY), NEAR))
        coefficients = least_squares.solve(raw, y, penalty, weights=weights * pull).in_raw_units()
    return coefficients


def as_line(name: str, coefficients: np.ndarray, aim: Aim, y: np.ndarray) -> Line:
    """From what `aimed` gives, [members, 1 + features]. A rate stops at the largest target."""
    if aim.is_poisson:
        return Line(name, coefficients, of_log=True, largest_log=float(np.log(y.max())))
    return Line(name, coefficients)
