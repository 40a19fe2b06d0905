"""From the scaled matrix to what the predictors take."""

from dataclasses import dataclass, replace

import numpy as np

from rowfit.learn.least_squares import Solution
from rowfit.learn.neighbours import Neighbours
from rowfit.learn.standardizing import Standardizer

REACH = 3  # in σ. A value further out than this is more likely a slip than a trend.


@dataclass(frozen=True)
class Inputs:
    raw: np.ndarray  # [rows, features] in the columns' own units, for a line
    x: np.ndarray  # [rows, features], for a network
    beyond: np.ndarray  # [rows]: what the trend adds to a network's output
    near: np.ndarray | None = None  # [rows, members or 1, features], from the neighbours

    def take(self, rows: np.ndarray) -> "Inputs":
        near = None if self.near is None else self.near[rows]
        return Inputs(self.raw[rows], self.x[rows], self.beyond[rows], near)


@dataclass(frozen=True)
class Trend:
    """Past the edge of the training data a network only guesses, so a straight line takes over.

    The networks see the nearest point inside the training range; the slopes carry on from it.
    """

    scaled_range: np.ndarray  # [2, features]: the lowest and highest values, scaled
    raw_range: np.ndarray  # and in their own units
    slopes: np.ndarray
    reach: np.ndarray  # how far past the range the slopes carry on

    @staticmethod
    def fit(x: np.ndarray, raw: np.ndarray, line: Solution) -> "Trend":
        scaled_range, raw_range = (np.stack([m.min(axis=0), m.max(axis=0)]) for m in (x, raw))
        return Trend(scaled_range, raw_range, line.in_raw_units()[1:], REACH * line.std)

    def beyond(self, raw: np.ndarray) -> np.ndarray:
        return np.clip(raw - np.clip(raw, *self.raw_range), -self.reach, self.reach) @ self.slopes


@dataclass(frozen=True)
class Preprocessor:
    standardizer: Standardizer | None = None  # None if there are no networks
    standardize: bool = False  # whether the networks take standardized inputs, as neighbours do
    trend: Trend | None = None
    neighbours: Neighbours | None = None

    def __call__(self, x: np.ndarray, raw: np.ndarray, shown: np.ndarray | None = None) -> Inputs:
        """`shown` [stored rows] can hide some of the neighbours."""
        inputs = Inputs(raw, x, np.zeros(len(x)))
        if not self.standardizer:
            return inputs
        if self.trend:
            x = np.clip(x, *self.trend.scaled_range)
            inputs = replace(inputs, beyond=self.trend.beyond(raw))
        z = self.standardizer.apply(x)
        near = self.neighbours.features(z, shown) if self.neighbours else None
        return replace(inputs, x=z if self.standardize else x.astype(np.float32), near=near)
