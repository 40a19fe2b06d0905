"""Column names: comparing their spellings, and giving each column one of its own."""

import re
import unicodedata
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from rowfit.table.layout.junk import equals


def name_key(name: str) -> str:
    """What two spellings of one column name have in common."""
    key = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_-]+", "", key) or key


def count_matches(row: list[str], expected: set[str]) -> int:
    return len(expected.intersection(map(name_key, row))) if expected else 0


def name_columns(
    table: pa.Table, header: list[str], has_header: bool, expected: set[str], notes: list[str]
) -> dict[str, int]:
    """Each column that is kept, with its place in the table."""
    columns: dict[str, int] = {}
    for position, (name, column) in enumerate(zip(header, table.columns, strict=True), 1):
        # Without a header, a column that a model expects keeps its place even when it is blank.
        wanted = not has_header and (position <= len(expected) or f"column{position}" in expected)
        if not name and not wanted and _is_empty(column[:99]) and _is_empty(column):
            notes.append(f"Left out column {position}, which has no name and no values.")
            continue
        name = name or (f"unnamed_{position}" if has_header else f"column_{position}")
        if name in columns:
            numbered = (f"{name}_{n}" for n in count(2))
            free = next(new for new in numbered if new not in columns and new not in header)
            notes.append(f"The name {name!r} is repeated, so column {position} is now {free!r}.")
            name = free
        columns[name] = position - 1
    return columns


def _is_empty(column: pa.ChunkedArray) -> bool:
    return pc.all(equals(column, "")).as_py()
