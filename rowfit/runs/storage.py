"""A Model's files: model.json, model.npz and networks/."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rowfit import files, host, records
from rowfit.errors import require
from rowfit.learn.inputs import Drift, Means, Preprocessor, Trend
from rowfit.learn.intervals import Intervals, Sizes
from rowfit.learn.neighbours import Neighbours
from rowfit.learn.predictors import Blend, Line, Team
from rowfit.learn.standardizing import Standardizer
from rowfit.learn.widening import Horizon, Twins, Widening
from rowfit.model import Model
from rowfit.prepare import encoder as encoders
from rowfit.prepare import format_1 as format_1_encoder
from rowfit.runs import format_1

SAVED_TYPES: tuple[type, ...] = (
    *encoders.SAVED_TYPES,
    Model,
    Preprocessor,
    Standardizer,
    Trend,
    Neighbours,
)
SAVED_TYPES += (Blend, Line, Team, Means, Drift, Intervals, Sizes, Widening, Horizon, Twins)
SAVED_TYPES += (format_1.SymmetricIntervals, format_1.Widths)


def save(model: Model, run: Path) -> None:
    arrays: dict[str, Any] = {}
    record = records.pack(model, arrays, "model")
    np.savez(run / "model.npz", allow_pickle=False, **arrays)
    if model.blend.teams:
        _save_networks(model.blend.teams, run / "networks")
    content = {"format_version": files.FORMAT_VERSION, "sha256": _hash(run), "model": record}
    files.write_json(run / "model.json", content)


def as_files(model: Model) -> dict[str, bytes]:
    with TemporaryDirectory() as folder:
        save(model, Path(folder))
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
            model = records.unpack(record["model"], arrays, SAVED_TYPES)
        if model.blend.teams:  # Only now does TensorFlow have to load.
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
        return records.unpack(record["model"]["encoder"], {}, SAVED_TYPES)


def _record(run: Path) -> dict[str, Any]:
    finished = (run / "metrics.json").exists() and (run / "model.json").exists()
    require(finished, f"{run} is not the folder of a finished run.")
    record = files.read_json(run / "model.json")
    require("format_version" in record, f"{run / 'model.json'} is damaged or incomplete.")
    return record


def _hash(run: Path) -> str:
    """Binds model.json to the arrays and weights that were saved with it."""
    return files.sha256(run / "model.npz", *sorted(run.glob("networks/variables/variables.*")))


def _save_networks(teams: list[Team], folder: Path) -> None:
    tf = host.import_tensorflow()
    module = tf.Module()
    module.weights = [v for team in teams for v in team.graph.get_concrete_function().variables]
    for team in teams:
        setattr(module, team.name, team.graph)
    tf.saved_model.save(module, str(folder))


def _with_networks(blend: Blend, folder: Path) -> Blend:
    tf = host.import_tensorflow()
    with TemporaryDirectory() as copy:  # TensorFlow would read a [ in the run's path as a pattern.
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        module = tf.saved_model.load(copy)
    predictors = []
    for predictor in blend.predictors:
        if isinstance(predictor, Team):
            graph = getattr(module, predictor.name)
            graph.owner = module  # A function doesn't keep its variables alive.
            predictor = replace(predictor, graph=graph)
        predictors.append(predictor)
    return replace(blend, predictors=predictors)
