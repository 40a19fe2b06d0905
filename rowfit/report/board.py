"""Writing to TensorBoard."""

import shutil
import struct
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rowfit.model.aim import RMSE, Aim
from rowfit.support import host, lazy
from rowfit.support.lazy import tf
from rowfit.support.stats import evenly
from rowfit.support.text import command, words

events = lazy.module("tensorboard.compat.proto.event_pb2")
summaries = lazy.module("tensorboard.compat.proto.summary_pb2")
records = lazy.module("tensorboard.summary.writer.record_writer")
tensors = lazy.module("tensorboard.util.tensor_util")
scalars = lazy.module("tensorboard.plugins.scalar.summary_v2")
histograms = lazy.module("tensorboard.plugins.histogram.summary_v2")
images = lazy.module("tensorboard.plugins.image.metadata")
hparams = lazy.module("tensorboard.plugins.hparams.summary_v2")

SETTLED, LEVEL_POINTS = 1e-4, 8  # a share of a cost's fall, and the points after that
MOST_POINTS, MOST_WEIGHTS = 5000, 1000  # of a curve, and of a histogram
# HParams opens on five settings, and on the scores.
FIRST = ["hidden_units", "learning_rate", "optimizer", "recipe", "steps"]
OTHERS = ["activation", "batch_size", "clip_norm", "data", "dropout", "initializer", "l2", "loss"]
OTHERS += ["bins", "members", "neighbours", "scaling", "schedule", "seed", "teams", "weight_decay"]
SCORES = {"validation_rmse": "validation RMSE", "test_rmse": "test RMSE"}
SCORES |= {"train_rmse": "training RMSE", "leave_one_out_rmse": "leave-one-out RMSE"}


class Board:
    """A run's event files. Each subfolder is a TensorBoard run, so equal tags overlay.

    TensorBoard sorts its charts by tag, so a network's other tags all sort after "rmse".
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.Lock()
        self.name = f"events.out.tfevents.{time.time():.0f}.rowfit"
        host.start_tensorflow()  # TensorBoard's plug-ins would start it without our settings.

    def event(self, subfolder: str = "", **content: Any) -> None:
        """Python opens the files, because on Windows TensorFlow can't open a non-ASCII path."""
        path = self.folder / subfolder / self.name
        new = [events.Event(wall_time=time.time(), **content)]
        with self.lock:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                new.insert(0, events.Event(wall_time=time.time(), file_version="brain.Event:2"))
            with path.open("ab") as file:
                for event in new:
                    records.RecordWriter(file).write(event.SerializeToString())

    def write(self, each: Iterable[Any], step: int, subfolder: str = "") -> None:
        merged = b"".join(summary.SerializeToString() for summary in each)
        self.event(subfolder, step=step, summary=summaries.Summary.FromString(merged))

    def tensor(self, tag: str, value: Any, about: Any) -> None:
        content = summaries.Summary.Value(tag=tag, tensor=tensors.make_tensor_proto(value))
        content.metadata.ParseFromString(about.SerializeToString())
        self.write([summaries.Summary(value=[content])], 0)

    def scalars(self, values: Mapping[str, float], step: int, subfolder: str = "") -> None:
        with np.errstate(over="ignore"):  # A diverged cost doesn't fit TensorBoard's float32.
            self.write(
                [scalars.scalar_pb(tag, value) for tag, value in values.items()], step, subfolder
            )

    def curve(self, tag: str, values: Any, steps: Any = None) -> None:
        """A whole curve at once; a very long one is thinned."""
        points = list(zip(range(len(values)) if steps is None else steps, values, strict=True))
        for step, value in evenly(points, MOST_POINTS):
            self.scalars({tag: value}, step)

    def descent(self, costs: np.ndarray) -> None:
        """TensorBoard fits its axis to the middle nine tenths of a curve's points. So the level end
        of this one gets few, or the fall would be off the chart."""
        is_falling = ~(np.abs(costs - costs[-1]) <= SETTLED * abs(costs[0] - costs[-1]))
        falling = 1 + np.flatnonzero(np.append(True, is_falling))[-1]
        level = np.geomspace(falling, len(costs), LEVEL_POINTS).round().astype(int)
        epochs = np.union1d(np.arange(falling), level - 1).clip(None, len(costs) - 1)
        self.curve("cost J", costs[epochs], epochs.tolist())

    def histograms(self, values: Mapping[str, np.ndarray], step: int, subfolder: str) -> None:
        samples = {tag: v.ravel()[:: v.size // MOST_WEIGHTS | 1] for tag, v in values.items()}
        self.write([histograms.histogram_pb(tag, v) for tag, v in samples.items()], step, subfolder)

    def graph(self, function: Any, *inputs: Any) -> None:
        traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
        self.event(graph_def=traced.graph.as_graph_def().SerializeToString())

    def settings(self, values: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        """One row of the HParams table, which takes only plain values."""
        values = {k: v.name if isinstance(v, Path) else v for k, v in values.items()}
        plain = {k: v if isinstance(v, bool | int | float) else words(v) for k, v in values.items()}
        trial = f"{self.folder.parent.name}/{self.folder.name}"  # or equal settings would be merged
        self.write([hparams.hparams_pb(plain, trial_id=trial)], 0)
        known = {f"scores/{name}": score for name, score in scores.items() if np.isfinite(score)}
        self.scalars(known, 0)

    def columns(self) -> None:
        """Without this, HParams would open on whichever settings and curves sort first."""
        settings = [  # It shows those that "differ".
            hparams.api_pb2.HParamInfo(name=name, differs=name in FIRST) for name in FIRST + OTHERS
        ]
        scores = [
            hparams.Metric(f"scores/{k}", display_name=v).as_proto() for k, v in SCORES.items()
        ]
        experiment = hparams.api_pb2.Experiment(hparam_infos=settings, metric_infos=scores)
        content = hparams.plugin_data_pb2.HParamsPluginData(experiment=experiment)
        self.tensor(
            hparams.metadata.EXPERIMENT_TAG, 0, hparams.metadata.create_summary_metadata(content)
        )

    def picture(self, path: Path) -> None:
        png = path.read_bytes()
        width, height = (b"%d" % side for side in struct.unpack(">II", png[16:24]))  # its header
        self.tensor(
            f"summary/{path.stem}", [width, height, png], images.create_summary_metadata("", "")
        )


def curve_tags(aim: Aim) -> dict[str, Aim]:
    """Every network has "rmse". One that aims at something else has that curve too."""
    return {"rmse": RMSE} | ({} if aim.is_rmse else {f"score/{aim.name}": aim})


def invitation(logdir: Path) -> str:
    """The command that opens TensorBoard, also where the environment has not been activated."""
    ours = shutil.which("tensorboard", path=Path(sys.executable).parent)
    program = ours if ours and ours != shutil.which("tensorboard") else "tensorboard"
    return f"To see the curves:\n  {command(program, '--logdir', logdir)}"
