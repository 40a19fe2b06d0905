"""Reading a table: decode, find the separator and the header, split, and leave out the rest."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rowfit.errors import InputError, require
from rowfit.support.files import free_name
from rowfit.table.cells.common import TEXT
from rowfit.table.cells.kinds import kind_of
from rowfit.table.layout import containers, frames, junk, workbook
from rowfit.table.layout.containers import HEAD_LINES, MAX_COLUMNS, TOO_WIDE
from rowfit.table.layout.header import ONE_COLUMN, find_header, find_separator, name_key
from rowfit.table.layout.rows import (
    Rows,
    is_filled,
    long_cells,
    read_rows,
    split_lines,
    usual_width,
)

type Source = Path | pd.DataFrame  # or a Polars or Arrow frame


@dataclass(frozen=True)
class Sheet:
    """A table's cells, before anything is known about its columns."""

    cells: pd.DataFrame  # A text file's are exactly as typed, and an empty one is "".
    has_header: bool
    separator: str  # "" unless it is a text file with several columns
    notes: list[str]
    lines: np.ndarray  # where each row stands in its source
    line_word: str = "line"  # what the source calls those places

    @staticmethod
    def of(frame: pd.DataFrame) -> Sheet:
        """A frame whose columns are only numbered has no header, so they go by position."""
        names = [str(name) for name in frame.columns]
        require(names, "The DataFrame has no columns.")
        require(len(set(names)) == len(names), "Two columns have the same name.")
        has_header = list(frame.columns) != list(range(len(names)))
        cells = frames.without_bytes(frame.set_axis(names, axis=1).reset_index(drop=True))
        return Sheet(cells, has_header, "", [], np.arange(len(cells)), "row")

    def in_order_of(self, names: Sequence[str]) -> Sheet:
        """With its columns in that order, if they are all among those names."""
        if not set(self.cells) <= set(names):
            return self
        return replace(self, cells=self.cells[[name for name in names if name in self.cells]])


def open_sheet(
    source: Source,
    encoding: str = "utf-8",
    sheet: str | None = None,  # of a workbook
    *,
    head_only: bool = False,
    names: Sequence[str] = (),  # columns to expect, which help to find a file's header
) -> Sheet:
    if frames.is_frame(source):
        frame = frames.to_pandas(source)
        return Sheet.of(frame.head(0) if head_only else frame)
    require(isinstance(source, Path), f"A table is a path or a DataFrame, not {type(source)}.")
    expected = {name_key(name) for name in names}
    try:
        with containers.unpacked(source, head_only) as (file, kind), long_cells():
            require(not sheet or kind == "workbook", "is not a workbook, so it has no --sheet.")
            if kind == "parquet":
                return Sheet.of(frames.to_pandas(containers.read_parquet(file, head_only)))
            if kind == "text":
                return _parse(containers.read_text(file, encoding), None, expected, head_only)[0]
            # The layout is found from the cells as text. Then the numbers get their types back.
            title, rows = workbook.read(file, sheet, head_only)
            found, places = _parse(iter([workbook.as_text(rows)]), ",", expected, head_only)
            cells = workbook.with_types(found.cells, [rows[n - 1] for n in found.lines], places)
            notes = [f"Read the sheet {title!r}.", *found.notes]
            return replace(found, cells=cells, separator="", notes=notes, line_word="row")
    except InputError as error:
        problem = str(error)
    except UnicodeError:
        problem = containers.NOT_AN_ENCODING.format(encoding)
    except gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, ParseError:
        problem = "is damaged or incomplete."
    except FileNotFoundError:
        problem = "does not exist."
    except OSError as error:
        problem = f"can't be read: {error.strerror}."
    raise InputError(f"{source} {problem}")


def _parse(
    pieces: Iterator[str], separator: str | None, expected: set[str], head_only: bool
) -> tuple[Sheet, list[int]]:
    """The sheet, and each of its columns' place in the text."""
    head = next(pieces)
    lines = [match[0] for match in islice(re.finditer(r".+\n?|\n", head), HEAD_LINES)]
    if lines and max(map(lines[0].count, ",;\t")) > 2 * MAX_COLUMNS:  # before any slow splitting
        raise InputError(TOO_WIDE)
    separator = separator or find_separator(lines, expected)
    rows, starts = _first_rows(lines, separator)
    header_row, first_row = find_header(rows, expected)
    has_header = header_row is not None
    top = starts[first_row]
    notes = list(_layout_notes(lines, starts, header_row, first_row))
    body = [row for row in rows[first_row:] if is_filled(row)]
    header = [""] * usual_width(body) if header_row is None else _tidy(rows[header_row])
    if has_header and _has_row_names(header, body, separator, lines[top:]):
        header.insert(0, "")
        notes.append("The header is one name short, so the first column is row names.")

    rest: Iterable[str] = chain([head[len("".join(lines[:top])) :]], pieces)
    if head_only and len("".join(lines)) < len(head):
        rest = ["".join(lines[top : starts[-2]])]  # The last row may have been cut in two.
    outside_quotes = re.sub(r'"[^"]*"', '""', "".join(lines))
    padded = f'{separator} "' in outside_quotes
    table, line_numbers = read_rows(rest, top, separator, len(header), padded, notes)
    table, line_numbers = junk.drop_junk_rows(table, line_numbers, header, notes)
    require(table.num_rows, "has a header but no rows of data.")

    places = _name_columns(table, header, has_header, expected, notes)
    columns = {name: table.column(place) for name, place in places.items()}
    notes += _hidden_row_notes(columns, separator)
    cells = pd.DataFrame({n: TEXT.__from_arrow__(c) for n, c in columns.items()}, copy=False)
    if (is_total := junk.find_totals(cells, notes)).any():
        cells = cells[~is_total].reset_index(drop=True)
        line_numbers = line_numbers[~is_total]
    sheet = Sheet(cells, has_header, separator.replace(ONE_COLUMN, ""), notes, line_numbers)
    return sheet, list(places.values())


def _first_rows(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The rows in `lines`, and the line on which each begins."""
    reader = split_lines(lines, separator)
    rows = []
    starts = [0]
    for row in reader:
        rows.append(row[1:] if separator == " " and row[:1] == ["#"] else row)  # as NumPy writes
        starts.append(reader.line_num)
    require(usual_width(rows) <= MAX_COLUMNS, TOO_WIDE)
    return rows, starts


def _layout_notes(
    lines: list[str], starts: list[int], header_row: int | None, first_row: int
) -> Iterator[str]:
    if n_above := starts[first_row if header_row is None else header_row]:
        yield f"Left out {n_above} line(s) above the table, from {lines[0].strip()[:40]!r}."
    if header_row is None:
        yield "There is no header, so the columns are named column_1, column_2 and so on."
    elif first_row > header_row + 1:
        units = lines[starts[header_row + 1]].strip()
        yield f"Left out the units under the header: {units[:40]!r}."


def _tidy(header: list[str]) -> list[str]:
    first, *others = (cell.strip() for cell in header)
    return [re.sub(r"^# (?!of )", "", first), *others]  # "# x" is NumPy's; "# of rooms" is a name.


def _has_row_names(header: list[str], body: Rows, separator: str, lines: list[str]) -> bool:
    """R writes no name above its row names. They are quoted, counted or set off by spaces."""
    if any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    counted = all(row[0] == str(n) for n, row in enumerate(body, 1))
    return counted or separator == " " or lines[0].startswith('"')


def _name_columns(
    table: pa.Table, header: list[str], has_header: bool, expected: set[str], notes: list[str]
) -> dict[str, int]:
    """A name of its own for each column that is kept, with its place in the table."""
    places: dict[str, int] = {}
    for position, (name, column) in enumerate(zip(header, table.columns, strict=True), 1):
        # Without a header, a column that a model expects keeps its place even when it is blank.
        wanted = not has_header and (position <= len(expected) or f"column{position}" in expected)
        if not name and not wanted and _is_empty(column[:99]) and _is_empty(column):
            notes.append(f"Left out column {position}, which has no name and no values.")
            continue
        name = name or (f"unnamed_{position}" if has_header else f"column_{position}")
        if name in places:
            free = free_name(name, {*places, *header})
            notes.append(f"The name {name!r} is repeated, so column {position} is now {free!r}.")
            name = free
        places[name] = position - 1
    return places


def _is_empty(column: pa.ChunkedArray) -> bool:
    return pc.all(junk.equals(column, "")).as_py()


def _hidden_row_notes(columns: dict[str, pa.ChunkedArray], separator: str) -> Iterator[str]:
    """Two stray quotes make one cell of all the rows between them."""
    a_row = rf"\n(.*[{separator}]){{{min(len(columns), 20) - 1}}}"
    for name, column in columns.items():
        is_text = kind_of(column[0].as_py()) == "word"
        if is_text and pc.any(pc.match_substring_regex(column, a_row)).as_py():
            yield f"A quoted cell of {name!r} holds what looks like rows. Check its quotes."
