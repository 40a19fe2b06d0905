"""Finding what a table's rows repeat (a patient, a shop), and which column tells their time."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from rowfit.prepare.choosing import ID
from rowfit.prepare.columns import Category, Date
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder

LEAST_ENTITIES = 10
LEAST_REPEATED = 0.2  # of the rows


class Entities(NamedTuple):
    column: str | None  # that names them; None if only their equal features do
    labels: np.ndarray  # [rows]
    within: float = 0.0  # the target's variance among rows with equal features


def find(data: Dataset, rows: np.ndarray) -> Entities | None:
    """The entities among `rows`, if a model could know them by heart."""
    if data.request.group_column:  # Then every score is for new ones already.
        return None
    categories = [
        column for column in data.encoder.columns if isinstance(column, Category) and column.levels
    ]
    for column in sorted(categories, key=lambda column: -len(column.levels)) if data.table else ():
        assert data.table
        labels = pd.factorize(data.table.values[column.name][rows])[0]
        is_named = re.fullmatch(ID, column.name) or (
            column.means and _has_traits(data, rows, labels)
        )
        if is_named and _repeat(labels):
            return Entities(column.name, labels)
    labels, y = pd.factorize(fingerprints(data.encoder, data.x[rows]))[0], data.y[rows]
    if not _repeat(labels):
        return None
    twins = pd.DataFrame({"label": labels, "y": y}).drop_duplicates()  # Copies are split together.
    within = twins.groupby("label").y.var().mean()
    return Entities(None, labels, within) if _repeat(twins.label.to_numpy()) else None


def fingerprints(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    """A number for each row, which rows with equal features share."""
    total = np.zeros(len(x))
    for j, feature in enumerate(encoder.features):
        if feature.role != "mean":
            total += x[:, j] * np.sqrt(j + np.pi)
    return total


def _repeat(labels: np.ndarray) -> bool:
    counts = np.bincount(labels)
    return len(counts) >= LEAST_ENTITIES and counts[counts > 1].sum() >= LEAST_REPEATED * len(
        labels
    )


def _has_traits(data: Dataset, rows: np.ndarray, labels: np.ndarray) -> bool:
    """Whether some number is fixed for each level, and varied enough to tell the levels apart."""
    first_rows = np.unique(labels, return_index=True)[1]
    numbers = (data.x[rows, j] for j, f in enumerate(data.encoder.features) if f.role == "value")
    return any(
        (values == values[first_rows][labels]).all()
        and len(np.unique(values)) > len(first_rows) / 4
        for values in numbers
    )


def times(data: Dataset) -> tuple[str, np.ndarray] | None:
    """The time column, or else the date that ends latest: a sale's rather than a birth's."""
    encoder, name = data.encoder, data.request.time_column
    firsts = {column: places[0] for column, places in encoder.groups.items()}
    dates = [column.name for column in encoder.columns if isinstance(column, Date)]
    name = name or max(dates, key=lambda n: encoder.features[firsts[n]].high, default=None)
    if name and data.table:
        return name, data.table.values[name]
    if name in firsts:
        return name, encoder.features[firsts[name]].scale.undo(data.x[:, firsts[name]])
    return None
