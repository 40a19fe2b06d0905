"""Trying a model on rows that are later than all it learned from."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rowfit.learn import widening
from rowfit.learn.inputs import Drift
from rowfit.learn.widening import Horizon
from rowfit.model import Model
from rowfit.prepare import entities
from rowfit.prepare.dataset import Dataset
from rowfit.trials.outcome import TRIED_SHARE, F, Outcome, Trial, relative_errors, score

LEAST_ROWS = 30
STRETCHES = 10  # Errors go together in time, so later rows count as only this many.
RECENT = 0.25  # of the time that training spans
CLEARLY_BETTER = 0.85


def score_and_refit(outcome: Outcome[F], data: Dataset, final: F | None) -> None:
    """With --time-column: the first fit saw only the training rows, and `final` has seen all."""
    split = data.split
    name, times = entities.times(data) or (str(data.request.time_column), split.part.astype(float))
    if final:
        outcome.model, outcome.refitted = final.model, True
    known = data.own_rows if final else split.train
    scored = _carry_on(
        outcome, outcome.fit.model, data, name, times, split.train, split.validation, known
    )
    _look_ahead(outcome, scored, outcome.fit, data, name, times, split.train, ~split.train, known)
    for part, rows in (("validation", split.validation), ("test", split.test)):
        if rows.any():
            outcome.scores[part] = score(scored, data, rows, _stretches(times[rows]))


def try_later_rows(
    outcome: Outcome[F], data: Dataset, quickly: Callable[[np.ndarray], F | None]
) -> None:
    if not (found := entities.times(data)):
        return
    name, times = found
    known = ~data.split.test & ~np.isnan(times)
    if known.sum() < LEAST_ROWS and not data.request.time_column:
        return
    later = known & (times > np.quantile(times[known], 1 - TRIED_SHARE, method="lower"))
    earlier = known & ~later
    if later.sum() > 1 and (trial := quickly(earlier)):
        scored = _carry_on(outcome, trial.model, data, name, times, earlier, later, known)
        _look_ahead(outcome, scored, trial, data, name, times, earlier, later, known)


def _carry_on(
    outcome: Outcome[F],
    tried: Model,
    data: Dataset,
    name: str,
    times: np.ndarray,
    earlier: np.ndarray,  # the rows that `tried` learned from
    later: np.ndarray,
    known: np.ndarray,  # the rows that the model to save learned from
) -> Model:
    """Both models follow the recent trend, not the overall one, if that did clearly better."""
    recent = _with_recent_trend(tried, data, name, times, earlier)
    if score(recent, data, later).rmse >= CLEARLY_BETTER * score(tried, data, later).rmse:
        return tried
    outcome.model = _with_recent_trend(outcome.model, data, name, times, known)
    return recent


def _with_recent_trend(
    model: Model, data: Dataset, name: str, times: np.ndarray, rows: np.ndarray
) -> Model:
    trend, places = model.preprocessor.trend, model.encoder.groups().get(name)
    start, end = times[rows].min(), times[rows].max()
    recent = rows & (times >= end - RECENT * (end - start))
    if not (trend and places and np.ptp(times[recent]) > 0):
        return model
    left = data.y[recent] - model.encoder.unscale(data.matrix(model.encoder, recent)) @ trend.slopes
    slope = np.polyfit(times[recent] - end, left, 1)[0]
    drift = Drift(places[0], float(end), float(slope))
    return replace(model, drift=drift)


def _look_ahead(
    outcome: Outcome[F],
    scored: Model,
    trial: F,
    data: Dataset,
    name: str,
    times: np.ndarray,
    earlier: np.ndarray,
    later: np.ndarray,
    known: np.ndarray,
) -> None:
    """Record the forward score, and widen the intervals of later rows by how far ahead they lie."""
    rows = score(scored, data, later, _stretches(times[later]))
    outcome.trials["forward"] = Trial(name, rows, trial.held_out.rmse)
    errors, usual = relative_errors(scored, data, later)
    if name in outcome.model.encoder.kinds:
        ahead, end = times[later] - times[earlier].max(), float(times[known].max())
        squares = _growth(ahead, errors, usual)
        outcome.widen(horizon=Horizon(name, end, squares, max(ahead.max(), 1e-9)))
    else:
        outcome.widen(horizon=Horizon(None, 0.0, [widening.excess(errors, usual) ** 2]))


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
