"""A Dataset's two files: scaled.csv and scaled.json."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from rowfit import files, records
from rowfit.errors import InputError, require
from rowfit.prepare import format_1
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import SAVED_TYPES
from rowfit.prepare.request import Request
from rowfit.prepare.screening import Extreme
from rowfit.prepare.split import PARTS, Split
from rowfit.table.writing import write_csv

CSV, JSON = "scaled.csv", "scaled.json"
LONGEST_ROW = 1 << 24  # bytes


def exists(out: Path) -> bool:
    return (out / CSV).exists() and (out / JSON).exists()


def save(data: Dataset, out: Path, settings: dict[str, Any]) -> None:
    columns = {feature.name: data.x[:, j] for j, feature in enumerate(data.encoder.features)}
    columns[data.encoder.target] = data.y
    columns[files.free_name("split", columns)] = pa.array(PARTS).take(data.split.part)
    jumps = np.flatnonzero(np.diff(data.lines, prepend=-2) != 1)
    record = {
        "format_version": files.FORMAT_VERSION,
        "settings": settings,
        "source_sha256": _source_hash(settings),
        "scaling": records.pack(data.encoder, {}),
        "extremes": records.pack(data.extremes, {}),
        "blocks": (data.split.blocks + ord("a")).astype(np.uint8).tobytes().decode(),
        # Only the rows that don't follow on from the last, each with its line
        "lines": np.column_stack([jumps, data.lines[jumps]]),
        "line_word": data.line_word,
    }
    with files.whole(out / CSV) as scratch:
        write_csv(scratch, columns)
        record["csv_sha256"] = files.sha256(scratch)  # Should only one be replaced, it shows.
    files.write_json(out / JSON, record)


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


def needs_source(data: Dataset, out: Path) -> bool:
    """Whether the source has dates or labels that scaled.csv lost, and would give the same rows."""
    request, kinds = data.request, set(data.encoder.kinds.values())
    is_lossy = request.time_column or request.group_column or kinds != {"number"}
    is_there = all(path.exists() for path in (request.data, request.test_data) if path)
    return bool(is_lossy and is_there and files.read_json(out / JSON)["format_version"] > 1)


def _source_hash(settings: dict[str, Any]) -> str:
    return files.sha256(*filter(None, (settings["data"], settings["test_data"])))


def load(out: Path, request: Request) -> Dataset:
    record = files.read_json(out / JSON)
    with files.unless_damaged(out / JSON):
        if record["format_version"] == 1:
            encoder = format_1.encoder(record["scaling"])
        else:
            encoder = records.unpack(record["scaling"], {}, SAVED_TYPES)
        blocks = np.frombuffer(record["blocks"].encode(), np.uint8).astype(int) - ord("a")
        extremes = records.unpack(record.get("extremes", []), {}, [Extreme])
        jumps, lines = np.transpose(record.get("lines", [[0, 2]]))
        places = np.arange(len(blocks))
        lines = places + (lines - jumps)[jumps.searchsorted(places, "right") - 1]
    mismatch = f"{out / CSV} no longer matches {JSON}. Run normalize.py again."
    is_bound = record["format_version"] > 1
    require(not is_bound or record.get("csv_sha256") == files.sha256(out / CSV), mismatch)
    try:
        rows = pyarrow.csv.read_csv(  # pandas 2 would round the last digit.
            out / CSV,
            pyarrow.csv.ReadOptions(block_size=LONGEST_ROW),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
        ).to_pandas()
        matrix = rows.iloc[:, :-1].to_numpy(float)
    except ValueError:
        raise InputError(mismatch) from None
    part = pd.Index(PARTS).get_indexer(rows.iloc[:, -1])
    fits = matrix.shape == (len(blocks), len(encoder.features) + 1)
    require(fits and np.isfinite(matrix).all() and (part >= 0).all(), mismatch)
    x, y, word = matrix[:, :-1], matrix[:, -1], record.get("line_word", f"{CSV} line")
    return Dataset(x, y, Split(part, blocks), encoder, request, lines, word, extremes=extremes)
