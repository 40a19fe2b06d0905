"""Watching networks train: their curves, their best weights, and divergence."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rowfit import host
from rowfit.backend import tf
from rowfit.errors import Diverged
from rowfit.learn import loop
from rowfit.learn.examples import Examples
from rowfit.learn.folds import sample
from rowfit.learn.predictors import Team
from rowfit.least_squares import rmse
from rowfit.prepare.scaling import Scale
from rowfit.text import number

T = TypeVar("T")
WATCHED = 4096  # rows that are scored at each pause
WORTH_GOING_ON = 0.1  # of the held-out RMSE
WORSE, MEMORIZING = 1.01, 0.95  # of the held-out and the training RMSE at the best pause
CHUNK = 1024  # rows at a time
HOPELESS = 100  # times the first loss, and times the target's σ


class History:
    """A team in training, and how it stood at each pause."""

    def __init__(
        self,
        name: str,
        network: Any,  # improving.Network
        example: list[np.ndarray],  # its arguments, for a few rows
        scale: Scale,
        examples: Examples,
        uses_neighbours: bool,
        jit: bool,
    ) -> None:
        # Tracing finds every variable, also those of a layer that is just a function.
        signature = [tf.TensorSpec((*[None] * (a.ndim - 1), a.shape[-1])) for a in example]
        graph = tf.function(lambda *inputs: network(*inputs), signature, autograph=False)
        traced = graph.get_concrete_function()
        self.variables, self.weights = list(traced.variables), list(traced.trainable_variables)
        self.network, self.examples = network, examples
        self.team = self.quick = Team(name, scale, uses_neighbours, graph)
        if jit:
            self.quick = replace(self.team, graph=loop.compiled(network.__call__, jit))

        is_validation = examples.folds.is_validation  # Progress is measured on some of each side.
        sides = [sample(side, WATCHED // 2) for side in (is_validation, ~is_validation)]
        self.watched = np.concatenate(sides)
        self.steps: list[int] = []  # These five have an entry for each pause.
        self.rates: list[float] = []
        self.loss: list[float] = []
        self.train_rmse: list[float] = []
        self.validation_rmse: list[float] = []
        self.errors = np.empty((2, 0))  # of the watched rows at the last pause: fitted, held out
        self.finished = False
        self.kept = -1  # the pause whose weights the network ends with
        self._first_loss: float | None = None
        self._best_errors = np.empty(0)
        self._best: list[np.ndarray] = []

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """[members, rows]. All chunks have one size, so that XLA compiles only once."""
        size = math.ceil(len(self.watched) / math.ceil(len(self.watched) / CHUNK))
        chunks = np.resize(rows, (-(-len(rows) // size), size))
        each = [self.quick.predict(self.examples.inputs.take(chunk)) for chunk in chunks]
        return np.concatenate(each, axis=1)[:, : len(rows)]

    def record(self, pause: loop.Pause, rate: float) -> None:
        """Score the network, and remember its weights if they are the best so far."""
        y = self.examples.y[self.watched]
        with np.errstate(all="ignore"):
            each = self.predict(self.watched)
            self.errors = np.stack(self.examples.folds.by_role(each, self.watched)) - y
            fitted, held = (rmse(errors[~np.isnan(errors)]) for errors in self.errors)
        first = self._first_loss = self._first_loss or float(pause.costs[0])
        hopeless = np.median(pause.costs) > HOPELESS * first and fitted > HOPELESS * y.std()
        if hopeless or not np.isfinite(each).all():
            raise Diverged(
                f"Training diverged by step {pause.step:,}: the loss went from {number(first)} to "
                f"{pause.costs[-1]:.3g}."
            )
        if held <= min(self.validation_rmse, default=np.inf):
            self._best = [variable.numpy() for variable in self.variables]
            self._best_errors = self.errors[1]
        self.steps.append(pause.step)
        self.rates.append(rate)
        self.loss.append(float(pause.costs.mean(dtype=float)))
        self.train_rmse.append(fitted)
        self.validation_rmse.append(held)

    def has_settled(self, ends: Sequence[int]) -> bool:
        """Whether a round has just ended, and was the last or gained little in its second half."""
        if (end := self.steps[-1]) not in ends:
            return False
        halfway = (end + [0, *ends][ends.index(end)]) / 2
        earlier = self.validation_rmse[: max(1, sum(step <= halfway for step in self.steps))]
        return end == ends[-1] or min(self.validation_rmse) > (1 - WORTH_GOING_ON) * min(earlier)

    def is_overfitting(self, patience: float, steps: int) -> bool:
        """Whether, for that share of the first round, only the training rows have got better."""
        since = int(np.searchsorted(self.steps, self.steps[-1] - patience * steps, "right"))
        if not (patience and since and self.steps[-1] < steps):
            return False
        best = int(np.argmin(self.validation_rmse))
        is_worse = min(self.validation_rmse[since:]) > WORSE * self.validation_rmse[best]
        return is_worse and self.train_rmse[-1] < MEMORIZING * self.train_rmse[best]

    def go_back_to_best(self) -> None:
        gains = (self.errors[1] ** 2 - self._best_errors**2)[~np.isnan(self._best_errors)]
        is_a_sample = len(self.watched) < len(self.examples.y)
        if is_a_sample and gains.mean() < 2 * gains.std() / len(gains) ** 0.5:
            return  # These rows can't tell the two apart, and the last weights have learned more.
        self.kept = len(self.steps) - 1 - int(np.argmin(self.validation_rmse[::-1]))
        for variable, value in zip(self.variables, self._best, strict=True):
            variable.assign(value)


def side_by_side(jobs: Sequence[Callable[[], T]], stop: threading.Event) -> list[T]:
    """Train each team in a thread. TensorFlow releases Python's lock while it works."""

    def run(job: Callable[[], T]) -> T:  # The program may have started TensorFlow with a GPU.
        with nullcontext() if host.wants_gpu() else tf.device("CPU"):
            return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(run, job) for job in jobs]
        try:
            while wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION).not_done:
                for future in filter(Future.done, futures):
                    future.result()  # If one team has failed, raise its error now.
        except BaseException:
            stop.set()
            raise
    return [future.result() for future in futures]
