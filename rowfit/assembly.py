"""From trained teams to one Model, by way of their held-out errors."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from rowfit import calibration
from rowfit.host import in_chunks, on_all_cores
from rowfit.learn import blending
from rowfit.learn.examples import Examples
from rowfit.learn.folds import Folds, sample
from rowfit.learn.held_out import HeldOut, optimism
from rowfit.learn.inputs import Preprocessor
from rowfit.learn.predictors import Blend, Predictor
from rowfit.least_squares import rmse
from rowfit.model import COVERAGE, Model, StoredRows, clues

if TYPE_CHECKING:
    from rowfit.learn.watching import History


@dataclass(frozen=True)
class Fit:
    model: Model
    histories: "list[History]"
    examples: Examples
    weights: dict[str, float]  # of each team and line, also those that the model leaves out
    train_rmse: float
    held_out: HeldOut  # the validation rows, each by members that never saw it
    estimate: np.ndarray  # the same rows, as `Model.estimate` gives them

    @property
    def leader(self) -> "History":
        return max(self.histories, key=lambda history: self.weights[history.team.name])

    @property
    def linear_share(self) -> float:
        return self.weights[self.examples.lines[0].name] if self.examples.lines else 0.0

    def predict_held_out(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Predict altered copies `x` of held-out `rows`, as if those rows were new."""
        return _as_if_new(self.model, self.examples.folds, x, rows)[0]


def assemble(histories: "list[History]", examples: Examples) -> Fit:
    folds, validation = examples.folds, np.flatnonzero(examples.folds.is_validation)
    rows = np.concatenate([validation, sample(~folds.is_validation)])
    y, inputs = examples.y[rows], examples.inputs.take(rows)

    predictors: list[Predictor] = [*(history.team for history in histories), *examples.lines]
    each = [history.predict(rows) for history in histories]
    each += [line.predict(inputs) for line in examples.lines]
    fitted, held = np.stack([folds.by_role(p, rows) for p in each], axis=2)  # [rows, predictors]
    is_fitted, is_held = ~np.isnan(fitted[:, 0]), ~np.isnan(held[:, 0])

    # A robust loss or a log target aims below the mean of a skewed target. Move back onto it.
    shifts = (y[:, None] - fitted)[is_fitted].mean(axis=0) * bool(examples.lines)
    uses_neighbours = [history.team.uses_neighbours for history in histories]
    errors = (held + shifts - y[:, None])[is_held]
    weights = blending.choose_weights(errors, uses_neighbours, examples.x.shape[1])
    used = np.flatnonzero(weights)
    blend = Blend([predictors[i] for i in used], weights[used].tolist(), float(shifts @ weights))
    preprocessor = _as_needed(examples.preprocessor, blend)
    data = examples.data
    limits = calibration.target_range(data)
    guessed = calibration.guessed(data, limits)
    model = Model(examples.encoder, preprocessor, blend, limits, guessed=guessed)
    fitted, held = model.limited((fitted + shifts) @ weights), (held + shifts) @ weights

    # The weights, and any team's best step, were chosen on these same rows.
    choices = len(predictors) - 1 + sum(history.kept >= 0 for history in histories)
    flattery = optimism(choices, is_held.sum())
    some = sample(is_held, calibration.MOST_ROWS)
    model = _calibrated(model, examples, rows[some], model.limited(held[some]), flattery)

    n = len(validation)
    if folds.stored[validation].any():  # The model knows them, but one of its members doesn't.
        estimate = calibration.estimate(model, held[:n], _clues(model, examples, validation))
    else:
        estimate = model.estimate(data.encode(model.encoder, data.split.validation)[1], COVERAGE)
    clusters = None if data.groups is None else data.groups[data.split.validation]
    scored = HeldOut(y[:n], model.limited(estimate[0]), clusters, flattery)
    by_name = {p.name: float(weight) for p, weight in zip(predictors, weights, strict=True)}
    if preprocessor.neighbours:
        lines, word = data.table.lines[~data.split.test][folds.stored], data.table.line_word
        model = replace(model, stored=StoredRows(lines, word, examples.y[folds.stored]))
    train_rmse = rmse((fitted - y)[is_fitted])
    return Fit(model, histories, examples, by_name, train_rmse, scored, estimate)


def _calibrated(
    model: Model, examples: Examples, rows: np.ndarray, held: np.ndarray, flattery: float
) -> Model:
    def predict(altered: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _as_if_new(model, examples.folds, altered, rows[places])

    x, y, known = examples.x[rows], examples.y[rows], _clues(model, examples, rows)
    return calibration.calibrate(model, x, y, held, known, predict, flattery)


def _clues(model: Model, examples: Examples, rows: np.ndarray) -> np.ndarray:
    """Those of held-out `rows`, each as the member that holds it out sees them."""
    near = examples.inputs.near if model.preprocessor.neighbours else None
    own = None if near is None else near[rows, examples.folds.holders[rows]][:, None]
    return clues(examples.x[rows], own)


def _as_if_new(
    model: Model, folds: Folds, x: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Predictions and clues for `x`, by the members that hold `rows` out."""

    def chunk(own: np.ndarray, shown: np.ndarray, some: slice) -> np.ndarray:
        each, inputs = model.by_member(x[own[some]], shown)
        held = model.limited(folds.by_role(each, rows[own[some]])[1])
        return np.column_stack([held, clues(x[own[some]], inputs.near)])

    def by_holder(trains: np.ndarray) -> np.ndarray:
        own = np.flatnonzero(~trains[rows])
        return in_chunks(partial(chunk, own, trains[folds.stored]), len(own))

    holders = [trains for trains in folds.trains.T if not trains[rows].all()]
    results = on_all_cores(by_holder, holders, worth_it=len(holders) > 1)
    places = np.concatenate([np.flatnonzero(~trains[rows]) for trains in holders])
    both = np.concatenate(results)[np.argsort(places)]
    return both[:, 0], both[:, 1:]


def _as_needed(preprocessor: Preprocessor, blend: Blend) -> Preprocessor:
    if not any(team.uses_neighbours for team in blend.teams):
        preprocessor = replace(preprocessor, neighbours=None)
    return preprocessor if blend.teams else replace(preprocessor, standardizer=None)
