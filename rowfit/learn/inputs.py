"""From the scaled matrix to what the predictors take."""

from dataclasses import dataclass

import numpy as np

from rowfit.learn.differences import Differences
from rowfit.learn.neighbours import Neighbours
from rowfit.learn.standardizing import Standardizer, soft_clip, support
from rowfit.least_squares import Solution

REACH = 3  # in σ. A value further out than this is more likely a slip than a trend.
STEEPEST = 1.5  # in the target's σ, for each σ of a column
SUPPORT = 10  # A slope that rests on this many rows counts half.
LOUDNESS = 2  # of a level mean, as a multiple of the standardized target


@dataclass(frozen=True)
class Means:
    """The features that are a category's mean target. They are made of targets, so each member
    has its own, and they travel apart from the features that all members share."""

    places: np.ndarray
    centre: float  # of the target
    spread: float

    def without(self, matrix: np.ndarray) -> np.ndarray:
        shared = matrix.copy()
        shared[:, self.places] = 0
        return shared


@dataclass(frozen=True)
class Inputs:
    raw: np.ndarray  # [rows, features] in the columns' own units, for a line
    x: np.ndarray  # [rows, features], for a network
    beyond: np.ndarray  # [rows]: what the trend adds to a network's output
    near: np.ndarray | None = None  # [rows, members or 1, features], from the neighbours
    means: np.ndarray | None = None  # [rows, members or 1, categories], in the target's units
    by_mean: Means | None = None

    def take(self, rows: np.ndarray) -> "Inputs":
        near, means = (None if part is None else part[rows] for part in (self.near, self.means))
        return Inputs(self.raw[rows], self.x[rows], self.beyond[rows], near, means, self.by_mean)

    def arguments(self, with_neighbours: bool) -> list[np.ndarray]:
        """For a network: what its members share, then anything that each has for itself."""
        own = [self.near] if with_neighbours and self.near is not None else []
        if self.by_mean and self.means is not None:
            z = LOUDNESS * (self.means - self.by_mean.centre) / self.by_mean.spread
            own.append(soft_clip(z, 8).astype(np.float32))
        return [self.x, np.concatenate(own, axis=2)] if own else [self.x]


@dataclass(frozen=True)
class Trend:
    """Past the edge of the training data a network only guesses, so a straight line takes over.

    The networks see the nearest point inside the training range; the slopes carry on from it.
    """

    scaled_range: np.ndarray  # [2, features]: the lowest and highest values, scaled
    raw_range: np.ndarray  # and in their own units
    slopes: np.ndarray
    reach: np.ndarray  # how far past the range the slopes carry on
    limits_lines: bool = True  # whether the blend's lines stop there too

    @staticmethod
    def fit(x: np.ndarray, raw: np.ndarray, line: Solution, spread: float) -> "Trend":
        scaled_range, raw_range = (np.stack([m.min(axis=0), m.max(axis=0)]) for m in (x, raw))
        # A slope counts only as far as rows support it. And columns that offset each other can
        # have huge slopes, which mean nothing where just one of them leaves its range.
        rows = support(raw[:: 1 + len(raw) // 20_000])
        slopes = np.clip(line.theta[1:], -STEEPEST * spread, STEEPEST * spread) / line.std
        return Trend(
            scaled_range, raw_range, slopes * rows**2 / (rows**2 + SUPPORT**2), REACH * line.std
        )

    def beyond(self, raw: np.ndarray) -> np.ndarray:
        return np.clip(raw - np.clip(raw, *self.raw_range), -self.reach, self.reach) @ self.slopes


@dataclass(frozen=True)
class Drift:
    """For later rows: how much steeper the recent trend in time is than the overall one."""

    place: int  # of the time among the features
    end: float
    slope: float

    def __call__(self, inputs: Inputs) -> np.ndarray:
        return self.slope * np.maximum(inputs.raw[:, self.place] - self.end, 0)


@dataclass(frozen=True)
class Preprocessor:
    standardizer: Standardizer | None = None  # None if there are no networks
    standardize: bool = False  # whether the networks take standardized inputs, as neighbours do
    trend: Trend | None = None
    neighbours: Neighbours | None = None
    by_mean: Means | None = None
    differences: Differences | None = None  # further columns, after the standardized ones

    def __call__(
        self,
        x: np.ndarray,
        raw: np.ndarray,
        shown: np.ndarray | None = None,  # [stored rows]: it can hide some of the neighbours
        means: np.ndarray | None = None,  # each member's own, in place of those in `raw`
    ) -> Inputs:
        if self.by_mean:
            means = raw[:, None, self.by_mean.places] if means is None else means
            x, raw = self.by_mean.without(x), self.by_mean.without(raw)
        beyond, near = np.zeros(len(x)), None
        if trend := self.trend:
            x, beyond = np.clip(x, *trend.scaled_range), trend.beyond(raw)
            if trend.limits_lines:
                raw = np.clip(
                    raw, trend.raw_range[0] - trend.reach, trend.raw_range[1] + trend.reach
                )
        if self.standardizer:
            z = self.standardizer.apply(x)
            z = np.hstack([z, self.differences(raw)]) if self.differences else z
            near = self.neighbours.features(z, shown) if self.neighbours else None
            x = z if self.standardize else x.astype(np.float32)
        return Inputs(raw, x, beyond, near, means if self.by_mean else None, self.by_mean)
