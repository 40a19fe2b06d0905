"""Scoring a model on the rows that people really predict: later ones, and new entities.

A random holdout says nothing about either. So the same training is tried on the earlier rows only,
or on some of the entities only, and the errors on the rest go into the scores and the intervals.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Generic, TypeVar

import numpy as np

from rowfit.errors import Diverged, InputError
from rowfit.model.inputs import Drift
from rowfit.model.model import Model
from rowfit.model.unfamiliar import Entities, Horizon
from rowfit.prepare import groups, split
from rowfit.prepare.dataset import NO_ROWS, Dataset
from rowfit.prepare.split import PARTS, TEST, TRAIN, VALIDATION
from rowfit.support.lazy import optimize
from rowfit.support.stats import bin_rows
from rowfit.support.text import listed
from rowfit.train.calibration import excess, excess_squared
from rowfit.train.scoring import Fit, HeldOut, score

F = TypeVar("F", bound=Fit)
FitOn = Callable[[np.ndarray], Fit | None]  # fits some rows, unless it is stopped or they won't do

CLEARLY_WORSE, CLEARLY_BETTER = 1.15, 0.85  # of another RMSE
LEAST_DATED_ROWS = 30
STRETCHES = 10  # Errors go together in time, so they are pooled in this many stretches.
RECENT = 0.25  # of the time that training spans


@dataclass(frozen=True)
class Trial:
    column: str  # of the times, or what tells the entities apart
    held_out: HeldOut
    usual: HeldOut  # the same model's random holdout

    @property
    def is_clearly_worse(self) -> bool:
        tried, usual = self.held_out.without_slips, self.usual.without_slips
        beyond_doubt = tried.rmse_range()[0] > usual.rmse_range()[1]
        matters = tried.rmse > 0.02 * tried.y.std()  # Exact fits differ only in rounding.
        return beyond_doubt and matters and tried.rmse > CLEARLY_WORSE * usual.rmse


@dataclass
class Outcome(Generic[F]):
    """What a run's fits and trials come to."""

    model: Model  # the one to save
    fit: F  # the one that was scored
    scores: dict[str, HeldOut] = field(default_factory=dict)  # validation and test
    trials: dict[str, Trial] = field(default_factory=dict)  # forward and new_entity
    failed: list[str] = field(default_factory=list)  # why, for each trial that diverged
    refitted: bool = False  # whether the model to save has learned from all rows
    seconds: float = 0.0


def run(
    data: Dataset,
    fit: Callable[[Dataset], F],
    fit_again: Callable[[Dataset, F | None], F],  # Handed the first fit, it may take a short cut.
    stop: Event | None = None,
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
        _score_forward_and_refit(outcome, data, again(data.own_rows, None))
    else:
        _try_later_rows(outcome, data, quickly)
    _try_new_entities(outcome, data, quickly)

    if not in_time:
        part = VALIDATION if data.split.validation.any() else TRAIN
        outcome.scores["validation"] = _score_part(
            outcome.model,
            data,
            part,
            clusters=first.held_out.rows.cluster.to_numpy(),
            estimate=first.estimate,
            optimism=first.held_out.optimism,
        )
    if data.split.test.any() and "test" not in outcome.scores:
        outcome.scores["test"] = _score_part(outcome.model, data, TEST)
    outcome.seconds = data.seconds + time.perf_counter() - started
    return outcome


def _score_part(model: Model, data: Dataset, part: int, **options: Any) -> HeldOut:
    return score(model, data, data.split.part == part, data.slips.split.part == part, **options)


def _widened(model: Model, **changes: Any) -> Model:
    return replace(model, widening=replace(model.widening, **changes))


def _relative_errors(model: Model, data: Dataset, rows: np.ndarray) -> np.ndarray:
    """The errors on `rows`, in units of each row's usual error."""
    estimate = model.estimate(data.encode(model.encoder, rows)[1])
    return (model.limited(estimate.prediction) - data.y[rows]) / model.widening.unit(estimate.size)


# Later rows


@dataclass(frozen=True)
class Timeline:
    name: str  # of the column
    times: np.ndarray  # each of these is [rows]
    earlier: np.ndarray  # the rows that the trial learned from
    later: np.ndarray  # those that it is scored on
    known: np.ndarray  # those that the model to save learned from

    def stretches(self, rows: np.ndarray) -> np.ndarray:
        return np.argsort(np.argsort(self.times[rows], kind="stable")) * STRETCHES // rows.sum()


def _score_forward_and_refit(outcome: Outcome[F], data: Dataset, final: F | None) -> None:
    """With --time-column: the first fit saw only the training rows, and `final` has seen all."""
    name, train = data.request.time_column, data.split.train
    times = data.table.values.get(name, data.split.part.astype(float))  # Old formats may lack it.
    if final:
        outcome.model = final.model
        outcome.refitted = True
    line = Timeline(name, times, train, ~train & data.own_rows, data.own_rows if final else train)
    scored = _look_ahead(outcome, outcome.fit, data, line)
    for part in (VALIDATION, TEST):
        # Rows from --test-data are left to the saved model, which has not learned them.
        if (rows := line.later & (data.split.part == part)).any():
            clusters = line.stretches(rows)
            outcome.scores[PARTS[part]] = _score_part(scored, data, part, clusters=clusters)


def _try_later_rows(outcome: Outcome[F], data: Dataset, fit_on: FitOn) -> None:
    name = data.time_column
    if not name or name not in data.table.values:
        return
    times = data.table.values[name]
    if name in data.choice.ordinary:  # 9999-12-31 is no late row.
        times = data.choice.ordinary[name].only(times)
    known = ~data.split.test & ~np.isnan(times)
    if known.sum() < LEAST_DATED_ROWS and not data.request.time_column:
        return
    later = split.latest(times, known)
    line = Timeline(name, times, known & ~later, later, known)
    if later.sum() > 1 and (trial := fit_on(line.earlier)):
        _look_ahead(outcome, trial, data, line)


def _look_ahead(outcome: Outcome[F], trial: Fit, data: Dataset, line: Timeline) -> Model:
    """Record the forward score, and widen later rows' intervals. Returns the model as scored."""
    deciding = line.later & ~data.split.test  # Test rows only score.
    tried = trial.model
    recent = _with_recent_trend(tried, data, line, line.earlier)
    if recent.drift and (
        score(recent, data, deciding).rmse < CLEARLY_BETTER * score(tried, data, deciding).rmse
    ):
        tried = recent
        outcome.model = _with_recent_trend(outcome.model, data, line, line.known)

    slips = NO_ROWS
    if line.name in data.slips.table.values:
        are_later = data.slips.table.values[line.name] > line.times[line.earlier].max()
        slips = are_later & (~data.slips.split.test | (line.later & data.split.test).any())
    scored = score(tried, data, line.later, slips, line.stretches(line.later))
    outcome.trials["forward"] = Trial(line.name, scored, trial.held_out)
    horizon = _horizon(tried, data, line, line.later, line.known, outcome.model)
    outcome.model = _widened(outcome.model, horizon=horizon)
    return _widened(tried, horizon=_horizon(tried, data, line, deciding, line.earlier, tried))


def _horizon(
    tried: Model, data: Dataset, line: Timeline, later: np.ndarray, known: np.ndarray, model: Model
) -> Horizon:
    """For `model` past its `known` rows, by the errors of `tried` on `later` ones."""
    errors = _relative_errors(tried, data, later)
    usual = tried.widening.usual
    if line.name not in model.encoder.kinds:
        return Horizon(None, 0.0, [excess(errors, usual) ** 2])
    ahead = line.times[later] - line.times[line.earlier].max()
    furthest = max(ahead.max(), 1e-9)

    # Find a, b and c, none negative, such that the excess² is about a + b × ahead + c × ahead².
    stretches = bin_rows(ahead, min(len(ahead) // 10, STRETCHES))
    middles = np.array([np.abs(ahead[rows]).mean() for rows in stretches]) / furthest
    squares = np.array([excess_squared(errors[rows], usual) for rows in stretches])
    weights = 1 / (np.abs(squares) + squares.clip(0).mean() / 4 + usual**2)  # Near rows count too.
    powers = np.vander(middles, 3, increasing=True)
    growth = optimize.nnls(powers * weights[:, None], squares * weights)[0]
    growth /= furthest ** np.arange(3)
    return Horizon(line.name, float(line.times[known].max()), growth.tolist(), furthest)


def _with_recent_trend(model: Model, data: Dataset, line: Timeline, rows: np.ndarray) -> Model:
    trend = model.preprocessor.trend
    places = model.encoder.groups.get(line.name)
    start, end = line.times[rows].min(), line.times[rows].max()
    recent = rows & (line.times >= end - RECENT * (end - start))
    if not (trend and places and np.ptp(line.times[recent]) > 0):
        return model
    raw = data.encode(model.encoder, recent)[1]
    slope = np.polyfit(line.times[recent] - end, data.y[recent] - raw @ trend.slopes, 1)[0]
    return replace(model, drift=Drift(places[0], float(end), float(slope)))


# New entities


def _try_new_entities(outcome: Outcome[F], data: Dataset, fit_on: FitOn) -> None:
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
    further = excess(_relative_errors(trial.model, data, new), theirs.usual)
    further *= theirs.typical / ours.typical
    further *= 1 + 1 / np.sqrt(2 * scored.rows.cluster.nunique())  # a standard error, for so few
    if is_named:
        outcome.model = _widened(model, if_unknown=ours.if_unknown | {names[0]: further})
    else:
        raw = data.encode(model.encoder, data.own_rows if outcome.refitted else rows)[1]
        known = np.unique(model.encoder.fingerprints(raw, names))
        outcome.model = _widened(model, entities=Entities(known, further, names))
