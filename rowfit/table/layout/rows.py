"""Splitting text into rows and cells: quickly where they are even, carefully where they are not."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rowfit.errors import InputError, require

Rows = list[list[str]]
MAX_PADDING = 30_000_000  # cells, beyond one for each character of the text
TOO_SHORT = (
    f"is over the limit of {MAX_PADDING:,} blanks added to short or empty rows. Its header has "
    "{:,} columns: check that it belongs to the rows."
)


def split_lines(lines: Iterable[str], separator: str, padded: bool = True) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded or separator == " ")


@contextmanager
def long_cells() -> Iterator[None]:
    """Python's csv module refuses a cell of over 131,072 characters, unless told otherwise."""
    usual = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def is_filled(cells: Iterable[str]) -> bool:
    return bool("".join(cells).strip())


def usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if is_filled(row))
    return max(widths, key=lambda width: (width > 1, widths[width], width), default=0)


def read_rows(
    pieces: Iterable[str], line: int, separator: str, width: int, padded: bool, notes: list[str]
) -> tuple[pa.Table, np.ndarray]:
    """Split text, which has `line` lines above it, into columns. Also gives each row's line."""
    schema = pa.schema([(str(j), pa.large_string()) for j in range(width)])
    tables = []
    lines = [np.empty(0, int)]
    short = []
    room = MAX_PADDING
    for text, quotes in _whole_rows(pieces):
        room += len(text)
        n_lines = text.count("\n")
        # Arrow is quick, but takes only even rows and doesn't notice a quote that is never closed.
        # It also pads empty lines, without a limit.
        suits_arrow = not padded and quotes % 2 == 0 and n_lines * width <= room
        table = _split_quickly(text, separator, schema) if suits_arrow else None
        if table is None:
            rows, short_lines = _split_carefully(text, line, separator, width, padded)
            require(len(rows) * width <= room, TOO_SHORT.format(width))
            even = (row + [""] * (width - len(row)) for row in rows)
            table = pa.table(list(zip(*even, strict=True)), schema=schema)
            short += short_lines
        room -= table.num_rows * width
        heights = np.ones(table.num_rows, int)
        if quotes and n_lines != table.num_rows:  # Some cell holds a line break.
            heights += sum(pc.count_substring(column, "\n").to_numpy() for column in table.columns)
        tables.append(table)
        lines.append(line + 1 + heights.cumsum() - heights)
        line += heights.sum()
    if short:
        notes.append(f"Padded {len(short):,} short row(s) with blanks, from line {short[0]}.")
    return pa.concat_tables(tables or [schema.empty_table()]), np.concatenate(lines)


def _whole_rows(pieces: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Rejoin pieces that were cut at a line break inside quotes, and count their quotes."""
    held = []
    quotes = 0
    for piece in filter(None, pieces):
        held.append(piece)
        quotes += piece.count('"') if '"' in piece else 0
        if quotes % 2 == 0:
            yield "".join(held), quotes
            held = []
            quotes = 0
    if held:
        yield "".join(held), quotes


def _split_quickly(text: str, separator: str, schema: pa.Schema) -> pa.Table | None:
    data = pa.BufferOutputStream()  # Arrow's threads may outlive the call, so give them a copy.
    data.write(text.encode())
    block = max(1 << 19, 4096 * len(schema))  # Blocks are parsed in parallel; each needs many rows.
    with suppress(pa.ArrowInvalid):
        return pyarrow.csv.read_csv(
            data.getvalue(),
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=block),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in text, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
    return None


def _split_carefully(
    text: str, line: int, separator: str, width: int, padded: bool
) -> tuple[Rows, list[int]]:
    """Rows of at most `width` cells, and the lines on which they were shorter."""
    reader = split_lines(chain(io.StringIO(text), ["\n"]), separator, padded)
    rows: Rows = []
    short = []
    begins = [line + 1]
    for row in reader:
        if len(row) != width and row and row[0].startswith(("# ", "##", "```")):
            row = ["#"]
        elif is_filled(row[width:]):
            raise InputError(
                f"has {len(row)} cells on line {begins[-1]}, but {width} columns. A cell that "
                "holds the separator must be in quotes."
            )
        elif len(row) < width and is_filled(row):
            short.append(begins[-1])
        rows.append(row[:width])
        begins.append(line + reader.line_num + 1)
    if any(rows.pop()):  # An open quote has swallowed the empty line that was added at the end.
        raise InputError(f"has a quote on line {begins[-2]} that is never closed.")
    return rows, short
