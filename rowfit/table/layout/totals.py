"""Finding rows that add up other rows. Arithmetic decides; a label only lowers the bar."""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd

from rowfit.errors import InputError
from rowfit.table.cells import Reading, decimal_mark, kind_of, to_numbers

TOTAL = (
    r"(?i)^\s*(?:(?:.* )?(?:sub-?)?totals?(?: .*)?|sum|average|mean|summe|gesamt|totale|итого"
    r"|合计|总计|合計|합계|총계):?\s*$"
)


def find_totals(cells: pd.DataFrame, notes: list[str]) -> np.ndarray:
    """Which rows they are."""
    labelled, last = _labelled_rows(cells), len(cells) - 1
    numbers = cache(lambda name: _numbers(cells, name))
    position, keep, previous = np.arange(len(cells)), np.ones(len(cells), dtype=bool), -1
    for i in sorted(labelled | {last}):
        row = {name: cells[name].array[i] for name in cells}
        others = keep & (position != i)
        if i == 0:
            others[list(labelled)] = False
        groups = [others]
        if i in labelled:  # A subtotal adds up the rows since the previous one, or all above it.
            above = others & (position < i)
            groups += [above & (position > previous), above]
        if any(_adds_up(row, i, group, numbers, i in labelled) for group in groups):
            keep[i], previous = False, i
        elif labelled == {last} and last > 1:
            notes.append("The last row is named like a total but doesn't add up, so it is kept.")
    if not keep.all():
        example = ", ".join(cells.iloc[keep.argmin()])[:40]
        notes.append(f"Left out {(~keep).sum():,} row(s) of totals, like {example!r}.")
    return ~keep


def _labelled_rows(cells: pd.DataFrame) -> set[int]:
    last = len(cells) - 1
    labelled: set[int] = set()
    for _, column in islice(cells.items(), 5):
        searched = column.tail(5) if kind_of(column[last // 2]) in ("number", "date") else column
        labelled.update(searched.index[searched.str.contains(TOTAL)])
    is_a_category = len(labelled) > min(1000, len(cells) / 3)
    return labelled & {last} if is_a_category else labelled


def _numbers(cells: pd.DataFrame, name: str) -> np.ndarray:
    try:
        return to_numbers(
            cells[name], Reading(), Reading(decimal_mark({name: cells[name]}) or ".")
        )[0]
    except InputError:
        return np.full(len(cells), np.nan)


def _adds_up(
    row: dict[str, str], i: int, group: np.ndarray, numbers: Callable, labelled: bool
) -> bool:
    """Whether `row`, at position `i`, holds the sums or means of the rows that `group` marks."""
    sums = means = misses = 0
    for name, cell in row.items():
        if kind_of(cell) != "number":
            continue
        value, parts = numbers(name)[i], numbers(name)[group]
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
