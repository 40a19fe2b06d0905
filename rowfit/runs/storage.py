"""A Model's files: model.json, model.npz and networks/."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rowfit.errors import require
from rowfit.model.blend import Blend, Team
from rowfit.model.model import Model
from rowfit.prepare.encoder import Encoder
from rowfit.runs import networks, old_formats, records
from rowfit.support import files


def save(model: Model, run: Path) -> None:
    arrays: dict[str, Any] = {}
    record = records.pack(model, arrays, "model")
    np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
    (run / "model.npz").write_bytes(archive.getbuffer())
    if model.blend.teams:
        networks.save({team.name: team.graph for team in model.blend.teams}, run / "networks")
    content = {"format_version": files.FORMAT_VERSION, "sha256": _hash(run), "model": record}
    files.write_json(run / "model.json", content)


def load(run: Path) -> Model:
    record = _record(run)
    version = record["format_version"]
    with files.unless_damaged(run):
        if version > 1:
            require(record["sha256"] == _hash(run), f"The files in {run} are not those of one run.")
        with np.load(run / "model.npz", allow_pickle=False) as file:
            arrays = dict(file)
        if version == 1:
            model = old_formats.model_1(record, arrays)
        elif version == 2:
            model = old_formats.model_2(record["model"], arrays)
        else:
            model = records.unpack(record["model"], arrays)
        if model.blend.teams:
            model = replace(model, blend=_with_networks(model.blend, run / "networks"))
        if version == 1:  # It has no hash, so see whether its parts fit.
            model.unlimited(model.background)
    return model


def encoder_of(run: Path) -> Encoder:
    """Which columns a run needs, without loading its model."""
    record = _record(run)
    with files.unless_damaged(run / "model.json"):
        if record["format_version"] == 1:
            return old_formats.encoder_1(record["encoding"])
        return records.unpack(record["model"]["encoder"], {})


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
