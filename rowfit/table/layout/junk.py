"""Rows that are no data: empty ones, repeats of the header, comments, and totals."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rowfit.errors import InputError
from rowfit.table.cells.common import Reading
from rowfit.table.cells.kinds import kind_of
from rowfit.table.cells.numbers import decimal_mark, to_numbers

COMMENT = r"(?i)^(#( |$|[a-z]+ )|```|(sources?|notes?) ?:)"
COMMENT_IN_ONE_COLUMN = r"^(```|#$)"
TOTAL = (
    r"(?i)^\s*(?:(?:.* )?(?:sub-?)?totals?(?: .*)?|sum|average|mean|summe|gesamt|totale|итого"
    r"|合计|总计|合計|합계|총계):?\s*$"
)
MOST_TOTALS = 1000  # With more rows labelled so, "Total" is a category.


def drop_junk_rows(
    table: pa.Table, lines: np.ndarray, header: list[str], notes: list[str]
) -> tuple[pa.Table, np.ndarray]:
    empty = [""] * len(header)
    comment = COMMENT if len(header) > 1 else COMMENT_IN_ONE_COLUMN
    for what, wanted in (("empty", empty), ("repeated header", header), ("comment", empty)):
        if what == "comment":
            junk = pc.match_substring_regex(table.column(0), comment)
        else:
            junk = equals(table.column(0), wanted[0])
        for column, text in zip(table.columns[1:], wanted[1:], strict=True):
            if not pc.any(junk).as_py():  # In a clean file the first column is enough to tell.
                break
            junk = pc.and_(junk, equals(column, text))
        if n_junk := pc.sum(junk).as_py():
            notes.append(f"Left out {n_junk:,} {what} row(s).")
            table = table.filter(pc.invert(junk))
            lines = lines[~junk.to_numpy()]
    return table, lines


def equals(column: pa.ChunkedArray, text: str) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim(column, " \t\xa0\ufeff\x1a"), text)


def find_totals(cells: pd.DataFrame, notes: list[str]) -> np.ndarray:
    """Which rows add up other rows. Arithmetic decides; a label only lowers the bar."""
    labelled = _labelled_rows(cells)
    numbers = cache(lambda name: _numbers(cells[name]))
    position = np.arange(len(cells))
    is_total = np.zeros(len(cells), dtype=bool)
    last = len(cells) - 1
    previous = -1
    for i in sorted(labelled | {last}):
        row = {name: cells[name].array[i] for name in cells}
        others = ~is_total & (position != i)
        if i == 0:  # A grand total at the top doesn't count the subtotals below it.
            others[list(labelled)] = False
        groups = [others]
        if i in labelled:  # A subtotal adds up the rows since the previous one, or all above it.
            above = others & (position < i)
            groups += [above & (position > previous), above]
        if any(_adds_up(row, i, group, numbers, i in labelled) for group in groups):
            is_total[i] = True
            previous = i
        elif labelled == {last} and last > 1:
            notes.append("The last row is named like a total but doesn't add up, so it is kept.")
    if is_total.any():
        example = ", ".join(cells.iloc[is_total.argmax()])[:40]
        notes.append(f"Left out {is_total.sum():,} row(s) of totals, like {example!r}.")
    return is_total


def _labelled_rows(cells: pd.DataFrame) -> set[int]:
    last = len(cells) - 1
    labelled: set[int] = set()
    for _, column in islice(cells.items(), 5):
        searched = column.tail(5) if kind_of(column[last // 2]) in ("number", "date") else column
        labelled.update(searched.index[searched.str.contains(TOTAL)])
    is_a_category = len(labelled) > min(MOST_TOTALS, len(cells) / 3)
    return labelled & {last} if is_a_category else labelled


def _numbers(column: pd.Series) -> np.ndarray:
    with suppress(InputError):
        return to_numbers(column, Reading(), Reading(decimal_mark([column]) or "."), Reading())[0]
    return np.full(len(column), np.nan)


def _adds_up(
    row: dict[str, str], i: int, group: np.ndarray, numbers: Callable, labelled: bool
) -> bool:
    """Whether `row`, at position `i`, holds the sums or means of the rows that `group` marks."""
    sums = means = misses = 0
    for name, cell in row.items():
        if kind_of(cell) != "number":
            continue
        value = numbers(name)[i]
        parts = numbers(name)[group]
        if np.count_nonzero(np.nan_to_num(parts)) < 2:
            continue
        if np.isclose(value, np.nansum(parts), rtol=1e-3, atol=0):
            sums += 1
        elif np.isclose(value, np.nanmean(parts), rtol=1e-2, atol=0):
            means += np.nanstd(parts) > 0
        elif labelled:
            misses += 1
        else:
            return False  # early, so that a clean file has only one column converted
    if labelled:
        is_average = re.search("(?i)average|mean", " ".join(row.values()))
        return sums + (means if is_average else 0) >= max(1, misses / 2)
    # Among a few small numbers a sum can be a coincidence, so ask for more signs or more rows.
    has_blank = "blank" in map(kind_of, row.values())
    if sums > 1:
        return group.sum() > (2 if has_blank else 4)
    return sums == 1 and has_blank and group.sum() > 4
