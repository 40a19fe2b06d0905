"""A workbook's cells, as a person sees them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
import pandas as pd

from rowfit.errors import InputError, require
from rowfit.support.text import listed
from rowfit.table.cells import Percent
from rowfit.table.layout import xlsx
from rowfit.table.layout.containers import MAX_COLUMNS
from rowfit.table.layout.decoding import HEAD_LINES

Rows = list[list[Any]]  # from the sheet's first row and column; None is an empty cell
MAX_CELLS = 30_000_000
TOO_FAR = (
    "has a cell far out in the sheet {!r}, which makes it over {:,} cells or {:,} columns. If that "
    "is a stray cell, Ctrl+End finds it: delete its row and column, and save again."
)


def read(file: IO[bytes], wanted: str | None, head_only: bool) -> tuple[str, Rows]:
    """The title and rows of the wanted sheet, or of the first visible one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    file.seek(0)
    content = file.read()
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheet = _choose(book, wanted)
            rows = _rows(sheet, HEAD_LINES if head_only else None)
    except CalamineError:
        raise InputError("is damaged, locked or no workbook. Save it as .xlsx or CSV.") from None
    if content.startswith(b"PK"):  # An .xls file is no zip, and doesn't show formats and formulas.
        _apply_formats(xlsx.first_cells(content, sheet.name, HEAD_LINES), rows)
    _fill_merged_cells(rows, sheet.merged_cell_ranges)
    return sheet.name, rows


def _choose(book: Any, wanted: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted:
        named = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
        require(named, f"has no sheet {wanted!r}. It has: {listed(titles)}.")
        titles = named
    require(titles, "has no visible sheet.")
    best = None
    for title in titles:
        sheet = _load(book, title)
        if sum(len(row) - row.count(None) > 1 for row in _rows(sheet, HEAD_LINES)) > 1:
            return sheet
        best = best if best and best.height else sheet  # else the first that holds anything
    return best


def _load(book: Any, title: str) -> Any:
    from python_calamine import CalamineError

    too_far = TOO_FAR.format(title, MAX_CELLS, MAX_COLUMNS)
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    except CalamineError as error:
        require("Cell limit" not in str(error), too_far)
        raise
    height, width = np.add(sheet.end or (0, 0), 1)
    require(height * width <= MAX_CELLS and width <= MAX_COLUMNS, too_far)
    return sheet


def _rows(sheet: Any, most: int | None) -> Rows:
    return sheet.to_python(
        skip_empty_area=False, nrows=most, empty_as_none=True, preserve_errors=True
    )


def _apply_formats(head: Iterable[xlsx.Cell], rows: Rows) -> None:
    """Calamine is quick, but sees only values. The first rows show each column's format."""
    votes = Counter[int]()
    for cell in head:
        i, j = cell.row, cell.column
        value = rows[i][j] if i < len(rows) and j < len(rows[i]) else None
        if cell.needs_value and value is None:
            raise InputError(
                f"has formulas that were never computed, such as {cell.name}. Open and save "
                "it in Excel, which computes them."
            )
        if _is_number(value):
            votes[j] += 1 if cell.is_percent else -1
    for j in +votes:
        for row in rows:
            row[j] = Percent(round(100 * row[j], 12)) if _is_number(row[j]) else row[j]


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
