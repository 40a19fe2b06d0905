"""Each member's own means for the categories of many levels, so that none leaks its fold."""

from dataclasses import replace

import numpy as np

from rowfit import least_squares
from rowfit.learn.folds import Folds
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder
from rowfit.table import Table

SELDOM = 0.02  # of the rows


def member_means(data: Dataset, folds: Folds) -> tuple[Encoder, np.ndarray, np.ndarray]:
    """The encoder for new rows, the folds' matrix, and means [rows, members or 1, categories].

    New rows get the means of all stored rows. In the matrix, a row has those of the member that
    holds it out.
    """
    encoder, rows = data.encoder, np.flatnonzero(~data.split.test)
    by_mean, y = encoder.by_mean(), data.y[rows]
    means = np.empty((*folds.trains.shape, len(by_mean)))
    if not by_mean or data.lacks_labels:  # Its matrix has means that leave out a row's own block.
        for k, j in enumerate(by_mean):
            means[:, :, k] = encoder.features[j].scale.undo(data.x[rows, j, None])
        return encoder, data.x[rows], means

    table = data.table.take(rows)
    stored, columns = table.take(folds.stored).values, {c.name: c for c in by_mean.values()}
    columns = {name: column.refit(stored, y[folds.stored]) for name, column in columns.items()}
    encoder = replace(encoder, columns=[columns.get(c.name, c) for c in encoder.columns])
    for k, (j, column) in enumerate(encoder.by_mean().items()):
        suffix = encoder.features[j].suffix
        means[:, :, k] = column.held_out(suffix, table.values, y, folds.blocks, folds.trains)
    x = encoder.transform(table)
    for k, j in enumerate(by_mean):
        x[:, j] = encoder.features[j].scale.apply(means[np.arange(len(x)), folds.holders, k])
    return with_guesses(encoder, table.take(folds.stored), x[folds.stored]), x, means


def with_guesses(encoder: Encoder, table: Table, x: np.ndarray) -> Encoder:
    """Where training seldom meets a new level, a model never learns to do without that mean.

    So a new level then gets the mean that the row's other columns suggest, not the overall one.
    """
    by_mean, guesses = encoder.by_mean(), {}
    if not by_mean:
        return encoder
    others, groups = x.copy(), encoder.groups
    others[:, [j for column in by_mean.values() for j in groups[column.name]]] = 0
    for j, column in by_mean.items():
        alone = (np.unique(column.codes(table.values), return_counts=True)[1] == 1).sum()
        if not column.words and alone < SELDOM * len(x) and others.any():
            guesses[encoder.features[j].name] = (
                least_squares.solve(others, x[:, j], None).in_raw_units().tolist()
            )
    return replace(encoder, guesses=guesses)
