"""Watching a team train: its curves, when to stop, its best weights, and divergence."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rowfit.errors import Diverged
from rowfit.model.aim import RMSE, Aim
from rowfit.model.blend import Team
from rowfit.model.inputs import Inputs
from rowfit.support.lazy import tf
from rowfit.support.stats import sample
from rowfit.support.text import number
from rowfit.train import loop
from rowfit.train.plans import Plan
from rowfit.train.training_set import TrainingSet

LONGER = 3  # each round, than the one before
WATCHED = 2048  # held-out rows that are scored at each pause
WORTH_GOING_ON = 0.1  # of the held-out score
WORSE, MEMORIZING = 1.01, 0.95  # of the held-out and the training score at the best pause
CHUNK = 1024  # rows at a time, so that the learned curves stay in the CPU's cache
HOPELESS = 100  # times the first loss, and times the target's σ


class History:
    """A team in training, and how it stood at each pause."""

    def __init__(self, name: str, plan: Plan, network: Any, training: TrainingSet) -> None:
        self.plan, self.network, self.training = plan, network, training
        # The step at which each round ends. As a rule there is one.
        self.ends = np.cumsum([plan.steps * LONGER**n for n in range(plan.rounds)]).tolist()

        # Tracing finds every variable, also those of a layer that is just a function.
        shapes = [(*[None] * (part.ndim - 1), part.shape[-1]) for part in network.first_rows]
        signature = [tf.TensorSpec(shape) for shape in shapes]
        graph = tf.function(lambda *inputs: network(*inputs), signature, autograph=False)
        traced = graph.get_concrete_function()
        # It lists them in an order that changes, and sums over them would then round differently.
        first_use = [id(handle) for handle in traced.captured_inputs]
        self.variables = sorted(traced.variables, key=lambda v: first_use.index(id(v.handle)))
        self.weights = [variable for variable in self.variables if variable.trainable]

        scale = training.target_scale(plan)
        self.team = Team(name, scale, plan.neighbours > 0, graph)

        # Progress is measured on some validation rows and some training rows.
        sides = ~training.train, training.train
        each = WATCHED // 2 if training.folds.rotating else WATCHED  # With folds, all are held out.
        self.watched = np.concatenate([sample(side, each) for side in sides])
        self._watched_chunks = list(self._chunks(self.watched))
        self.steps: list[int] = []  # These six have an entry for each pause.
        self.rates: list[float] = []
        self.loss: list[float] = []
        self.train_score: list[float] = []
        self.validation_score: list[float] = []
        self.validation_rmse: list[float] = []  # whatever the run aims at
        self.predictions = np.empty((2, 0))  # of the watched rows, last time: fitted, held out
        self.finished = False
        self.kept = -1  # the pause whose weights the network ends with
        self._first_loss: float | None = None
        self._best_predictions = np.empty(0)
        self._best: list[np.ndarray] = []

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """[members, rows]"""
        return self._predict(self._chunks(rows))[:, : len(rows)]

    def _chunks(self, rows: np.ndarray) -> Iterator[Inputs]:
        """All have one size, as TensorFlow prepares its products anew for each."""
        count = math.ceil(len(self.watched) / CHUNK) if self.plan.bins else 1
        size = math.ceil(len(self.watched) / count)
        return map(self.training.inputs.take, np.resize(rows, (math.ceil(len(rows) / size), size)))

    def _predict(self, chunks: Iterable[Inputs]) -> np.ndarray:
        return np.concatenate([self.team.predict(chunk) for chunk in chunks], axis=1)

    def record(self, pause: loop.Pause, rate: float) -> None:
        """Score the network, and remember its weights if they are the best so far."""
        y = self.training.y[self.watched]
        with np.errstate(all="ignore"):
            each = self._predict(self._watched_chunks)[:, : len(y)]
            self.predictions = np.stack(self.training.folds.by_role(each, self.watched))
            fitted, held = self.scores(self.predictions)
            fitted_rmse, held_rmse = self.scores(self.predictions, RMSE)
        first = self._first_loss = self._first_loss or float(pause.costs[0])
        hopeless = np.median(pause.costs) > HOPELESS * first and fitted_rmse > HOPELESS * y.std()
        if hopeless or not np.isfinite(each).all():
            rate = self.plan.learning_rate
            raise Diverged(
                f"Training diverged by step {pause.step:,}: the loss went from {number(first)} to "
                f"{pause.costs[-1]:.3g}. The learning rate, {rate:g}, is too high for these "
                f"inputs: try --learning-rate {min(rate / 10, 0.01):g} with --scaling auto."
            )
        if held <= min(self.validation_score, default=np.inf):
            self._best = [variable.numpy() for variable in self.variables]
            self._best_predictions = self.predictions[1]
        self.steps.append(pause.step)
        self.rates.append(rate)
        self.loss.append(float(pause.costs.mean(dtype=float)))
        self.train_score.append(fitted)
        self.validation_score.append(held)
        self.validation_rmse.append(held_rmse)

    def scores(self, predictions: np.ndarray, aim: Aim | None = None) -> list[float]:
        return [self.training.score(own, self.watched, aim) for own in predictions]

    def has_settled(self) -> bool:
        """Whether a round has just ended, and was the last or gained little in its second half."""
        step = self.steps[-1]
        if step not in self.ends:
            return False
        halfway = (step + [0, *self.ends][self.ends.index(step)]) / 2
        earlier = self.validation_score[: max(1, sum(own <= halfway for own in self.steps))]
        gained_little = min(self.validation_score) > (1 - WORTH_GOING_ON) * min(earlier)
        return step == self.ends[-1] or gained_little

    def is_overfitting(self) -> bool:
        """Whether, for a share of the first round, only the training rows have got better."""
        patience, steps = self.plan.patience, self.plan.steps
        since = int(np.searchsorted(self.steps, self.steps[-1] - patience * steps, "right"))
        if not (patience and since and self.steps[-1] < steps):
            return False
        best = int(np.argmin(self.validation_score))
        is_worse = min(self.validation_score[since:]) > WORSE * self.validation_score[best]
        return is_worse and self.train_score[-1] < MEMORIZING * self.train_score[best]

    def go_back_to_best(self) -> None:
        is_held = ~np.isnan(self._best_predictions)
        rows = self.watched[is_held]
        last, best = (
            self.training.aim.losses(own[is_held], self.training.y[rows])
            for own in (self.predictions[1], self._best_predictions)
        )
        gains = (last - best) * self.training.weights[rows]
        is_a_sample = len(self.watched) < len(self.training.y)
        if is_a_sample and gains.mean() < 2 * gains.std() / len(gains) ** 0.5:
            return  # These rows can't tell the two apart, and the last weights have learned more.
        self.kept = len(self.steps) - 1 - int(np.argmin(self.validation_score[::-1]))
        for variable, value in zip(self.variables, self._best, strict=True):
            variable.assign(value)
