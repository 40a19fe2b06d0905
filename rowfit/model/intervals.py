"""Conformal prediction intervals: as wide as held-out errors say that they have to be.

A small model says how large each row's error tends to be. Held-out errors, divided by that, then
give the two bounds, separately for low, middling and high predictions.
"""

from dataclasses import dataclass, replace

import numpy as np

from rowfit.errors import require
from rowfit.support import least_squares
from rowfit.support.lazy import special
from rowfit.support.stats import TINY, bin_edges, bin_rows, evenly, relevance, rmse

FOLDS, LEAST_ERRORS = 5, 30
BAND_ROWS, MOST_BANDS = 150, 20
ASYMMETRIC_FROM = 150  # With fewer errors, each side would have too few of its own.
MOST_SCORES = 2000  # kept for each band
MOST_FITTED = 12_000  # errors, for the sizes. So few coefficients need no more.
MOST_COVARIATES, KNOTS = 24, 14
LEAST_RIDGE = 10.0  # in rows. A line's prediction is all but a sum of the other covariates.
POWER_ROWS, POWER_BINS, MOST_POWER = 50, 10, 1.5
PAST_A_LIMIT = 2
FLOOR = 0.1  # of the mean error. It keeps the logs of tiny errors from dominating.


@dataclass(frozen=True)
class Sizes:
    """How large a row's error tends to be: a ridge fit to the log of held-out errors."""

    places: np.ndarray  # the covariates that say most about it
    centre: np.ndarray
    spread: np.ndarray
    knots: np.ndarray  # of the predictions
    coefficients: np.ndarray
    extremes: list[float]  # of the logs that it gave for those errors, which it never goes beyond

    @staticmethod
    def fit(covariates: np.ndarray, prediction: np.ndarray, errors: np.ndarray) -> Sizes:
        covariates, prediction, errors = (
            evenly(part, MOST_FITTED) for part in (covariates, prediction, errors)
        )
        logs = np.log(np.abs(errors) + FLOOR * np.abs(errors).mean() + TINY)
        centre = covariates.mean(axis=0)
        spread = np.maximum(covariates.std(axis=0), np.ptp(covariates, axis=0) / 8) + TINY
        strength = relevance((covariates - centre) / spread, logs)
        places = np.argsort(-strength, kind="stable")[:MOST_COVARIATES]
        knots = bin_edges(prediction, KNOTS - 1)
        sizes = Sizes(places, centre[places], spread[places], knots, np.empty(0), [])
        basis = sizes.basis(covariates, prediction)
        if len(errors) < LEAST_ERRORS:  # Then every row gets the same size.
            flat = np.zeros(1 + basis.shape[1])
            return replace(sizes, coefficients=flat, extremes=[logs.mean()] * 2)
        fitted = least_squares.solve(basis, logs, None, z_score=False, least_ridge=LEAST_RIDGE)
        coefficients = fitted.in_raw_units()
        extremes = np.quantile(least_squares.predict(coefficients, basis), [0.002, 0.998])
        return replace(sizes, coefficients=coefficients, extremes=extremes.tolist())

    def stretched(self, power: float, middle: float) -> Sizes:
        """With the logs `power` times as far from `middle`."""
        shift = (1 - power) * middle
        coefficients = power * self.coefficients
        coefficients[0] += shift
        extremes = [power * end + shift for end in self.extremes]
        return replace(self, coefficients=coefficients, extremes=extremes)

    def basis(self, covariates: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        z = np.clip((covariates[:, self.places] - self.centre) / self.spread, -3, 3)
        ramps = np.clip((prediction[:, None] - self.knots[:-1]) / np.diff(self.knots), 0, 1)
        return np.column_stack([z, np.abs(z), 2 * ramps])

    def __call__(self, covariates: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        logs = least_squares.predict(self.coefficients, self.basis(covariates, prediction))
        return np.exp(np.clip(logs, self.extremes[0], self.extremes[1]))


@dataclass(frozen=True)
class Intervals:
    sizes: Sizes
    middles: np.ndarray  # [bands]: each one's middle prediction
    scores: np.ndarray  # [bands, scores]: (target - prediction) / size, sorted

    @staticmethod
    def fit(
        covariates: np.ndarray,
        prediction: np.ndarray,
        y: np.ndarray,
        at_limit: np.ndarray,  # whether a row's target is the lowest or highest allowed
        labels: np.ndarray,  # from 0 up, and shared by rows with equal features
        optimism: float = 1.0,  # widens them all
    ) -> tuple[Intervals, np.ndarray]:
        """From held-out predictions. Also gives each row's size, by a fit that didn't see it."""
        errors = y - prediction
        overall = Sizes.fit(covariates, prediction, errors)
        sizes = overall(covariates, prediction)
        fold = (labels if labels.max() >= FOLDS else np.arange(len(y))) % FOLDS
        for k in np.unique(fold) if len(y) >= LEAST_ERRORS else ():
            own = fold == k
            others = Sizes.fit(covariates[~own], prediction[~own], errors[~own])
            sizes[own] = others(covariates[own], prediction[own])

        # The ridge and the floor pull the sizes together, which would shortchange noisy rows.
        power = _power(sizes, errors)
        middle = np.log(sizes).mean()
        overall = overall.stretched(power, middle)
        sizes = np.exp(middle + power * (np.log(sizes) - middle))

        # A bound just short of a limit misses every target that sits on it. Going past is free.
        relative = errors / sizes * np.where(at_limit, PAST_A_LIMIT, 1)
        bands = bin_rows(prediction, min(len(y) // BAND_ROWS, MOST_BANDS))
        kept = min(MOST_SCORES, len(bands[-1]))
        scores = optimism * np.array([thin(relative[rows], kept) for rows in bands])
        middles = np.array([np.median(prediction[rows]) for rows in bands])
        return Intervals(overall, middles, scores), sizes

    def offsets(
        self, covariates: np.ndarray, prediction: np.ndarray, coverage: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How far the bounds lie below and above each prediction, and the size of its error."""
        sizes = self.sizes(covariates, prediction)
        if self.scores.shape[1] < ASYMMETRIC_FROM or not self.supports(coverage):
            below = above = np.array([half_width(np.abs(band), coverage) for band in self.scores])
        else:
            tails = [(1 - coverage) / 2, (1 + coverage) / 2]
            lowest, highest = np.quantile(self.scores, tails, axis=1, method="weibull")
            below, above = np.maximum(-lowest, 0), np.maximum(highest, 0)
        below, above = (np.interp(prediction, self.middles, side) for side in (below, above))
        return sizes * below, sizes * above, sizes

    def supports(self, coverage: float) -> bool:
        """Whether there are enough held-out errors to read the bounds off them."""
        count = self.scores.shape[1]
        return supports(count, coverage if count < ASYMMETRIC_FROM else (1 + coverage) / 2)


def covariates(x: np.ndarray, near: np.ndarray | None) -> np.ndarray:
    """What may tell how large a row's error is: its scaled features, and its neighbours' views."""
    return x if near is None else np.column_stack([x, near[:, 0]])


def _power(sizes: np.ndarray, errors: np.ndarray) -> float:
    """The power of the sizes with which held-out errors really grow."""
    bins = bin_rows(sizes, min(len(sizes) // POWER_ROWS, POWER_BINS))
    expected = np.log([sizes[rows].mean() for rows in bins])
    found = np.log([np.abs(errors[rows]).mean() + TINY for rows in bins])
    if np.ptp(expected) < 0.1:
        return 1.0
    return float(np.clip(np.polyfit(expected, found, 1)[0], 1, MOST_POWER))


def half_width(scores: np.ndarray, coverage: float) -> float:
    """The size that a new row's score stays under with probability `coverage`.

    A new score is equally likely to fall in each gap between the n held-out ones, so the answer
    lies at rank (n + 1) × coverage.
    """
    width = float(np.quantile(scores, coverage, method="weibull"))
    if not supports(len(scores), coverage):  # That rank is past the last: assume normal errors.
        width = max(width, rmse(scores) * special.stdtrit(len(scores), (1 + coverage) / 2))
    return width


def supports(count: int, share: float) -> bool:
    return (count + 1) * share <= count + 1e-9


def check_coverage(coverage: float) -> None:
    require(0 < coverage < 1, f"--coverage lies between 0 and 1, such as 0.9; not {coverage:g}.")


def thin(scores: np.ndarray, count: int) -> np.ndarray:
    """Sorted, and evenly thinned so that a large table's model stays small."""
    return np.sort(scores)[np.linspace(0, len(scores) - 1, count).round().astype(int)]
