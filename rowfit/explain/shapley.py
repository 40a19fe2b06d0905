"""Shapley values: each column's fair share of the way from a usual prediction to one row's.

Start from a background row, put the row's own values in one column at a time, and credit each
column with the change that it brings. Average that over background rows and orders of columns.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rowfit.model.model import Model
from rowfit.prepare import mixing
from rowfit.prepare.encoder import Encoder
from rowfit.support import files, host
from rowfit.table import Table

BATCH = 1_000_000  # predictions that are held at once


class ExplainingModel(Model):
    """What `rowfit.load` returns."""

    def explain(self, rows: Any) -> pd.DataFrame:
        """A baseline, and each column's contribution. A row sums to its prediction."""
        table, index = self.read(rows)
        return explain(self, table).set_axis(range(len(table)) if index is None else index)


def explain(model: Model, table: Table) -> pd.DataFrame:
    raw = model.encoder.transform(table)
    shares = contributions(model.unlimited, model.encoder, raw, model.background)
    start = model.unlimited(model.background).mean()
    way = shares.sum(axis=1, keepdims=True)

    # Where a limit cuts the way short, every share shrinks alike.
    baseline, end = model.limited(start), model.limited(start + way)
    is_cut = (end != start + way) | (baseline != start)
    shares *= np.divide(end - baseline, way, out=np.ones_like(way), where=is_cut & (way != 0))
    names = list(mixing.originals(model.encoder))
    if model.forecast:  # What the series' own history adds is a share of its own.
        prediction = model.predict_table(table)[0]["prediction"]
        shares = np.column_stack([shares, prediction - end[:, 0]])
        names.append(files.free_name("recent history", names))
    values = np.column_stack([np.full(len(raw), baseline), shares])
    return pd.DataFrame(values, columns=[files.free_name("baseline", names), *names])


def contributions(
    predict: Callable[[np.ndarray], np.ndarray],
    encoder: Encoder,
    raw: np.ndarray,
    usual: np.ndarray,
) -> np.ndarray:
    """[rows, originals], against the background `usual`. Every row gets the same orders."""
    columns = len(mixing.originals(encoder))
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (len(usual), 1)), axis=1)
    # With each order's reverse beside it, effects of pairs of columns are shared out exactly.
    turns = np.vstack([turns, columns - 1 - turns])
    usual = np.vstack([usual, usual])
    starts = predict(usual)

    def of_batch(batch: np.ndarray) -> np.ndarray:
        """Each way starts at a usual row and ends at the row itself, so only the rest is new."""
        ways = np.empty((len(batch), len(turns), columns + 1))
        ways[..., 0] = starts
        ways[..., -1] = host.in_chunks(lambda some: predict(batch[some]), len(batch))[:, None]
        shape = len(batch), len(turns), columns - 1
        cases = np.indices(shape).reshape(3, -1)

        def chunk(some: slice) -> np.ndarray:
            row, order, step = cases[:, some]
            keeps = turns[order] <= step[:, None]
            return predict(mixing.mix(encoder, batch[row], usual[order], keeps))

        ways[..., 1:-1] = host.in_chunks(chunk, cases.shape[1]).reshape(shape)
        changes = np.diff(ways, axis=2)
        return np.take_along_axis(changes, turns[None], axis=2).mean(axis=1)

    size = max(1, BATCH // turns.size)
    batches = [of_batch(raw[start : start + size]) for start in range(0, len(raw), size)]
    return np.vstack([np.empty((0, columns)), *batches])
