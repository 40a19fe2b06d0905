"""While the teams train: a progress bar, and their curves in TensorBoard."""

import threading
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from rowfit.model.aim import RMSE
from rowfit.report.board import Board, curve_tags
from rowfit.report.terminal import optional
from rowfit.support import host
from rowfit.support.text import number
from rowfit.train import blending
from rowfit.train.history import History
from rowfit.train.loop import LONGEST_CALL


class Progress:
    """Call it at each team's pauses. It joins the teams into one "rmse" curve."""

    def __init__(self, log: Board, config: Mapping[str, Any]) -> None:
        plans = config["plans"]
        # With --time-column the validation rows are later ones, and training watches random ones.
        self.held_out = "random_holdout" if config["time_column"] else "validation"
        self.log = log
        self.lock = threading.Lock()
        self.planned = {name: plan["steps"] for name, plan in plans.items()}
        self.gap = max(-(-plan["steps"] // plan["pauses"]) for plan in plans.values())
        self.next = self.gap = min(self.gap, LONGEST_CALL)  # the step of the curve's next point
        # Each team's pauses that the curve has not passed: (step, predictions, whether its last)
        self.waiting = {name: deque[tuple[int, np.ndarray, bool]]() for name in plans}
        self.bar = host.progress_bar(None, sum(self.planned.values()), unit="step")

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def __call__(self, history: History) -> None:
        with self.lock, optional("logging to TensorBoard"):
            name = history.team.name
            step = history.steps[-1]
            self.planned[name] = max(self.planned[name], step)  # It may go on for another round.
            self.bar.total = sum(self.planned.values())
            self.bar.update(step - [0, *history.steps][-2])
            self.waiting[name].append((step, history.predictions, history.finished))
            self._extend_curve(history)
            self._log_team(history)

    def _extend_curve(self, history: History) -> None:
        """Add each point that all teams have reached. The finished model gives the last."""
        while True:
            for pauses in self.waiting.values():
                while pauses and pauses[0][0] < self.next and not pauses[0][2]:
                    pauses.popleft()
            if not all(self.waiting.values()):
                return
            steps, each, are_last = zip(
                *(pauses[0] for pauses in self.waiting.values()), strict=True
            )
            if all(are_last) and max(steps) <= self.next:
                return
            self._point(history, np.stack(each, axis=-1))
            self.next += self.gap

    def _point(self, history: History, each: np.ndarray) -> None:
        """`each` is [fitted and held out, rows, teams]. All teams watch the same rows."""
        training = history.training
        weights = np.ones(1)
        if each.shape[2] > 1:
            is_held = ~np.isnan(each[1, :, 0])
            rows = history.watched[is_held]
            held = each[1, is_held], training.y[rows], training.weights[rows]
            weights = blending.best_weights(training.aim, *held, [blending.DOUBT] * each.shape[2])
        for tag, aim in curve_tags(training.aim).items():
            train, validation = history.scores(each @ weights, aim)
            self.log.scalars({tag: train}, self.next, "train")
            self.log.scalars({tag: validation}, self.next, self.held_out)
        self.bar.set_postfix_str(f"held-out {aim.name} {number(validation)}", False)

    def _log_team(self, history: History) -> None:
        name = history.team.name
        step = history.steps[-1]
        alone = len(self.planned) == 1
        group = "training" if alone else f"teams/{name}"
        values = {f"{group}/loss": history.loss[-1], f"{group}/learning_rate": history.rates[-1]}
        if not alone:
            values[f"{group}/rmse"] = history.scores(history.predictions, RMSE)[0]
            self.log.scalars({f"{group}/rmse": history.validation_rmse[-1]}, step, self.held_out)
        self.log.scalars(values, step, "train")
        # Histograms cost the most, so they skip every other pause.
        if len(history.steps) % 2 == 0 or len(history.steps) == 1:
            tags = (f"weights/{name}/{v.name.removesuffix(':0')}" for v in history.weights)
            weights = zip(tags, (v.numpy() for v in history.weights), strict=True)
            self.log.histograms(dict(weights), step, "train")
