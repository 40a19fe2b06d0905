"""The gap between two columns that are nearly equal, such as where a trip starts and ends.

It is so small beside either column that a network would hardly find it, and is often what matters.
"""

from dataclasses import dataclass

import numpy as np

from rowfit.learn.standardizing import LIMIT, soft_clip

CLOSE = 0.1  # A gap's spread must be under this share of each column's.
MOST_PAIRS, MOST_NUMBERS, SAMPLE = 4, 64, 500


@dataclass(frozen=True)
class Differences:
    pairs: np.ndarray  # [2, pairs]: places in the matrix
    centre: np.ndarray
    spread: np.ndarray

    @staticmethod
    def fit(raw: np.ndarray) -> "Differences | None":
        raw = raw[:: 1 + len(raw) // SAMPLE]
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
