"""Trying a model on rows that are later than all it learned from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rowfit.learn import widening
from rowfit.learn.inputs import Drift
from rowfit.learn.widening import Horizon
from rowfit.model import Model
from rowfit.prepare import entities
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.split import TEST, VALIDATION
from rowfit.trials.outcome import TRIED_SHARE, F, Outcome, Trial, relative_errors, score, widened

LEAST_ROWS = 30
STRETCHES = 10  # Errors go together in time, so they are pooled in this many stretches.
RECENT = 0.25  # of the time that training spans
CLEARLY_BETTER = 0.85


@dataclass(frozen=True)
class Timeline:
    name: str  # of the column
    times: np.ndarray  # each of these is [rows]
    earlier: np.ndarray  # the rows that the trial learned from
    later: np.ndarray  # those that it is scored on
    known: np.ndarray  # those that the model to save learned from


def score_and_refit(outcome: Outcome[F], data: Dataset, final: F | None) -> None:
    """With --time-column: the first fit saw only the training rows, and `final` has seen all."""
    split, name = data.split, str(data.request.time_column)
    times = data.table.values.get(name, split.part.astype(float))  # Formats 1 and 2 may lack it.
    if final:
        outcome.model, outcome.refitted = final.model, True
    later, known = ~split.train & data.own_rows, data.own_rows if final else split.train
    line = Timeline(name, times, split.train, later, known)
    scored = _look_ahead(outcome, outcome.fit, data, line)
    for part, code in (("validation", VALIDATION), ("test", TEST)):
        # Rows from --test-data are left to the saved model, which has not learned them.
        if (rows := later & (split.part == code)).any():
            outcome.scores[part] = score(scored, data, rows, _stretches(times[rows]))
            outcome.score_slips(part, scored, data, data.slips.split.part == code)


def try_later_rows(
    outcome: Outcome[F], data: Dataset, quickly: Callable[[np.ndarray], F | None]
) -> None:
    if not (name := entities.time_column(data)) or name not in data.table.values:
        return
    times = data.table.values[name]
    if name in data.choice.ordinary:  # 9999-12-31 is no late row.
        times = data.choice.ordinary[name].only(times)
    known = ~data.split.test & ~np.isnan(times)
    if known.sum() < LEAST_ROWS and not data.request.time_column:
        return
    later = known & (times > np.quantile(times[known], 1 - TRIED_SHARE, method="lower"))
    line = Timeline(name, times, known & ~later, later, known)
    if later.sum() > 1 and (trial := quickly(line.earlier)):
        _look_ahead(outcome, trial, data, line)


def _look_ahead(outcome: Outcome[F], trial: F, data: Dataset, line: Timeline) -> Model:
    """Record the forward score, and widen later rows' intervals. Returns the model as scored."""
    # Both models follow the recent trend, not the overall one, if that did clearly better.
    model, deciding = trial.model, line.later & ~data.split.test
    recent = _with_recent_trend(model, data, line, line.earlier)
    if score(recent, data, deciding).rmse < CLEARLY_BETTER * score(model, data, deciding).rmse:
        model, outcome.model = recent, _with_recent_trend(outcome.model, data, line, line.known)

    rows = score(model, data, line.later, _stretches(line.times[line.later]))
    outcome.trials["forward"] = Trial(line.name, rows, trial.held_out)
    if line.name in data.slips.table.values:
        are_later = data.slips.table.values[line.name] > line.times[line.earlier].max()
        is_scored = ~data.slips.split.test | (line.later & data.split.test).any()
        outcome.score_slips("forward", model, data, are_later & is_scored)
    outcome.model = _with_horizon(outcome.model, line.known, model, line.later, data, line)
    return _with_horizon(model, line.earlier, model, deciding, data, line)  # Test rows only score.


def _with_horizon(
    model: Model, known: np.ndarray, tried: Model, later: np.ndarray, data: Dataset, line: Timeline
) -> Model:
    """Widen `model`'s intervals past its `known` rows by the errors of `tried` on `later` ones."""
    errors, usual = relative_errors(tried, data, later)
    if line.name not in model.encoder.kinds:
        return widened(model, horizon=Horizon(None, 0.0, [widening.excess(errors, usual) ** 2]))
    ahead, end = line.times[later] - line.times[line.earlier].max(), float(line.times[known].max())
    squares = _growth(ahead, errors, usual)
    return widened(model, horizon=Horizon(line.name, end, squares, max(ahead.max(), 1e-9)))


def _with_recent_trend(model: Model, data: Dataset, line: Timeline, rows: np.ndarray) -> Model:
    trend, places = model.preprocessor.trend, model.encoder.groups.get(line.name)
    start, end = line.times[rows].min(), line.times[rows].max()
    recent = rows & (line.times >= end - RECENT * (end - start))
    if not (trend and places and np.ptp(line.times[recent]) > 0):
        return model
    raw = model.encoder.unscale(data.encode(model.encoder, recent)[1])
    slope = np.polyfit(line.times[recent] - end, data.y[recent] - raw @ trend.slopes, 1)[0]
    return replace(model, drift=Drift(places[0], float(end), float(slope)))


def _growth(ahead: np.ndarray, errors: np.ndarray, usual: float) -> list[float]:
    """a, b and c, none negative, such that the excess² is about a + b × ahead + c × ahead²."""
    from scipy.optimize import nnls

    stretches = np.array_split(np.argsort(ahead), np.clip(len(ahead) // 10, 1, STRETCHES))
    furthest = max(ahead.max(), 1e-9)
    middles = np.array([np.abs(ahead[rows]).mean() for rows in stretches]) / furthest
    squares = np.array([widening.excess_squared(errors[rows], usual) for rows in stretches])
    weights = 1 / (np.abs(squares) + squares.clip(0).mean() / 4 + usual**2)  # Near rows count too.
    powers = np.vander(middles, 3, increasing=True)
    return (
        nnls(powers * weights[:, None], squares * weights)[0] / furthest ** np.arange(3)
    ).tolist()


def _stretches(times: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(times, kind="stable")) * STRETCHES // len(times)
