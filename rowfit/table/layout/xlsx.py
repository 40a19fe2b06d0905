"""What calamine doesn't tell of an .xlsx file's cells: their formats, and which are formulas.

Tags are matched in any namespace, because strict workbooks have their own.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}  # These are built in, so no file spells them out.
LITERAL = r'".*?"|[\\_*].'  # In a format, these only show or pad. A % among them scales nothing.


class Cell(NamedTuple):
    row: int  # from 0
    column: int
    name: str  # such as B3
    is_percent: bool
    needs_value: bool  # A formula does, unless it gives text, which may be empty.


def first_cells(content: bytes, title: str, most_rows: int) -> Iterator[Cell]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

        def read(part: str) -> ElementTree.Element:
            return ElementTree.fromstring(archive.read(parts[part]) if part in parts else "<none/>")

        percent_styles = _percent_styles(read("xl/styles.xml"))
        part = _sheet_part(read("xl/workbook.xml"), read("xl/_rels/workbook.xml.rels"), title)
        with archive.open(parts[part]) as sheet:
            elements = (element for _, element in ElementTree.iterparse(sheet))
            row_number = 0
            for row in (element for element in elements if _bare(element.tag) == "row"):
                row_number = int(row.get("r", row_number + 1))
                if row_number > most_rows:
                    return
                yield from _cells(row, row_number, percent_styles)


def _cells(row: ElementTree.Element, row_number: int, percent_styles: set[str]) -> Iterator[Cell]:
    column = 0
    for cell in row.iterfind("{*}c"):
        name = cell.get("r", "")  # Without one, it follows the cell before.
        column = _column_number(name) or column + 1
        is_percent = cell.get("s", "0") in percent_styles
        needs_value = cell.find("{*}f") is not None and cell.get("t") != "str"
        name = name or f"one in row {row_number}"
        yield Cell(row_number - 1, column - 1, name, is_percent, needs_value)


def _column_number(name: str) -> int:
    """28 for AB3."""
    number = 0
    for letter in filter(str.isalpha, name.upper()):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _percent_styles(styles: ElementTree.Element) -> set[str]:
    formats = dict(PERCENT_FORMATS)
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        formats[custom.get("numFmtId", "")] = re.sub(LITERAL, "", custom.get("formatCode", ""))
    codes = [formats.get(xf.get("numFmtId", ""), "") for xf in styles.iterfind("{*}cellXfs/{*}xf")]
    return {str(style) for style, code in enumerate(codes) if "%" in code}


def _sheet_part(book: ElementTree.Element, links: ElementTree.Element, title: str) -> str:
    """Where in the archive that sheet is."""
    sheets = {sheet.get("name"): sheet for sheet in book.iterfind("{*}sheets/{*}sheet")}
    attributes = {_bare(key): value for key, value in sheets[title].items()}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return "xl/" + targets[attributes["id"]].lower().removeprefix("/").removeprefix("xl/")


def _bare(tag: str) -> str:
    return tag.rpartition("}")[2]
