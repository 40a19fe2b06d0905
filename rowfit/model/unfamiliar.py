"""Rows that are unlike training's: which cells are, and how much wider their intervals must be.

Each way of being unlike them has an excess: the further error that it brings, measured on held-out
rows, in units of the row's usual error. Excesses add as independent errors do, in squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from rowfit.prepare.columns import Category
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.series import months
from rowfit.support.text import listed
from rowfit.table import Table

MARGIN = 0.1  # of a column's range. Ordinary new rows fall a little outside it now and then.


@dataclass(frozen=True)
class Unfamiliar:
    """One column's such cells."""

    column: str
    problem: str  # blank, new or out of range; for the target, past its limit
    rows: np.ndarray  # [rows]: whether each has it
    past: np.ndarray | None = None  # for those out of range: by how much, and negative if below
    is_usual: bool = False  # Training often had such cells, so they only widen an interval.


def find(encoder: Encoder, table: Table) -> list[Unfamiliar]:
    found = []
    for column, places in zip(encoder.columns, encoder.groups.values(), strict=True):
        if isinstance(column, Category):
            unknown = column.unknown(table.values)
            blank = table.values[column.name] == ""
            found.append(
                Unfamiliar(column.name, "blank", unknown & blank, None, column.often_blank)
            )
            found.append(Unfamiliar(column.name, "new", unknown & ~blank))
            continue
        numbers = column.read(table.values)
        first = encoder.features[places[0]]
        unknown = column.unknown(table.values)
        slips = np.zeros(len(table), bool)
        for name, rule in column.ordinary.items():
            slips |= rule.is_slip(table.values[name])
        found.append(Unfamiliar(column.name, "blank", unknown & ~slips, None, column.often_blank))
        found.append(Unfamiliar(column.name, "out of range", slips))
        if column.suffixes:
            is_new = column.suffixes.unknown(table.values) & ~unknown
            found.append(Unfamiliar(column.name, "new", is_new))
        if first.role == "value":
            margin = MARGIN * (first.high - first.low)
            rows = (numbers < first.low - margin) | (numbers > first.high + margin)
            if rows.any():
                past = numbers[rows] - numbers[rows].clip(first.low, first.high)
                found.append(Unfamiliar(column.name, "out of range", rows, past))
    return [each for each in found if each.rows.any()]


def cautions(found: Sequence[Unfamiliar], rows: int) -> np.ndarray:
    """For each row, "" or the like of "area: blank; zone: new"."""
    texts = np.full(rows, "", dtype=object)
    for each in found:
        texts[each.rows & (texts != "")] += "; "
        texts[each.rows] += f"{each.column}: {each.problem}"
    return texts


def summary(found: Sequence[Unfamiliar]) -> str:
    counts = [(int(each.rows.sum()), each) for each in found]
    most_first = sorted(counts, key=lambda pair: -pair[0])
    columns = listed(f"{each.column!r} is {each.problem} in {n:,}" for n, each in most_first)
    rows = np.logical_or.reduce([each.rows for each in found]).sum()
    return f"{rows:,} row(s) are unlike training's, so trust them less: {columns}."


@dataclass(frozen=True)
class Horizon:
    """For rows that are later than all of training's."""

    column: str | None  # None if the model doesn't read the time, so that any row may be later
    end: float
    squares: list[float]  # excess² = a + b × ahead + c × ahead²
    furthest: float = 1.0  # ahead that was measured. From there on, errors add up as a random walk.
    new_months: list[int] = field(default_factory=list)  # from 0: those that training hardly saw

    def new_seasons(self, table: Table) -> list[Unfamiliar]:
        if not (self.column and self.new_months):
            return []
        days = np.nan_to_num(table.values[self.column], nan=self.end)
        rows = np.isin(months(days) % 12, self.new_months) & (days > self.end)
        problem = "in a season that training hardly saw"
        return [Unfamiliar(self.column, problem, rows)] if rows.any() else []

    def excess(self, table: Table) -> np.ndarray:
        if not self.column:
            return np.full(len(table), self.squares[0] ** 0.5)
        ahead = np.nan_to_num(table.values[self.column] - self.end)
        measured = np.polyval(self.squares[::-1], ahead.clip(0, self.furthest))
        return np.sqrt(measured * (ahead > 0) * np.maximum(1, ahead / self.furthest))


@dataclass(frozen=True)
class Entities:
    """For rows of an entity that training never saw, where no one column names it."""

    known: np.ndarray  # the training rows' fingerprints, sorted
    excess: float
    columns: list[str] | None = None  # those that tell entities apart; None: all

    def are_new(self, fingerprints: np.ndarray) -> np.ndarray:
        slack = 1e-10 * (1 + np.abs(fingerprints))
        ends = (self.known.searchsorted(fingerprints + side * slack) for side in (-1, 1))
        return np.equal(*ends)


@dataclass(frozen=True)
class Widening:
    typical: float  # the usual error of the usual row
    usual: float  # the mean size of held-out errors, in `unit`s
    if_unknown: dict[str, float]  # each column's excess
    if_blank: dict[str, float]  # where training had enough real blanks to know better
    of_all: float  # when every column is unknown
    sigmas: dict[str, float]  # of the number columns, in their own units
    furthest: float | None = None  # in σ: where the model stops following a far-out value
    horizon: Horizon | None = None
    entities: Entities | None = None

    def unit(self, sizes: np.ndarray) -> np.ndarray:
        """Some excesses grow with a row's own error, and some don't. This serves for both."""
        return np.hypot(sizes, self.typical)

    def half_width(self, excess: np.ndarray, sizes: np.ndarray, coverage: float) -> np.ndarray:
        """What an excess adds, in squares, to each side of an interval."""
        return NormalDist().inv_cdf((1 + coverage) / 2) * excess * self.unit(sizes)

    def excess(
        self,
        encoder: Encoder,
        table: Table,
        raw: np.ndarray,
        found: Sequence[Unfamiliar],
        followed: np.ndarray,  # the rows whose interval is a forecast's already
    ) -> np.ndarray:
        excess = self._of_cells(found, len(table))
        if self.horizon:
            excess = np.hypot(excess, self.horizon.excess(table) * ~followed)
        if self.entities:
            is_new = self.entities.are_new(encoder.fingerprints(raw, self.entities.columns))
            excess = np.hypot(excess, self.entities.excess * is_new)
        return excess

    def _of_cells(self, found: Sequence[Unfamiliar], rows: int) -> np.ndarray:
        """Each row's excess from its blank, new and far-out cells."""
        unknown, share, far = np.zeros((3, rows))
        for cells in found:
            own = self.if_unknown.get(cells.column, 0.0)
            if cells.past is not None:
                is_time = self.horizon and self.horizon.column == cells.column
                past = np.abs(cells.past.clip(None, 0) if is_time else cells.past)
                far[cells.rows] += (
                    own * (past / self.sigmas[cells.column]).clip(0, self.furthest)
                ) ** 2
            elif cells.column in self.if_blank:
                unknown[cells.rows] += self.if_blank[cells.column] ** 2
            else:
                unknown[cells.rows] += own**2
                share[cells.rows] += 1 / len(self.if_unknown)
        # Columns that can stand in for each other are worth more together than one by one.
        together = max(0.0, self.of_all**2 - sum(own**2 for own in self.if_unknown.values()))
        most = max(self.of_all, *self.if_unknown.values())
        return np.sqrt(np.minimum(unknown + together * share**2, most**2) + far)
