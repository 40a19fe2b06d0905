"""Scoring a model on the rows that people really predict: later ones, and new entities.

A random holdout says nothing about either. So the same training is tried on the earlier rows only,
or on some of the entities only, and the errors on the rest go into the scores and the intervals.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from threading import Event

import numpy as np

from rowfit.errors import Diverged, InputError
from rowfit.prepare.dataset import Dataset
from rowfit.trials import future, newcomers
from rowfit.trials.outcome import F, Outcome, Trial, score

__all__ = ["Outcome", "Trial", "run", "score"]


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
    outcome = Outcome(first.model, first)

    def again(rows: np.ndarray, like: F | None) -> F | None:
        result = None if stop.is_set() else fit_again(data.only(rows), like)
        return None if stop.is_set() else result

    def quickly(rows: np.ndarray) -> F | None:
        try:
            return again(rows, first)
        except Diverged as error:
            outcome.failed.append(str(error))
        except InputError:  # The table is too small or too even to be cut like that.
            pass
        return None

    if in_time:
        future.score_and_refit(outcome, data, again(data.own_rows, None))
    else:
        future.try_later_rows(outcome, data, quickly)
    newcomers.try_new_entities(outcome, data, quickly)

    model, slips = outcome.model, data.slips.split
    if not in_time:  # A line has no validation rows. It holds out each of its rows in turn.
        rows = split.validation if split.validation.any() else split.train
        scored = score(model, data, rows, first.held_out.clusters, first.estimate)
        outcome.scores["validation"] = replace(scored, optimism=first.held_out.optimism)
        outcome.score_slips("validation", model, data, slips.part == split.part[rows][0])
    if split.test.any() and "test" not in outcome.scores:
        outcome.scores["test"] = score(model, data, split.test)
        outcome.score_slips("test", model, data, slips.test)
    outcome.seconds = data.seconds + time.perf_counter() - started
    return outcome
