"""Past the edge of the training data a network only guesses, so a straight line takes over."""

from dataclasses import dataclass

import numpy as np

from rowfit import least_squares


@dataclass(frozen=True)
class Trend:
    """The networks see the nearest point inside the training range; the slopes carry on from it."""

    scaled_range: np.ndarray  # [2, features]: the lowest and highest values, scaled
    raw_range: np.ndarray  # and in their own units
    slopes: np.ndarray
    reach: np.ndarray  # A value further out than this is more likely a slip than a trend.

    @staticmethod
    def fit(x: np.ndarray, raw: np.ndarray, line: least_squares.Solution) -> "Trend":
        scaled_range, raw_range = (np.stack([m.min(axis=0), m.max(axis=0)]) for m in (x, raw))
        return Trend(scaled_range, raw_range, line.in_raw_units()[1:], 3 * line.std)

    def inside(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, *self.scaled_range)

    def beyond(self, raw: np.ndarray) -> np.ndarray:
        return np.clip(raw - np.clip(raw, *self.raw_range), -self.reach, self.reach) @ self.slopes
