"""Writing to TensorBoard."""

import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rowfit.backend import tf  # isort: skip (it has to load before TensorBoard's plug-ins do)

import numpy as np
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.plugins.image.metadata import create_summary_metadata
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tqdm import tqdm

from rowfit.command import quote
from rowfit.tables import number

if TYPE_CHECKING:
    from rowfit.fitting import Team


class Board:
    """A run's event files. Each subfolder is a TensorBoard run, so equal tags overlay."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, threading.Lock()
        self.writers: dict[str, Any] = {}

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        for writer in self.writers.values():
            writer.close()

    def writer(self, subfolder: str = "") -> Any:
        with self.lock:
            if subfolder not in self.writers:
                path = str(self.folder / subfolder)
                # Without a queue, TensorBoard shows each point as soon as it is written.
                self.writers[subfolder] = tf.summary.create_file_writer(path, max_queue=0)
            return self.writers[subfolder].as_default()

    def write(self, summaries: Iterable[Any], step: int, subfolder: str = "") -> None:
        """Summaries that NumPy made, in one call: far quicker than a tf.summary call for each."""
        with self.writer(subfolder):
            merged = b"".join(summary.SerializeToString() for summary in summaries)
            tf.summary.experimental.write_raw_pb(merged, step)

    def scalars(self, values: Mapping[str, float], step: int, subfolder: str = "") -> None:
        with np.errstate(over="ignore"):  # A diverged cost doesn't fit TensorBoard's float32.
            self.write([scalar_pb(tag, value) for tag, value in values.items()], step, subfolder)

    def curve(self, tag: str, values: Any, steps: Any = None) -> None:
        """A whole curve at once; a very long one is thinned."""
        points = list(zip(range(len(values)) if steps is None else steps, values, strict=True))
        for step, value in points[:: 1 + len(points) // 5000]:
            self.scalars({tag: value}, step)

    @contextmanager
    def progress(self, steps: int) -> Iterator[Callable[["Team"], None]]:
        """A function to call at each pause. It logs, and moves a bar if there is a terminal."""
        with tqdm(total=steps, unit="step", leave=False, disable=None) as bar:

            def on_pause(team: "Team") -> None:
                self.pause(team)
                bar.set_postfix_str(f"held-out RMSE {number(team.validation_rmse[-1])}", False)
                bar.update(team.steps[-1] - [0, *team.steps][-2])

            yield on_pause

    def pause(self, team: "Team") -> None:
        """Where a network's training stands."""
        step, tag = team.steps[-1], "{}" if team.name == "plain" else "{}/" + team.name
        rate = float(team.learning_rate(step - 1))
        values = {"rmse": team.train_rmse[-1], "loss": team.loss[-1], "learning_rate": rate}
        self.scalars({tag.format(name): value for name, value in values.items()}, step, "train")
        self.scalars({tag.format("rmse"): team.validation_rmse[-1]}, step, "validation")
        if len(team.steps) % 2 and len(team.steps) > 1:
            return  # Histograms cost the most, so they skip every other pause.
        weights = {v.name.removesuffix(":0"): v.numpy().ravel() for v in team.network.variables}
        samples = {f"{team.name}/{name}": w[:: len(w) // 1000 | 1] for name, w in weights.items()}
        self.write([histogram_pb(name, w) for name, w in samples.items()], step, "train")

    def graph(self, function: Any, *inputs: Any) -> None:
        traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
        with self.writer():
            tf.summary.graph(traced.graph)

    def settings(self, values: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        """One row of the HParams table, which takes only plain values."""
        values = {k: v.name if isinstance(v, Path) else v for k, v in values.items()}
        plain = {k: v if isinstance(v, bool | int | float) else str(v) for k, v in values.items()}
        trial = f"{self.folder.parent.name}/{self.folder.name}"  # or equal settings would be merged
        self.write([hparams.hparams_pb(plain, trial_id=trial)], 0)
        known = {f"scores/{name}": score for name, score in scores.items() if np.isfinite(score)}
        self.scalars(known, 0)

    def picture(self, path: Path) -> None:
        png = path.read_bytes()
        width, height = (str(int.from_bytes(png[at : at + 4])) for at in (16, 20))  # PNG's header
        with self.writer():
            tf.summary.write(path.stem, [width, height, png], 0, create_summary_metadata("", ""))


def invitation(logdir: Path) -> str:
    """The command that opens TensorBoard, also where the environment has not been activated."""
    ours = shutil.which("tensorboard", path=Path(sys.executable).parent)
    program = quote(ours) if ours and ours != shutil.which("tensorboard") else "tensorboard"
    return f"To see the curves:\n  {program} --logdir {quote(logdir)}"
