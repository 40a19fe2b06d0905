"""Writing a CSV file that is safe to open in a spreadsheet."""

import codecs
import csv
import io
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rowfit.table.cells.common import TEXT
from rowfit.table.cells.kinds import kind_of


def write_csv(path: Path, columns: dict[str, Any]) -> None:
    """Write UTF-8 with commas. Arrow does it about ten times faster than pandas."""
    names = _defuse(pa.array(list(columns)))
    arrays = [_defuse(_as_array(column)) for column in columns.values()]
    text = [array for array in (names, *arrays) if not pa.types.is_primitive(array.type)]
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(names.to_pylist())
    start = header.getvalue().encode()
    if not all(pc.all(pc.string_is_ascii(array)).as_py() for array in text):
        start = codecs.BOM_UTF8 + start  # Without it, Excel garbles every other alphabet.
    with path.open("wb") as file:
        file.write(start)
        for batch in pa.table(arrays, names=list(columns)).to_batches(50_000):
            try:
                file.write(_as_csv(batch, "none"))
            except pa.ArrowInvalid:  # Some cell holds a comma, a quote or a line break.
                file.write(_as_csv(batch, "needed"))


def _as_array(column: Any) -> pa.Array:
    """A workbook's or a Parquet file's column may hold anything, which is written as text."""
    if isinstance(column, pd.Series) and column.dtype.kind not in "fiu":
        column = column.astype(TEXT)
    return pa.array(column)


def _as_csv(batch: pa.RecordBatch, quoting: str) -> pa.Buffer:
    buffer = pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        batch, buffer, pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    )
    return buffer.getvalue()


def _defuse(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_primitive(cells.type):
        return cells
    suspects = cells.filter(pc.match_substring_regex(cells, r"^ *([=+@\t\r]|-.*[^\d.,])"))
    formulas = [cell for cell in suspects.unique().to_pylist() if kind_of(cell) != "number"]
    if not formulas:
        return cells
    is_formula = pc.is_in(cells, pa.array(formulas, cells.type))
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
