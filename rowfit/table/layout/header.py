"""Finding the separator and the header, from the first lines.

The separator is the one on whose number of cells they agree. The header is unlike the data below.
"""

import re
import unicodedata
from functools import lru_cache

from rowfit.errors import require
from rowfit.table.cells.kinds import kind_of
from rowfit.table.cells.units import is_unit
from rowfit.table.layout.rows import Rows, is_filled, split_lines, usual_width

ONE_COLUMN = "\x1f"  # a separator that text doesn't contain
MOST_PROFILED = 100  # columns


def name_key(name: str) -> str:
    """What two spellings of one column name have in common."""
    key = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_-]+", "", key) or key


def _n_expected(row: list[str], expected: set[str]) -> int:
    return len(expected.intersection(map(name_key, row))) if expected else 0


def find_separator(lines: list[str], expected: set[str]) -> str:
    if declared := re.match(r'"?sep=([,;|\t])"?[,;]*\n', "".join(lines[:1])):
        return declared[1]
    lines = [line for line in lines if line.strip() and not line.startswith("```")]
    uncommented = [line for line in lines if not line.startswith("#")]
    lines = (uncommented or lines)[:100]
    text = "".join(lines) + ONE_COLUMN
    splits = {s: list(split_lines(lines, s)) if s in text else [] for s in "\t;|, " + ONE_COLUMN}
    if separator := _shows_expected_names(splits, expected):
        return separator
    share = {separator: _agreement(rows) for separator, rows in splits.items()}
    if _is_one_column_of_numbers(lines, share[" "]):
        return ONE_COLUMN
    best = max("\t;|,", key=lambda separator: share[separator])
    if _spaces_beat(best, splits, share):
        return " "
    return best if share[best] else ONE_COLUMN


def _agreement(rows: Rows) -> float:
    """The share of rows that agree on a number of cells above one."""
    width = usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0


def _shows_expected_names(splits: dict[str, Rows], expected: set[str]) -> str | None:
    found = {}
    for separator, rows in splits.items():
        found[separator] = max((_n_expected(row, expected) for row in rows[:20]), default=0)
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


class Profile:
    """What a row of data looks like."""

    def __init__(self, rows: Rows) -> None:
        self.width = usual_width(rows)
        even = [row for row in rows if len(row) == self.width]
        self.sample = even[len(even) // 2 :][:20]  # from the middle, well below any titles
        columns = list(zip(*self.sample, strict=True))
        self.used = sum(map(is_filled, columns))  # how many columns hold anything
        self.typed = {}  # position: shape, for the columns of numbers or dates
        for j, column in enumerate(columns[:MOST_PROFILED]):
            shapes = [_shape(cell) for cell in column]
            commonest = max("number", "date", "measure", "word", key=shapes.count)
            if commonest != "word" and commonest in shapes:
                self.typed[j] = commonest

    def fits(self, row: list[str]) -> list[bool]:
        """For each filled cell in a typed column, whether it has that column's shape."""
        shapes = {j: _shape(row[j]) for j in self.typed if j < len(row)}
        return [shape == self.typed[j] for j, shape in shapes.items() if shape != "blank"]

    def is_full(self, row: list[str]) -> bool:
        if len(row) == self.width == 2 and row[1]:  # One name is enough above an unnamed index.
            return True
        return sum(bool(cell.strip()) for cell in row) > self.used / 2

    def is_data(self, row: list[str]) -> bool:
        fits = self.fits(row)
        return self.is_full(row) and sum(fits) >= max(1, len(fits) / 2)

    def is_sparse_data(self, row: list[str]) -> bool:
        """A mostly blank row is data, not a title, if what it does hold suits its columns."""
        if len(row) != self.width:
            return False
        if fits := self.fits(row):
            return all(fits)
        # The sample may show nothing of a column that is rarely filled.
        cells = [other[j] for j, cell in enumerate(row) if cell for other in (row, *self.sample)]
        return {_shape(cell) for cell in cells} - {"blank"} == {"number"}


def find_header(rows: Rows, expected: set[str]) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first row of data."""
    filled = {i: row for i, row in enumerate(rows) if is_filled(row) and row[0][:3] != "```"}
    require(filled, "is empty.")
    data = Profile(list(filled.values()))
    header = _header_by_names(filled, expected)
    if header is None:
        if not data.typed and expected and all(re.fullmatch(r"column\d+", k) for k in expected):
            return None, min(filled)  # Rows of words, for a model that had no header either.
        candidates = _candidates(filled, data)
        if not candidates:
            starts = (i for i in filled if data.is_data(rows[i]) or data.is_sparse_data(rows[i]))
            return None, next(starts, 0)
        header = max(candidates, key=lambda i: (_merit(rows[i], data), i + 1 in filled))
    below = header + 1
    if below in filled and below < max(filled) and _is_units(rows[below], data):
        return header, below + 1
    return header, below


@lru_cache(maxsize=4096)
def _shape(cell: str) -> str:
    """Like kind_of, but "2020 sales" above bare numbers must not pass for one of them."""
    kind = kind_of(cell)
    return "measure" if kind == "number" and cell.strip()[-1].isalpha() else kind


def _n_names(row: list[str]) -> int:
    return len({cell.strip() for cell in row} - {""})


def _header_by_names(filled: dict[int, list[str]], expected: set[str]) -> int | None:
    best = max(list(filled)[:50], key=lambda i: _n_expected(filled[i], expected))
    needed = max(1, min(len(expected), _n_names(filled[best])) / 2)
    return best if _n_expected(filled[best], expected) >= needed else None


def _candidates(filled: dict[int, list[str]], data: Profile) -> list[int]:
    """The rows that could be the header: as a rule, the full ones above the first row of data."""
    last = max(filled)
    first = next((i for i, row in filled.items() if data.is_data(row)), last + 1)
    above = [i for i, row in filled.items() if i < first and data.is_full(row)]
    if not data.typed:  # With nothing but words to go by, the first.
        return (above or list(filled))[:1]
    late = [i for i in list(filled)[:10] if i > first and _is_late_header(i, filled, data)]
    candidates = late[:1] or above
    if first < last and _numbers_are_names(filled[first], data):
        candidates.append(first)
    return candidates


def _is_late_header(i: int, filled: dict[int, list[str]], data: Profile) -> bool:
    """Export details such as "Date,2024-01-31" can pass for data, but a full header follows."""
    fits = data.fits(filled[i])
    if _n_names(filled[i]) < data.used or not fits or any(fits):
        return False
    return i - 1 not in filled or all(_n_names(filled[j]) < data.used for j in filled if j < i)


def _merit(row: list[str], data: Profile) -> tuple[int, bool]:
    n_names = _n_names(row) - row[0].startswith("#")  # A comment loses to a plain row.
    return min(n_names, data.used), len(row) == data.width


def _is_units(row: list[str], data: Profile) -> bool:
    """A row of units has words where the data has numbers, and no numbers of its own."""
    typed = [row[j].strip() for j in data.typed if j < len(row) and row[j].strip()]
    if typed and set("".join(row)) <= set("-–— "):  # A dash stands for "no unit".
        return True
    if any(map(is_unit, typed)) and all(is_unit(c) or _shape(c) == "blank" for c in typed):
        return True
    if any(_shape(cell) not in ("word", "blank") for cell in row[:MOST_PROFILED]):
        return False
    n_units = len(data.fits(row))
    has_label = is_filled(cell for j, cell in enumerate(row[:MOST_PROFILED]) if j not in data.typed)
    return n_units > 1 or (n_units == 1 and not has_label and data.width > 1)


def _numbers_are_names(row: list[str], data: Profile) -> bool:
    """Whether a row of numbers is a header: years, pandas' 0, 1, 2, or a rising run and a name."""
    body = [other for other in data.sample if other is not row]
    places = [j for j, cell in enumerate(row) if _shape(cell) == "number"]
    pattern = r"\d+(\.\d+)?" if len(places) > 5 else r"\d+"  # A long run may be wavelengths.
    if not body or not places or not all(re.fullmatch(pattern, row[j].strip()) for j in places):
        return False
    numbers = [float(row[j]) for j in places]
    below = [other[j].strip() for other in body for j in places if j < len(other)]
    n_columns = len(row) if row[0] else len(row) - 1  # pandas leaves its index unnamed.
    if len(row) > 1 and numbers == list(range(n_columns)):
        return len(numbers) > 2 or not all(cell.isdecimal() for cell in below)
    if numbers not in (sorted(set(numbers)), sorted(set(numbers), reverse=True)):
        return False
    if any(kind_of(row[j]) == "word" for j in data.typed if j < len(row)):
        return True
    years = sum(bool(re.fullmatch(r"[12]\d{3}", cell)) for cell in below)
    return len(numbers) > 1 and all(1900 <= n <= 2100 for n in numbers) and years < len(below) / 2
