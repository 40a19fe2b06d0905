"""A Dataset's files: scaled.csv to look at, the raw columns, and what was made of them."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rowfit.errors import require
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.request import Request
from rowfit.prepare.screening import Screened
from rowfit.prepare.split import PARTS, Split
from rowfit.runs import old_formats, records
from rowfit.support import files
from rowfit.table import Table
from rowfit.table.writing import write_csv

CSV, JSON, RAW = "scaled.csv", "scaled.json", "unscaled.parquet"


def exists(out: Path) -> bool:
    return (out / CSV).exists() and (out / JSON).exists()


def save(data: Dataset, out: Path, settings: dict[str, Any]) -> None:
    columns = {feature.name: data.x[:, j] for j, feature in enumerate(data.encoder.features)}
    columns[data.encoder.target] = data.y
    columns[files.free_name("split", columns)] = pa.array(PARTS).take(data.split.part)
    table = data.table
    decided = {"scaling": data.encoder, "choice": data.choice, "extremes": data.extremes}
    decided |= {"kinds": table.kinds, "readings": table.readings, "line_word": table.line_word}
    record = {name: records.pack(value, {}) for name, value in decided.items()}
    record |= {"format_version": files.FORMAT_VERSION, "settings": settings}
    record |= {"source_sha256": _source_hash(settings), "slips": len(data.slips.table)}
    # scaled.csv is replaced first, as it is the one that a spreadsheet may have locked.
    with files.whole(out / RAW) as raw, files.whole(out / CSV) as scaled:
        write_csv(scaled, columns)
        _write_raw(data, raw)
        record["sha256"] = files.sha256(scaled, raw)  # Should only some be replaced, it shows.
    files.write_json(out / JSON, record)


def _write_raw(data: Dataset, path: Path) -> None:
    """The slips are the last rows, and each row's line, part and block the last columns."""
    rows = data.append(data.slips)
    columns = dict(rows.table.values)
    places = {"line": rows.table.lines, "part": rows.split.part, "block": rows.split.blocks}
    for name, values in places.items():
        columns[files.free_name(name, columns)] = values
    labels = [name for name, column in columns.items() if column.dtype == object]
    with path.open("wb") as file:
        parquet.write_table(pa.table(columns), file, use_dictionary=labels, write_statistics=False)


def settings(out: Path) -> dict[str, Any]:
    """The settings that made the saved table, with their tuples and paths."""
    with files.unless_damaged(out / JSON):
        saved = files.read_json(out / JSON)["settings"]
        paths = {name: Path(saved[name]) for name in ("data", "test_data") if saved[name]}
        return {k: tuple(v) if isinstance(v, list) else v for k, v in saved.items()} | paths


def source_changed(out: Path) -> bool:
    try:
        return bool(_source_hash(settings(out)) != files.read_json(out / JSON).get("source_sha256"))
    except FileNotFoundError:  # The scaled table is complete without it.
        return False


def _source_hash(settings: dict[str, Any]) -> str:
    return files.sha256(*filter(None, (settings["data"], settings["test_data"])))


def load(out: Path, request: Request) -> Dataset:
    record = files.read_json(out / JSON)
    mismatch = f"{out / CSV} no longer matches {JSON}. Run normalize.py again."
    if record["format_version"] < 3:
        with files.unless_damaged(out / JSON):
            return old_formats.table(out / CSV, record, request, mismatch)
    require((out / RAW).exists(), f"{out / RAW} is missing. Run normalize.py again.")
    require(record.get("sha256") == files.sha256(out / CSV, out / RAW), mismatch)
    with files.unless_damaged(out / JSON), (out / RAW).open("rb") as file:
        names = "scaling", "choice", "extremes", "kinds", "readings"
        encoder, choice, extremes, kinds, readings = (records.unpack(record[n], {}) for n in names)
        stored = parquet.ParquetFile(file).read()
        *columns, lines, part, blocks = (np.array(column) for column in stored.columns)
        values = dict(zip(stored.column_names, columns, strict=False))
        table = Table(values, kinds, readings, [], lines, record["line_word"])
        slips = np.arange(len(lines)) >= len(lines) - record["slips"]
    screened = Screened(table, slips, choice.ordinary, extremes)
    return Dataset.of(screened, Split(part, blocks), choice, encoder, request)
