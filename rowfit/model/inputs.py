"""From the encoder's matrix to what the predictors take."""

from dataclasses import dataclass

import numpy as np

from rowfit.model.neighbours import Neighbours
from rowfit.support import host
from rowfit.support.least_squares import Solution
from rowfit.support.stats import evenly, soft_clip, support

LIMIT = 5  # in σ. Outliers are bent towards it.
SPARSE = 0.2  # of the rows
CLOSE = 0.1  # A gap's spread must be under this share of each column's.
MOST_PAIRS, MOST_NUMBERS, PAIR_SAMPLE = 4, 64, 500
REACH = 3  # in σ. A value further out than this is more likely a slip than a trend.
STEEPEST = 1.5  # in the target's σ, for each σ of a column
SUPPORT = 10  # A slope that rests on this many rows counts half.
LOUDNESS = 2  # of a level mean, as a multiple of the standardized target


@dataclass(frozen=True)
class Standardizer:
    """Gives a matrix's numbers mean 0 and σ 1, and its flags mean 0, and reins in outliers."""

    centre: np.ndarray
    spread: np.ndarray

    @staticmethod
    def fit(x: np.ndarray) -> Standardizer:
        low, high = x.min(axis=0), x.max(axis=0)
        # Dividing a rare flag by its σ would make it shout.
        is_flag = ((x == low) | (x == high)).all(axis=0)
        centre = x.mean(axis=0)
        spread = np.where(is_flag, high - low, x.std(axis=0))
        # One wild value mustn't squash all the others together.
        some = evenly(x)
        tame = np.clip(some, *np.quantile(some, [0.01, 0.99], axis=0, method="nearest"))
        wild = ~is_flag & (tame.std(axis=0) < spread / 5) & (np.ptp(tame, axis=0) > 0)
        centre[wild] = tame.mean(axis=0)[wild]
        spread[wild] = tame.std(axis=0)[wild]
        # Nor may a column that is rarely anything but its usual value, such as a pool's area.
        unusual = (some != np.median(some, axis=0)).mean(axis=0)
        is_sparse = ~is_flag & (unusual < SPARSE)
        loud = x[:, is_sparse].std(axis=0) * np.sqrt(
            SPARSE / np.maximum(unusual[is_sparse], 1 / len(x))
        )
        spread[is_sparse] = np.maximum(spread[is_sparse], loud)
        return Standardizer(centre, np.where(low < high, spread, 1.0))

    def apply(self, x: np.ndarray) -> np.ndarray:
        def of_chunk(rows: slice) -> np.ndarray:
            z = np.clip((x[rows] - self.centre) / self.spread, -1e6, 1e6)
            return soft_clip(z.astype(np.float32, order="C"), LIMIT)

        return host.in_chunks(of_chunk, len(x)).reshape(x.shape)


@dataclass(frozen=True)
class Differences:
    """The gaps between columns that are nearly equal, such as where a trip starts and ends.

    A gap is so small beside either column that a network would hardly find it.
    """

    pairs: np.ndarray  # [2, pairs]: places in the matrix
    centre: np.ndarray
    spread: np.ndarray

    @staticmethod
    def fit(raw: np.ndarray) -> Differences | None:
        raw = evenly(raw, PAIR_SAMPLE)
        own = _spread(raw)
        pairs = np.flatnonzero(own)[:MOST_NUMBERS]
        pairs = pairs[np.array(np.triu_indices(len(pairs), 1))]
        gaps = raw[:, pairs[0]] - raw[:, pairs[1]]
        spread = _spread(gaps) if gaps.size else np.empty(0)
        shares = spread / own[pairs].min(axis=0)
        close = [k for k in np.argsort(shares, kind="stable") if 1e-9 < shares[k] < CLOSE]
        if not 0 < len(close) <= 3 * MOST_PAIRS:  # A spectrum has hundreds, and none stands out.
            return None
        close = close[:MOST_PAIRS]
        return Differences(pairs[:, close], np.median(gaps[:, close], axis=0), spread[close])

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """[rows, pairs]. A blank or a slip in one column makes a huge gap, so those are bent."""
        gaps = (raw[:, self.pairs[0]] - raw[:, self.pairs[1]] - self.centre) / self.spread
        return soft_clip(gaps, LIMIT).astype(np.float32)


def _spread(values: np.ndarray) -> np.ndarray:
    low, high = np.quantile(values, [0.25, 0.75], axis=0)
    return high - low


@dataclass(frozen=True)
class Means:
    """The features that are a category's mean target. They are made of targets, so each member
    has its own, and they travel apart from the features that all members share."""

    places: np.ndarray
    centre: float  # of the target
    spread: float

    def without(self, matrix: np.ndarray) -> np.ndarray:
        if not len(self.places):
            return matrix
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

    def take(self, rows: np.ndarray) -> Inputs:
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
    def fit(x: np.ndarray, raw: np.ndarray, line: Solution, spread: float) -> Trend:
        scaled_range, raw_range = (np.stack([m.min(axis=0), m.max(axis=0)]) for m in (x, raw))
        # A slope counts only as far as rows support it. And columns that offset each other can
        # have huge slopes, which mean nothing where just one of them leaves its range.
        rows = support(evenly(raw))
        slopes = np.clip(line.theta[1:], -STEEPEST * spread, STEEPEST * spread) / line.std
        return Trend(
            scaled_range, raw_range, slopes * rows**2 / (rows**2 + SUPPORT**2), REACH * line.std
        )

    def beyond(self, raw: np.ndarray) -> np.ndarray:
        def of_chunk(rows: slice) -> np.ndarray:
            outside = raw[rows] - np.clip(raw[rows], *self.raw_range)
            return np.clip(outside, -self.reach, self.reach) @ self.slopes

        return host.in_chunks(of_chunk, len(raw))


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
        raw: np.ndarray,
        x: np.ndarray,  # the same rows, scaled
        shown: np.ndarray | None = None,  # [stored rows]: it can hide some of the neighbours
        means: np.ndarray | None = None,  # each member's own, in place of those in `raw`
    ) -> Inputs:
        if self.by_mean:
            means = raw[:, None, self.by_mean.places] if means is None else means
            x, raw = self.by_mean.without(x), self.by_mean.without(raw)
        beyond = np.zeros(len(x))
        near = None
        if trend := self.trend:
            x = np.clip(x, *trend.scaled_range)
            beyond = trend.beyond(raw)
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
