"""Scoring a model on later rows, and fitting what only those can teach."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rowfit.model.inputs import Drift
from rowfit.model.model import Model
from rowfit.model.unfamiliar import Horizon
from rowfit.prepare import split
from rowfit.prepare.dataset import NO_ROWS, Dataset
from rowfit.prepare.series import YEAR, Series, Spacing, months
from rowfit.prepare.split import PARTS, TEST, VALIDATION
from rowfit.support.lazy import optimize
from rowfit.support.stats import bin_rows
from rowfit.train import forecasting
from rowfit.train.calibration import excess, excess_squared
from rowfit.train.outcome import FitOn, Outcome, Trial, relative_errors, widened
from rowfit.train.scoring import STRETCHES, Fit, HeldOut, joined, score, stretches
from rowfit.train.smoothing import Past

CLEARLY_BETTER = 0.85  # of another score
LEAST_DATED_ROWS = 30
RECENT = 0.25  # of the time that training spans
MOST_STARTS, STARTS_TIMES_ROWS = 60, 2_000_000  # for --horizon; a long table gets fewer
REFITS = 4  # for --horizon, where only another fit can learn from further rows
SEEN = 0.5  # of a month's days. With fewer, training has hardly seen that season.


@dataclass(frozen=True)
class Timeline:
    name: str  # of the column
    times: np.ndarray  # each of these is [rows]
    earlier: np.ndarray  # the rows that the trial learned from
    later: np.ndarray  # those that it is scored on
    known: np.ndarray  # those that the model to save learned from


def score_forward[F: Fit](
    outcome: Outcome[F], data: Dataset, final: F | None, history: bool
) -> None:
    """With --time-column: the first fit saw only the training rows, and `final` has seen all."""
    name, train = data.request.time_column, data.split.train
    times = data.table.values.get(name, data.split.part.astype(float))  # Old formats may lack it.
    if final:
        outcome.model = final.model
        outcome.refitted = True
    line = Timeline(name, times, train, ~train & data.own_rows, data.own_rows if final else train)

    scored = _look_ahead(outcome, outcome.fit, data, line)

    # A series can be followed only by columns that new rows must have, and one of them is the time.
    columns = [
        own for own in outcome.model.encoder.inputs if own in outcome.fit.model.encoder.kinds
    ]
    past, sizes = forecasting.find_series(
        data, replace(outcome.fit, model=scored), _series(data, times), columns, times
    )
    outcome.series = past.shape
    forecast = None
    if history and name in columns:
        forecast = forecasting.fit(past, sizes, data.split.validation, outcome.model.aim)
    scored = replace(scored, forecast=forecast)

    # Rows from --test-data are left to the saved model, which has not learned them.
    for part in (VALIDATION, TEST):
        if (line.later & (data.split.part == part)).any():
            outcome.scores[PARTS[part]] = _score_spans(outcome, scored, data, past, part)
    forward = joined(list(outcome.scores.values()))
    outcome.trials["forward"] = Trial(name, forward, outcome.fit.held_out)

    if forecast:
        if data.split.test[line.later].any():
            forecast = forecasting.fit(past, sizes, line.later, outcome.model.aim) or forecast
        if final:
            past = replace(past, network=forecasting.predictions(data, final)[0])
        recent = past.recent(past.steps[line.known].max() + 1)
        outcome.model = replace(outcome.model, forecast=replace(forecast, recent=recent))


def _series(data: Dataset, times: np.ndarray) -> Series:
    """The table as one series."""
    name = data.request.time_column
    return Series(name, Spacing.of(times[~data.split.test], data.table.kinds.get(name) == "date"))


def _score_spans[F: Fit](
    outcome: Outcome[F], model: Model, data: Dataset, past: Past, part: int
) -> HeldOut:
    """One part's rows, from the history before the part. With --horizon, before each span of it."""
    in_part = data.split.part == part
    horizon = data.request.horizon if model.forecast else None
    most = np.clip(STARTS_TIMES_ROWS // len(data.y), REFITS, MOST_STARTS)
    spans = forecasting.spans(past.steps[in_part], horizon, most)
    if horizon:
        outcome.starts += len(spans)
        outcome.furthest = max(outcome.furthest, len(spans[0]))
    slips = data.slips.table.values.get(data.request.time_column, np.empty(0))
    slips = np.where(data.slips.split.part == part, past.shape.spacing.steps(slips), np.nan)

    each = []
    for span in spans:
        rows = in_part & (span.start <= past.steps) & (past.steps < span.stop)
        own_slips = (span.start <= slips) & (slips < span.stop) if len(spans) > 1 else slips >= 0
        if forecast := model.forecast:
            model = replace(model, forecast=replace(forecast, recent=past.recent(span.start)))
        clusters = stretches(past.steps[rows], max(1, STRETCHES // len(spans)))
        scored = score(model, data, rows, own_slips, clusters)
        rule = pd.Series(past.last_season(span.start, rows), np.flatnonzero(rows))
        each.append(replace(scored, rows=scored.rows.assign(seasonal=rule)))
    return joined(each)


def try_from_several_starts[F: Fit](outcome: Outcome[F], data: Dataset, fit_on: FitOn) -> None:
    """--horizon for a model that keeps no history: it is fitted again before each of some spans."""
    name, horizon = data.request.time_column, data.request.horizon
    if name not in data.table.values:
        return
    known = ~data.split.test
    steps = _series(data, data.table.values[name]).of_rows(data.table.values)[1]
    each = []
    for start in steps[known].max() + 1 - horizon * np.arange(1, 1 + REFITS):
        earlier = known & (steps < start)
        rows = known & ~earlier & (steps < start + horizon)
        if rows.any() and earlier.sum() > known.sum() / 2 and (trial := fit_on(earlier)):
            each.append(score(trial.model, data, rows, clusters=np.zeros(rows.sum(), int)))
    if each:
        outcome.trials["forward"] = Trial(name, joined(each), outcome.fit.held_out)
        outcome.starts, outcome.furthest = len(each), horizon


def try_later_rows[F: Fit](outcome: Outcome[F], data: Dataset, fit_on: FitOn) -> None:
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
        if data.request.time_column:
            outcome.series = _series(data, times)


def _look_ahead[F: Fit](outcome: Outcome[F], trial: Fit, data: Dataset, line: Timeline) -> Model:
    """Record the forward score, and widen later rows' intervals. Returns the model as scored."""
    deciding = line.later & ~data.split.test  # Test rows only score.
    tried = trial.model
    recent = _with_recent_trend(tried, data, line, line.earlier)
    if recent.drift and (
        score(recent, data, deciding).score < CLEARLY_BETTER * score(tried, data, deciding).score
    ):
        tried = recent
        outcome.model = _with_recent_trend(outcome.model, data, line, line.known)

    slips = NO_ROWS
    if line.name in data.slips.table.values:
        are_later = data.slips.table.values[line.name] > line.times[line.earlier].max()
        slips = are_later & (~data.slips.split.test | (line.later & data.split.test).any())
    horizon = _horizon(tried, data, line, line.later, line.known, outcome.model)
    outcome.model = widened(outcome.model, horizon=horizon)
    tried = widened(tried, horizon=_horizon(tried, data, line, deciding, line.earlier, tried))
    scored = score(tried, data, line.later, slips, stretches(line.times[line.later]))
    outcome.trials["forward"] = Trial(line.name, scored, trial.held_out)
    return tried


def _horizon(
    tried: Model, data: Dataset, line: Timeline, later: np.ndarray, known: np.ndarray, model: Model
) -> Horizon:
    """For `model` past its `known` rows, by the errors of `tried` on `later` ones."""
    errors = relative_errors(tried, data, later)
    usual = tried.widening.usual
    if line.name not in model.encoder.kinds:
        return Horizon(None, 0.0, [excess(errors, usual) ** 2])
    ahead = line.times[later] - line.times[line.earlier].max()
    furthest = max(ahead.max(), 1e-9)

    # Find a, b and c, none negative, such that the excess² is about a + b × ahead + c × ahead².
    bins = bin_rows(ahead, min(len(ahead) // 10, STRETCHES))
    middles = np.array([np.abs(ahead[rows]).mean() for rows in bins]) / furthest
    squares = np.array([excess_squared(errors[rows], usual) for rows in bins])
    weights = 1 / (np.abs(squares) + squares.clip(0).mean() / 4 + usual**2)  # Near rows count too.
    powers = np.vander(middles, 3, increasing=True)
    growth = optimize.nnls(powers * weights[:, None], squares * weights)[0]
    growth /= furthest ** np.arange(3)
    is_dated = data.request.time_column and data.table.kinds[line.name] == "date"
    new_months = _new_months(line.times[known]) if is_dated else []
    return Horizon(line.name, float(line.times[known].max()), growth.tolist(), furthest, new_months)


def _new_months(times: np.ndarray) -> list[int]:
    """Those, from 0, that the times hardly span. The last row stands for a whole step."""
    last = times.max() + Spacing.of(times, are_dates=True).days
    days = np.arange(max(times.min(), last - YEAR), last)
    return np.flatnonzero(np.bincount(months(days) % 12, minlength=12) < SEEN * YEAR / 12).tolist()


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
