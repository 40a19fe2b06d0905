"""A table ready for training."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rowfit.errors import InputError, require
from rowfit.prepare import groups
from rowfit.prepare.choosing import Choice, with_a_weight
from rowfit.prepare.columns import Date
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.request import Request
from rowfit.prepare.screening import Extreme, Screened
from rowfit.prepare.split import PARTS, TEST, VALIDATION_SIZE, Split
from rowfit.support.text import listed
from rowfit.table import Table

NO_ROWS = np.empty(0, int)


@dataclass(frozen=True)
class Rows:
    """Rows as they were read, and which part each is in."""

    table: Table
    split: Split

    def take(self, rows: np.ndarray | slice) -> Rows:
        return Rows(self.table.take(rows), self.split.take(rows))

    def append(self, other: Rows) -> Rows:
        return Rows(self.table.append(other.table), self.split.append(other.split))


@dataclass(frozen=True)
class Dataset(Rows):
    choice: Choice  # which columns to learn from
    encoder: Encoder
    raw: np.ndarray  # [rows, features], in the columns' own units
    request: Request  # the settings of normalize.py that made it
    slips: Rows  # Their target is a slip, so nothing learns from them. But they are scored.
    extremes: list[Extreme] = field(default_factory=list)  # the values that stand apart
    seconds: float = 0.0  # how long splitting and scaling took
    lacks_labels: bool = False  # In formats 1 and 2, texts and large categories are only in `raw`.

    @staticmethod
    def of(
        screened: Screened, split: Split, choice: Choice, encoder: Encoder, request: Request
    ) -> Dataset:
        rows = Rows(screened.table, split)
        slips = rows.take(screened.slips)
        fitted = screened.fitted(encoder.target)
        if not fitted.all():
            rows = rows.take(fitted)
        table, split = rows.table, rows.split

        # predict.py must excuse the same rows from its score, also for a code of the test file.
        codes = table.readings[encoder.target].missing
        reading = replace(encoder.readings[encoder.target], missing=codes)
        encoder = replace(encoder, readings=encoder.readings | {encoder.target: reading})

        raw = encoder.transform(table)
        means = encoder.held_out_means(table, split.blocks, split.train[:, None])
        encoder.put_means(raw, means[:, 0])  # A row's mean must not hold its own target.
        return Dataset(table, split, choice, encoder, raw, request, slips, screened.extremes)

    @cached_property
    def x(self) -> np.ndarray:
        """[rows, features], scaled."""
        return self.encoder.scale(self.raw)

    @property
    def y(self) -> np.ndarray:
        """[rows], in the target's own units."""
        return self.table.values[self.encoder.target]

    @cached_property
    def weights(self) -> np.ndarray:
        """[rows]: how much each counts."""
        return self.encoder.weights(self.table)

    @property
    def own_rows(self) -> np.ndarray:
        """All but those from --test-data."""
        return ~self.split.test | (self.request.test_data is None)

    @cached_property
    def has_slip(self) -> np.ndarray:
        """[rows]: whether some feature's cell is a slip, and so counts as blank."""
        found = np.zeros(len(self.y), bool)
        for name, rule in self.choice.ordinary.items():
            found |= rule.is_slip(self.table.values[name])
        return found

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Each row's label, if groups of rows are held out whole."""
        return groups.together(self.table, self.choice) if self.choice.grouped_by else None

    @property
    def time_column(self) -> str | None:
        """The one asked for, or else the date that ends latest: a sale's rather than a birth's."""
        encoder = self.encoder
        dates = [column.name for column in encoder.columns if isinstance(column, Date)]
        ends = {name: encoder.features[encoder.groups[name][0]].high for name in dates}
        return self.request.time_column or max(ends, key=ends.__getitem__, default=None)

    def encode(self, encoder: Encoder, rows: np.ndarray) -> tuple[Table, np.ndarray]:
        """`rows` as they were read, and as the encoder makes them of new rows."""
        table = self.table.take(rows)
        is_lost = self.lacks_labels and encoder is self.encoder
        return table, self.raw[rows] if is_lost else encoder.transform(table)

    def only(self, rows: np.ndarray, refit: bool = True) -> Dataset:
        """`rows` as a table of their own, split at random and with no test rows."""
        request = self.request.but(test_data=None, time_column=None, validation_size=None)
        table = self.table.take(rows)
        validation_size = VALIDATION_SIZE if self.split.validation.any() else 0
        together = groups.together(table, self.choice)
        split = Split.of(together, request.split_seed, validation_size, test_size=0)
        if self.lacks_labels or not refit:
            return replace(self, table=table, split=split, raw=self.raw[rows], request=request)
        encoder = Encoder.fit(table, split.train, self.choice, request)
        return Dataset.of(Screened.as_it_is(table), split, self.choice, encoder, request)

    def sizes(self) -> str:
        counts = zip(np.bincount(self.split.part, minlength=3), PARTS, strict=True)
        return ", ".join(f"{count:,} {part}" for count, part in counts if count)

    def summary(self) -> str:
        return (
            f"{self.request.table_name}: predicting {self.encoder.target} "
            f"from {len(self.encoder.columns)} column(s). Rows: {self.sizes()}."
        )


def with_test_file(
    table: Table, split: Split, encoder: Encoder, request: Request
) -> tuple[Table, Split]:
    """With the rows of --test-data, read as new rows would be."""
    source = request.test_data
    name = source.name if isinstance(source, Path) else "test_data"
    sheet = request.open(source, names=encoder.expected_names)
    try:
        test = encoder.read(sheet, request.flags)
        require(encoder.target in test.values, f"There is no column {encoder.target!r}.")
        known = ~np.isnan(test.values[encoder.target])
        require(known.any(), "No row has a target.")
        if not known.all():
            where = f"{test.line_word} {listed(test.lines[~known], 3)}"
            note = f"Left out {(~known).sum():,} row(s) with no target ({where})."
            test = replace(test.take(known), notes=[*test.notes, note])
        if encoder.weight in test.values:
            test = with_a_weight(test, request.weight_column)
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None
    table = replace(table, notes=table.notes + [f"{name}: {note}" for note in test.notes])
    tested = Split(np.full(len(test), TEST), np.full(len(test), -1))
    return table.append(test), split.append(tested)
