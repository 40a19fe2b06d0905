"""Deciding whether each column of a training table holds numbers, dates or categories."""

from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from rowfit.errors import InputError
from rowfit.table.cells.common import TEXT, Reading, sample_of
from rowfit.table.cells.dates import DAY_FIRST, MONTH_FIRST, read_dates, strptime, to_dates
from rowfit.table.cells.labels import to_labels
from rowfit.table.cells.numbers import (
    decimal_mark,
    plain_numbers,
    read_numbers,
    same_unit,
    to_numbers,
)
from rowfit.table.cells.parsing import kind_of, parse_number


def read_columns(
    cells: pd.DataFrame, separator: str, flags: Reading, as_text: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, Reading], list[str]]:
    """Decide each column's kind. Returns the typed frame, how each was read, and notes."""
    usual = Reading(flags.decimal or decimal_mark(cells.drop(columns=list(as_text))))
    columns = [column for _, column in cells.items()]

    def attempt(column: pd.Series) -> tuple[Any, Reading, list[str]] | None:
        if column.name in as_text:
            return to_labels(column), Reading(), []
        with suppress(InputError):
            return _read_column(column, flags, usual, separator)
        return None

    with ThreadPoolExecutor(4 if len(cells) > 50_000 else 1) as pool:  # Arrow frees the GIL.
        attempts = zip(cells, pool.map(attempt, columns), strict=True)
        results = {name: result for name, result in attempts if result}
    # A second chance: another date column may have shown whether days or months come first.
    orders = {reading.date_format for _, reading, _ in results.values()} & {DAY_FIRST, MONTH_FIRST}
    usual = Reading(usual.decimal, orders.pop() if len(orders) == 1 else None)
    for name in [name for name in cells if name not in results]:
        results[name] = _read_column(cells[name], flags, usual, separator)

    frame = pd.DataFrame({name: results[name][0] for name in cells}, copy=False)
    notes = ["Numbers are read with a decimal comma."] if usual.decimal == "," else []
    notes += [note for name in frame for note in results[name][2]]
    return frame, {name: results[name][1] for name in frame}, notes


def _read_column(
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[Any, Reading, list[str]]:
    if column.dtype.kind == "M":
        return to_dates(column, flags, usual)[0], Reading(), []
    if column.dtype.kind == "b" or column.dtype == "category":
        return to_labels(column), Reading(), []
    if column.dtype.kind in "fiu":
        values = to_numbers(column, flags, usual)[0]
        return values, Reading("." if (values[:1000] % 1 > 0).any() else None), []
    if flags.date_format:  # Dates such as 20240131 would otherwise pass for numbers.
        sample = [cell for cell in sample_of(column, 200) if kind_of(cell) != "blank"]
        if sample and all(strptime(cell, flags.date_format) for cell in sample):
            return read_dates(column, flags, usual)
    if plain := plain_numbers(column, flags, usual, separator):
        return plain
    tally = Counter(sample_of(column[column.astype(TEXT).str.strip().fillna("") != ""], 2000))
    cells, counts = list(tally), np.array(list(tally.values()), dtype=int)
    kinds = np.array([kind_of(cell) for cell in cells], dtype=str)
    if len(cells) < 2 and all(kinds == "blank"):
        return np.full(len(column), np.nan), Reading(), []
    kind = "date" if counts[kinds == "date"].sum() > counts[kinds == "number"].sum() else "number"
    good = kinds == kind
    if kind == "number":
        good &= same_unit([parse_number(cell)[2] for cell in cells], counts)[0]
    stray = ~good & (kinds != "blank")
    n_good, n_stray = counts[good].sum(), counts[stray].sum()
    # One word that stands for "unknown" can be frequent without making the column categories.
    placeholder = stray.sum() <= 2 and good.sum() > 20
    if n_good > n_stray and (n_stray <= max(1, n_good / 4) or placeholder):
        if kind == "date":
            return read_dates(column, flags, usual)
        return read_numbers(column, flags, usual, separator)
    share = counts[kinds == kind].sum() / max(1, n_good + n_stray)
    if share < 0.2:
        return to_labels(column), Reading(), []
    note = (
        f"Column {column.name!r} is read as text: only {n_good / (n_good + n_stray):.0%} of it is "
        f"{kind}s of one kind, and the rest is like {cells[stray.argmax()][:40]!r}."
    )
    return to_labels(column), Reading(), [note]
