"""Scoring a model on the rows that people really predict: later ones, and new entities.

A random holdout says nothing about either. So the same training is tried on the earlier rows only,
or on some of the entities only, and the errors on the rest go into the scores and the intervals.
"""

import time
from collections.abc import Callable
from threading import Event

import numpy as np

from rowfit.errors import Diverged, InputError
from rowfit.model.unfamiliar import Entities
from rowfit.prepare import groups, split
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.split import TEST, TRAIN, VALIDATION
from rowfit.support.text import listed
from rowfit.train import later
from rowfit.train.calibration import excess
from rowfit.train.outcome import FitOn, Outcome, Trial, relative_errors, score_part, widened
from rowfit.train.scoring import Fit, score


def run[F: Fit](
    data: Dataset,
    fit: Callable[[Dataset], F],
    fit_again: Callable[[Dataset, F | None], F],  # Handed the first fit, it may take a short cut.
    stop: Event | None = None,
    history: bool = False,  # whether later rows follow their own series
) -> Outcome[F]:
    """Fit a model, and try it on whatever the table calls for. After a `stop`, only the first."""
    started = time.perf_counter()
    stop = stop or Event()
    in_time = bool(data.request.time_column and data.split.validation.any())
    first = fit(data.only(data.split.train, refit=False) if in_time else data)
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
        later.score_forward(outcome, data, again(data.own_rows, None), history)
    else:
        later.try_later_rows(outcome, data, quickly)
    if data.request.horizon and not outcome.starts:
        later.try_from_several_starts(outcome, data, quickly)
    _try_new_entities(outcome, data, quickly)

    if not in_time:
        part = VALIDATION if data.split.validation.any() else TRAIN
        outcome.scores["validation"] = score_part(
            outcome.model,
            data,
            part,
            clusters=first.held_out.rows.cluster.to_numpy(),
            estimate=first.estimate,
            optimism=first.held_out.optimism,
        )
    if data.split.test.any() and "test" not in outcome.scores:
        outcome.scores["test"] = score_part(outcome.model, data, TEST)
    outcome.seconds = data.seconds + time.perf_counter() - started
    return outcome


def _try_new_entities[F: Fit](outcome: Outcome[F], data: Dataset, fit_on: FitOn) -> None:
    if data.groups is not None:  # Then every score is for new ones already.
        return
    model = outcome.model
    rows = ~data.split.test
    # A day's rows go together too, but later days have a trial of their own.
    searched = set(model.encoder.groups) - {data.time_column}
    columns = {n: data.table.values[n][rows] for n in model.encoder.inputs if n in searched}
    names = groups.of_entities(columns, data.y[rows])
    if not names:
        return
    labels = groups.keys(columns, names)
    new = rows.copy()
    new[rows] = split.newcomers(labels)
    trial = fit_on(rows & ~new)
    if not trial:
        return
    is_named = groups.is_named(columns, names)
    scored = score(trial.model, data, new, clusters=labels[new[rows]])
    column = names[0] if is_named else f"set of {listed(names, 4)}"
    outcome.trials["new_entity"] = Trial(column, scored, trial.held_out)

    # The trial's own usual error may differ from the saved model's, so go by the errors themselves.
    ours, theirs = model.widening, trial.model.widening
    further = excess(relative_errors(trial.model, data, new), theirs.usual)
    further *= theirs.typical / ours.typical
    further *= 1 + 1 / np.sqrt(2 * scored.rows.cluster.nunique())  # a standard error, for so few
    if is_named:
        outcome.model = widened(model, if_unknown=ours.if_unknown | {names[0]: further})
    else:
        raw = data.encode(model.encoder, data.own_rows if outcome.refitted else rows)[1]
        known = np.unique(model.encoder.fingerprints(raw, names))
        outcome.model = widened(model, entities=Entities(known, further, names))
