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

from rowfit.errors import InputError, require
from rowfit.table.cells import TEXT
from rowfit.table.layout import containers, decoding, frames, workbook
from rowfit.table.layout.containers import MAX_COLUMNS, TOO_WIDE
from rowfit.table.layout.header import find_header
from rowfit.table.layout.junk import drop_junk_rows
from rowfit.table.layout.names import name_columns, name_key
from rowfit.table.layout.rows import (
    Rows,
    is_filled,
    long_cells,
    note_hidden_rows,
    read_rows,
    split_lines,
    usual_width,
)
from rowfit.table.layout.separator import ONE_COLUMN, find_separator
from rowfit.table.layout.totals import find_totals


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
    def of(frame: pd.DataFrame) -> "Sheet":
        """A frame whose columns are only numbered has no header, so they go by position."""
        names = [str(name) for name in frame.columns]
        require(names, "The DataFrame has no columns.")
        require(len(set(names)) == len(names), "Two columns have the same name.")
        has_header = list(frame.columns) != list(range(len(names)))
        cells = frames.without_bytes(frame.set_axis(names, axis=1).reset_index(drop=True))
        return Sheet(cells, has_header, "", [], np.arange(len(cells)), "row")

    def in_order_of(self, names: Sequence[str]) -> "Sheet":
        """With its columns in that order, if they are all among those names."""
        if not set(self.cells) <= set(names):
            return self
        return replace(self, cells=self.cells[[name for name in names if name in self.cells]])


def read_sheet(
    path: Path,
    encoding: str = "utf-8",
    sheet: str | None = None,  # of a workbook
    *,
    head_only: bool = False,
    names: Sequence[str] = (),  # columns to expect, which help to find the header
) -> Sheet:
    expected = {name_key(name) for name in names}
    try:
        with containers.unpacked(path, head_only) as (file, kind), long_cells():
            require(not sheet or kind == "workbook", "is not a workbook, so it has no --sheet.")
            if kind == "parquet":
                return Sheet.of(frames.to_pandas(containers.read_parquet(file, head_only)))
            if kind == "text":
                return _parse(decoding.read_text(file, encoding), None, expected, head_only)[0]
            # The layout is found from the cells as text. Then the numbers get their types back.
            title, rows = workbook.read(file, sheet, head_only)
            found, places = _parse(iter([workbook.as_text(rows)]), ",", expected, head_only)
            cells = workbook.with_types(found.cells, [rows[n - 1] for n in found.lines], places)
            notes = [f"Read the sheet {title!r}.", *found.notes]
            return replace(found, cells=cells, separator="", notes=notes, line_word="row")
    except InputError as error:
        problem = str(error)
    except UnicodeError:
        problem = decoding.NOT_AN_ENCODING.format(encoding)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, ParseError):
        problem = "is damaged or incomplete."
    except FileNotFoundError:
        problem = "does not exist."
    except OSError as error:
        problem = f"can't be read: {error.strerror}."
    raise InputError(f"{path} {problem}")


def _parse(
    pieces: Iterator[str], separator: str | None, expected: set[str], head_only: bool
) -> tuple[Sheet, list[int]]:
    """The sheet, and each of its columns' place in the text."""
    notes: list[str] = []
    head = next(pieces)
    lines = [match[0] for match in islice(re.finditer(r".+\n?|\n", head), decoding.HEAD_LINES)]
    if lines and max(map(lines[0].count, ",;\t")) > 2 * MAX_COLUMNS:  # before any slow splitting
        raise InputError(TOO_WIDE)
    separator = separator or find_separator(lines, expected)
    rows, starts = _first_rows(lines, separator)
    at, first = find_header(rows, expected)
    has_header, top = at is not None, starts[first]
    notes += _layout_notes(lines, starts, at, first)
    body = [row for row in rows[first:] if is_filled(row)]
    header = [""] * usual_width(body) if at is None else _tidy(rows[at])
    if has_header and _has_row_names(header, body, separator, lines[top:]):
        header.insert(0, "")
        notes.append("The header is one name short, so the first column is row names.")

    rest: Iterable[str] = chain([head[len("".join(lines[:top])) :]], pieces)
    if head_only and len("".join(lines)) < len(head):
        rest = ["".join(lines[top : starts[-2]])]  # The last row may have been cut in two.
    outside_quotes = re.sub(r'"[^"]*"', '""', "".join(lines))
    padded = f'{separator} "' in outside_quotes
    table, numbers = read_rows(rest, top, separator, len(header), padded, notes)
    table, numbers = drop_junk_rows(table, numbers, header, notes)
    if table.num_rows == 0:
        raise InputError("has a header but no rows of data.")

    places = name_columns(table, header, has_header, expected, notes)
    columns = {name: table.column(place) for name, place in places.items()}
    note_hidden_rows(columns, separator, notes)
    cells = pd.DataFrame(
        {n: TEXT.__from_arrow__(column) for n, column in columns.items()}, copy=False
    )
    if (totals := find_totals(cells, notes)).any():
        cells, numbers = cells[~totals].reset_index(drop=True), numbers[~totals]
    sheet = Sheet(cells, has_header, separator.replace(ONE_COLUMN, ""), notes, numbers)
    return sheet, list(places.values())


def _first_rows(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The rows in `lines`, and the line on which each begins."""
    reader = split_lines(lines, separator)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row[1:] if separator == " " and row[:1] == ["#"] else row)  # as NumPy writes
        starts.append(reader.line_num)
    if usual_width(rows) > MAX_COLUMNS:
        raise InputError(TOO_WIDE)
    return rows, starts


def _layout_notes(lines: list[str], starts: list[int], at: int | None, first: int) -> Iterator[str]:
    if n_above := starts[first if at is None else at]:
        yield f"Left out {n_above} line(s) above the table, from {lines[0].strip()[:40]!r}."
    if at is None:
        yield "There is no header, so the columns are named column_1, column_2 and so on."
    elif first > at + 1:
        yield f"Left out the units under the header: {lines[starts[at + 1]].strip()[:40]!r}."


def _tidy(header: list[str]) -> list[str]:
    first, *others = (cell.strip() for cell in header)
    return [re.sub(r"^# (?!of )", "", first), *others]  # "# x" is NumPy's; "# of rooms" is a name.


def _has_row_names(header: list[str], body: Rows, separator: str, lines: list[str]) -> bool:
    """R writes no name above its row names. They are quoted, counted or set off by spaces."""
    if any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    counted = all(row[0] == str(n) for n, row in enumerate(body, 1))
    return counted or separator == " " or lines[0].startswith('"')
