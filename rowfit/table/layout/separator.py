"""Finding the separator: split the first lines every way, and see which way they agree on."""

import re

from rowfit.table.cells import kind_of
from rowfit.table.layout.names import count_matches
from rowfit.table.layout.rows import Rows, split_lines, usual_width

ONE_COLUMN = "\x1f"  # a separator that text doesn't contain


def find_separator(lines: list[str], expected: set[str]) -> str:
    if declared := re.match(r'"?sep=([,;|\t])"?[,;]*\n', "".join(lines[:1])):
        return declared[1]
    lines = [line for line in lines if line.strip() and not line.startswith("```")]
    uncommented = [line for line in lines if not line.startswith("#")]
    lines = (uncommented or lines)[:100]
    splits = {separator: _try_split(lines, separator) for separator in "\t;|, " + ONE_COLUMN}
    if separator := _shows_expected_names(splits, expected):
        return separator
    share = {separator: _agreement(rows) for separator, rows in splits.items()}
    if _is_one_column_of_numbers(lines, share[" "]):
        return ONE_COLUMN
    best = max("\t;|,", key=lambda separator: share[separator])
    if _spaces_beat(best, splits, share):
        return " "
    return best if share[best] else ONE_COLUMN


def _try_split(lines: list[str], separator: str) -> Rows:
    is_there = separator == ONE_COLUMN or any(separator in line for line in lines)
    return list(split_lines(lines, separator)) if is_there else []


def _agreement(rows: Rows) -> float:
    """The share of rows that agree on a number of cells above one."""
    width = usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0


def _shows_expected_names(splits: dict[str, Rows], expected: set[str]) -> str | None:
    found = {}
    for separator, rows in splits.items():
        found[separator] = max((count_matches(row, expected) for row in rows[:20]), default=0)
    if len(expected) == 1 and found[ONE_COLUMN]:
        return ONE_COLUMN
    best = max(found, key=lambda separator: found[separator])
    return best if found[best] > 1 else None


def _is_one_column_of_numbers(lines: list[str], space_share: float) -> bool:
    """Under a single name, the commas of 1,234 and 12,5 belong to the numbers."""
    if len(lines) < 2 or re.search(r"[\t;|,]", lines[0]):
        return False
    spaced = " " in lines[0].strip() and space_share == 1
    return not spaced and all(kind_of(line.strip('"\n')) != "word" for line in lines[1:])


def _spaces_beat(rival: str, splits: dict[str, Rows], share: dict[str, float]) -> bool:
    """Spaces also turn up inside cells, so they need more evidence than the other separators."""
    if share[" "] < max(share[rival], 0.5):
        return False
    if share[" "] == 1 and share[rival] < 1:
        return True
    if not share[rival]:
        return "number" in map(kind_of, splits[" "][-1])
    words = [cell for cell in splits[rival][-1] if kind_of(cell) == "word"]
    return any(re.fullmatch(r"[-\d.]+( +[-\d.]+)+", word) for word in words)  # "5 2" of "1,5 2,5"
