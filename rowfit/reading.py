"""From a file to a table of text: find the separator and the header, and leave out the rest."""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rowfit.cells import TEXT, Reading, decimal_mark, kind_of, to_numbers
from rowfit.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 10_000
HEAD_CHARACTERS, HEAD_LINES = 1 << 20, 200  # The layout is decided from this much of the file.
ONE_COLUMN = "\x1f"  # a separator that text doesn't contain
TOTAL = (
    r"(?i)^\s*(?:(?:.* )?(?:sub-?)?totals?(?: .*)?|sum|average|mean|summe|gesamt|totale|итого"
    r"|合计|总计|合計|합계|총계):?\s*$"
)
NOT_AN_ENCODING = (
    "is not text in the {} encoding. Name its encoding, as in --encoding cp1252 (Western), gbk "
    "(Chinese), cp949 (Korean) or utf-16, or save it again as CSV UTF-8."
)
TOO_LARGE = f"is over the limit of {MAX_BYTES / 1e9:g} GB (after decompression)."
TOO_WIDE = f"is over the limit of {MAX_COLUMNS:,} columns."

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # text exactly as typed; an empty cell is ""
    has_header: bool
    separator: str
    notes: list[str]


def read_table(
    path: Path, encoding: str = "utf-8", *, head_only: bool = False, names: Sequence[str] = ()
) -> Table:
    """Read a text or .xlsx table. `names` are columns to expect, which help to find the header."""
    notes: list[str] = []
    expected = {name_key(name) for name in names}
    try:
        if path.is_dir():
            raise InputError("is a folder, not a file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(TOO_LARGE)
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            return _parse(iter([_workbook_as_text(path, notes)]), ",", expected, head_only, notes)
        with closing(_read_text(path, encoding)) as pieces:
            return _parse(pieces, None, expected, head_only, notes)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except UnicodeError:
        raise InputError(f"{path} {NOT_AN_ENCODING.format(encoding)}") from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError(f"{path} is a damaged or incomplete .gz file.") from None
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except csv.Error as error:
        raise InputError(f"{path} has a quote that is never closed, or a {error}.") from None


def name_key(name: str) -> str:
    """What two spellings of one column name have in common."""
    key = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_-]+", "", key) or key


# From a file to text


def _read_text(path: Path, encoding: str) -> Generator[str, None, None]:
    """The file in pieces of whole lines, with every kind of line end made a newline."""
    with path.open("rb") as file:
        start = file.peek(4)[:4]
        if start == b"PK\x03\x04":
            raise InputError("is a zip archive. Unpack it, or name it .xlsx if it is a workbook.")
        stream: Any = gzip.GzipFile(fileobj=file) if start[:2] == b"\x1f\x8b" else file
        try:
            text = io.TextIOWrapper(stream, encoding)
        except LookupError:
            raise InputError(f"can't be read: {encoding!r} is not a known --encoding.") from None
        head = text.read(HEAD_CHARACTERS) + text.readline(64 * HEAD_CHARACTERS)
        if head.count("\0") > len(head) / 4:  # UTF-16 without a BOM is also valid UTF-8.
            raise InputError(NOT_AN_ENCODING.format(encoding))
        yield head.removeprefix("\ufeff")
        while piece := text.read(4 * HEAD_CHARACTERS):
            if stream is not file and stream.tell() > MAX_BYTES:
                raise InputError(TOO_LARGE)
            yield piece + text.readline(64 * HEAD_CHARACTERS)


def _workbook_as_text(path: Path, notes: list[str]) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    def as_text(cell: object) -> str:
        text = str(cell).replace("\r\n", "\n").replace("\r", "\n")
        return text.removesuffix(".0") if isinstance(cell, float) else text

    chosen: tuple[str, list[Any]] = ("", [])
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(TOO_LARGE)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for sheet in workbook.sheet_names:
                rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python()
                is_table = sum(len(row) - row.count("") > 1 for row in rows[:HEAD_LINES]) > 1
                if is_table or not chosen[1]:
                    chosen = sheet, rows
                if is_table:
                    break
    except (zipfile.BadZipFile, CalamineError):
        raise InputError("is damaged, locked or not .xlsx. Save it as .xlsx or CSV.") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in chosen[1])
    notes.append(f"Read the sheet {chosen[0]!r}.")
    return text.getvalue()


# The layout, from the first lines


def _split(lines: Iterable[str], separator: str, padded: bool = True) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded or separator == " ")


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return max(widths, key=lambda width: (width > 1, widths[width], width), default=0)


def _matches(row: list[str], expected: set[str]) -> int:
    return len(expected.intersection(map(name_key, row))) if expected else 0


def _find_separator(lines: list[str], expected: set[str]) -> str:
    lines = [line for line in lines if line.strip() and not line.startswith("```")]
    lines = ([line for line in lines if not line.startswith("#")] or lines)[:100]
    splits, share = {}, {}  # share: how many of the lines agree on a number of cells above one
    for separator in ("\t", ";", "|", ",", " ", ONE_COLUMN):
        present = separator == ONE_COLUMN or any(separator in line for line in lines)
        try:
            splits[separator] = rows = list(_split(lines, separator)) if present else []
        except csv.Error:  # With the wrong separator, a wide line is one overlong cell.
            splits[separator] = rows = []
        width = _usual_width(rows)
        share[separator] = sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0
    found = {
        separator: max((_matches(row, expected) for row in rows[:20]), default=0)
        for separator, rows in splits.items()
    }
    if found[ONE_COLUMN] and max(found.values()) == 1 and len(expected) == 1:
        return ONE_COLUMN
    if max(found.values()) > 1:
        return max(found, key=lambda separator: found[separator])
    # Under a single name, the commas of 1,234 and 12,5 belong to the numbers.
    if len(lines) > 1 and not re.search(r"[\t;|,]", lines[0]):
        spaced = " " in lines[0].strip() and share[" "] == 1
        if not spaced and all(kind_of(line.strip('"\n')) != "word" for line in lines[1:]):
            return ONE_COLUMN
    best = max("\t;|,", key=lambda separator: share[separator])
    if share[" "] >= max(share[best], 0.5):
        # Spaces also turn up inside cells, so they need more evidence than the others.
        cells = splits[best][-1] if share[best] else []
        glued = any(kind_of(c) == "word" and re.fullmatch(r"[-\d.]+( +[-\d.]+)+", c) for c in cells)
        has_number = "number" in map(kind_of, splits[" "][-1])
        if glued or share[" "] == 1 > share[best] or (has_number and not share[best]):
            return " "
    return best if share[best] else ONE_COLUMN


def _find_header(rows: Rows, expected: set[str]) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first row of data."""
    filled = [i for i, row in enumerate(rows) if "".join(row).strip() and row[0][:3] != "```"]
    if not filled:
        raise InputError("is empty.")
    # A few rows and columns show what the data looks like: which columns hold numbers or dates.
    kinds = cache(lambda i: [_shape(cell) for cell in rows[i][:100]])
    width = _usual_width(rows)
    body = [i for i in filled if len(rows[i]) == width]
    body = body[len(body) // 2 :][:20]
    used = sum(any(rows[i][j].strip() for i in body) for j in range(width))
    typed = {}
    for j, column in enumerate(zip(*map(kinds, body), strict=True)):
        kind = max("number", "date", "measure", "word", key=column.count)
        if kind != "word" and kind in column:
            typed[j] = kind

    def fits(i: int) -> list[bool]:
        return [k == typed[j] for j, k in enumerate(kinds(i)) if j in typed and k != "blank"]

    def n_names(i: int) -> int:
        return len({cell.strip() for cell in rows[i]} - {""})

    def is_full(i: int) -> bool:
        n_filled = sum(bool(cell.strip()) for cell in rows[i])
        return n_filled > used / 2 or (len(rows[i]) == width == 2 and bool(rows[i][1]))

    header: int | None = max(filled[:50], key=lambda i: _matches(rows[i], expected))
    assert header is not None
    if _matches(rows[header], expected) < max(1, min(len(expected), n_names(header)) / 2):
        data = (i for i in filled if is_full(i) and sum(fits(i)) >= max(1, len(fits(i)) / 2))
        first = next(data, len(rows))
        # Export details such as "Date,2024-01-31" can pass for data, but a full header follows.
        late = [
            i
            for i in filled[:10]
            if first < i
            and n_names(i) >= used
            and fits(i)
            and not any(fits(i))
            and (i - 1 not in filled or all(n_names(j) < used for j in range(i)))
        ]
        above = late[:1] or [i for i in filled if i < first and is_full(i)]
        if not typed:
            positional = expected and all(re.fullmatch(r"column\d+", key) for key in expected)
            if positional:
                return None, filled[0]
            above = [i for i in above if n_names(i) >= used][:1] or above[:1] or filled[:1]
        if first < filled[-1] and _numbers_are_names(rows[first], [rows[i] for i in body], typed):
            above.append(first)
        if not above:
            sparse = (i for i in filled if len(rows[i]) == width and fits(i) and all(fits(i)))
            return None, min(first, next(sparse, first)) % len(rows)

        def rank(i: int) -> tuple[int, bool, bool]:
            names = n_names(i) if not rows[i][0].startswith("#") else n_names(i) - 1
            return min(names, used), len(rows[i]) == width, i + 1 in filled

        header = max(above, key=rank)
    # A row of units has words where the data has numbers, and no numbers of its own.
    below = header + 1
    if below in filled and below < filled[-1] and set(kinds(below)) <= {"word", "blank"}:
        labels = [c for j, c in enumerate(rows[below][:100]) if j not in typed and c.strip()]
        if len(fits(below)) > 1 or (fits(below) and not labels and width > 1):
            return header, below + 1
    return header, below


def _shape(cell: str) -> str:
    """Like kind_of, but "2020 sales" above bare numbers must not pass for one of them."""
    kind = kind_of(cell)
    return "measure" if kind == "number" and cell.strip()[-1].isalpha() else kind


def _numbers_are_names(row: list[str], body: Rows, typed: dict[int, str]) -> bool:
    """Whether a row of numbers is a header: years, pandas' 0, 1, 2, or a rising run and a name."""
    body = [other for other in body if other is not row]
    places = [j for j, cell in enumerate(row) if _shape(cell) == "number"]
    pattern = r"\d+(\.\d+)?" if len(places) > 5 else r"\d+"  # A long run may be wavelengths.
    if not body or not places or not all(re.fullmatch(pattern, row[j].strip()) for j in places):
        return False
    numbers = [float(row[j]) for j in places]
    below = [other[j].strip() for other in body for j in places if j < len(other)]
    if numbers == list(range(len(row) - (row[0] == ""))) and len(row) > 1:
        return len(numbers) > 2 or not all(cell.isdecimal() for cell in below)
    if len({a < b for a, b in pairwise(numbers)}) > 1 or len(set(numbers)) < len(numbers):
        return False
    if any(kind_of(row[j]) == "word" for j in typed if j < len(row)):
        return True
    years = sum(bool(re.fullmatch(r"1\d{3}|2\d{3}", cell)) for cell in below)
    return len(numbers) > 1 and all(1900 <= n <= 2100 for n in numbers) and years < len(below) / 2


# The whole table


def _parse(
    pieces: Iterator[str],
    separator: str | None,
    expected: set[str],
    head_only: bool,
    notes: list[str],
) -> Table:
    head = next(pieces)
    lines = [match[0] for match in islice(re.finditer(r".+\n?|\n", head), HEAD_LINES)]
    if lines and max(map(lines[0].count, ",;\t")) > 2 * MAX_COLUMNS:
        raise InputError(TOO_WIDE)
    declared = re.match(r'"?sep=([,;|\t])"?[,;]*\n', head)
    separator = separator or (declared[1] if declared else _find_separator(lines, expected))
    reader = _split(lines, separator)
    rows, starts = [], [0]  # starts: the line on which each row begins
    for row in reader:
        rows.append(row[1:] if separator == " " and row[:1] == ["#"] else row)  # as NumPy writes
        starts.append(reader.line_num)
    if _usual_width(rows) > MAX_COLUMNS:
        raise InputError(TOO_WIDE)

    at, first = _find_header(rows, expected)
    if top := starts[first if at is None else at]:
        notes.append(f"Left out {top} line(s) above the table, from {lines[0].strip()[:40]!r}.")
    body = [row for row in rows[first:] if "".join(row).strip()]
    if at is None:
        header = [""] * _usual_width(body)
        notes.append("There is no header, so the columns are named column_1, column_2 and so on.")
    else:
        header = [cell.strip() for cell in rows[at]]
        header[0] = re.sub(r"^# (?!of )", "", header[0])
        if first > at + 1:
            notes.append(f"Left out the units under the header: {lines[first - 1].strip()[:40]!r}.")
        # R writes no name above its row names. They are quoted, counted or set off by spaces.
        if body and all(len(row) == len(header) + 1 for row in body) and any(r[-1] for r in body):
            labels = [row[0] for row in body]
            counted = labels == [str(n + 1) for n in range(len(labels))]
            if counted or separator == " " or lines[starts[first]].startswith('"'):
                header.insert(0, "")
                notes.append("The header is one name short, so the first column is row names.")

    padded = any(f'{separator} "' in line for line in lines)
    begin = sum(map(len, lines[: starts[first]]))
    rest: Iterable[str] = chain([head[begin:]], pieces)
    if head_only and sum(map(len, lines)) < len(head):
        rest = lines[starts[first] : starts[-2]]  # The last row may have been cut in two.
    table = _read_rows(rest, starts[first], separator, len(header), padded, notes)
    table = _drop_junk_rows(table, header, notes)
    if table.num_rows == 0:
        raise InputError("has a header but no rows of data.")
    columns: dict[str, Any] = {}
    breaks = (
        rf"\n(.*[{separator}]){{{min(len(header), 20) - 1}}}"  # Two stray quotes can hide rows.
    )
    for position, (name, column) in enumerate(zip(header, table.columns, strict=True), 1):
        # Without a header, a column that a model expects keeps its place even when it is blank.
        wanted = at is None and (position <= len(expected) or f"column{position}" in expected)
        if (
            not (name or wanted)
            and pc.all(_equals(column[:99], "")).as_py()
            and pc.all(_equals(column, "")).as_py()
        ):
            notes.append(f"Left out column {position}, which has no name and no values.")
            continue
        name = name or (f"column_{position}" if at is None else f"unnamed_{position}")
        if name in columns:
            free = (f"{name}_{n}" for n in range(2, len(header) + 2))
            again, name = (
                name,
                next(new for new in free if new not in columns and new not in header),
            )
            notes.append(f"The name {again!r} is repeated, so column {position} is now {name!r}.")
        if (
            kind_of(column[0].as_py()) == "word"
            and pc.any(pc.match_substring_regex(column, breaks)).as_py()
        ):
            notes.append(f"A quoted cell of {name!r} holds what looks like rows. Check its quotes.")
        columns[name] = TEXT.__from_arrow__(column)
    separator = "," if separator == ONE_COLUMN else separator
    cells = _drop_totals(pd.DataFrame(columns, copy=False), notes)
    return Table(cells, at is not None, separator, notes)


def _read_rows(
    pieces: Iterable[str], line: int, separator: str, width: int, padded: bool, notes: list[str]
) -> pa.Table:
    """Split text, which has `line` lines above it in the file, into columns."""
    schema = pa.schema([(str(j), pa.large_string()) for j in range(width)])
    tables, short = [schema.empty_table()], []
    for text, quotes in _whole_rows(pieces):
        # Arrow is quick, but takes only even rows and doesn't notice a quote that is never closed.
        table = None if padded or quotes % 2 else _split_quickly(text, separator, schema)
        if table is None:
            rows, short_lines = _split_carefully(text, line, separator, width, padded)
            table = pa.table(list(zip(*rows, strict=True)), schema=schema)
            short += short_lines
        tables.append(table)
        line += text.count("\n") if quotes else table.num_rows
    if short:
        notes.append(f"Padded {len(short):,} short row(s) with blanks, from line {short[0]}.")
    return pa.concat_tables(tables[1:] or tables)


def _whole_rows(pieces: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Rejoin pieces that were cut at a line break inside quotes, and count their quotes."""
    held, quotes = [], 0
    for piece in filter(None, pieces):
        held.append(piece)
        quotes += piece.count('"') if '"' in piece else 0
        if quotes % 2 == 0:
            yield "".join(held), quotes
            held, quotes = [], 0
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
    """Rows made `width` cells long, and the lines on which they were shorter."""
    reader = _split(chain(io.StringIO(text), ["\n"]), separator, padded)
    rows, short, begins = [], [], [line + 1]
    for row in reader:
        if len(row) != width and row and row[0].startswith(("# ", "##", "```")):
            row = ["#"]
        elif "".join(row[width:]).strip():
            raise InputError(
                f"has {len(row)} cells on line {begins[-1]}, but {width} columns. A cell that "
                "holds the separator must be in quotes."
            )
        elif len(row) < width and "".join(row).strip():
            short.append(begins[-1])
        rows.append(row[:width] + [""] * (width - len(row)))
        begins.append(line + reader.line_num + 1)
    if any(rows.pop()):  # An open quote has swallowed the empty line that was added at the end.
        raise InputError(f"has a quote on line {begins[-2]} that is never closed.")
    return rows, short


def _equals(column: pa.ChunkedArray, text: str) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim(column, " \t\xa0\ufeff\x1a"), text)


def _drop_junk_rows(table: pa.Table, header: list[str], notes: list[str]) -> pa.Table:
    """Leave out empty rows, repeats of the header, and lines of comment."""
    empty = [""] * len(header)
    comment = (
        r"^(```|#$)" if len(header) == 1 else r"(?i)^(#( |$|[a-z]+ )|```|(sources?|notes?) ?:)"
    )
    for what, wanted in (("empty", empty), ("repeated header", header), ("comment", empty)):
        first = table.column(0)
        junk = pc.match_substring_regex(first, comment) if what == "comment" else None
        junk = _equals(first, wanted[0]) if junk is None else junk
        for column, text in zip(table.columns[1:], wanted[1:], strict=True):
            if not pc.any(junk).as_py():  # In a clean file the first column is enough to tell.
                break
            junk = pc.and_(junk, _equals(column, text))
        if count := pc.sum(junk).as_py():
            notes.append(f"Left out {count:,} {what} row(s).")
            table = table.filter(pc.invert(junk))
    return table


def _drop_totals(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out rows that add up other rows. Arithmetic decides; a label only lowers the bar."""
    last = len(cells) - 1
    labelled: set[int] = set()
    for _, column in islice(cells.items(), 5):
        searched = column.tail(5) if kind_of(column[last // 2]) in ("number", "date") else column
        labelled.update(searched.index[searched.str.contains(TOTAL)])
    if len(labelled) > min(1000, len(cells) / 3):  # So many are a category.
        labelled &= {last}

    @cache
    def numbers(name: str) -> np.ndarray:
        try:
            mark = decimal_mark(cells[[name]]) or "."
            return to_numbers(cells[name], Reading(), Reading(mark))[0]
        except InputError:
            return np.full(len(cells), np.nan)

    def adds_up(i: int, parts: np.ndarray) -> bool:
        sums = means = misses = blanks = 0
        for name in cells:
            kind = kind_of(cells[name].array[i])
            blanks += kind == "blank"
            if kind != "number" or np.count_nonzero(np.nan_to_num(numbers(name)[parts])) < 2:
                continue
            value, values = numbers(name)[i], numbers(name)[parts]
            if np.isclose(value, np.nansum(values), rtol=1e-3, atol=0):
                sums += 1
            elif np.isclose(value, np.nanmean(values), rtol=1e-2, atol=0):
                means += np.nanstd(values) > 0
            elif i not in labelled:
                return False
            else:
                misses += 1
        if i not in labelled:  # Among a few small numbers, a sum can be a coincidence.
            return sums + bool(blanks) > 1 and parts.sum() > (2 if blanks and sums > 1 else 4)
        average = re.search("(?i)average|mean", " ".join(cells.iloc[i]))
        return sums + (means if average else 0) >= max(1, misses / 2)

    position, keep, previous = np.arange(len(cells)), np.ones(len(cells), dtype=bool), -1
    for i in sorted(labelled | {last}):
        others = keep & (position != i)
        if i == 0:
            others[list(labelled)] = False
        group = others & (position > previous) & (position < i)
        if adds_up(i, others) or (i in labelled and adds_up(i, group)):
            keep[i], previous = False, i
        elif i in labelled and i < last:
            keep[i] = not adds_up(i, others & (position < i))
        elif labelled == {last} and last > 1:
            notes.append("The last row is named like a total but doesn't add up, so it is kept.")
    if keep.all():
        return cells
    example = ", ".join(cells.iloc[keep.argmin()])[:40]
    notes.append(f"Left out {(~keep).sum():,} row(s) of totals, like {example!r}.")
    return cells[keep].reset_index(drop=True)
