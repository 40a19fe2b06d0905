"""How training's rows were spread over each column, to see how far new rows have shifted."""

from dataclasses import dataclass

import numpy as np

from rowfit.prepare.columns import Date
from rowfit.prepare.encoder import Encoder
from rowfit.support.stats import bin_edges, evenly
from rowfit.table import Table

BINS, MOST_ROWS = 10, 2000


@dataclass(frozen=True)
class Spread:
    edges: list[float]  # A value on an edge is in the bin below it.
    counts: list[int]  # of the rows in each bin, and last of the blanks
    median: float | None

    @staticmethod
    def of(values: np.ndarray) -> Spread:
        known = values[~np.isnan(values)]
        if not len(known):
            return Spread([], [0, len(values)], None)
        edges = np.unique(known)
        if len(edges) > BINS:
            edges = bin_edges(known, BINS, method="lower")[1:-1]
        return Spread(edges.tolist(), count(values, edges).tolist(), float(np.median(known)))


def count(values: np.ndarray, edges: np.ndarray | list[float]) -> np.ndarray:
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    return np.bincount(bins, minlength=len(edges) + 2)


def of_columns(encoder: Encoder, table: Table, raw: np.ndarray) -> dict[str, Spread]:
    """Dates always move on, so they have none."""
    rows = evenly(np.arange(len(table)), MOST_ROWS)
    table, raw = table.take(rows), raw[rows]
    names = [column.name for column in encoder.columns if not isinstance(column, Date)]
    return {name: Spread.of(encoder.shown(name, table, raw)) for name in names}
