"""A table ready for training."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rowfit.errors import InputError, require
from rowfit.prepare.columns import Category
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.level_means import held_out_means
from rowfit.prepare.request import Request
from rowfit.prepare.screening import Extreme, find
from rowfit.prepare.split import PARTS, TEST, Split
from rowfit.table import Table
from rowfit.text import listed


@dataclass(frozen=True)
class Dataset:
    x: np.ndarray  # [rows, features], scaled
    y: np.ndarray  # [rows], in the target's own units
    split: Split
    encoder: Encoder
    request: Request  # the settings of normalize.py that made it
    table: Table | None = None  # its columns before scaling; scaled.csv doesn't keep them
    extremes: list[Extreme] = field(default_factory=list)  # the codes and slips that were found
    seconds: float = 0.0  # how long splitting and scaling took

    @staticmethod
    def of(table: Table, split: Split, encoder: Encoder, request: Request) -> "Dataset":
        x, y, train = encoder.transform(table), table.values[encoder.target], split.train
        # A training row's level mean must not contain its own target.
        for column, places in zip(encoder.columns, encoder.groups().values(), strict=True):
            feature = encoder.features[places[-1]]
            if isinstance(column, Category) and feature.role == "mean":
                codes, in_time = column.codes(table.values)[train], bool(request.time_column)
                means = held_out_means(codes, y[train], split.blocks[train], in_time)
                x[train, places[-1]] = feature.scale.apply(means)
        data = Dataset(x, y, split, encoder, request, table)
        return data if request.test_data is None else _with_test_rows(data, table)

    def check_for_network(self) -> None:
        train, validation = self.split.train.sum(), self.split.validation.sum()
        require(
            train >= 5 and validation >= 2,
            f"A network needs at least 5 training and 2 validation rows, and this split leaves "
            f"{train} and {validation}: too few. Try train_linear.py, or another "
            "--validation-size.",
        )

    def summary(self) -> str:
        sizes = zip(np.bincount(self.split.part, minlength=3), PARTS, strict=True)
        rows = ", ".join(f"{size:,} {part}" for size, part in sizes if size)
        return (
            f"{self.request.table_name}: predicting {self.encoder.target} "
            f"from {len(self.encoder.columns)} column(s). Rows: {rows}."
        )


def _with_test_rows(data: Dataset, table: Table) -> Dataset:
    source, encoder = data.request.test_data, data.encoder
    name = source.name if isinstance(source, Path) else "test_data"
    sheet = data.request.open(source, names=encoder.expected_names)
    try:
        test = encoder.read(sheet, data.request.flags)
        require(encoder.target in test.values, f"There is no column {encoder.target!r}.")
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None
    targets = test.values[encoder.target]
    slips = {} if data.request.keep_extremes else find(np.append(data.y, targets), is_target=True)
    known = ~np.isnan(targets) & ~np.isin(targets, list(slips))
    require(known.any(), f"No row of {name} has a target.")
    notes = list(test.notes)
    if not known.all():
        where = f"{test.line_word} {listed(test.lines[~known], 3)}"
        notes.append(
            f"Left out {(~known).sum():,} row(s) with no target or an absurd one ({where})."
        )
    test = test.take(known)
    split = Split(
        np.append(data.split.part, np.full(len(test), TEST)),
        np.append(data.split.blocks, np.full(len(test), -1)),
    )
    return replace(
        data,
        x=np.concatenate([data.x, encoder.transform(test)]),
        y=np.append(data.y, test.values[encoder.target]),
        split=split,
        table=replace(table, notes=table.notes + [f"{name}: {note}" for note in notes]),
    )
