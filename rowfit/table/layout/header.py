"""Finding the header among the first rows, by comparing each with what the data looks like."""

import re
from dataclasses import dataclass
from functools import lru_cache

from rowfit.errors import InputError
from rowfit.table.cells import is_unit, kind_of
from rowfit.table.layout.names import count_matches
from rowfit.table.layout.rows import Rows, is_filled, usual_width


@dataclass(frozen=True)
class Profile:
    """What a row of data looks like."""

    sample: Rows
    width: int
    used: int  # how many columns hold anything
    typed: dict[int, str]  # position: shape, for the columns of numbers or dates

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
    if not filled:
        raise InputError("is empty.")
    data = _profile(list(filled.values()))
    header = _header_by_names(filled, expected)
    if header is None:
        if not data.typed and expected and all(re.fullmatch(r"column\d+", k) for k in expected):
            return None, min(filled)  # Rows of words, for a model that had no header either.
        candidates = _candidates(filled, data)
        if not candidates:
            starts = (
                i for i, row in filled.items() if data.is_data(row) or data.is_sparse_data(row)
            )
            return None, next(starts, 0)
        header = max(candidates, key=lambda i: (*_merit(rows[i], data), i + 1 in filled))
    below = header + 1
    if below in filled and below < max(filled) and _is_units(rows[below], data):
        return header, below + 1
    return header, below


def _profile(rows: Rows) -> Profile:
    width = usual_width(rows)
    even = [row for row in rows if len(row) == width]
    sample = even[len(even) // 2 :][:20]  # from the middle, well below any titles
    columns = list(zip(*sample, strict=True))
    typed = {}
    for j, column in enumerate(columns[:100]):
        shapes = [_shape(cell) for cell in column]
        commonest = max("number", "date", "measure", "word", key=shapes.count)
        if commonest != "word" and commonest in shapes:
            typed[j] = commonest
    return Profile(sample, width, sum(map(is_filled, columns)), typed)


@lru_cache(maxsize=4096)
def _shape(cell: str) -> str:
    """Like kind_of, but "2020 sales" above bare numbers must not pass for one of them."""
    kind = kind_of(cell)
    return "measure" if kind == "number" and cell.strip()[-1].isalpha() else kind


def _n_names(row: list[str]) -> int:
    return len({cell.strip() for cell in row} - {""})


def _header_by_names(filled: dict[int, list[str]], expected: set[str]) -> int | None:
    best = max(list(filled)[:50], key=lambda i: count_matches(filled[i], expected))
    needed = max(1, min(len(expected), _n_names(filled[best])) / 2)
    return best if count_matches(filled[best], expected) >= needed else None


def _candidates(filled: dict[int, list[str]], data: Profile) -> list[int]:
    """The rows that could be the header: as a rule, the full ones above the first row of data."""
    last = max(filled)
    first = next((i for i, row in filled.items() if data.is_data(row)), last + 1)
    above = [i for i, row in filled.items() if i < first and data.is_full(row)]
    if not data.typed:  # With nothing but words to go by, the first row that names every column.
        complete = [i for i in above if _n_names(filled[i]) >= data.used]
        return (complete or above or list(filled))[:1]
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
    names = _n_names(row) - row[0].startswith("#")  # A comment loses to a plain row.
    return min(names, data.used), len(row) == data.width


def _is_units(row: list[str], data: Profile) -> bool:
    """A row of units has words where the data has numbers, and no numbers of its own."""
    typed = [row[j].strip() for j in data.typed if j < len(row) and row[j].strip()]
    says_none = typed and set("".join(row)) <= set("-–— ")  # A dash stands for "no unit".
    if says_none or (
        any(map(is_unit, typed)) and all(is_unit(c) or _shape(c) == "blank" for c in typed)
    ):
        return True
    if any(_shape(cell) not in ("word", "blank") for cell in row[:100]):
        return False
    n_units = len(data.fits(row))
    has_label = is_filled(cell for j, cell in enumerate(row[:100]) if j not in data.typed)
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
