"""What a row's nearest training rows say about it, as extra inputs for the network.

The main one is a kriging estimate: a weighted sum of the neighbours' targets in which neighbours
that sit close together share their weight. "Near" is measured with one learned weight a column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rowfit.learn.folds import Folds
from rowfit.learn.kriging import describe, search, search_other_blocks, searched, tree_of
from rowfit.learn.nearness import choose_columns
from rowfit.learn.standardizing import soft_clip


@dataclass(frozen=True)
class Neighbours:
    count: int
    columns: np.ndarray  # which of the matrix's columns, heaviest first
    weights: np.ndarray
    noise: float  # the part of a target's variance that its neighbours can't share
    points: np.ndarray  # [stored rows, columns], weighted
    targets: np.ndarray  # [stored rows], standardized
    centre: np.ndarray  # these two standardize the features
    spread: np.ndarray
    searched: int  # how many of the columns the search goes by

    @cached_property
    def tree(self) -> KDTree:
        return tree_of(self.points[:, : self.searched])

    def features(self, z: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """[rows, 1, features] for new rows. `shown` [stored rows] can hide stored rows."""
        queries = z[:, self.columns] * self.weights
        found = search(self.tree, queries, self.count)
        visible = np.ones(found.shape, bool) if shown is None else shown[found]
        raw = describe(queries, self.points, self.targets, found, visible[..., None], self.noise)
        return soft_clip((raw - self.centre) / self.spread, 8)

    def nearest(self, z: np.ndarray, count: int) -> np.ndarray:
        """The stored rows that are most like one new row, the likest first."""
        gaps = self.points - z[self.columns] * self.weights
        return np.argsort(np.einsum("rc,rc->r", gaps, gaps), kind="stable")[:count]


def fit(
    z: np.ndarray,
    target: np.ndarray,
    folds: Folds,
    count: int,
    rng: np.random.Generator,
) -> tuple[Neighbours, np.ndarray]:
    """The lookup for new rows, and features [rows, members, features] for the rows of the folds."""
    train, blocks = ~folds.is_validation, folds.blocks
    y = ((target - target[train].mean()) / target[train].std()).astype(np.float32)
    effort = float(np.clip(count / 32, 0.25, 1))  # Whoever asks for few neighbours wants speed.
    columns, weights, noise = choose_columns(z, y, blocks, train, rng, effort)
    points = z[:, columns] * weights

    every = np.arange(len(y))
    found, real = search_other_blocks(points, every, folds.learned, blocks, count)
    # A member is never shown a neighbour from the fold that it holds out.
    raw = describe(points, points, y, found, folds.trains[found] & real[..., None], noise)
    centre, spread = raw[train].mean((0, 1)), raw[train].std((0, 1)) + 1e-6
    centre[:4], spread[:4] = 0, 1  # These are made of targets, and already in scale.
    stored = points[folds.stored], y[folds.stored]
    lookup = Neighbours(count, columns, weights, noise, *stored, centre, spread, searched(len(y)))
    return lookup, soft_clip((raw - centre) / spread, 8)
