"""A table ready for training."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from rowfit.errors import InputError, require
from rowfit.prepare import split
from rowfit.prepare.choosing import Choice
from rowfit.prepare.encoder import Encoder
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
    lines: np.ndarray  # [rows]: where each stands in its source
    line_word: str
    table: Table | None = None  # its columns before scaling, which scaled.csv doesn't keep
    choice: Choice | None = None  # and which of those to learn from
    extremes: list[Extreme] = field(default_factory=list)  # the codes and slips that were found
    seconds: float = 0.0  # how long splitting and scaling took

    @staticmethod
    def of(
        table: Table, choice: Choice, rows: Split, encoder: Encoder, request: Request
    ) -> "Dataset":
        if request.test_data is not None:
            table, rows = _with_test_rows(table, rows, encoder, request)
        x, y = encoder.transform(table), table.values[encoder.target]
        for j, column in encoder.by_mean().items():  # A row's mean must not hold its own target.
            feature = encoder.features[j]
            means = column.held_out(
                feature.suffix, table.values, y, rows.blocks, rows.train[:, None]
            )
            x[:, j] = feature.scale.apply(means[:, 0])
        return Dataset(x, y, rows, encoder, request, table.lines, table.line_word, table, choice)

    @property
    def own_rows(self) -> np.ndarray:
        """All but those from --test-data."""
        return ~self.split.test | (self.request.test_data is None)

    def matrix(self, encoder: Encoder, rows: np.ndarray) -> np.ndarray:
        """`rows` as another encoder sees them."""
        if encoder is self.encoder or not self.table:
            return self.x[rows]
        return encoder.transform(self.table.take(rows))

    def only(self, rows: np.ndarray, refit: bool = True) -> "Dataset":
        """`rows` as a table of their own, split at random and with no test rows."""
        request = replace(self.request, test_data=None, time_column=None, validation_size=None)
        table, y = self.table.take(rows) if self.table else None, self.y[rows]
        if table and request.group_column:
            together = table.values[request.group_column]
        else:
            together = split.copy_keys(pd.DataFrame(self.x[rows]), y)
        order = split.shuffled(together, request.split_seed)
        part = split.split_rows(order, split.VALIDATION_SIZE * self.split.validation.any(), 0)
        own = Split(part, split.deal_blocks(order, part))
        if not (refit and table and self.choice):
            return replace(
                self,
                x=self.x[rows],
                y=y,
                split=own,
                request=request,
                lines=self.lines[rows],
                table=table,
            )
        encoder = Encoder.fit(
            table, own.train, self.choice, request.scaling, request.column_scaling
        )
        return Dataset.of(table, self.choice, own, encoder, request)

    def check_for_network(self) -> None:
        train, validation = self.split.train.sum(), self.split.validation.sum()
        require(
            train >= 5 and validation >= 2,
            f"A network needs at least 5 training and 2 validation rows, and this split leaves "
            f"{train} and {validation}: too few. Try train_linear.py, or another "
            "--validation-size.",
        )

    def sizes(self) -> str:
        counts = zip(np.bincount(self.split.part, minlength=3), PARTS, strict=True)
        return ", ".join(f"{count:,} {part}" for count, part in counts if count)

    def summary(self) -> str:
        return (
            f"{self.request.table_name}: predicting {self.encoder.target} "
            f"from {len(self.encoder.columns)} column(s). Rows: {self.sizes()}."
        )


def _with_test_rows(
    table: Table, rows: Split, encoder: Encoder, request: Request
) -> tuple[Table, Split]:
    source = request.test_data
    name = source.name if isinstance(source, Path) else "test_data"
    sheet = request.open(source, names=encoder.expected_names)
    try:
        test = encoder.read(sheet, request.flags)
        require(encoder.target in test.values, f"There is no column {encoder.target!r}.")
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None
    targets = test.values[encoder.target]
    slips = (
        {}
        if request.keep_extremes
        else find(np.append(table.values[encoder.target], targets), is_target=True)
    )
    known = ~np.isnan(targets) & ~np.isin(targets, list(slips))
    require(known.any(), f"No row of {name} has a target.")
    notes = list(test.notes)
    if not known.all():
        where = f"{test.line_word} {listed(test.lines[~known], 3)}"
        notes.append(
            f"Left out {(~known).sum():,} row(s) with no target or an absurd one ({where})."
        )
    table = replace(table, notes=table.notes + [f"{name}: {note}" for note in notes])
    part, blocks = np.full(known.sum(), TEST), np.full(known.sum(), -1)
    return table.append(test.take(known)), Split(
        np.append(rows.part, part), np.append(rows.blocks, blocks)
    )
