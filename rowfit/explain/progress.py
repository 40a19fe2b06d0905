"""While the teams train: a progress bar, and their curves in TensorBoard."""

import threading
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

from rowfit.explain.board import Board
from rowfit.explain.printing import optional
from rowfit.learn import blending
from rowfit.learn.least_squares import rmse
from rowfit.learn.watching import History
from rowfit.text import number


class Progress:
    """Call it at each team's pauses. It joins the teams into one "rmse" curve."""

    def __init__(self, log: Board, plans: Mapping[str, Mapping[str, Any]]) -> None:
        self.log, self.lock = log, threading.Lock()
        self.steps = {name: plan["steps"] for name, plan in plans.items()}
        self.pacer = max(self.steps, key=self.steps.__getitem__)  # Its steps are the curve's.
        # Each team's pauses that the curve has not passed yet: (step, errors)
        self.waiting = {name: deque[tuple[int, np.ndarray]]() for name in plans}
        self.bar = tqdm(total=sum(self.steps.values()), unit="step", leave=False, disable=None)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def __call__(self, history: History) -> None:
        with self.lock, optional("logging to TensorBoard"):
            self.bar.update(history.steps[-1] - [0, *history.steps][-2])
            self.waiting[history.team.name].append((history.steps[-1], history.errors))
            self._extend_curve()
            self._log_team(history)

    def _extend_curve(self) -> None:
        """Add each point that all teams have reached. The finished model gives the last."""
        pacer, total = self.waiting[self.pacer], self.steps[self.pacer]
        while pacer and (step := pacer[0][0]) < total:
            for name, pauses in self.waiting.items():
                while pauses and pauses[0][0] * total < step * self.steps[name]:
                    pauses.popleft()
            if not all(self.waiting.values()):
                return
            both = np.stack([pauses[0][1] for pauses in self.waiting.values()], axis=-1)
            fitted, held = (errors[~np.isnan(errors[:, 0])] for errors in both)
            weights = blending.best_weights(held, [blending.DOUBT] * len(self.waiting))
            self.point(step, rmse(fitted @ weights), rmse(held @ weights))
            pacer.popleft()

    def point(self, step: int, train: float, validation: float) -> None:
        self.log.scalars({"rmse": train}, step, "train")
        self.log.scalars({"rmse": validation}, step, "validation")
        self.bar.set_postfix_str(f"held-out RMSE {number(validation)}", False)

    def _log_team(self, history: History) -> None:
        name, step, alone = history.team.name, history.steps[-1], len(self.steps) == 1
        group = "training" if alone else f"teams/{name}"
        values = {f"{group}/loss": history.loss[-1], f"{group}/learning_rate": history.rates[-1]}
        if not alone:
            values[f"{group}/rmse"] = history.train_rmse[-1]
            self.log.scalars({f"{group}/rmse": history.validation_rmse[-1]}, step, "validation")
        self.log.scalars(values, step, "train")
        # Histograms cost the most, so they skip every other pause.
        if len(history.steps) % 2 == 0 or len(history.steps) == 1:
            tags = (f"weights/{name}/{v.name.removesuffix(':0')}" for v in history.weights)
            weights = zip(tags, (v.numpy() for v in history.weights), strict=True)
            self.log.histograms(dict(weights), step, "train")
