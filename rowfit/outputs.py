"""Writing files: whole or not at all, never over an input, and safe to open in a spreadsheet."""

import codecs
import csv
import io
import json
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rowfit.cells import kind_of
from rowfit.errors import InputError, require

FORMAT_VERSION = 1  # of scaled.json and model.json


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    require(not path.is_dir(), f"{path} is a folder, so it can't be written as a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}.") from None
    finally:
        scratch.unlink(missing_ok=True)


def protect(output: Path, *inputs: Path | str | None) -> None:
    for source in filter(None, inputs):
        same = Path(source).exists() and output.exists() and output.samefile(source)
        require(not same, f"{output} is an input, and would be overwritten. Write elsewhere.")


def free_name(name: str, taken: Any) -> str:
    """`name`, with a suffix if one of the user's columns is already called that."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def write_json(path: Path, content: Any) -> None:
    with whole(path) as scratch:
        text = json.dumps(_plain(content), indent=1, ensure_ascii=False)
        scratch.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def read_json(path: Path) -> Any:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        raise InputError(f"{path} is damaged.") from None
    known = content.get("format_version", 0) <= FORMAT_VERSION
    require(known, f"{path} was written by a newer rowfit. Upgrade to open it.")
    return content


def _plain(value: Any) -> Any:
    """What JSON can hold. It has no NaN, so a figure that does not exist is null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_csv(path: Path, columns: dict[str, Any]) -> None:
    """Write UTF-8 with commas. Arrow does it about ten times faster than pandas."""
    names = _defuse(pa.array(list(columns)))
    arrays = [_defuse(pa.array(column)) for column in columns.values()]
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
