"""Exact linear regression in float64, by QR and SVD. It also copes with collinear columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rowfit.support.lazy import linalg

CHUNK = 4096  # rows at a time, so that the work stays in the CPU's cache


@dataclass(frozen=True)
class Solution:
    theta: np.ndarray  # for z-scored columns, bias first
    mean: np.ndarray
    std: np.ndarray
    rows: int
    condensed: np.ndarray  # a few rows [1, z, y] with the same squared error as all, for any θ
    singular: np.ndarray  # the z-scored columns' singular values, apart from zeros
    directions: np.ndarray  # [columns, singular values]
    ridge: float  # what the penalty adds to each squared singular value
    weights: np.ndarray  # of the rows, with a mean of 1

    def in_raw_units(self, theta: np.ndarray | None = None) -> np.ndarray:
        """The intercept, then a slope for each column."""
        theta = self.theta if theta is None else theta
        slopes = theta[1:] / self.std
        return np.append(theta[0] - slopes @ self.mean, slopes)

    def mse(self, theta: np.ndarray) -> float:
        return float(np.sum((self.condensed @ np.append(theta, -1)) ** 2) / self.rows)

    def cost(self, theta: np.ndarray) -> float:
        """Mean squared error plus the penalty."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.mse(theta) + self.ridge * float(theta[1:] @ theta[1:]) / self.rows

    def r_squared(self, theta: np.ndarray) -> float:
        return float(1 - self.mse(theta) * self.rows / np.sum(self.condensed[1:, -1] ** 2))

    def largest_curvature(self) -> float:
        """The largest eigenvalue of the cost's Hessian."""
        return float(2 * max(1, (self.singular[0] ** 2 + self.ridge) / self.rows))

    def collinear(self) -> np.ndarray:
        """The columns that are combinations of others, so that their slopes are not unique."""
        return np.sum(self.directions**2, axis=1) < 1 - 1e-9

    def standard_errors(self) -> np.ndarray:
        """Of `in_raw_units()`. NaN where the data can't settle a coefficient."""
        squares = self.singular**2
        shrink = squares / (squares + self.ridge)
        freedom = self.rows - 1 - np.sum(shrink * (2 - shrink))
        variance = self.mse(self.theta) * self.rows / freedom if freedom > 1e-9 else np.nan
        root = self.directions * (shrink / self.singular) / self.std[:, None]
        variances = np.append(1 / self.rows + np.sum((self.mean @ root) ** 2), np.sum(root**2, 1))
        unsettled = np.append(False, self.collinear() & (self.ridge == 0))
        return np.where(unsettled, np.nan, np.sqrt(variance * variances))

    def robust_errors(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """MacKinnon and White's HC3: the root sum of squares of how far each row moves the fit."""
        errors = self.weights * self.leave_one_out(x, y)
        turn = self.directions / self.std[:, None]
        squares = np.zeros(1 + x.shape[1])
        for rows in _chunks(len(y), CHUNK):
            slopes = ((x[rows] - self.mean) @ turn / (self.singular**2 + self.ridge)) @ turn.T
            pulls = np.column_stack([1 / self.rows - slopes @ self.mean, slopes])
            squares += errors[rows] ** 2 @ pulls**2
        return np.sqrt(squares)

    def leave_one_out(
        self, x: np.ndarray, y: np.ndarray, together: np.ndarray | None = None
    ) -> np.ndarray:
        """Each row's error when the fit leaves that row out, without fitting again.

        Rows with one label in `together` are copies, and are left out as one.
        """
        copies = self.weights if together is None else np.bincount(together, self.weights)[together]
        squares = self.singular**2
        errors = np.empty(len(y))
        slopes = self.directions.T @ self.theta[1:]
        for rows in _chunks(len(y), CHUNK):
            turned = (x[rows] - self.mean) @ (self.directions / self.std[:, None])
            error = y[rows] - self.theta[0] - turned @ slopes
            slack = 1 - copies[rows] * (1 / self.rows + turned**2 @ (1 / (squares + self.ridge)))
            # A row that the fit must pass through gives 0 / 0. Take the limit of a tiny penalty.
            forced = slack < 1e-9
            error[forced] = turned[forced] @ (slopes / squares)
            slack[forced] = copies[rows][forced] * (turned[forced] ** 2 @ squares**-2)
            errors[rows] = error / slack
        return errors


def solve(
    x: np.ndarray,
    y: np.ndarray,
    penalty: float | None = 0.0,
    z_score: bool = True,
    least_ridge: float = 0.0,
    own_ridges: np.ndarray | None = None,  # a further penalty on each column's θ²
    weights: np.ndarray | None = None,  # of the rows
) -> Solution:
    """Minimize mean squared error + penalty × mean(θ²), not counting the bias.

    A penalty of None is chosen by generalized cross-validation. Among equally good answers,
    this one has the smallest θ.
    """
    rows, columns = x.shape
    is_weighted = weights is not None and np.ptp(weights) > 0
    weights = np.ones(rows) if weights is None else weights / weights.mean()
    mean = weights @ x / rows if is_weighted else x.mean(axis=0, dtype=float)
    pieces = []
    for chunk in _chunks(rows, max(CHUNK, 8 * columns)):
        piece = np.ones((len(y[chunk]), columns + 2), order="F")
        piece[:, 1:-1] = x[chunk] - mean
        piece[:, -1] = y[chunk]
        if is_weighted:
            piece *= np.sqrt(weights[chunk, None])
        pieces.append(np.linalg.qr(piece, mode="r"))
    r: Any = np.linalg.qr(np.concatenate(pieces), mode="r") if len(pieces) > 1 else pieces[0]
    # Below its first row, R describes the centred columns.
    std = np.linalg.norm(r[1:, 1:-1], axis=0) / np.sqrt(rows)
    std = np.where((std > 1e-13 * np.abs(mean)) & z_score, std, 1.0)
    r[:, 1:-1] /= std
    if own_ridges is not None:  # Each is one more row, which asks for a θ of 0.
        held = np.flatnonzero(own_ridges)
        more = np.zeros((len(held), columns + 2))
        more[np.arange(len(held)), 1 + held] = np.sqrt(own_ridges[held])
        r = np.vstack([r, more])
    left, singular, right = _svd(r[1:, 1:-1])
    kept = singular > 1e-11 * max(singular[0], 1)
    singular = singular[kept]
    directions = right[kept].T
    along = r[1:, -1] @ left[:, kept]
    if penalty is None:
        ridge = max(least_ridge, _best_ridge(singular, along, np.sum(r[1:, -1] ** 2), rows))
    else:
        ridge = penalty * rows / columns
    slopes = directions @ (along * singular / (singular**2 + ridge))
    bias = (r[0, -1] - r[0, 1:-1] @ slopes) / r[0, 0]
    theta = np.append(bias, slopes)
    return Solution(theta, mean, std, rows, r, singular, directions, ridge, weights)


def predict(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    return coefficients[0] + x @ coefficients[1:]


def _svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:  # Its quick method can fail where many singular values tie.
        return linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")


def _best_ridge(singular: np.ndarray, along: np.ndarray, total: float, rows: int) -> float:
    ridges = rows * np.logspace(-10, 4, 57)
    shrink = singular**2 / (singular**2 + ridges[:, None])
    squared_error = max(0, total - along @ along) + np.sum(((1 - shrink) * along) ** 2, axis=1)
    freedom = rows - 1 - 1.2 * shrink.sum(axis=1)  # 1.2 leans towards the stronger penalty
    scores = np.where(freedom > 0.5, squared_error / np.maximum(freedom, 0.5) ** 2, np.inf)
    return float(ridges[::-1][scores[::-1].argmin()])


def _chunks(rows: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]
