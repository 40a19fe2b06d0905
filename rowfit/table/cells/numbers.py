"""Columns of numbers. Cells that make sense with only one decimal mark settle the others."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rowfit.errors import InputError
from rowfit.table.cells.common import (
    TEXT,
    Reading,
    contains,
    distinct,
    report_unreadable,
    sample_of,
)
from rowfit.table.cells.labels import BLANK, is_blank
from rowfit.table.cells.parsing import CURRENCY, kind_of, parse_number


def to_numbers(
    column: pd.Series, flags: Reading, trained: Reading, separator: str = ","
) -> tuple[np.ndarray, list[str]]:
    """Read a column that is known to hold numbers, as float64 with NaN for blanks."""
    if column.dtype.kind in "fiub":
        values = np.asarray(column.array.to_numpy(dtype=float, na_value=np.nan))
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values, []
    plain = plain_numbers(column, flags, trained, separator)
    values, _, notes = plain or read_numbers(column, flags, trained, separator)
    return values, notes


def decimal_mark(cells: pd.DataFrame) -> str | None:
    """The decimal mark that most of a file's number columns show, or None if they don't tell."""
    marks = [_shown_mark(cells[name]) for name, dtype in cells.dtypes.items() if dtype == TEXT]
    return _leader(marks.count(".") - marks.count(","))


def _shown_mark(column: pd.Series) -> str | None:
    if contains(column, ".") or contains(column, ","):
        for size in (4, 500):  # The first look nearly always settles it.
            sample = {cell for cell in sample_of(column, size) if not BLANK.fullmatch(cell.strip())}
            pairs = [parse_number(cell)[:2] for cell in sample]
            if pairs.count((None, None)) > len(pairs) / 2:
                break
            if lead := sum((comma is None) - (point is None) for point, comma in pairs):
                return _leader(lead)
    return None


def _leader(points_less_commas: int) -> str | None:
    return None if points_less_commas == 0 else "." if points_less_commas > 0 else ","


def plain_numbers(
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[np.ndarray, Reading, list[str]] | None:
    """The fast path, for a column of bare numbers that leaves no doubt: Arrow converts it whole."""
    if column.dtype != TEXT:
        return None
    text, notes = pa.array(column.array), []
    marks = [mark for mark in ".," if contains(column, mark)]
    mark = marks[0] if marks else None
    doubt = mark == "," or (mark and (usual.decimal == "," or separator == ";"))
    if len(marks) > 1 or (mark and flags.decimal not in (None, mark)):
        return None
    if doubt and _shown_mark(column) != mark:
        return None
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:  # A few blanks or words shouldn't send a long column the slow way.
        if len(column) < 1000 or kind_of(column.array[len(column) // 2]) in ("word", "date"):
            return None
        text = pc.ascii_trim_whitespace(text)
        bare = pc.match_substring_regex(text, r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$").fill_null(False)
        rest = column[~bare.to_numpy(zero_copy_only=False)].value_counts()
        if len(rest) > 100 or "number" in map(kind_of, rest.index):
            return None
        words = {cell: count for cell, count in rest.items() if kind_of(cell) != "blank"}
        if sum(words.values()) > pc.sum(bare).as_py() / 4 or rest.sum() == len(column):
            return None
        notes = report_unreadable(column, words, pc.sum(bare).as_py(), "numbers")
        numbers = pc.if_else(bare, text, None).cast(pa.float64())
    values = np.require(numbers.to_numpy(zero_copy_only=False), requirements="W")
    values[np.isinf(values)] = np.nan
    return values, Reading(mark), notes


def read_numbers(
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[np.ndarray, Reading, list[str]]:
    """The general path: parse each distinct cell both ways, then choose the decimal mark."""
    codes, cells = distinct(column)
    points, commas, units = zip(*map(parse_number, cells), strict=True)
    point, comma = np.array(points, dtype=float), np.array(commas, dtype=float)
    shown = _leader(np.isnan(comma).sum() - np.isnan(point).sum())
    ambiguous = [cells[i] for i in np.flatnonzero((point < comma) | (point > comma))]  # never NaN
    mark, notes = flags.decimal or shown, list[str]()
    if ambiguous and not mark:
        mark, notes = _conventional_mark(column, ambiguous, usual.decimal, separator)
    values, other = (comma, point) if mark == "," else (point, comma)
    if not flags.decimal:  # A cell with only one meaning keeps it, whatever its neighbours show.
        values = np.where(np.isnan(values), other, values)

    counts = np.bincount(codes, minlength=len(cells))
    same, unit = same_unit(units, counts)
    values = np.where(same & np.isfinite(values), values, np.nan)
    if unit and not re.fullmatch(CURRENCY, unit):
        notes.append(f"Column {column.name!r}: numbers are read without their {unit!r}.")
    what = f"numbers with --decimal {flags.decimal!r}" if flags.decimal else "numbers"
    bad = {str(cells[i]): counts[i] for i in np.flatnonzero(np.isnan(values))}
    bad = {cell: count for cell, count in bad.items() if not is_blank(cell)}
    notes += report_unreadable(column, bad, counts[~np.isnan(values)].sum(), what)
    return values[codes], Reading(mark if shown or ambiguous else None), notes


def _conventional_mark(
    column: pd.Series, ambiguous: list[str], usual: str | None, separator: str
) -> tuple[str, list[str]]:
    """The decimal mark of a column that doesn't show its own, with a note if it could surprise."""
    example = ambiguous[0].strip()
    with_comma = any("," in cell for cell in ambiguous)
    if usual is None and (separator == ";" or (with_comma and separator != ",")):
        raise InputError(
            f"Column {column.name!r} is ambiguous: {example!r} could hold a decimal mark or a "
            "thousands separator. Name the decimal mark with --decimal . or --decimal ,"
        )
    if not with_comma and usual != "," and separator != ";":
        return ".", []
    point, comma, _ = parse_number(example)
    value = comma if usual == "," else point
    note = f"Column {column.name!r}: {example!r} is read as {value:g} (--decimal changes it)."
    return usual or ".", [note]


def same_unit(units: Collection[str | None], counts: np.ndarray) -> tuple[np.ndarray, str]:
    """Which cells are bare numbers or carry the column's unit, and that unit."""
    tally: Counter[str] = Counter()
    for unit, count in zip(units, counts.tolist(), strict=True):
        if unit is not None:
            tally[unit] += count
    bare = tally.pop("", 0)
    unit, count = tally.most_common(1)[0] if tally else ("", 0)
    # An odd "$12" among bare numbers is 12, but an odd "12k" is not, nor is "5 kg" among "3 lb".
    if not re.fullmatch(f"{CURRENCY}|%", unit) and count < 0.9 * (bare + tally.total()):
        unit = ""
    return np.array([each in ("", unit) for each in units]), unit
