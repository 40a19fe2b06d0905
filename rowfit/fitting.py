"""Watching networks train: their curves, their best weights, and divergence."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rowfit.backend import tf
from rowfit.errors import Diverged
from rowfit.folds import Folds
from rowfit.least_squares import rmse
from rowfit.neighbours import Neighbours
from rowfit.scaling import Scale
from rowfit.tables import number


@dataclass
class Team:
    """One network with its members, and what happened while it trained."""

    name: str
    network: Any
    scale: Scale  # from the target's units to the network's output
    inputs: list[np.ndarray]  # the network's arguments, for every row of the folds
    neighbours: Neighbours | None
    learning_rate: Callable[[int], Any]
    jit: bool
    steps: list[int] = field(default_factory=list)  # these four have an entry for each pause
    loss: list[float] = field(default_factory=list)
    train_rmse: list[float] = field(default_factory=list)
    validation_rmse: list[float] = field(default_factory=list)
    kept: int = -1  # the pause whose weights the network ended with

    def __post_init__(self) -> None:
        self.forward = tf.function(self.network.__call__, jit_compile=self.jit, autograph=False)

    def predict(self, folds: Folds, rows: np.ndarray) -> np.ndarray:
        """[members, rows] in the target's units. All chunks have one size, to be compiled once."""
        chunk = min(1024, len(folds.watched))
        padded = np.resize(rows, (-(-len(rows) // chunk), chunk))
        outputs = [self.forward(*(part[some] for part in self.inputs)) for some in padded]
        each = np.concatenate(outputs, axis=1, dtype=float)[:, : len(rows)]
        return self.scale.undo(each) + folds.beyond[rows]


def watch(
    team: Team,
    training: Iterator[tuple[int, np.ndarray]],
    folds: Folds,
    keep_best: bool,
    stop: threading.Event,
    on_pause: Callable[[Team], None] | None,
) -> None:
    """Run the loop to its end, scoring the network at each pause."""
    rows, variables = folds.watched, team.network.trainable_variables
    y, best, first_loss = folds.y[rows], None, None
    for step, losses in training:
        first_loss = losses[0] if first_loss is None else first_loss
        with np.errstate(all="ignore"):
            each = team.predict(folds, rows)
            scores = [rmse((p - y)[~np.isnan(p)]) for p in folds.by_role(each, rows)]
        team.steps.append(step)
        team.loss.append(float(losses.mean(dtype=float)))
        team.train_rmse.append(scores[0])
        team.validation_rmse.append(scores[1])
        hopeless = np.median(losses) > 100 * first_loss and scores[0] > 100 * y.std()
        if hopeless or not np.isfinite(each).all():
            raise Diverged(
                f"Training diverged by step {step:,}: the loss went from {number(first_loss)} to "
                f"{losses[-1]:.3g}."
            )
        if on_pause:
            on_pause(team)
        if keep_best and scores[1] <= min(team.validation_rmse):
            team.kept, best = len(team.steps) - 1, [variable.numpy() for variable in variables]
        if stop.is_set():
            break
    for variable, value in zip(variables, best or [], strict=False):
        variable.assign(value)


def side_by_side(jobs: Sequence[Callable[[], Team]], stop: threading.Event) -> list[Team]:
    """Train each team in a thread. TensorFlow releases Python's lock while it works."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(job) for job in jobs]
        try:
            while wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION).not_done:
                for future in filter(Future.done, futures):
                    future.result()  # If one team has failed, raise its error now.
        except BaseException:
            stop.set()
            raise
    return [future.result() for future in futures]
