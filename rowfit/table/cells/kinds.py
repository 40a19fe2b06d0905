"""Deciding whether each column of a training table holds numbers, dates or categories."""

import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rowfit.errors import InputError
from rowfit.support import host
from rowfit.table.cells import months, stamps, suffixes
from rowfit.table.cells.common import TEXT, Reading, sample_of, tidy
from rowfit.table.cells.dates import DAY_FIRST, MONTH_FIRST, read_dates, strptime, to_dates
from rowfit.table.cells.forms import NOTHING, parse_amount
from rowfit.table.cells.labels import parsable, to_labels
from rowfit.table.cells.marks import decimal_mark
from rowfit.table.cells.numbers import (
    Cells,
    plain_numbers,
    read_numbers,
    to_numbers,
    uncertain_target,
)
from rowfit.table.cells.parsing import kind_of, parse_date, parse_number

Read = tuple[Any, Reading, list[str]]  # a column's values, how it was written, and notes
GLANCE = 97  # cells. If these all agree, there is no need to look at more.


def read_columns(
    cells: pd.DataFrame,
    separator: str,
    flags: Reading,
    as_text: Collection[str] = (),
    as_amounts: Collection[str] = (),  # targets: their numbers are never dates, codes or in doubt
) -> tuple[pd.DataFrame, dict[str, Reading], list[str]]:
    """Decide each column's kind. Returns the typed frame, how each was read, and notes."""
    columns = {name: tidy(column, flags.missing) for name, column in cells.items()}
    text = {n: c for n, c in columns.items() if c.dtype == TEXT and n not in as_text}
    usual = Reading(flags.decimal or decimal_mark(text))

    def read(name: str) -> Read:
        if name in as_text:
            return to_labels(columns[name]), Reading(), []
        column, is_target = columns[name], name in as_amounts
        values, reading, notes = _read_column(column, flags, usual, separator, is_target)
        if values.dtype.kind == "f":
            values = _without_codes(values, flags.missing)
            if reading.unit == "" and not (is_target or reading.keeps_suffix):
                if stamps.are_dates(name, values):
                    return _numbers_as_dates(pd.Series(values, name=name), notes)
                if stamps.are_codes(column, values):
                    note = f"Column {name!r} is read as a category: its numbers are codes."
                    return to_labels(column), Reading(), [note]
        return values, replace(reading, separator=separator if reading.decimal else ""), notes

    def attempt(name: str) -> Read | None:
        with suppress(InputError):
            return read(name)
        return None

    with ThreadPoolExecutor(
        host.cores() if len(cells) > 50_000 else 1
    ) as pool:  # Arrow frees the GIL.
        attempts = zip(columns, pool.map(attempt, columns), strict=True)
        results = {name: result for name, result in attempts if result}
    # A second chance: another date column may have shown whether days or months come first.
    orders = {reading.date_format for _, reading, _ in results.values()} & {DAY_FIRST, MONTH_FIRST}
    usual = Reading(usual.decimal, orders.pop() if len(orders) == 1 else None)
    results |= {name: read(name) for name in columns if name not in results}

    frame = pd.DataFrame({name: results[name][0] for name in columns}, copy=False)
    notes = ["Numbers are read with a decimal comma."] if usual.decimal == "," else []
    notes += [note for name in columns for note in results[name][2]]
    readings = {
        name: replace(results[name][1], missing=flags.missing, former_rules=False)
        for name in columns
    }
    return frame, readings, notes


def read_column_as(
    column: pd.Series, kind: str, trained: Reading, flags: Reading, separator: str, mark: str | None
) -> tuple[Any, list[str]]:
    """Read new cells as training read this column. `mark` is what the other columns show."""
    missing = trained.missing + flags.missing
    column = tidy(column, missing)
    if kind == "category":
        return to_labels(column), []
    if kind == "date":
        dates, notes = to_dates(column, flags, trained)
        codes = [day for code in missing if (day := parse_date(code)[0])]
        return dates.mask(dates.isin(codes)) if codes else dates, notes
    values, notes = to_numbers(column, flags, trained, separator, mark)
    return _without_codes(values, missing), notes


def _without_codes(values: np.ndarray, missing: Sequence[str]) -> np.ndarray:
    """A code is a number, however it is written: -200 also stands for -200.0."""
    codes = [number for code in missing if (number := parse_number(code)[0]) is not None]
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _numbers_as_dates(numbers: pd.Series, notes: list[str]) -> Read:
    dates, reading, more = read_dates(numbers, Reading(), Reading())
    row = dates.first_valid_index()
    note = f"Column {numbers.name!r} is read as dates: {numbers[row]:.0f} is {dates[row]}."
    return dates, reading, [*notes, note.replace(" 00:00:00", ""), *more]


def _read_column(
    column: pd.Series, flags: Reading, usual: Reading, separator: str, is_target: bool
) -> Read:
    if column.dtype.kind == "M":
        return read_dates(column, flags, usual)
    if column.dtype.kind == "b" or column.dtype == "category":
        return to_labels(column), Reading(), []
    if flags.date_format:  # Dates such as 240131 would otherwise pass for numbers.
        sample = [cell for cell in sample_of(column, 200) if kind_of(cell) != "blank"]
        if sample and all(strptime(cell, flags.date_format) for cell in sample):
            return read_dates(column, flags, usual)
    if column.dtype.kind in "fiu":
        values = to_numbers(column, flags, usual)[0]
        return values, Reading("." if (values[:1000] % 1 > 0).any() else None, unit=""), []
    if plain := plain_numbers(column, flags, usual, separator):
        return plain
    kind, notes = _vote(column)
    if kind == "date":
        return read_dates(column, flags, usual)
    if kind == "number" and (read := read_numbers(column, flags, usual, separator, is_target)):
        return read
    sample = [str(cell) for cell in dict.fromkeys(sample_of(column, GLANCE)) if cell != ""]
    if example := months.unknown_example(sample):
        notes = [
            f"Column {column.name!r} is read as text. If cells like {example!r} are dates, "
            f"{months.UNKNOWN_LANGUAGE}."
        ]
    if is_target and sample and not notes and all(re.search(r"\d", cell) for cell in sample):
        raise uncertain_target(column.name, sample)
    return to_labels(column), Reading(), notes


def _vote(column: pd.Series) -> tuple[str, list[str]]:
    """What a sample of the filled cells holds, with a note if that was a close call."""
    glance = [cell for cell in sample_of(column, GLANCE) if cell != ""]
    seen = {kind_of(cell) for cell in glance}
    in_words = months.are_named_in(glance)
    is_enough = len(glance) > GLANCE / 2 and not in_words
    if is_enough and all(parse_amount(cell) == NOTHING for cell in glance):
        if seen == {"word"}:
            return "category", []
        if seen == {"date"} and not any(str(cell)[:1].isalpha() for cell in glance):
            return "date", []
    filled = column[column.astype(TEXT).str.strip().fillna("") != ""]
    cells = Cells.of(pd.Series(sample_of(filled, 2000), dtype=object))
    kinds = np.array([kind_of(cell) for cell in cells.texts], dtype="U6")
    if len(cells.texts) <= 2 and all(kinds == "blank"):
        return "number", []
    numbers = cells.numbers(Reading(), lambda _, shown: (shown or ".", []))[0]
    kinds[(kinds == "word") & ~np.isnan(numbers)] = "number"
    if in_words:
        kinds[[any(months.parse_in_any_language(cell)) for cell in cells.texts]] = "date"
    if _are_days_of_months(cells.texts):
        kinds[kinds == "date"] = "word"
    counts = cells.counts
    kind = "date" if counts[kinds == "date"].sum() > counts[kinds == "number"].sum() else "number"
    good = kinds == kind
    if kind == "number" and len(cells.by_suffix(numbers)) > suffixes.MOST_SUFFIXES:
        return "category", []
    stray = ~good & (kinds != "blank")
    n_good, n_stray = counts[good].sum(), counts[stray].sum()
    # One word that stands for "unknown" can be frequent without making the column categories.
    placeholder = stray.sum() <= 2 and good.sum() > 20
    if n_good > n_stray and (n_stray <= max(1, n_good / 4) or placeholder):
        return kind, []
    if counts[kinds == kind].sum() < 0.2 * (n_good + n_stray) or not n_good:
        return "category", []
    like, unlike = (str(cells.texts[rows.argmax()])[:40] for rows in (good, stray))
    return "category", [
        f"Column {column.name!r} is read as text: only {n_good / (n_good + n_stray):.0%} of it is "
        f"{kind}s like {like!r}, and the rest is like {unlike!r}."
    ]


def _are_days_of_months(cells: list[Any]) -> bool:
    """Jan-21 is a month of 2021, unless the column runs through a month's days."""
    found = (re.fullmatch(r"[A-Za-z]{3,9}[-/ ](\d\d?)", parsable(str(cell))) for cell in cells)
    ends = {int(match[1]) for match in found if match}
    return len(ends) > 12 and 28 <= max(ends) <= 31
