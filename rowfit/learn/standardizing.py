"""Giving a network inputs of one size, whatever scaling the table has."""

from dataclasses import dataclass

import numpy as np

SPARSE = 0.2  # of the rows
LIMIT = 5  # in σ. Outliers are bent towards it.


@dataclass(frozen=True)
class Standardizer:
    """Gives a matrix's numbers mean 0 and σ 1, and its flags mean 0, and reins in outliers."""

    centre: np.ndarray
    spread: np.ndarray

    @staticmethod
    def fit(x: np.ndarray) -> "Standardizer":
        low, high = x.min(axis=0), x.max(axis=0)
        # Dividing a rare flag by its σ would make it shout.
        is_flag = ((x == low) | (x == high)).all(axis=0)
        centre, spread = x.mean(axis=0), np.where(is_flag, high - low, x.std(axis=0))
        # One wild value mustn't squash all the others together.
        some = x[:: 1 + len(x) // 20_000]
        tame = np.clip(some, *np.quantile(some, [0.01, 0.99], axis=0, method="nearest"))
        wild = ~is_flag & (tame.std(axis=0) < spread / 5) & (np.ptp(tame, axis=0) > 0)
        centre[wild], spread[wild] = tame.mean(axis=0)[wild], tame.std(axis=0)[wild]
        # Nor may a column that is rarely anything but its usual value, such as a pool's area.
        unusual = (some != np.median(some, axis=0)).mean(axis=0)
        is_sparse = ~is_flag & (unusual < SPARSE)
        loud = x[:, is_sparse].std(axis=0) * np.sqrt(
            SPARSE / np.maximum(unusual[is_sparse], 1 / len(x))
        )
        spread[is_sparse] = np.maximum(spread[is_sparse], loud)
        return Standardizer(centre, np.where(low < high, spread, 1.0))

    def apply(self, x: np.ndarray) -> np.ndarray:
        z = np.clip((x - self.centre) / self.spread, -1e6, 1e6).astype(np.float32, order="C")
        return soft_clip(z, LIMIT)

    def undo(self, z: np.ndarray) -> np.ndarray:
        return z / np.sqrt(np.maximum(1 - (z / LIMIT) ** 2, 1e-12)) * self.spread + self.centre


def support(x: np.ndarray) -> np.ndarray:
    """How many rows each column's variation rests on: five, if it is 0 in all but five."""
    squares = (x - x.mean(axis=0)) ** 2
    squares /= squares.max(axis=0) + 1e-300
    return squares.sum(axis=0) ** 2 / ((squares**2).sum(axis=0) + 1e-300)


def soft_clip(values: np.ndarray, limit: float) -> np.ndarray:
    """Leaves small values as they are, and bends large ones towards ±limit."""
    return values / np.sqrt(1 + (values / limit) ** 2)
