"""Which cells of new rows are unlike anything that training saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rowfit.prepare.columns import Category
from rowfit.prepare.encoder import Encoder
from rowfit.table import Table
from rowfit.text import listed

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
            unknown, blank = column.unknown(table.values), table.values[column.name] == ""
            found.append(
                Unfamiliar(column.name, "blank", unknown & blank, None, column.often_blank)
            )
            found.append(Unfamiliar(column.name, "new", unknown & ~blank))
            continue
        numbers, first = column.read(table.values), encoder.features[places[0]]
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
