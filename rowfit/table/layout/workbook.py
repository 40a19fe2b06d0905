"""From an .xlsx workbook to comma-separated text."""

import csv
import io
import zipfile
from pathlib import Path
from typing import Any

from rowfit.errors import InputError
from rowfit.table.layout.decoding import HEAD_LINES, MAX_BYTES, TOO_LARGE


def workbook_as_text(path: Path, notes: list[str]) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(TOO_LARGE)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet, rows = _first_table(workbook)
    except (zipfile.BadZipFile, CalamineError):
        raise InputError("is damaged, locked or not .xlsx. Save it as .xlsx or CSV.") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    notes.append(f"Read the sheet {sheet!r}.")
    return text.getvalue()


def _first_table(workbook: Any) -> tuple[str, list[Any]]:
    """The first sheet with two rows of two cells, or else the first that holds anything."""
    fallback: tuple[str, list[Any]] = ("", [])
    for sheet in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python()
        if sum(len(row) - row.count("") > 1 for row in rows[:HEAD_LINES]) > 1:
            return sheet, rows
        if not fallback[1]:
            fallback = sheet, rows
    return fallback


def _as_text(cell: object) -> str:
    text = str(cell).replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix(".0") if isinstance(cell, float) else text
