"""Finding a row's nearest rows, and summing up what their targets say."""

import numpy as np
from scipy.spatial import KDTree

from rowfit import host

MOST_COLUMNS = 32  # Only the columns with the largest weights are kept,
OFFSETS = 8  # and for this many, the network is told which way the neighbours lie.
MANY_ROWS = 10_000  # From here on the work is shared between the cores.


def search_other_blocks(
    points: np.ndarray,
    rows: np.ndarray,
    usable: np.ndarray,
    blocks: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of `rows`, never from their own block, and which of the places are filled."""
    found, real = np.zeros((len(rows), count), int), np.zeros((len(rows), count), bool)
    points = points[:, : searched(len(points))]

    def ask(block: int) -> None:
        others, asking = np.flatnonzero(usable & (blocks != block)), blocks[rows] == block
        if len(others):
            nearest = search(tree_of(points[others]), points[rows[asking]], count)
            found[asking, : nearest.shape[1]] = others[nearest]
            real[asking, : nearest.shape[1]] = True

    host.on_all_cores(ask, np.unique(blocks[rows]), worth_it=len(rows) > MANY_ROWS)
    return found, real


def searched(table_rows: int) -> int:
    """In many dimensions a tree is no better than a full scan, which only a short table affords."""
    return MOST_COLUMNS if table_rows <= 3000 else 10


def tree_of(points: np.ndarray) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def search(tree: KDTree, queries: np.ndarray, count: int) -> np.ndarray:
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
        offsets, y = points[found[rows]] - queries[rows, None], targets[found[rows]]
        distance, among = distances(offsets)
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

    host.on_all_cores(fill, range(0, len(queries), 256), worth_it=len(queries) > MANY_ROWS)
    return result
