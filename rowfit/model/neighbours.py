"""What a row's nearest training rows say about it, as extra inputs for the network.

The main one is a kriging estimate: a weighted sum of the neighbours' targets in which neighbours
that sit close together share their weight. "Near" is measured with one learned weight a column.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rowfit.prepare.columns import Category
from rowfit.prepare.encoder import Encoder
from rowfit.support import host
from rowfit.support.lazy import spatial
from rowfit.support.stats import soft_clip
from rowfit.table import Table

MOST_COLUMNS = 32  # Only the columns with the largest weights are kept,
OFFSETS = 8  # and for this many, the network is told which way the neighbours lie.
DOUBT = 5  # where kriging's doubt stands among the features
MANY_ROWS = 10_000  # From here on the work is shared between the cores.
SHOWN_COLUMNS = 5  # of the stored rows, to explain a prediction by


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
    def tree(self) -> Any:
        return tree_of(self.points[:, : self.searched])

    def features(self, z: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """[rows, 1, features] for new rows. `shown` [stored rows] can hide stored rows."""
        queries = z[:, self.columns] * self.weights
        found = search(self.tree, queries, self.count)
        visible = np.ones(found.shape, bool) if shown is None else shown[found]
        near = describe(queries, self.points, self.targets, found, visible[..., None], self.noise)
        return soft_clip((near - self.centre) / self.spread, 8)

    def leading_columns(self, encoder: Encoder) -> list[str]:
        """The table's columns that count most for nearness, but texts and large categories."""
        features = [encoder.features[j] for j in self.columns if j < len(encoder.features)]
        columns = map(encoder.column, dict.fromkeys(feature.column for feature in features))
        return [own.name for own in columns if not isinstance(own, Category) or own.has_flags]

    def nearest(self, z: np.ndarray, count: int) -> np.ndarray:
        """The stored rows that are most like one new row, the likest first."""
        gaps = self.points - z[self.columns] * self.weights
        return np.argsort(np.einsum("rc,rc->r", gaps, gaps), kind="stable")[:count]


@dataclass(frozen=True)
class StoredRows:
    """Which rows of the table the neighbours are, to show beside a prediction."""

    lines: np.ndarray
    line_word: str
    targets: np.ndarray
    cells: dict[str, np.ndarray] = field(default_factory=dict)  # as `Encoder.shown` gives them

    @staticmethod
    def of(encoder: Encoder, table: Table, raw: np.ndarray, names: list[str]) -> StoredRows:
        cells = {name: encoder.shown(name, table, raw) for name in names[:SHOWN_COLUMNS]}
        return StoredRows(table.lines, table.line_word, table.values[encoder.target], cells)


def searched(table_rows: int) -> int:
    """In many dimensions a tree is no better than a full scan, which only a short table affords."""
    return MOST_COLUMNS if table_rows <= 3000 else 10


def tree_of(points: np.ndarray) -> Any:
    return spatial.KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def search(tree: Any, queries: np.ndarray, count: int) -> np.ndarray:
    found = tree.query(queries[:, : tree.m], min(count, tree.n), eps=1.0)[1]  # nearly the nearest
    return np.reshape(found, (len(queries), -1))


def distances(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From offsets [rows, k, columns]: distances to the row, and among them [rows, k, k]."""
    squares = np.einsum("rkc,rkc->rk", offsets, offsets)
    among = offsets @ (-2 * offsets.transpose(0, 2, 1))
    among += squares[:, :, None]
    among += squares[:, None, :]
    return np.sqrt(squares), np.sqrt(np.abs(among, out=among), out=among)


def describe(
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

    def fill(start: int) -> None:
        rows = slice(start, start + 256)
        offsets = points[found[rows]] - queries[rows, None]
        y = targets[found[rows]]
        distance, among = distances(offsets)
        likeness = np.exp(-distance)
        covariance = np.exp(-among).astype(float)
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

    host.on_all_cores(fill, range(0, len(queries), 256), worth_it=len(queries) > MANY_ROWS)
    return result
