"""How sure a least-squares fit's coefficients are: t, p, intervals and robust errors."""

import numpy as np

from rowfit.learn.held_out import CONFIDENCE
from rowfit.least_squares import CHUNK, Solution


def figures(exact: Solution, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Each has the intercept's, then each slope's. NaN where the theory doesn't hold."""
    from scipy.special import stdtr, stdtrit

    estimates, errors = exact.in_raw_units(), exact.standard_errors()
    # A penalty pulls the estimates towards 0, so then t has no known distribution.
    usable = np.full_like(errors, np.nan) if exact.ridge else errors
    freedom = exact.rows - 1 - len(exact.singular)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimates / usable
    half = stdtrit(freedom, (1 + CONFIDENCE) / 2) * usable
    return {
        "standard_error": errors,
        "t_value": t,
        "p_value": 2 * stdtr(freedom, -np.abs(t)),
        "confidence_interval": np.column_stack([estimates - half, estimates + half]),
        "robust_standard_error": np.where(np.isnan(errors), np.nan, _robust_errors(exact, x, y)),
    }


def _robust_errors(exact: Solution, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """MacKinnon and White's HC3: the root sum of squares of how far each row moves the fit."""
    errors, squares = exact.leave_one_out(x, y), np.zeros(1 + x.shape[1])
    turn = exact.directions / exact.std[:, None]
    for start in range(0, len(y), CHUNK):
        rows = slice(start, start + CHUNK)
        slopes = ((x[rows] - exact.mean) @ turn / (exact.singular**2 + exact.ridge)) @ turn.T
        pulls = np.column_stack([1 / exact.rows - slopes @ exact.mean, slopes])
        squares += errors[rows] ** 2 @ pulls**2
    return np.sqrt(squares)
