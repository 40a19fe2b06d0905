"""A workbook's cells, as a person sees them.

Calamine is quick, but sees only values. Formats and formulas are looked up in an .xlsx file's XML,
whose tags are matched in any namespace, because strict workbooks have their own.
"""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from rowfit.errors import InputError, require
from rowfit.support import lazy
from rowfit.support.text import listed
from rowfit.table.cells.amounts import Percent
from rowfit.table.layout.containers import HEAD_LINES, MAX_COLUMNS

calamine = lazy.module("python_calamine")  # Only those who read workbooks need to install it.

Rows = list[list[Any]]  # from the sheet's first row and column; None is an empty cell
MAX_CELLS = 30_000_000
TOO_FAR = (
    "has a cell far out in the sheet {!r}, which makes it over {:,} cells or {:,} columns. If that "
    "is a stray cell, Ctrl+End finds it: delete its row and column, and save again."
)
PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}  # These are built in, so no file spells them out.
LITERAL = r'".*?"|[\\_*].'  # In a format, these only show or pad. A % among them scales nothing.


def read(file: IO[bytes], wanted: str | None, head_only: bool) -> tuple[str, Rows]:
    """The title and rows of the wanted sheet, or of the first visible one that holds a table."""

    file.seek(0)
    content = file.read()
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
            titles = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
            if wanted:
                named = [s.name for s in sheets if s.name.casefold() == wanted.casefold()]
                require(named, f"has no sheet {wanted!r}. It has: {listed(titles)}.")
                titles = named
            sheet = _first_table(book, titles, calamine.CalamineError)
            rows = _rows(sheet, HEAD_LINES if head_only else None)
    except calamine.CalamineError:
        raise InputError("is damaged, locked or no workbook. Save it as .xlsx or CSV.") from None
    if content.startswith(b"PK"):  # An .xls file is no zip, and doesn't show formats and formulas.
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _apply_formats(archive, sheet.name, rows)
    _fill_merged_cells(rows, sheet.merged_cell_ranges)
    return sheet.name, rows


def _first_table(book: Any, titles: list[str], calamine_error: type[Exception]) -> Any:
    require(titles, "has no visible sheet.")
    best = None
    for title in titles:
        too_far = TOO_FAR.format(title, MAX_CELLS, MAX_COLUMNS)
        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        except calamine_error as error:
            require("Cell limit" not in str(error), too_far)
            raise
        height, width = np.add(sheet.end or (0, 0), 1)
        require(height * width <= MAX_CELLS and width <= MAX_COLUMNS, too_far)
        if sum(len(row) - row.count(None) > 1 for row in _rows(sheet, HEAD_LINES)) > 1:
            return sheet
        best = best if best and best.height else sheet  # else the first that holds anything
    return best


def _rows(sheet: Any, most: int | None) -> Rows:
    return sheet.to_python(
        skip_empty_area=False, nrows=most, empty_as_none=True, preserve_errors=True
    )


def _apply_formats(archive: zipfile.ZipFile, title: str, rows: Rows) -> None:
    """The first rows show which columns are percentages, and whether formulas were computed."""
    percent_styles = _percent_styles(ElementTree.parse(_part(archive, "styles.xml")).getroot())
    votes = Counter[int]()
    for i, j, cell in _first_cells(_sheet_part(archive, title)):
        value = rows[i][j] if i < len(rows) and j < len(rows[i]) else None
        is_formula = cell.find("{*}f") is not None
        if is_formula and value is None and cell.get("t") != "str":  # Text may be empty.
            name = cell.get("r", f"one in row {i + 1}")
            raise InputError(
                f"has formulas that were never computed, such as {name}. Open and save "
                "it in Excel, which computes them."
            )
        if _is_number(value):
            votes[j] += 1 if cell.get("s", "0") in percent_styles else -1
    for j in +votes:
        for row in rows:
            row[j] = Percent(round(100 * row[j], 12)) if _is_number(row[j]) else row[j]


def _part(archive: zipfile.ZipFile, path: str) -> IO[bytes]:
    """Exporters differ in a part's case and slashes, and leave out those that they don't need."""
    for name in archive.namelist():
        if name.lower().replace("\\", "/") == f"xl/{path}":
            return archive.open(name)
    return io.BytesIO(b"<none/>")


def _sheet_part(archive: zipfile.ZipFile, title: str) -> IO[bytes]:
    sheets = ElementTree.parse(_part(archive, "workbook.xml")).iterfind("{*}sheets/{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    link_id = next(value for key, value in sheet.items() if _bare(key) == "id")
    links = ElementTree.parse(_part(archive, "_rels/workbook.xml.rels")).getroot()
    target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    return _part(archive, target.lower().removeprefix("/").removeprefix("xl/"))


def _percent_styles(styles: Element) -> set[str]:
    formats = dict(PERCENT_FORMATS)
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        formats[custom.get("numFmtId", "")] = re.sub(LITERAL, "", custom.get("formatCode", ""))
    codes = [formats.get(xf.get("numFmtId", ""), "") for xf in styles.iterfind("{*}cellXfs/{*}xf")]
    return {str(style) for style, code in enumerate(codes) if "%" in code}


def _first_cells(sheet: IO[bytes]) -> Iterator[tuple[int, int, Element]]:
    """Each with its row and column, from 0. One that doesn't say them follows the one before."""
    row_number = 0
    for row in (row for _, row in ElementTree.iterparse(sheet) if _bare(row.tag) == "row"):
        row_number = int(row.get("r", row_number + 1))
        if row_number > HEAD_LINES:
            return
        column_number = 0
        for cell in row.iterfind("{*}c"):
            column_number = _column_number(cell.get("r", "")) or column_number + 1
            yield row_number - 1, column_number - 1, cell


def _bare(tag: str) -> str:
    return tag.rpartition("}")[2]


def _column_number(name: str) -> int:
    """28 for AB3."""
    number = 0
    for letter in filter(str.isalpha, name.upper()):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _fill_merged_cells(rows: Rows, ranges: list[Any]) -> None:
    """A title or a footnote is merged across the table, and stays one cell."""
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and left < len(rows[top]) and right - left < max(1, len(rows[top]) / 2):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])


def as_text(rows: Rows) -> str:
    """Comma-separated, with one line for each row."""
    text = io.StringIO()
    lines = ([re.sub("[\r\n]", " ", _as_text(cell)) for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def with_types(text: pd.DataFrame, rows: Rows, places: list[int]) -> pd.DataFrame:
    """Put the typed numbers back, so that nobody has to guess their decimal mark."""
    columns = {}
    for name, place in zip(text, places, strict=True):
        cells = [row[place] for row in rows]
        if all(cell is None or _is_number(cell) for cell in cells):
            columns[name] = pd.Series(cells, dtype=float)
        else:
            kept = [c if _is_number(c) or isinstance(c, Percent) else _as_text(c) for c in cells]
            columns[name] = pd.Series(kept)
    return pd.DataFrame(columns)


def _is_number(cell: object) -> bool:
    return type(cell) in (int, float)


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    is_error = type(cell).__name__ == "CellError"
    return "" if cell is None else cell.value if is_error else str(cell)
