"""Scoring a model on the rows that people really predict: later ones, and new entities.

A random holdout says nothing about either. So the same training is tried on the earlier rows only,
or on some of the entities only, and the errors on the rest go into the scores and the intervals.
"""

import time
from collections.abc import Callable
from threading import Event

import numpy as np

from rowfit.errors import InputError
from rowfit.prepare.dataset import Dataset
from rowfit.trials import future, newcomers
from rowfit.trials.outcome import F, Outcome, Trial, score

__all__ = ["Outcome", "Trial", "run"]


def run(
    data: Dataset,
    fit: Callable[[Dataset], F],
    fit_again: Callable[[Dataset, F | None], F],  # Handed the first fit, it may take a short cut.
    stop: Event | None = None,
) -> Outcome[F]:
    """Fit a model, and try it on whatever the table calls for. After a `stop`, only the first."""
    started, stop, split = time.perf_counter(), stop or Event(), data.split
    in_time = bool(data.request.time_column and split.validation.any())
    first = fit(data.only(split.train, refit=False) if in_time else data)
    outcome = Outcome(first.model, first, {"validation": first.held_out})

    def again(rows: np.ndarray, like: F | None) -> F | None:
        result = None if stop.is_set() else fit_again(data.only(rows), like)
        return None if stop.is_set() else result

    def quickly(rows: np.ndarray) -> F | None:
        try:
            return again(rows, first)
        except InputError:  # The table is too small or too even to be cut like that.
            return None

    if in_time:
        future.score_and_refit(outcome, data, again(data.own_rows, None))
    else:
        future.try_later_rows(outcome, data, quickly)
        if split.test.any():
            outcome.scores["test"] = score(outcome.model, data, split.test)
    newcomers.try_new_entities(outcome, data, quickly)
    outcome.seconds = data.seconds + time.perf_counter() - started
    return outcome
