"""From trained teams to one Model, by way of their held-out errors."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rowfit.learn import blending, intervals
from rowfit.learn.examples import Examples
from rowfit.learn.folds import sample
from rowfit.learn.inputs import Preprocessor
from rowfit.learn.least_squares import rmse
from rowfit.learn.predictors import Blend, Predictor
from rowfit.model import Model, in_chunks

if TYPE_CHECKING:
    from rowfit.learn.watching import History


@dataclass(frozen=True)
class Fit:
    model: Model
    histories: "list[History]"
    examples: Examples
    weights: dict[str, float]  # of each team and line, also those that the model leaves out
    train_rmse: float
    validation: np.ndarray  # a prediction for each validation row, by members that never saw it
    seconds: float = 0.0

    @property
    def validation_rmse(self) -> float:
        return rmse(self.validation - self.examples.y[self.examples.folds.is_validation])

    @property
    def leader(self) -> "History":
        return max(self.histories, key=lambda history: self.weights[history.team.name])

    @property
    def linear_share(self) -> float:
        return self.weights[self.examples.lines[0].name] if self.examples.lines else 0.0

    def predict_held_out(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Predict altered copies `x` of held-out `rows`, as if those rows were new."""
        folds, prediction = self.examples.folds, np.empty(len(x))

        def by_those_who_hold_out(x: np.ndarray, rows: np.ndarray, shown: np.ndarray) -> np.ndarray:
            def chunk(some: slice) -> np.ndarray:
                return folds.by_role(self.model.by_member(x[some], shown), rows[some])[1]

            return in_chunks(chunk, len(x))

        for trains in folds.trains.T:
            own = ~trains[rows]
            prediction[own] = by_those_who_hold_out(x[own], rows[own], trains[folds.stored])
        return prediction


def assemble(histories: "list[History]", examples: Examples) -> Fit:
    folds = examples.folds
    validation, train = np.flatnonzero(folds.is_validation), sample(~folds.is_validation)
    rows = np.concatenate([validation, train])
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
    fitted, held = (fitted + shifts) @ weights, (held + shifts) @ weights

    # The training rows say where errors are larger; the validation rows say how large they are.
    n, prediction = len(validation), held.copy()
    prediction[~is_held] = fitted[~is_held]
    widths = intervals.Widths.fit(examples.x[train], prediction[n:], (prediction - y)[n:])
    scores = np.abs(held - y)[:n] / widths(examples.x[validation], held[:n])

    preprocessor = _as_needed(examples.preprocessor, blend)
    calibrated = intervals.Intervals(intervals.thin(scores), widths)
    model = Model(examples.encoder, preprocessor, blend, calibrated)
    by_name = {p.name: float(weight) for p, weight in zip(predictors, weights, strict=True)}
    return Fit(model, histories, examples, by_name, rmse((fitted - y)[is_fitted]), held[:n])


def _as_needed(preprocessor: Preprocessor, blend: Blend) -> Preprocessor:
    if not any(team.uses_neighbours for team in blend.teams):
        preprocessor = replace(preprocessor, neighbours=None)
    return preprocessor if blend.teams else replace(preprocessor, standardizer=None)
