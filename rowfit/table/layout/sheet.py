"""Reading a table: decode, find the separator and the header, split, and leave out the rest."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from rowfit.errors import InputError
from rowfit.table.cells import TEXT
from rowfit.table.layout import decoding
from rowfit.table.layout.header import find_header
from rowfit.table.layout.junk import drop_junk_rows
from rowfit.table.layout.names import name_columns, name_key
from rowfit.table.layout.rows import (
    Rows,
    is_filled,
    note_hidden_rows,
    read_rows,
    split_lines,
    usual_width,
)
from rowfit.table.layout.separator import ONE_COLUMN, find_separator
from rowfit.table.layout.totals import drop_totals
from rowfit.table.layout.workbook import workbook_as_text

MAX_COLUMNS = 10_000
TOO_WIDE = f"is over the limit of {MAX_COLUMNS:,} columns."


@dataclass(frozen=True)
class Sheet:
    """A table's cells, before anything is known about its columns."""

    cells: pd.DataFrame  # A file's text is exactly as typed, and an empty cell is "".
    has_header: bool
    separator: str
    notes: list[str]


def read_sheet(
    path: Path, encoding: str = "utf-8", *, head_only: bool = False, names: Sequence[str] = ()
) -> Sheet:
    """Read a text or .xlsx table. `names` are columns to expect, which help to find the header."""
    notes: list[str] = []
    expected = {name_key(name) for name in names}
    try:
        if path.is_dir():
            raise InputError("is a folder, not a file.")
        if path.stat().st_size > decoding.MAX_BYTES:
            raise InputError(decoding.TOO_LARGE)
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            return _parse(iter([workbook_as_text(path, notes)]), ",", expected, head_only, notes)
        with closing(decoding.read_text(path, encoding)) as pieces:
            return _parse(pieces, None, expected, head_only, notes)
    except InputError as error:
        problem = str(error)
    except UnicodeError:
        problem = decoding.NOT_AN_ENCODING.format(encoding)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        problem = "is a damaged or incomplete .gz file."
    except FileNotFoundError:
        problem = "does not exist."
    except OSError as error:
        problem = f"can't be read: {error.strerror}."
    except csv.Error as error:
        problem = f"has a quote that is never closed, or a {error}."
    raise InputError(f"{path} {problem}")


def _parse(
    pieces: Iterator[str],
    separator: str | None,
    expected: set[str],
    head_only: bool,
    notes: list[str],
) -> Sheet:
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
    padded = any(f'{separator} "' in line for line in lines)
    table = read_rows(rest, top, separator, len(header), padded, notes)
    table = drop_junk_rows(table, header, notes)
    if table.num_rows == 0:
        raise InputError("has a header but no rows of data.")

    columns = name_columns(table, header, has_header, expected, notes)
    note_hidden_rows(columns, separator, notes)
    text = {name: TEXT.__from_arrow__(column) for name, column in columns.items()}
    cells = drop_totals(pd.DataFrame(text, copy=False), notes)
    return Sheet(cells, has_header, "," if separator == ONE_COLUMN else separator, notes)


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
