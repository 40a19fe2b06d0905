"""Telling which entity a row is of, and which column tells its time."""

from collections.abc import Collection

import numpy as np

from rowfit.prepare.columns import Date
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder


def fingerprints(
    encoder: Encoder, x: np.ndarray, columns: Collection[str] | None = None
) -> np.ndarray:
    """A number for each row, shared by rows that are equal in `columns`, or else in all."""
    total = np.zeros(len(x))
    for j, feature in enumerate(encoder.features):
        if feature.role != "mean" and (columns is None or feature.column in columns):
            total += x[:, j] * np.sqrt(j + np.pi)
    return total


def time_column(data: Dataset) -> str | None:
    """The one asked for, or else the date that ends latest: a sale's rather than a birth's."""
    encoder = data.encoder
    dates = [column.name for column in encoder.columns if isinstance(column, Date)]
    ends = {name: encoder.features[encoder.groups[name][0]].high for name in dates}
    return data.request.time_column or max(ends, key=ends.__getitem__, default=None)
