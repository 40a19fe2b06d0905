"""What a row's nearest training rows say about it, as extra inputs for the network.

The main one is a kriging estimate: a weighted sum of the neighbours' targets in which neighbours
that sit close together share their weight. "Near" is measured with one learned weight a column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rowfit.learn.folds import Folds
from rowfit.learn.standardizing import soft_clip
from rowfit.prepare import split

MOST_COLUMNS = 32  # Only the columns with the largest weights are kept.
OFFSETS = 8  # and for this many, the network is told which way the neighbours lie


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

    @cached_property
    def tree(self) -> KDTree:
        return _tree(self.points, len(self.points))

    def features(self, z: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """[rows, 1, features] for new rows. `shown` [stored rows] can hide stored rows."""
        queries = z[:, self.columns] * self.weights
        found = _search(self.tree, queries, self.count)
        visible = np.ones(found.shape, bool) if shown is None else shown[found]
        raw = _describe(queries, self.points, self.targets, found, visible[..., None], self.noise)
        return soft_clip((raw - self.centre) / self.spread, 8)


def fit(
    z: np.ndarray,
    target: np.ndarray,
    folds: Folds,
    by_relevance: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> tuple[Neighbours, np.ndarray]:
    """The lookup for new rows, and features [rows, members, features] for the rows of the folds."""
    train, blocks = ~folds.is_validation, folds.blocks
    y = ((target - target[train].mean()) / target[train].std()).astype(np.float32)
    columns = by_relevance[: 2 * MOST_COLUMNS]
    weights, noise = learn_weights(z[:, columns][train], y[train], blocks[train], rng)
    heaviest = np.argsort(-weights, kind="stable")[:MOST_COLUMNS]
    columns, weights = columns[heaviest], weights[heaviest]
    points = z[:, columns] * weights

    every = np.arange(len(y))
    found, real = search_other_blocks(points, every, folds.learned, blocks, count)
    # A member is never shown a neighbour from the fold that it holds out.
    raw = _describe(points, points, y, found, folds.trains[found] & real[..., None], noise)
    centre, spread = raw[train].mean((0, 1)), raw[train].std((0, 1)) + 1e-6
    centre[:4], spread[:4] = 0, 1  # These are made of targets, and already in scale.
    stored = points[folds.stored], y[folds.stored]
    lookup = Neighbours(count, columns, weights, noise, *stored, centre, spread)
    return lookup, soft_clip((raw - centre) / spread, 8)


def search_other_blocks(
    points: np.ndarray,
    rows: np.ndarray,
    usable: np.ndarray,
    blocks: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of `rows`, never from their own block, and which of the places are filled."""
    found, real = np.zeros((len(rows), count), int), np.zeros((len(rows), count), bool)
    for block in np.unique(blocks[rows]):
        others = np.flatnonzero(usable & (blocks != block))
        if len(others):
            asking = blocks[rows] == block
            nearest = _search(_tree(points[others], len(points)), points[rows[asking]], count)
            found[asking, : nearest.shape[1]] = others[nearest]
            real[asking, : nearest.shape[1]] = True
    return found, real


def _tree(points: np.ndarray, table_rows: int) -> KDTree:
    # In many dimensions a tree is no better than a full scan, which only a short table can afford.
    searched = MOST_COLUMNS if table_rows <= 3000 else 10
    return KDTree(points[:, :searched], leafsize=32, balanced_tree=False, compact_nodes=False)


def _search(tree: KDTree, queries: np.ndarray, count: int) -> np.ndarray:
    found = tree.query(queries[:, : tree.m], min(count, tree.n), eps=1.0)[1]  # nearly the nearest
    return np.reshape(found, (len(queries), -1))


def _distances(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From offsets [rows, k, columns]: distances to the row, and among them [rows, k, k]."""
    squares = np.einsum("rkc,rkc->rk", offsets, offsets)
    among = offsets @ (-2 * offsets.transpose(0, 2, 1))
    among += squares[:, :, None]
    among += squares[:, None, :]
    return np.sqrt(squares), np.sqrt(np.abs(among, out=among), out=among)


def _describe(
    queries: np.ndarray,
    points: np.ndarray,
    targets: np.ndarray,
    found: np.ndarray,
    shown: np.ndarray,
    noise: float,
) -> np.ndarray:
    """Features [rows, members, features], from the neighbours that each member is `shown`."""
    result = np.empty((len(queries), shown.shape[2], 6 + min(OFFSETS, points.shape[1])), np.float32)
    diagonal = np.arange(found.shape[1])
    for start in range(0, len(queries), 256):
        rows = slice(start, start + 256)
        offsets, y = points[found[rows]] - queries[rows, None], targets[found[rows]]
        distance, among = _distances(offsets)
        likeness, covariance = np.exp(-distance), np.exp(-among).astype(float)
        closeness = 1 / (distance + 0.1 * distance.max(axis=1, keepdims=True) + 1e-3) ** 2
        for member in range(shown.shape[2]):
            seen = shown[rows, :, member]
            covariance[:, diagonal, diagonal] = np.where(seen, 1 + noise, 1e12)  # endless noise
            kriging = np.linalg.solve(covariance, likeness[..., None])[..., 0] * seen
            plain, weighted = (
                w / (w.sum(1, keepdims=True) + 1e-30) for w in (seen, seen * closeness)
            )
            mean = (weighted * y).sum(1)
            result[rows, member] = np.column_stack(
                [
                    (kriging * y).sum(1),
                    mean,
                    (plain * y).sum(1),
                    np.sqrt((weighted * (y - mean[:, None]) ** 2).sum(1)),
                    np.log((plain * distance).sum(1) + 0.01),
                    np.log(np.abs(1 + noise - (kriging * likeness).sum(1)) + 1e-4),  # its doubt
                    (weighted[:, None] @ offsets[:, :, :OFFSETS])[:, 0],
                ]
            )
    return result


def learn_weights(
    z: np.ndarray, y: np.ndarray, blocks: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Column weights and noise, by Adam on the error of kriging each row from other blocks."""
    rounds, steps, batch, count = 14, 8, 128, 24
    logs = np.append(np.full(z.shape[1], -0.5 * np.log(z.var(axis=0).sum() + 1e-9)), -2.0)
    momentum, power = np.zeros((2, len(logs)))
    for step in range(rounds * steps):
        weights = np.exp(logs[:-1]).astype(np.float32)
        if step % steps == 0:  # The neighbours change slowly, and searching is the dear part.
            turn = rng.permutation(split.BLOCKS)[blocks] + rng.random(len(z))
            rows = np.argsort(turn)[: steps * batch]
            points = (z * weights)[:, np.argsort(-weights, kind="stable")]
            found, real = search_other_blocks(points, rows, np.ones(len(z), bool), blocks, count)
        some = rng.permutation(len(rows))[:batch]
        offsets = (z[found[some]] - z[rows[some], None]) * weights
        gradient = kriging_gradient(
            offsets, y[found[some]], real[some], y[rows[some]], np.exp(logs[-1])
        )
        gradient[:-1] += 5 * (logs[:-1] - logs[:-1].mean()) / len(z)  # With few rows, stay even.
        momentum += (gradient - momentum) * max(0.2, 1 / (step + 1))
        power += (gradient**2 - power) * max(0.05, 1 / (step + 1))
        rate = 0.2 * min(1, 2 - 2 * step / (rounds * steps))
        logs -= rate * momentum / (np.sqrt(power) + 0.1 * np.sqrt(power.mean()) + 1e-12)
    # The gradient holds the neighbours fixed, so it misses that sharper weights find better ones.
    logs[:-1] += 0.3 * (logs[:-1] - np.median(logs[:-1]))
    return np.exp(logs[:-1]).astype(np.float32), float(np.exp(logs[-1]) + 1e-3)


def kriging_gradient(
    offsets: np.ndarray, near_y: np.ndarray, real: np.ndarray, y: np.ndarray, noise: float
) -> np.ndarray:
    """The gradient of log(RMSE) by the log of each column's weight, then of the noise."""
    distance, among = _distances(offsets)
    likeness, covariance = np.exp(-distance), np.exp(-among)
    diagonal = np.where(real, noise + 1e-3, 1e12)[..., None] * np.eye(real.shape[1])
    solved = np.linalg.solve(covariance + diagonal, np.stack([likeness, near_y], axis=-1))
    kriging, error = solved[..., 0], (solved[..., 0] * near_y).sum(1) - y
    pull = solved[..., 1] * (error / (error @ error + 1e-12))[:, None]
    # A weight stretches the distances to the row, and the distances among the neighbours.
    to_row = -pull * likeness / (distance + 1e-3)
    between = (
        (kriging[:, :, None] * pull[:, None, :]).astype(offsets.dtype) * covariance / (among + 1e-3)
    )
    between += between.transpose(0, 2, 1)
    by_weight = np.einsum("rk,rkc->c", to_row + between.sum(2), offsets**2)
    by_weight -= np.einsum("rkc,rkc->c", between @ offsets, offsets)
    return np.append(by_weight, -noise * (kriging * pull).sum())
