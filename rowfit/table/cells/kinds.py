"""Deciding whether each column holds numbers, dates or categories, and reading it as that."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rowfit.errors import InputError
from rowfit.support import host
from rowfit.table.cells import dates, numbers
from rowfit.table.cells.amounts import parse_amount, parse_number
from rowfit.table.cells.common import (
    TEXT,
    Parsed,
    Reading,
    is_blank,
    parsable,
    sample_of,
    tidy,
    to_labels,
    words_of,
)

GLANCE, SAMPLE = 97, 2000  # cells. If those of a glance agree, there is no need for the sample.
THREADED_ROWS = 50_000  # From here on, Arrow does most of the work, and it frees the GIL.
MOST_STRAY = 0.2  # the share of a column's cells that may be of another kind
MOST_SUFFIXES = 50  # With more, the numbers are only part of some text.
RECENT_SERIALS = (dates.SERIAL_1970, 55_000)  # until 2050
LEAST_REPEATS = 4  # rows for each code, on average
# These are searched for in a column's name, as lower-case words.
SAYS_TIME = r"date|time|stamp|epoch|unix|month(?!ly)|period|created|updated|\b(ts|dt|at|day|ym)\b"
SAYS_DATE = r"\bdate\b|^day$"
SAYS_POSTCODE = r"\b(zip|post(al)? ?code|zip ?code|postal|pin ?code|plz|cep|fips)( ?code| ?5)?$"
SAYS_CODE = r"code$|\b(sku|no|nr)$"
SAYS_AMOUNT = (
    r"\b(per|to date)\b|(\bby |\w/)(day|month|zip|post)"
    r"|\b(total|sum|count|amount|price|cost|revenue|sales|value|votes|rate)$"
)


def kind_of(cell: Any) -> str:
    """What one cell looks like on its own: "blank", "number", "date" or "word"."""
    if is_blank(cell):
        return "blank"
    if parse_number(cell):
        return "number"
    return "date" if any(dates.parse_date(cell)) else "word"


def read_columns(
    cells: pd.DataFrame,
    separator: str,
    flags: Reading,
    as_text: Collection[str] = (),
    target: str = "",  # Its numbers are never dates, codes or in doubt.
) -> tuple[dict[str, Parsed], list[str]]:
    """For training: each column, and the notes on them all."""
    columns = {name: tidy(column, flags.missing) for name, column in cells.items()}
    mark = flags.decimal or numbers.decimal_mark(c for n, c in columns.items() if n not in as_text)
    file = Reading(mark, separator=separator)

    def read(name: str, file: Reading) -> Parsed:
        if name in as_text:
            values, reading, notes = _as_labels(columns[name])
        else:
            values, reading, notes = _read_column(columns[name], flags, file, name == target)
        shown_in = separator if reading.decimal else ""
        reading = replace(reading, separator=shown_in, missing=flags.missing, former_rules=False)
        return Parsed(values, reading, notes)

    def attempt(name: str) -> Parsed | None:
        with suppress(InputError):
            return read(name, file)
        return None

    attempts = host.on_all_cores(attempt, list(columns), worth_it=len(cells) > THREADED_ROWS)
    # A second chance: another date column may have shown whether days or months come first.
    formats = {column.reading.date_format for column in attempts if column}
    if len(orders := formats & {dates.DAY_FIRST, dates.MONTH_FIRST}) == 1:
        file = replace(file, date_format=orders.pop())
    parsed = {name: done or read(name, file) for name, done in zip(columns, attempts, strict=True)}
    notes = ["Numbers are read with a decimal comma."] if mark == "," else []
    return parsed, notes + [note for column in parsed.values() for note in column.notes]


def read_column_as(
    column: pd.Series, kind: str, flags: Reading, trained: Reading, file: Reading
) -> tuple[np.ndarray, list[str]]:
    """For new rows: read the cells as training read this column."""
    missing = trained.missing + flags.missing
    column = tidy(column, missing)
    if kind == "category":
        return to_labels(column), []
    if kind == "date":
        values, notes = dates.to_dates(column, flags, trained)
    else:
        values, notes = numbers.to_numbers(column, flags, trained, file)
    return _without_codes(values, missing), notes


def _without_codes(values: np.ndarray, missing: Sequence[str]) -> np.ndarray:
    """A code is a number or a date, however it is written: -200 also stands for -200.0."""
    if not missing or values.dtype == object:
        return values
    if values.dtype.kind == "M":
        days = np.array([dates.parse_date(code).day_first for code in missing], "datetime64[us]")
        return np.where(np.isin(values, days), np.datetime64("NaT", "us"), values)
    codes = [number.point for number in map(parse_number, missing) if number]
    return np.where(np.isin(values, codes), np.nan, values)


def _as_labels(column: pd.Series, *notes: str) -> Parsed:
    return Parsed(to_labels(column), Reading(), list(notes))


def _read_column(column: pd.Series, flags: Reading, file: Reading, is_target: bool) -> Parsed:
    parsed = _read_as_written(column, flags, file, is_target)
    values = _without_codes(parsed.values, flags.missing)
    are_bare = parsed.reading.unit == "" and not parsed.reading.keeps_suffix
    if are_bare and not is_target and _are_dates(column.name, values):
        stamps = pd.Series(values, name=column.name)
        moments, reading, notes = dates.read_dates(stamps, Reading(), Reading())
        row = np.isnat(moments).argmin()
        example = f"{values[row]:.0f} is {pd.Timestamp(moments[row])}".removesuffix(" 00:00:00")
        note = f"Column {column.name!r} is read as dates: {example}."
        return Parsed(moments, reading, [*parsed.notes, note, *notes])
    if are_bare and not is_target and _are_codes(column, values):
        note = f"Column {column.name!r} is read as a category: its numbers are codes."
        return _as_labels(column, note)
    return parsed._replace(values=values)


def _read_as_written(column: pd.Series, flags: Reading, file: Reading, is_target: bool) -> Parsed:
    if column.dtype.kind == "b" or column.dtype == "category":
        return _as_labels(column)
    if column.dtype.kind == "M" or _fits(column, flags.date_format):
        return dates.read_dates(column, flags, file)
    if column.dtype.kind in "fiu":
        values = numbers.as_floats(column)
        return Parsed(values, Reading("." if (values[:1000] % 1 > 0).any() else None, unit=""), [])
    if plain := numbers.plain_numbers(column, flags, file.decimal, file.separator):
        return plain
    kind, notes = _vote(column)
    if kind == "date":
        return dates.read_dates(column, flags, file)
    if kind == "number" and (parsed := numbers.read_numbers(column, flags, file, is_target)):
        return parsed
    sample = [str(cell) for cell in dict.fromkeys(sample_of(column, GLANCE))]
    if example := dates.unknown_month(sample):
        advice = f"If cells like {example!r} are dates, {dates.UNKNOWN_LANGUAGE}."
        notes = [f"Column {column.name!r} is read as text. {advice}"]
    if is_target and sample and not notes and all(re.search(r"\d", cell) for cell in sample):
        raise numbers.uncertain_target(column.name, sample)
    return _as_labels(column, *notes)


def _fits(column: pd.Series, date_format: str | None) -> bool:
    """Without the user's format, dates such as 240131 would pass for numbers."""
    if not date_format:
        return False
    sample = [cell for cell in sample_of(column, 2 * GLANCE) if not is_blank(cell)]
    return bool(sample) and all(dates.strptime(cell, date_format) for cell in sample)


def _vote(column: pd.Series) -> tuple[str, list[str]]:
    """What a sample of the filled cells holds, with a note if that was a close call."""
    glance = sample_of(column, GLANCE)
    cells = _by_kind(glance)
    if len(glance) <= GLANCE / 2 or set(cells) not in ({"word"}, {"date"}):
        is_filled = column.astype(TEXT).str.strip().fillna("") != ""
        cells = _by_kind(sample_of(column[is_filled], SAMPLE))
    if cells.keys() <= {"blank"} and len(cells["blank"]) <= 1:  # "NA" and "None" are two labels.
        return "number", []
    kind = max("number", "date", key=lambda kind: cells[kind].total())
    good = cells[kind]
    stray = cells["word"] + cells["date" if kind == "number" else "number"]
    amounts = filter(None, map(parse_amount, cells["number"]))
    suffixes = {(amount.unit, amount.currency, amount.remark) for amount in amounts}
    if not good or (kind == "number" and len(suffixes) > MOST_SUFFIXES):
        return "category", []
    share = good.total() / (good.total() + stray.total())
    # One word that stands for "unknown" can be frequent without making the column categories.
    has_placeholder = len(stray) <= 2 and len(good) > 20
    if share >= 1 - MOST_STRAY or (share > 0.5 and (stray.total() == 1 or has_placeholder)):
        return kind, []
    if share < MOST_STRAY:
        return "category", []
    like, unlike = (str(next(iter(some)))[:40] for some in (good, stray))
    return "category", [
        f"Column {column.name!r} is read as text: only {share:.0%} of it is "
        f"{kind}s like {like!r}, and the rest is like {unlike!r}."
    ]


def _by_kind(sample: list[Any]) -> defaultdict[str, Counter[Any]]:
    """How often each cell occurs. Among others, a cell may be of another kind than on its own."""
    counts = Counter(sample)
    are_foreign = dates.have_foreign_months(counts)
    are_days = _are_days_of_months(counts)
    cells = defaultdict[str, Counter[Any]](Counter)
    for cell, count in counts.items():
        kind = kind_of(cell)
        if are_foreign and any(dates.parse_in_any_language(cell)):
            kind = "date"
        elif kind == "word" and parse_amount(cell):
            kind = "number"
        cells["word" if kind == "date" and are_days else kind][cell] = count
    return cells


def _are_days_of_months(cells: Collection[Any]) -> bool:
    """Jan-21 is a month of 2021, unless the column runs through a month's days."""
    found = (re.fullmatch(r"[A-Za-z]{3,9}[-/ ](\d\d?)", parsable(str(cell))) for cell in cells)
    ends = {int(match[1]) for match in found if match}
    return len(ends) > 12 and 28 <= max(ends) <= 31


def _are_dates(name: str, values: np.ndarray) -> bool:
    """20240131 speaks for itself. A Unix time, 202401 or 45322 needs a name that says so."""
    some = values[:: 1 + len(values) // 1000]
    some = some[some > 0]
    if len(some) == 0:
        return False
    words = "" if re.search(SAYS_AMOUNT, words_of(name)) else words_of(name)
    if RECENT_SERIALS[0] <= some.min() <= some.max() < RECENT_SERIALS[1]:
        return bool(re.search(SAYS_DATE, words))
    if re.search(SAYS_TIME, words) and np.median(some) >= 190_001:  # January 1900
        return bool(np.isnat(dates.from_numbers(some)).mean() < 0.02)
    have_days = some.min() > 1e7
    return have_days and len(np.unique(some)) > 5 and not np.isnat(dates.from_digits(some)).any()


def _are_codes(column: pd.Series, values: np.ndarray) -> bool:
    """Whether whole numbers name things. It takes two signs: the name, zeros in front, repeats."""
    words = words_of(column.name)
    if (values[:100] % 1 > 0).any() or re.search(SAYS_AMOUNT, words):
        return False
    is_postcode = re.search(SAYS_POSTCODE, words)
    is_padded = _is_padded(column, values)
    if not (is_postcode or is_padded):
        return False
    if is_padded and (is_postcode or re.search(SAYS_CODE, words)):
        return True
    codes = np.unique(values[~np.isnan(values)])
    if len(codes) < 2 or len(values) < LEAST_REPEATS * len(codes):
        return False
    # Padded amounts that repeat are neighbours, as months are, or else round, as 0930 is.
    are_scattered = np.median(np.diff(codes)) > 2 and (codes % 5 > 0).mean() > 0.5
    return bool(is_postcode or are_scattered)


def _is_padded(column: pd.Series, values: np.ndarray) -> bool:
    """Whether all cells have one width, of three digits or more, and the least starts with 0."""
    if column.dtype != TEXT or np.isnan(values).all():
        return False
    least, most = (column.array[i].strip() for i in (np.nanargmin(values), np.nanargmax(values)))
    return len(least) == len(most) > 2 and least.startswith("0") and (least + most).isdecimal()
