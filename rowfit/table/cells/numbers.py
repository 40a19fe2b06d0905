"""Columns of numbers: deciding how training's are written, and reading new ones the same way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rowfit.errors import InputError
from rowfit.table.cells import marks, suffixes, units
from rowfit.table.cells.common import (
    TEXT,
    Reading,
    Unread,
    contains,
    distinct,
    report_unreadable,
    tidy,
)
from rowfit.table.cells.forms import NOTHING, Amount, former_amount, parse_amount
from rowfit.table.cells.labels import is_blank, label_of, truth_of
from rowfit.table.cells.parsing import kind_of

DAY = 24 * 60  # minutes
MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Cells:
    """A column's distinct cells, each parsed once."""

    codes: np.ndarray  # each row's place among them
    texts: list[Any]
    amounts: list[Amount]
    counts: np.ndarray

    @staticmethod
    def of(column: pd.Series, former_rules: bool = False) -> "Cells":
        parse = former_amount if former_rules else parse_amount
        codes, texts = distinct(column)
        counts = np.bincount(codes, minlength=len(texts))
        return Cells(codes, texts, [parse(text) for text in texts], counts)

    def numbers(
        self, flags: Reading, settle: Callable[[list[str], str | None], tuple[str, list[str]]]
    ) -> tuple[np.ndarray, str | None, list[str]]:
        """Each cell's number, the decimal mark if any cell has one, and notes."""
        point, comma = np.array([amount[:2] for amount in self.amounts], dtype=float).T
        shown = marks.leader(np.isnan(comma).sum() - np.isnan(point).sum())
        ambiguous = [self.texts[i] for i in np.flatnonzero((point < comma) | (point > comma))]
        mark, notes = flags.decimal or shown, list[str]()
        if ambiguous and not flags.decimal:
            mark, notes = settle(ambiguous, shown)
        values, other = (comma, point) if mark == "," else (point, comma)
        if not flags.decimal:  # A cell with only one meaning keeps it, whatever the others show.
            values = np.where(np.isnan(values), other, values)
        return _finite(values), mark if shown or ambiguous else None, notes

    def factors(self, reading: Reading) -> np.ndarray:
        known = {signs: units.factor(*signs, reading) for signs in {a[2:] for a in self.amounts}}
        return np.array([known[amount[2:]] for amount in self.amounts])

    def by_suffix(self, numbers: np.ndarray) -> suffixes.Groups:
        places = dict[tuple[str, str, str], list[int]]()
        for i in np.flatnonzero(~np.isnan(numbers)).tolist():
            places.setdefault(self.amounts[i][2:], []).append(i)
        return {
            suffixes.Suffix(*suffix): np.repeat(numbers[own], self.counts[own])
            for suffix, own in places.items()
        }

    def examples(self) -> list[str]:
        """A cell for each suffix, from the first rows."""
        found = dict[tuple[str, ...], str]()
        for text, amount in zip(self.texts, self.amounts, strict=True):
            if amount != NOTHING:
                found.setdefault(amount[2:], str(text))
        return list(found.values())

    def convert(
        self, name: str, numbers: np.ndarray, reading: Reading, flags: Reading
    ) -> tuple[np.ndarray, list[str]]:
        """Each row's value in the column's unit, and notes on the cells that have none."""
        values = numbers * self.factors(reading)
        if reading.unit == "%" and not reading.small:  # Is 0.8 meant as 0.8% or as 80%?
            is_bare = np.array([amount.unit in units.SIGNS for amount in self.amounts])
            values[is_bare & (np.abs(numbers) <= 1) & (numbers != 0)] = np.nan
        for i in np.flatnonzero(np.isnan(numbers)) if reading.small else ():
            values[i] = {"True": 1, "False": 0}.get(truth_of(label_of(self.texts[i])), np.nan)

        lost = [i for i in np.flatnonzero(np.isnan(values)) if not is_blank(self.texts[i])]
        foreign = [i for i in lost if not np.isnan(numbers[i])]
        n_good, notes = self.counts[~np.isnan(values)].sum(), list[str]()
        if foreign:
            ours = " ".join(filter(None, [reading.currency, reading.unit]))
            problem = (
                f"{self.counts[foreign].sum():,} of {self.counts.sum():,} cells, like "
                f"{str(self.texts[foreign[0]])!r}, "
                f"because training had {repr(ours) if ours else 'plain numbers'}"
            )
            if not n_good:
                raise InputError(f"Column {name!r} is in another unit: can't convert {problem}.")
            notes.append(Unread(f"Column {name!r}: left blank {problem}."))
        what = f"numbers with --decimal {flags.decimal!r}" if flags.decimal else "numbers"
        bad = {str(self.texts[i]): self.counts[i] for i in lost if np.isnan(numbers[i])}
        return values[self.codes], notes + report_unreadable(name, bad, n_good, what)


def read_numbers(
    column: pd.Series, flags: Reading, usual: Reading, separator: str, is_target: bool
) -> tuple[np.ndarray, Reading, list[str]] | None:
    """For training: the values, how they were written, and notes. None if they are labels."""
    cells = Cells.of(column)
    numbers, mark, notes = cells.numbers(
        flags,
        lambda texts, shown: marks.in_training(column, texts, shown, usual.decimal, separator),
    )
    groups = cells.by_suffix(numbers)
    reading = suffixes.choose_reading(column.name, groups, is_target)
    reading = replace(reading, decimal=mark, former_rules=False)
    if reading.keeps_suffix and is_target:
        raise uncertain_target(column.name, cells.examples())
    if reading.keeps_suffix and suffixes.are_labels(groups, cells.examples()):
        return None
    known = numbers * cells.factors(reading)
    on_a_clock = {suffix.unit for suffix in groups} <= {*units.CLOCK.values()}
    latest = np.nan_to_num(known).max()
    is_daily = on_a_clock and not reading.factors and DAY / 4 < latest <= DAY
    reading = replace(reading, small=is_small(known[cells.codes]), daily=bool(is_daily))
    values, more = cells.convert(column.name, numbers, reading, flags)
    return values, reading, notes + _unit_notes(column.name, cells, reading) + more


def uncertain_target(name: str, examples: list[str]) -> InputError:
    return InputError(
        f"The target {name!r} holds text that can't be read as numbers with certainty, like "
        f"{_quoted(examples)}. Write it as plain numbers in one unit, or name another column "
        "with --target."
    )


def _quoted(examples: list[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in examples[:MOST_EXAMPLES])


def to_suffixes(column: pd.Series, values: np.ndarray, reading: Reading) -> np.ndarray:
    """The part of each cell that its number in `values` leaves out, as a label."""
    cells = Cells.of(tidy(column))
    if reading.unit is None:
        labels = [" ".join(filter(None, amount[2:])) for amount in cells.amounts]
    else:
        labels = [amount.remark for amount in cells.amounts]
    return np.where(np.isnan(values), "", np.array(labels, object)[cells.codes])


def to_numbers(
    column: pd.Series,
    flags: Reading,
    trained: Reading,
    separator: str = "",
    shown: str | None = None,
) -> tuple[np.ndarray, list[str]]:
    """For new rows: float64, with NaN for blanks. `shown` is the other columns' decimal mark."""
    if trained.unit != "%":  # There, a bare number needs a closer look.
        if column.dtype.kind in "fiub":
            return _finite(np.asarray(column.array.to_numpy(dtype=float, na_value=np.nan))), []
        plain = plain_numbers(column, flags, Reading(shown or trained.decimal), separator)
        if plain and plain[1].decimal in (None, trained.decimal or ".") and not plain[2]:
            return plain[0], []
    cells = Cells.of(column, trained.former_rules)
    numbers, _, notes = cells.numbers(
        flags, lambda texts, own: marks.as_trained(column, texts, own or shown, trained, separator)
    )
    values, more = cells.convert(column.name, numbers, trained, flags)
    return values, notes + more


def is_small(values: np.ndarray) -> bool:
    """Whether a column holds shares or 0 and 1, rather than percentages or counts."""
    known = np.abs(values[:: 1 + len(values) // 10_000])
    return bool((known <= 1).sum() > 0.8 * np.isfinite(known).sum())


def _finite(values: np.ndarray) -> np.ndarray:
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _unit_notes(name: str, cells: Cells, reading: Reading) -> list[str]:
    """Say what became of the units, with examples."""
    examples = {text: parse_amount(text) for text in cells.examples()}
    factors = {text: units.factor(*amount[2:], reading) for text, amount in examples.items()}
    converted = [text for text, factor in factors.items() if abs(factor - 1) > 0]
    marked = [t for t, a in examples.items() if a.remark or a.unit in reading.factors]
    footnoted = [text for text in marked if factors[text] == 1 or examples[text].remark]
    notes = []
    if reading.keeps_suffix:
        notes.append(f"in {_quoted([*examples])}, the number and its suffix are both kept")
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


def plain_numbers(
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[np.ndarray, Reading, list[str]] | None:
    """The fast path, for a column of bare numbers that leaves no doubt: Arrow converts it whole."""
    if column.dtype != TEXT:
        return None
    text, notes = pa.array(column.array), []
    found = [mark for mark in ".," if contains(column, mark)]
    mark = found[0] if found else None
    doubt = mark == "," or (mark and (usual.decimal == "," or separator == ";"))
    if len(found) > 1 or (mark and flags.decimal not in (None, mark)):
        return None
    if doubt and marks.shown_mark(column) != mark:
        return None
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    if not pc.min(lengths := pc.binary_length(text)).as_py():
        text = pc.if_else(lengths.cast(pa.bool_()), text, None)
    try:
        text[:20].cast(pa.float64())  # Arrow is slow to fail, so try a few first.
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:  # A few words shouldn't send a long column the slow way.
        if len(column) < 1000 or kind_of(column.array[len(column) // 2]) in ("word", "date"):
            return None
        text = pc.ascii_trim_whitespace(text)
        bare = pc.match_substring_regex(text, r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$").fill_null(False)
        rest = column[~bare.to_numpy(zero_copy_only=False)].value_counts()
        if len(rest) > 100 or any(parse_amount(cell) != NOTHING for cell in rest.index):
            return None
        words = {cell: count for cell, count in rest.items() if kind_of(cell) != "blank"}
        if sum(words.values()) > pc.sum(bare).as_py() / 4 or rest.sum() == len(column):
            return None
        notes = report_unreadable(column.name, words, pc.sum(bare).as_py(), "numbers")
        numbers = pc.if_else(bare, text, None).cast(pa.float64())
    if numbers.null_count == len(numbers):
        return None
    values = np.require(numbers.to_numpy(zero_copy_only=False), requirements="W")
    values[np.isinf(values)] = np.nan
    return values, Reading(mark, unit=""), notes
