"""A table ready for training."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rowfit.errors import InputError, require
from rowfit.prepare import groups, split
from rowfit.prepare.choosing import Choice
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.request import Request
from rowfit.prepare.screening import Extreme, Screened
from rowfit.prepare.split import PARTS, TEST, Split
from rowfit.table import Table
from rowfit.text import listed


@dataclass(frozen=True)
class Slips:
    """The rows whose target is a slip. Nothing learns from them, but they are scored."""

    table: Table
    split: Split


@dataclass(frozen=True)
class Dataset:
    table: Table  # the raw columns
    choice: Choice  # which of them to learn from
    split: Split
    encoder: Encoder
    x: np.ndarray  # [rows, features], scaled
    request: Request  # the settings of normalize.py that made it
    slips: Slips
    extremes: list[Extreme] = field(default_factory=list)  # the values that stand apart
    seconds: float = 0.0  # how long splitting and scaling took
    lacks_labels: bool = False  # In formats 1 and 2, texts and large categories are only in `x`.

    @staticmethod
    def of(
        table: Table, choice: Choice, rows: Split, encoder: Encoder, request: Request
    ) -> "Dataset":
        x, y = encoder.transform(table), table.values[encoder.target]
        for j, column in encoder.by_mean().items():  # A row's mean must not hold its own target.
            feature = encoder.features[j]
            means = column.held_out(
                feature.suffix, table.values, y, rows.blocks, rows.train[:, None]
            )
            x[:, j] = feature.scale.apply(means[:, 0])
        return Dataset(table, choice, rows, encoder, x, request, no_slips(table, rows))

    @staticmethod
    def of_screened(
        screened: Screened, choice: Choice, rows: Split, encoder: Encoder, request: Request
    ) -> "Dataset":
        table, target = screened.table, request.target
        slips = Slips(table.take(screened.slips), rows.take(screened.slips))
        if not (fitted := screened.fitted(target)).all():
            table, rows = table.take(fitted), rows.take(fitted)
        # predict.py must excuse the same rows from its score, also for a code of the test file.
        reading = replace(encoder.readings[target], missing=table.readings[target].missing)
        encoder = replace(encoder, readings=encoder.readings | {target: reading})
        data = Dataset.of(table, choice, rows, encoder, request)
        return replace(data, slips=slips, extremes=screened.extremes)

    @property
    def y(self) -> np.ndarray:
        """[rows], in the target's own units."""
        return self.table.values[self.encoder.target]

    @property
    def own_rows(self) -> np.ndarray:
        """All but those from --test-data."""
        return ~self.split.test | (self.request.test_data is None)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Each row's label, if groups of rows are held out whole."""
        return groups.together(self.table, self.choice) if self.choice.grouped_by else None

    def encode(self, encoder: Encoder, rows: np.ndarray) -> tuple[Table, np.ndarray]:
        """`rows` raw, and as the encoder makes them of new rows."""
        table = self.table.take(rows)
        is_lost = self.lacks_labels and encoder is self.encoder
        return table, self.x[rows] if is_lost else encoder.transform(table)

    def only(self, rows: np.ndarray, refit: bool = True) -> "Dataset":
        """`rows` as a table of their own, split at random and with no test rows."""
        request = replace(self.request, test_data=None, time_column=None, validation_size=None)
        table = self.table.take(rows)
        order = split.shuffled(groups.together(table, self.choice), request.split_seed)
        part = split.split_rows(order, split.VALIDATION_SIZE * self.split.validation.any(), 0)
        own = Split(part, split.deal_blocks(order, part))
        if self.lacks_labels or not refit:
            return replace(self, table=table, split=own, x=self.x[rows], request=request)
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


def no_slips(table: Table, rows: Split) -> Slips:
    none = np.empty(0, int)
    return Slips(table.take(none), rows.take(none))


def with_test_rows(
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
    known = ~np.isnan(test.values[encoder.target])
    require(known.any(), f"No row of {name} has a target.")
    notes = list(test.notes)
    if not known.all():
        where = f"{test.line_word} {listed(test.lines[~known], 3)}"
        notes.append(f"Left out {(~known).sum():,} row(s) with no target ({where}).")
    table = replace(table, notes=table.notes + [f"{name}: {note}" for note in notes])
    part, blocks = np.full(known.sum(), TEST), np.full(known.sum(), -1)
    return table.append(test.take(known)), Split(
        np.append(rows.part, part), np.append(rows.blocks, blocks)
    )
