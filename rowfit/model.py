"""A finished model: from raw rows to predictions with intervals, and to and from a run folder."""

import os
import shutil
import warnings
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from rowfit import intervals, least_squares, outputs
from rowfit.cells import Reading
from rowfit.encoding import Encoding
from rowfit.errors import InputError, require
from rowfit.intervals import Widths
from rowfit.scaling import Scale, Standardizer
from rowfit.trend import Trend

if TYPE_CHECKING:
    from rowfit.neighbours import Neighbours

CHUNK = 4096  # rows at a time


@dataclass(frozen=True)
class Share:
    """One network's part in the prediction."""

    name: str
    weight: float
    scale: Scale  # from the network's output to the target's units
    uses_neighbours: bool


@dataclass(frozen=True)
class Model:
    """prediction = a linear model + a weighted sum of networks. A linear run has no networks."""

    encoding: Encoding
    linear: np.ndarray  # the intercept, then a slope for each feature in its own units
    scores: np.ndarray  # sizes of held-out errors, relative to `widths`
    widths: Widths | None = None
    shares: list[Share] = field(default_factory=list)
    networks: Any = None  # a tf.Module with a function for each share: -> [members, rows]
    standardizer: Standardizer | None = None
    standardize: bool = False  # whether the networks take standardized inputs, as neighbours do
    neighbours: "Neighbours | None" = None
    trend: Trend | None = None

    def predict(self, frame: pd.DataFrame, coverage: float = 0.9) -> pd.DataFrame:
        """The columns prediction, lower and upper, with the index of `frame`."""
        values, notes = self.encoding.read(frame, Reading(), with_target=False)
        for note in notes:
            if "left blank" in note:
                warnings.warn(note, stacklevel=2)
        x, _ = self.encoding.encode(values)
        return pd.DataFrame(self.predict_with_interval(x, coverage), index=frame.index)

    def predict_with_interval(
        self, x: np.ndarray, coverage: float, progress: bool = False
    ) -> dict[str, np.ndarray]:
        margin = intervals.half_width(self.scores, coverage)

        def both(rows: slice) -> np.ndarray:
            centre = self.predict_chunk(x[rows])
            width = self.widths(x[rows], centre) if self.widths else np.ones(len(centre))
            return np.column_stack([centre, margin * width])

        centre, half = in_chunks(both, len(x), progress).reshape(-1, 2).T
        return {"prediction": centre, "lower": centre - half, "upper": centre + half}

    def predict_scaled(
        self, x: np.ndarray, member: int | None = None, allowed: Any = None
    ) -> np.ndarray:
        """Predict from the scaled matrix; optionally by one member, with some neighbours hidden."""
        return in_chunks(lambda rows: self.predict_chunk(x[rows], member, allowed), len(x))

    def predict_chunk(
        self, x: np.ndarray, member: int | None = None, allowed: Any = None
    ) -> np.ndarray:
        raw = self.encoding.unscale(x)
        total = least_squares.predict(self.linear, raw)
        if not self.standardizer:
            return total
        if self.trend:
            x = self.trend.inside(x)
            total += sum(share.weight for share in self.shares) * self.trend.beyond(raw)
        z = self.standardizer.apply(x)
        near = self.neighbours.features(z, allowed) if self.neighbours else None
        inputs = z if self.standardize else x.astype(np.float32)
        for share in self.shares:
            network = getattr(self.networks, share.name)
            output = network(inputs, near) if share.uses_neighbours else network(inputs)
            each = share.scale.undo(output.numpy().astype(float))  # [members, rows]
            total += share.weight * (each.mean(axis=0) if member is None else each[member])
        return total

    def save(self, run: Path) -> None:
        arrays = {"linear": self.linear, "scores": self.scores}
        for name in ("widths", "standardizer", "neighbours", "trend"):
            if part := getattr(self, name):
                arrays |= {f"{name}.{f.name}": getattr(part, f.name) for f in fields(part)}
        np.savez(run / "model.npz", allow_pickle=False, **arrays)
        if self.shares:
            from rowfit.backend import tf

            tf.saved_model.save(self.networks, str(run / "networks"))
        record = {
            "format_version": outputs.FORMAT_VERSION,
            "shares": [asdict(share) for share in self.shares],
            "standardize": self.standardize,
            "encoding": asdict(self.encoding),
        }
        outputs.write_json(run / "model.json", record)

    @staticmethod
    def load(run: Path) -> "Model":
        record = read_record(run)
        damaged = InputError(f"The model in {run} is damaged or incomplete.")
        try:
            with np.load(run / "model.npz", allow_pickle=False) as file:
                arrays = {name: file[name][()] for name in file}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            raise damaged from None

        def part(name: str, kind: type) -> Any:
            own = {k.split(".")[1]: v for k, v in arrays.items() if k.startswith(f"{name}.")}
            return kind(**own) if own else None

        networks = neighbours = None
        if record["shares"]:  # Only now does TensorFlow have to load.
            from rowfit.backend import tf
            from rowfit.neighbours import Neighbours

            try:  # From a copy, because TensorFlow would read a [ in the run's path as a pattern.
                with TemporaryDirectory() as copy:
                    shutil.copytree(run / "networks", copy, dirs_exist_ok=True)
                    networks = tf.saved_model.load(copy)
            except (OSError, ValueError, IndexError, tf.errors.OpError):
                raise damaged from None
            neighbours = part("neighbours", Neighbours)
        return Model(
            Encoding.from_json(record["encoding"]),
            arrays["linear"],
            arrays["scores"],
            part("widths", Widths),
            [Share(**{**s, "scale": Scale(**s["scale"])}) for s in record["shares"]],
            networks,
            part("standardizer", Standardizer),
            record["standardize"],
            neighbours,
            part("trend", Trend),
        )


def read_record(run: Path) -> dict[str, Any]:
    finished = (run / "metrics.json").exists() and (run / "model.json").exists()
    require(finished, f"{run} is not the folder of a finished run.")
    return outputs.read_json(run / "model.json")


def in_chunks(
    function: Callable[[slice], np.ndarray], rows: int, progress: bool = False
) -> np.ndarray:
    """Join `function`'s results for each chunk of rows, using all cores."""
    chunks = [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]
    if len(chunks) <= 1:
        return function(chunks[0]) if chunks else np.empty(0)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        results = pool.map(function, chunks)
        if progress:  # on a terminal, once it has taken a second
            results = tqdm(results, total=len(chunks), delay=1, leave=False, disable=None)
        return np.concatenate(list(results))
