"""A table ready for training, and its two files: scaled.csv and scaled.json."""

import hashlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rowfit import outputs, splits
from rowfit.cells import Reading
from rowfit.encoding import Encoding
from rowfit.errors import InputError, require
from rowfit.reading import read_table


@dataclass(frozen=True)
class Dataset:
    x: np.ndarray  # [rows, features], scaled
    y: np.ndarray  # [rows], in the target's own units
    part: np.ndarray  # [rows]: splits.TRAIN, VALIDATION or TEST
    blocks: np.ndarray  # [rows]: see splits.py
    encoding: Encoding
    settings: dict[str, Any]  # those of normalize.py that made it
    seconds: float = 0.0  # how long splitting and scaling took

    @property
    def train(self) -> np.ndarray:
        return self.part == splits.TRAIN

    @property
    def validation(self) -> np.ndarray:
        return self.part == splits.VALIDATION

    @property
    def test(self) -> np.ndarray:
        return self.part == splits.TEST

    @property
    def in_time(self) -> bool:
        return self.settings["time_column"] is not None

    def check_for_network(self) -> None:
        require(
            self.train.sum() >= 5 and self.validation.sum() >= 2,
            f"A network needs at least 5 training and 2 validation rows, and this split leaves "
            f"{self.train.sum()} and {self.validation.sum()}: too few. Try train_linear.py, or "
            "another --validation-size.",
        )

    def summary(self) -> str:
        sizes = zip(np.bincount(self.part, minlength=3), splits.PARTS, strict=True)
        rows = ", ".join(f"{size:,} {part}" for size, part in sizes if size)
        return (
            f"{Path(self.settings['data']).name}: predicting {self.encoding.target} "
            f"from {len(self.encoding.columns)} column(s). Rows: {rows}."
        )


def add_test_rows(data: Dataset, path: Path, encoding: str, flags: Reading) -> Dataset:
    table = read_table(path, encoding, names=data.encoding.expected_names)
    try:
        values, notes = data.encoding.read(table.cells, flags, table.separator)
        require(data.encoding.target in values, f"There is no column {data.encoding.target!r}.")
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    y = values[data.encoding.target]
    known = ~np.isnan(y)
    require(known.any(), f"No row of {path} has a target.")
    notes += [] if known.all() else [f"Left out {(~known).sum():,} row(s) with no target."]
    for note in table.notes + notes:
        print(f"{path.name}: {note}")
    return replace(
        data,
        x=np.concatenate([data.x, data.encoding.encode(values)[0][known]]),
        y=np.append(data.y, y[known]),
        part=np.append(data.part, np.full(known.sum(), splits.TEST)),
        blocks=np.append(data.blocks, np.full(known.sum(), -1)),
    )


def source_changed(record: dict[str, Any]) -> bool:
    try:
        return bool(source_hash(record["settings"]) != record["source_sha256"])
    except FileNotFoundError:  # The scaled table is complete without it.
        return False


def source_hash(settings: dict[str, Any]) -> str:
    digest = hashlib.sha256()
    for path in filter(None, (settings["data"], settings["test_data"])):
        with Path(path).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def save(data: Dataset, out: Path) -> None:
    columns = {f.name: data.x[:, j] for j, f in enumerate(data.encoding.features)}
    columns[data.encoding.target] = data.y
    columns[outputs.free_name("split", columns)] = pa.array(splits.PARTS).take(data.part)
    record = {
        "format_version": outputs.FORMAT_VERSION,
        "settings": data.settings,
        "source_sha256": source_hash(data.settings),
        "scaling": asdict(data.encoding),
        "blocks": (data.blocks + ord("a")).astype(np.uint8).tobytes().decode(),  # a letter a row
    }
    with outputs.whole(out / "scaled.csv") as scratch:
        outputs.write_csv(scratch, columns)
        outputs.write_json(out / "scaled.json", record)


def read_record(out: Path) -> dict[str, Any]:
    """scaled.json, with the settings turned back into tuples and paths."""
    record = outputs.read_json(out / "scaled.json")
    for name, value in record["settings"].items():
        if isinstance(value, list):
            record["settings"][name] = tuple(value)
        elif value and name in ("data", "test_data"):
            record["settings"][name] = Path(value)
    return record


def load(out: Path, record: dict[str, Any]) -> Dataset:
    encoding = Encoding.from_json(record["scaling"])
    blocks = np.frombuffer(record["blocks"].encode(), np.uint8).astype(int) - ord("a")
    damaged = f"{out / 'scaled.csv'} no longer matches scaled.json. Run normalize.py again."
    try:
        table = pd.read_csv(out / "scaled.csv")
        matrix = table.iloc[:, :-1].to_numpy(float)
    except ValueError:
        raise InputError(damaged) from None
    part = pd.Index(splits.PARTS).get_indexer(table.iloc[:, -1])
    fits = matrix.shape == (len(blocks), len(encoding.features) + 1)
    require(fits and np.isfinite(matrix).all() and (part >= 0).all(), damaged)
    return Dataset(matrix[:, :-1], matrix[:, -1], part, blocks, encoding, record["settings"])
