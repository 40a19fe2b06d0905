"""Columns of numbers: deciding how training's are written, and reading new ones the same way."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rowfit.errors import InputError
from rowfit.table.cells import marks, units
from rowfit.table.cells.common import TEXT, Reading, Unread, contains, distinct, report_unreadable
from rowfit.table.cells.forms import NOTHING, Amount, parse_amount
from rowfit.table.cells.labels import is_blank, label_of, truth_of
from rowfit.table.cells.parsing import kind_of

DAY = 24 * 60  # minutes


@dataclass(frozen=True)
class Cells:
    """A column's distinct cells, each parsed once."""

    codes: np.ndarray  # each row's place among them
    texts: list[Any]
    amounts: list[Amount]
    counts: np.ndarray

    @staticmethod
    def of(column: pd.Series) -> "Cells":
        codes, texts = distinct(column)
        counts = np.bincount(codes, minlength=len(texts))
        return Cells(codes, texts, [parse_amount(text) for text in texts], counts)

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

    def choose_reading(self, numbers: np.ndarray) -> Reading:
        """The unit and currency that most of the cells are in."""
        places = np.flatnonzero(~np.isnan(numbers))
        currencies, by_unit = Counter[str](), dict[str, list[int]]()
        for i in places.tolist():
            currencies[self.amounts[i].currency] += self.counts[i]
            by_unit.setdefault(self.amounts[i].unit, []).append(i)
        del currencies[""]
        currency = max(currencies, key=currencies.__getitem__, default="")
        sizes = {unit: np.repeat(numbers[own], self.counts[own]) for unit, own in by_unit.items()}
        unit, factors = units.choose_unit(sizes, bool(currency))
        reading = Reading(unit=unit, currency=currency, factors=factors)
        reading = replace(reading, small=is_small(sizes.get(unit, np.empty(0))))
        values = (numbers * self.factors(reading))[places]
        on_a_clock = sizes.keys() <= {*units.CLOCK.values()} and not factors
        return replace(reading, daily=bool(on_a_clock and DAY / 4 < values.max(initial=0) <= DAY))

    def convert(
        self, name: str, numbers: np.ndarray, reading: Reading, flags: Reading
    ) -> tuple[np.ndarray, list[str]]:
        """Each row's value in the column's unit, and notes on the cells that have none."""
        values = numbers * self.factors(reading)
        if reading.unit == "%" and not reading.small:  # Is 0.8 meant as 0.8% or as 80%?
            is_bare = np.array([not amount.unit for amount in self.amounts])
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
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[np.ndarray, Reading, list[str]]:
    """For training: the values, how they were written, and notes."""
    cells = Cells.of(column)
    numbers, mark, notes = cells.numbers(
        flags,
        lambda texts, shown: marks.in_training(column, texts, shown, usual.decimal, separator),
    )
    reading = replace(cells.choose_reading(numbers), decimal=mark)
    values, more = cells.convert(column.name, numbers, reading, flags)
    return values, reading, notes + _unit_notes(column.name, cells, reading) + more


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
    cells = Cells.of(column)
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
    """Say what became of the units, with an example of each."""
    examples = {a.unit: (text, a) for text, a in zip(cells.texts, cells.amounts, strict=True)}
    if same := [unit for unit, factor in reading.factors.items() if factor == 1]:
        texts = " and ".join(repr(examples[unit][0]) for unit in (reading.unit or "", *same))
        return [f"Column {name!r}: {texts} are taken to count the same thing. The number is kept."]
    if reading.daily:
        return [f"Column {name!r}: times of day are read as minutes after midnight."]
    factors = {unit: units.factor(unit, "", reading) for unit in examples}
    converted = [str(examples[u][0]) for u, factor in factors.items() if abs(factor - 1) > 0]
    if converted:
        into = repr(reading.unit) if reading.unit else "plain numbers"
        return [f"Column {name!r}: cells like {converted[0]!r} are converted to {into}."]
    if (reading.unit and examples.keys() - {reading.unit, ""}) or reading.unit == "min":
        return [f"Column {name!r}: numbers are read in {reading.unit!r}."]
    return [f"Column {name!r}: numbers are read without their {reading.unit!r}."] * bool(
        reading.unit
    )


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
