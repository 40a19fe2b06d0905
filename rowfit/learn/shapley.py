"""Shapley values: each column's fair share of the way from a usual prediction to one row's.

Start from a background row, put the row's own values in one column at a time, and credit each
column with the change that it brings. Average that over background rows and orders of columns.
"""

from collections.abc import Callable

import numpy as np

from rowfit import host
from rowfit.prepare import mixing
from rowfit.prepare.columns import Category
from rowfit.prepare.encoder import Encoder

BACKGROUND_ROWS, SAMPLE = 50, 2000
MOST_CELLS = 50_000_000  # of mixed rows, for each row explained. A wide table gets fewer orders.
BATCH = 1_000_000  # predictions that are held at once


def background(encoder: Encoder, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Made-up rows, in which each column has its own quantiles, and columns go together as in `x`.

    Real rows would do as well, but a model that stored them would give them away.
    """
    x, y, groups = x[:SAMPLE], y[:SAMPLE], mixing.originals(encoder)
    count = np.clip(MOST_CELLS // (2 * len(groups) * x.shape[1]), 2, BACKGROUND_ROWS)
    blends = np.random.default_rng(0).standard_normal((count, len(x)))
    quantiles = ((np.arange(count) + 0.5) / count * len(x)).astype(int)
    categories = {column.name for column in encoder.columns if isinstance(column, Category)}
    rows = np.zeros((count, x.shape[1]))
    for name, places in groups.items():
        own = x[:, places]
        # Levels have no order of their own, so they go by their effect on the target.
        key = own @ (own.T @ (y - y.mean())) if name in categories else own[:, 0]
        order = np.argsort(key, kind="stable")
        # Random sums of the rows' ranks are correlated as the ranks are: a Gaussian copula.
        draws = blends @ (np.argsort(order) - len(x) / 2)
        rows[np.argsort(draws)[:, None], places] = own[order[quantiles]]
    mixing.derive(encoder, rows)
    return rows


def contributions(
    predict: Callable[[np.ndarray], np.ndarray], encoder: Encoder, x: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """[rows, originals], against the background `usual`. Every row gets the same orders."""
    columns, rng = len(mixing.originals(encoder)), np.random.default_rng(0)
    turns = rng.permuted(np.tile(np.arange(columns), (len(usual), 1)), axis=1)
    # With each order's reverse beside it, effects of pairs of columns are shared out exactly.
    turns, usual = np.vstack([turns, columns - 1 - turns]), np.vstack([usual, usual])

    def of_batch(batch: np.ndarray) -> np.ndarray:
        shape = len(batch), len(turns), columns + 1
        cases = np.indices(shape).reshape(3, -1)

        def chunk(some: slice) -> np.ndarray:
            row, order, step = cases[:, some]
            keeps = turns[order] < step[:, None]
            return predict(mixing.mix(encoder, batch[row], usual[order], keeps))

        changes = np.diff(host.in_chunks(chunk, cases.shape[1]).reshape(shape), axis=2)
        return np.take_along_axis(changes, turns[None], axis=2).mean(axis=1)

    size = max(1, BATCH // turns.size)
    batches = [of_batch(x[start : start + size]) for start in range(0, len(x), size)]
    return np.vstack([np.empty((0, columns)), *batches])
