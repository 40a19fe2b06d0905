"""Conformal prediction intervals: as wide as held-out errors say that they have to be."""

from dataclasses import dataclass

import numpy as np

from rowfit.errors import require
from rowfit.learn import least_squares


@dataclass(frozen=True)
class Widths:
    """A small model of how large a row's error tends to be, from its inputs and its prediction."""

    centre: np.ndarray  # each of these four has the features, then the prediction
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    coefficients: np.ndarray

    @staticmethod
    def fit(x: np.ndarray, prediction: np.ndarray, errors: np.ndarray) -> "Widths":
        both = np.column_stack([x, prediction])
        low, high = both.min(0), both.max(0)
        centre, spread = both.mean(0), np.maximum(both.std(0), (high - low) / 8) + 1e-300
        sizes = np.log(np.abs(errors) / (np.abs(errors).mean() + 1e-300) + 0.3)
        basis = _basis((both - centre) / spread)
        coefficients = least_squares.solve(basis, sizes, None, z_score=False).in_raw_units()
        # The 0.3 above keeps tiny errors from dominating, but also flattens the fit. Undo that.
        return Widths(centre, np.where(low < high, spread, np.inf), low, high, 1.3 * coefficients)

    def __call__(self, x: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        both = np.column_stack([x, prediction])
        inside = np.clip(both, self.low, self.high)
        usual = least_squares.predict(
            self.coefficients, _basis((inside - self.centre) / self.spread)
        )
        beyond = (np.abs(both - inside) / self.spread).max(axis=1)  # in standard deviations
        return np.exp(usual) * (1 + beyond)


@dataclass(frozen=True)
class Intervals:
    scores: np.ndarray  # sizes of held-out errors, relative to `widths`
    widths: Widths | None = None

    def half_widths(self, x: np.ndarray, prediction: np.ndarray, coverage: float) -> np.ndarray:
        widths = self.widths(x, prediction) if self.widths else np.ones(len(prediction))
        return half_width(self.scores, coverage) * widths


def _basis(z: np.ndarray) -> np.ndarray:
    z = np.clip(z, -3, 3)
    z[:, -1] *= np.sqrt(z.shape[1])  # Favour the prediction: it matters more than any one column.
    return np.column_stack([z, np.abs(z)])


def half_width(scores: np.ndarray, coverage: float) -> float:
    """The size that a new row's score stays under with probability `coverage`.

    A new score is equally likely to fall in each gap between the n held-out ones, so the answer
    lies at rank (n + 1) × coverage.
    """
    check_coverage(coverage)
    width = float(np.quantile(scores, coverage, method="weibull"))
    if not supports(scores, coverage):  # That rank is past the last score: assume normal errors.
        from scipy.special import stdtrit

        width = max(width, least_squares.rmse(scores) * stdtrit(len(scores), (1 + coverage) / 2))
    return width


def check_coverage(coverage: float) -> None:
    require(0 < coverage < 1, f"--coverage lies between 0 and 1, such as 0.9; not {coverage:g}.")


def supports(scores: np.ndarray, coverage: float) -> bool:
    return (len(scores) + 1) * coverage <= len(scores) + 1e-9


def thin(scores: np.ndarray, most: int = 20_000) -> np.ndarray:
    """Sorted scores, evenly thinned so that a large table's model stays small."""
    places = np.linspace(0, len(scores) - 1, min(most, len(scores))).round().astype(int)
    return np.sort(scores)[places]
