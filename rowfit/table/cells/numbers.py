"""Columns of numbers: their decimal mark, and their values in one unit.

Cells that make sense with only one decimal mark, such as 0,5, settle those like 1,234.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from math import isnan

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rowfit.errors import InputError, require
from rowfit.table.cells import units
from rowfit.table.cells.amounts import Amount, former_amount, parse_amount
from rowfit.table.cells.common import (
    LONG_COLUMN,
    TEXT,
    Parsed,
    Reading,
    Unread,
    distinct,
    is_blank,
    label_of,
    report_unreadable,
    sample_of,
    truth_of,
)
from rowfit.table.cells.units import Suffix

DAY = 24 * 60  # minutes
MOST_EXAMPLES = 5
MOST_WORDS = 100  # distinct ones, among the bare numbers that Arrow converts
BARE_NUMBER = r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$"
AMBIGUOUS = (
    "Column {!r} is ambiguous: {!r} could hold a decimal mark or a thousands separator{}. Name the "
    "decimal mark with --decimal . or --decimal ,"
)


class Cells:
    """A column's distinct cells, each parsed once."""

    def __init__(self, column: pd.Series, former_rules: bool = False) -> None:
        self.name = column.name
        self.codes, self.texts = distinct(column)
        self.counts = np.bincount(self.codes, minlength=len(self.texts))
        amounts = list(map(former_amount if former_rules else parse_amount, self.texts))
        self.point = np.array([amount.point if amount else np.nan for amount in amounts])
        self.comma = np.array([amount.comma if amount else np.nan for amount in amounts])
        self.mark = _mark_of(filter(None, amounts))
        differ = (self.point < self.comma) | (self.point > self.comma)  # never where one is NaN
        self.ambiguous = [self.texts[i].strip() for i in np.flatnonzero(differ)]
        places = defaultdict(list)
        for i, amount in enumerate(amounts):
            if amount:
                places[amount.unit, amount.currency, amount.remark].append(i)
        self.places = {Suffix(*suffix): np.array(own) for suffix, own in places.items()}

    def numbers(self, mark: str | None, flags: Reading) -> np.ndarray:
        """Each cell's number, as it is written before its suffix."""
        numbers, other = (self.comma, self.point) if mark == "," else (self.point, self.comma)
        if not flags.decimal:  # A cell with only one meaning keeps it, whatever the others show.
            numbers = np.where(np.isnan(numbers), other, numbers)
        return finite(numbers)

    def in_unit_of(self, reading: Reading, numbers: np.ndarray) -> np.ndarray:
        values = numbers.copy()
        for suffix, own in self.places.items():
            values[own] *= units.factor(suffix, reading)
        return values


def read_numbers(
    column: pd.Series, flags: Reading, file: Reading, is_target: bool
) -> Parsed | None:
    """For training. None if the cells are better taken as labels."""
    cells = Cells(column)
    mark = flags.decimal or cells.mark
    notes: list[str] = []
    if cells.ambiguous and not mark:
        mark, notes = _mark_by_convention(cells, file.decimal, file.separator)
    numbers = cells.numbers(mark, flags)
    groups = {}
    for suffix, own in cells.places.items():
        if len(known := own[~np.isnan(numbers[own])]):
            groups[suffix] = np.repeat(numbers[known], cells.counts[known])
    examples = {suffix: str(cells.texts[own[0]]) for suffix, own in cells.places.items()}
    reading = units.choose_reading(column.name, groups, is_target)
    if reading.keeps_suffix and is_target:
        raise uncertain_target(column.name, examples.values())
    if reading.keeps_suffix and units.are_labels(groups, examples.values()):
        return None
    mark = mark if cells.mark or cells.ambiguous else None
    reading = replace(reading, decimal=mark, former_rules=False)
    converted = cells.in_unit_of(reading, numbers)
    on_a_clock = all(suffix.unit in units.CLOCK for suffix in groups) and not reading.factors
    is_daily = on_a_clock and DAY / 4 < np.nan_to_num(converted).max() <= DAY
    reading = replace(reading, small=is_small(converted[cells.codes]), daily=bool(is_daily))
    values, unread = _convert(cells, numbers, reading, flags)
    return Parsed(values, reading, notes + _unit_notes(column.name, examples, reading) + unread)


def to_numbers(
    column: pd.Series, flags: Reading, trained: Reading, file: Reading
) -> tuple[np.ndarray, list[str]]:
    """For new rows: float64, with NaN for blanks."""
    if trained.unit != "%":  # There, a bare number needs a closer look.
        if column.dtype.kind in "fiub":
            return as_floats(column), []
        plain = plain_numbers(column, flags, file.decimal or trained.decimal, file.separator)
        if plain and plain.reading.decimal in (None, trained.decimal or ".") and not plain.notes:
            return plain.values, []
    cells = Cells(column, trained.former_rules)
    mark = flags.decimal or cells.mark
    notes: list[str] = []
    if cells.ambiguous and not flags.decimal:
        mark, notes = _mark_as_trained(cells, trained, file)
    values, unread = _convert(cells, cells.numbers(mark, flags), trained, flags)
    return values, notes + unread


def to_suffixes(column: pd.Series, values: np.ndarray, reading: Reading) -> np.ndarray:
    """The part of each cell that its number in `values` leaves out, as a label."""
    cells = Cells(column)
    labels = np.full(len(cells.texts), "", object)
    for suffix, own in cells.places.items():
        labels[own] = " ".join(filter(None, suffix)) if reading.unit is None else suffix.remark
    return np.where(np.isnan(values), "", labels[cells.codes])


def _convert(
    cells: Cells, numbers: np.ndarray, reading: Reading, flags: Reading
) -> tuple[np.ndarray, list[str]]:
    """Each row's value in the column's unit, and notes on the cells that have none."""
    values = cells.in_unit_of(reading, numbers)
    if reading.small:  # Where the numbers are 0 and 1, so are no and yes.
        for i in np.flatnonzero(np.isnan(numbers)):
            values[i] = {"True": 1, "False": 0}.get(truth_of(label_of(cells.texts[i])), np.nan)
    elif reading.unit == "%":  # Is a bare 0.8 meant as 0.8% or as 80%?
        for own in (own for suffix, own in cells.places.items() if suffix.unit in units.SIGNS):
            values[own[(np.abs(numbers[own]) <= 1) & (numbers[own] != 0)]] = np.nan

    lost = [i for i in np.flatnonzero(np.isnan(values)) if not is_blank(cells.texts[i])]
    n_good = int(cells.counts[~np.isnan(values)].sum())
    notes: list[str] = []
    if foreign := [i for i in lost if not np.isnan(numbers[i])]:
        ours = " ".join(filter(None, [reading.currency, reading.unit]))
        problem = (
            f"{cells.counts[foreign].sum():,} of {cells.counts.sum():,} cells, like "
            f"{str(cells.texts[foreign[0]])!r}, "
            f"because training had {repr(ours) if ours else 'plain numbers'}"
        )
        require(n_good, f"Column {cells.name!r} is in another unit: can't convert {problem}.")
        notes.append(Unread(f"Column {cells.name!r}: left blank {problem}."))
    what = f"numbers with --decimal {flags.decimal!r}" if flags.decimal else "numbers"
    words = {str(cells.texts[i]): cells.counts[i] for i in lost if np.isnan(numbers[i])}
    return values[cells.codes], notes + report_unreadable(cells.name, words, n_good, what)


def _unit_notes(name: str, examples: dict[Suffix, str], reading: Reading) -> list[str]:
    """Say what became of the suffixes, with examples."""
    converted = []
    footnoted = []
    for suffix, text in examples.items():
        factor = units.factor(suffix, reading)
        if factor != 1 and not isnan(factor):
            converted.append(text)
        if suffix.remark or (suffix.unit in reading.factors and factor == 1):
            footnoted.append(text)
    notes = []
    if reading.keeps_suffix:
        notes.append(f"in {_quoted(examples.values())}, the number and its suffix are both kept")
    elif footnoted:
        notes.append(f"the note after the number is left out of {_quoted(footnoted)}")
    if reading.daily:
        notes.append("times of day are read as minutes after midnight")
    elif converted:
        into = repr(reading.unit) if reading.unit else "plain numbers"
        notes.append(f"cells like {converted[0]!r} are converted to {into}")
    elif reading.unit == "min":
        notes.append("numbers are read in 'min'")
    elif reading.unit:
        notes.append(f"numbers are read without their {reading.unit!r}")
    return [f"Column {name!r}: {note}." for note in notes]


def uncertain_target(name: str, examples: Iterable[str]) -> InputError:
    return InputError(
        f"The target {name!r} holds text that can't be read as numbers with certainty, like "
        f"{_quoted(examples)}. Write it as plain numbers in one unit, or name another column "
        "with --target."
    )


def _quoted(examples: Iterable[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in list(examples)[:MOST_EXAMPLES])


def is_small(values: np.ndarray) -> bool:
    """Whether a column holds shares or 0 and 1, rather than percentages or counts."""
    known = np.abs(values[:: 1 + len(values) // 10_000])
    return bool((known <= 1).sum() > 0.8 * np.isfinite(known).sum())


def as_floats(column: pd.Series) -> np.ndarray:
    return finite(np.asarray(column.array.to_numpy(dtype=float, na_value=np.nan)))


def finite(values: np.ndarray) -> np.ndarray:
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def plain_numbers(
    column: pd.Series, flags: Reading, usual_mark: str | None, separator: str
) -> Parsed | None:
    """The fast path, for a column of bare numbers that leaves no doubt: Arrow converts it whole."""
    if column.dtype != TEXT:
        return None
    marks = _marks_in(column)
    mark = marks[0] if marks else None
    if len(marks) > 1 or (mark and flags.decimal not in (None, mark)):
        return None
    may_group_thousands = mark and (mark == "," or usual_mark == "," or separator == ";")
    if may_group_thousands and _sampled_mark(column) != mark:
        return None
    text = pa.array(column.array)
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    if not pc.min(lengths := pc.binary_length(text)).as_py():  # Some cells are empty.
        text = pc.if_else(lengths.cast(pa.bool_()), text, None)
    notes = []
    try:
        text[:20].cast(pa.float64())  # Arrow is slow to fail, so try a few first.
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:  # A few words shouldn't send a long column the slow way.
        middle = column.array[len(column) // 2]
        if len(column) < LONG_COLUMN or not (is_blank(middle) or parse_amount(middle)):
            return None
        text = pc.ascii_trim_whitespace(text)
        is_bare = pc.match_substring_regex(text, BARE_NUMBER).fill_null(False)
        n_bare = pc.sum(is_bare).as_py()
        rest = column[~is_bare.to_numpy(zero_copy_only=False)].value_counts()
        if len(rest) > MOST_WORDS or any(map(parse_amount, rest.index)):
            return None
        words = {cell: count for cell, count in rest.items() if not is_blank(cell)}
        if sum(words.values()) > n_bare / 4:
            return None
        notes = report_unreadable(column.name, words, n_bare, "numbers")
        numbers = pc.if_else(is_bare, text, None).cast(pa.float64())
    if numbers.null_count == len(numbers):
        return None
    values = np.require(numbers.to_numpy(zero_copy_only=False), requirements="W")
    return Parsed(finite(values), Reading(mark, unit=""), notes)


def decimal_mark(columns: Iterable[pd.Series]) -> str | None:
    """The decimal mark that most of a file's number columns show, or None if they don't tell."""
    marks = [_sampled_mark(c) for c in columns if c.dtype == TEXT and _marks_in(c)]
    return _leader(marks.count(".") - marks.count(","))


def _marks_in(column: pd.Series) -> list[str]:
    """Search the bytes behind a text column, which is far quicker than looking cell by cell."""
    text = pa.array(column.array)
    if len(column) < 100:  # It may be a slice, whose bytes are those of a whole long column.
        pieces = [cell.encode() for cell in text.drop_null().to_pylist()]
    else:
        chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
        pieces = [bytes(chunk.buffers()[2] or b"") for chunk in chunks]
    return [mark for mark in ".," if any(mark.encode() in piece for piece in pieces)]


def _sampled_mark(column: pd.Series) -> str | None:
    for size in (4, 500):  # The first look nearly always settles it.
        sample = [cell for cell in set(sample_of(column, size)) if not is_blank(cell)]
        amounts = list(filter(None, map(parse_amount, sample)))
        if len(amounts) < len(sample) / 2:
            return None
        if mark := _mark_of(amounts):
            return mark
    return None


def _mark_of(amounts: Iterable[Amount]) -> str | None:
    return _leader(sum(isnan(amount.comma) - isnan(amount.point) for amount in amounts))


def _leader(points_less_commas: int) -> str | None:
    return None if points_less_commas == 0 else "." if points_less_commas > 0 else ","


def _mark_by_convention(cells: Cells, usual: str | None, separator: str) -> tuple[str, list[str]]:
    """For ambiguous cells: the `usual` mark, or else the one that goes with the separator."""
    example = cells.ambiguous[0]
    with_comma = any("," in cell for cell in cells.ambiguous)
    if usual is None and (separator == ";" or (with_comma and separator not in ("", ","))):
        raise InputError(AMBIGUOUS.format(cells.name, example, ""))
    if not with_comma and usual != "," and separator != ";":
        return ".", []
    values = cells.comma if usual == "," else cells.point
    value = values[[str(text).strip() for text in cells.texts].index(example)]
    note = f"Column {cells.name!r}: {example!r} is read as {value:g} (--decimal changes it)."
    return usual or ".", [note]


def _mark_as_trained(cells: Cells, trained: Reading, file: Reading) -> tuple[str, list[str]]:
    """Training's mark. Other cells can cast doubt on it, but never change what a cell means."""
    shown = cells.mark or file.decimal
    from_another_program = file.separator and trained.separator not in ("", file.separator)
    has_no_convention = not trained.decimal and file.separator not in ("", ",")
    if shown and (from_another_program or has_no_convention):
        return shown, []
    usual = None if from_another_program else trained.decimal
    mark, notes = _mark_by_convention(cells, usual, file.separator)
    if (shown or trained.decimal) not in (None, mark):
        why = ", and these rows aren't written like training's"
        raise InputError(AMBIGUOUS.format(cells.name, cells.ambiguous[0], why))
    return mark, notes
