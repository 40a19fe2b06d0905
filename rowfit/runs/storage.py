"""A Model's files: model.json, model.npz and networks/."""

import io
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rowfit import files, records
from rowfit.errors import require
from rowfit.learn.differences import Differences
from rowfit.learn.inputs import Drift, Means, Preprocessor, Trend
from rowfit.learn.intervals import Intervals, Sizes
from rowfit.learn.neighbours import Neighbours
from rowfit.learn.predictors import Blend, Line, Team
from rowfit.learn.standardizing import Standardizer
from rowfit.learn.widening import Horizon, Twins, Widening
from rowfit.model import Model, StoredRows
from rowfit.prepare import encoder as encoders
from rowfit.prepare import format_1 as format_1_encoder
from rowfit.runs import format_1, networks

# The tags are part of the stored format, so they stay when a class gets another name.
TAGS = encoders.TAGS | {"Model": Model, "StoredRows": StoredRows, "Preprocessor": Preprocessor}
TAGS |= {"Standardizer": Standardizer, "Trend": Trend, "Neighbours": Neighbours, "Means": Means}
TAGS |= {"Differences": Differences, "Blend": Blend, "Line": Line, "Team": Team, "Drift": Drift}
TAGS |= {"Intervals": Intervals, "Sizes": Sizes, "Widening": Widening, "Horizon": Horizon}
TAGS |= {"Twins": Twins, "SymmetricIntervals": format_1.SymmetricIntervals}
TAGS |= {"Widths": format_1.Widths}


def save(model: Model, run: Path, export: bool = True) -> None:
    arrays: dict[str, Any] = {}
    record = records.pack(model, arrays, TAGS, "model")
    np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
    (run / "model.npz").write_bytes(archive.getbuffer())
    if model.blend.teams:
        networks.save({t.name: t.graph for t in model.blend.teams}, run / "networks", export)
    content = {"format_version": files.FORMAT_VERSION, "sha256": _hash(run), "model": record}
    files.write_json(run / "model.json", content)


def as_files(model: Model) -> dict[str, bytes]:
    with TemporaryDirectory() as folder:
        save(model, Path(folder), export=False)  # A copy must agree to the last digit.
        paths = [path for path in Path(folder).rglob("*") if path.is_file()]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def from_files(contents: dict[str, bytes]) -> Model:
    with TemporaryDirectory() as folder:
        for name, content in contents.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return _open(Path(folder), files.read_json(Path(folder, "model.json")))


def load(run: Path) -> Model:
    return _open(run, _record(run))


def _open(run: Path, record: dict[str, Any]) -> Model:
    with files.unless_damaged(run):
        with np.load(run / "model.npz", allow_pickle=False) as file:
            arrays = dict(file)
        if record["format_version"] == 1:
            model = format_1.model(record, arrays)
        else:
            require(record["sha256"] == _hash(run), f"The files in {run} are not those of one run.")
            model = records.unpack(record["model"], arrays, TAGS)
        if model.blend.teams:
            model = replace(model, blend=_with_networks(model.blend, run / "networks"))
        if record["format_version"] == 1:  # It has no hash, so see whether its parts fit.
            model.predict_scaled(np.zeros((1, len(model.encoder.features))))
    return model


def encoder_of(run: Path) -> encoders.Encoder:
    """Which columns a run needs, without loading its model."""
    record = _record(run)
    with files.unless_damaged(run / "model.json"):
        if record["format_version"] == 1:
            return format_1_encoder.encoder(record["encoding"])
        return records.unpack(record["model"]["encoder"], {}, TAGS)


def require_finished(run: Path) -> None:
    finished = (run / "metrics.json").exists() and (run / "model.json").exists()
    require(finished, f"{run} is not the folder of a finished run.")


def _record(run: Path) -> dict[str, Any]:
    require_finished(run)
    record = files.read_json(run / "model.json")
    require("format_version" in record, f"{run / 'model.json'} is damaged or incomplete.")
    return record


def _hash(run: Path) -> str:
    """Binds model.json to the arrays and weights that were saved with it."""
    # A Mac leaves a hidden ._NAME beside each file that it copies to another kind of disk.
    weights = *run.glob("networks/[!.]*.onnx"), *run.glob("networks/variables/variables.*")
    return files.sha256(run / "model.npz", *sorted(weights))


def _with_networks(blend: Blend, folder: Path) -> Blend:
    graphs = networks.load([team.name for team in blend.teams], folder)
    each = (
        replace(p, graph=graphs[p.name]) if isinstance(p, Team) else p for p in blend.predictors
    )
    return replace(blend, predictors=list(each))
