"""A Dataset's files: scaled.csv to look at, the raw columns, and what was made of them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rowfit import files, records
from rowfit.errors import require
from rowfit.prepare import encoder, old_tables
from rowfit.prepare.choosing import Choice
from rowfit.prepare.dataset import Dataset, Slips
from rowfit.prepare.request import Request
from rowfit.prepare.screening import Extreme
from rowfit.prepare.split import PARTS, Split
from rowfit.table import Table
from rowfit.table.writing import write_csv

CSV, JSON, RAW = "scaled.csv", "scaled.json", "unscaled.parquet"
TAGS = encoder.TAGS | {"Choice": Choice, "Extreme": Extreme}


def exists(out: Path) -> bool:
    return (out / CSV).exists() and (out / JSON).exists()


def save(data: Dataset, out: Path, settings: dict[str, Any]) -> None:
    columns = {feature.name: data.x[:, j] for j, feature in enumerate(data.encoder.features)}
    columns[data.encoder.target] = data.y
    columns[files.free_name("split", columns)] = pa.array(PARTS).take(data.split.part)
    table = data.table
    decided = {"scaling": data.encoder, "choice": data.choice, "extremes": data.extremes}
    decided |= {"kinds": table.kinds, "readings": table.readings, "line_word": table.line_word}
    record = {name: records.pack(value, {}, TAGS) for name, value in decided.items()}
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
    table, splits = data.table.append(data.slips.table), (data.split, data.slips.split)
    columns = dict(table.values)
    columns[files.free_name("line", columns)] = table.lines
    columns[files.free_name("part", columns)] = np.concatenate([own.part for own in splits])
    columns[files.free_name("block", columns)] = np.concatenate([own.blocks for own in splits])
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
            return old_tables.load(out / CSV, record, request, mismatch)
    require((out / RAW).exists(), f"{out / RAW} is missing. Run normalize.py again.")
    require(record.get("sha256") == files.sha256(out / CSV, out / RAW), mismatch)
    with files.unless_damaged(out / JSON), (out / RAW).open("rb") as file:
        names = "scaling", "choice", "extremes", "kinds", "readings"
        scaling, choice, extremes, *about = (records.unpack(record[n], {}, TAGS) for n in names)
        raw = parquet.ParquetFile(file).read()
        *columns, lines, part, blocks = (np.array(column) for column in raw.columns)
        values = dict(zip(raw.column_names, columns, strict=False))
        table = Table(values, about[0], about[1], [], lines, record["line_word"])
        rows, end = Split(part, blocks), len(lines) - record["slips"]
    fitted, slips = slice(0, end), slice(end, None)
    data = Dataset.of(table.take(fitted), choice, rows.take(fitted), scaling, request)
    return replace(data, slips=Slips(table.take(slips), rows.take(slips)), extremes=extremes)
