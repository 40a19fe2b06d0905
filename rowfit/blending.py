"""From trained teams to one model: weigh them and least squares by their held-out errors."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from rowfit import intervals, least_squares
from rowfit.backend import tf
from rowfit.fitting import Team
from rowfit.folds import Folds
from rowfit.model import Model, Share


@dataclass(frozen=True)
class Fit:
    model: Model
    teams: list[Team]
    folds: Folds
    weights: dict[str, float]  # of each team, of least squares and of the mean
    train_rmse: float
    validation: np.ndarray  # a prediction for each validation row, by members that never saw it
    seconds: float = 0.0

    @property
    def validation_rmse(self) -> float:
        return least_squares.rmse(self.validation - self.folds.y[self.folds.is_validation])

    @property
    def leader(self) -> Team:
        return max(self.teams, key=lambda team: self.weights[team.name])

    def predict_held_out(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Predict altered copies `x` of held-out `rows`, as if those rows were new."""
        folds, prediction = self.folds, np.empty(len(x))
        for fold, allowed in enumerate(folds.trains.T):
            own, member = ~allowed[rows], fold if folds.rotating else None
            prediction[own] = self.model.predict_scaled(x[own], member, allowed[folds.stored, None])
        return prediction


def blend(teams: list[Team], folds: Folds) -> Fit:
    validation, train = np.flatnonzero(folds.is_validation), folds.sample(~folds.is_validation)
    rows = np.concatenate([validation, train])
    y, candidates = folds.y[rows], {team.name: team.predict(folds, rows) for team in teams}
    raw = folds.encoding.unscale(folds.x[rows])
    for name, lines in folds.lines.items():
        candidates[name] = np.array([least_squares.predict(line, raw) for line in lines])

    fitted, held = np.stack([folds.by_role(p, rows) for p in candidates.values()], axis=2)
    is_fitted, is_held = ~np.isnan(fitted[:, 0]), ~np.isnan(held[:, 0])
    # A robust loss or a log target aims below the mean of a skewed target. Move back onto it.
    shifts = (y[:, None] - fitted)[is_fitted].mean(axis=0) * bool(folds.trend)
    # The neighbours' column weights were fitted on training rows, which flatters their errors.
    doubt = {name: 0.0 if name == "the mean" else 15.0 for name in candidates}
    doubt |= {team.name: 15.0 + 1.5 * folds.x.shape[1] for team in teams if team.neighbours}
    errors = (held + shifts - y[:, None])[is_held]
    weights = best_weights(errors, list(doubt.values()))
    # If the blend beats the line by no more than luck would, take the line: it extrapolates best.
    line = np.array([name == "least squares" for name in candidates], dtype=float)
    luck = 1 + 5 / len(errors)
    if line.any() and np.mean((errors @ line) ** 2) <= luck * np.mean((errors @ weights) ** 2):
        weights = line
    fitted, held = (fitted + shifts) @ weights, (held + shifts) @ weights

    # The training rows say where errors are larger; the validation rows say how large they are.
    n = len(validation)
    prediction = held.copy()
    prediction[~is_held] = fitted[~is_held]
    widths = intervals.Widths.fit(folds.x[train], prediction[n:], (prediction - y)[n:])
    scores = np.abs(held - y)[:n] / widths(folds.x[validation], held[:n])

    by_name = dict(zip(candidates, weights.tolist(), strict=True))
    linear = np.zeros(1 + folds.x.shape[1])
    for name, lines in folds.lines.items():
        linear += by_name[name] * lines.mean(axis=0)
    linear[0] += shifts @ weights
    used = [team for team in teams if by_name[team.name] > 0]
    model = Model(
        folds.encoding,
        linear,
        intervals.thin(scores),
        widths,
        [Share(t.name, by_name[t.name], t.scale, t.neighbours is not None) for t in used],
        export(used),
        folds.standardizer if used else None,
        folds.standardize,
        next((team.neighbours for team in used if team.neighbours), None),
        folds.trend,
    )
    return Fit(model, teams, folds, by_name, least_squares.rmse((fitted - y)[is_fitted]), held[:n])


def best_weights(errors: np.ndarray, doubt: list[float]) -> np.ndarray:
    """Weights for errors [rows, candidates]: none negative, summing to 1, with the least error."""
    rows, count = errors.shape
    errors = errors / (np.abs(errors).mean(axis=0).min() + 1e-300)
    # `doubt` imaginary rows of unrelated errors hold each weight back when real rows are few.
    stacked = np.vstack([errors, np.diag(np.sqrt(doubt))]) / np.sqrt(rows)
    weights = nnls(np.vstack([stacked, np.ones(count)]), np.append(np.zeros(len(stacked)), 1))[0]
    weights[weights < 0.03 * weights.sum()] = 0  # not worth their time at prediction
    return weights / weights.sum()


def export(teams: list[Team]) -> object:
    """The networks as plain TensorFlow graphs, which run without the code that built them."""
    module = tf.Module()
    module.weights = [v for team in teams for v in team.network.variables]
    for team in teams:
        x, *near = (part.shape for part in team.inputs)
        shapes = [(None, x[1]), *[(None, 1, shape[2]) for shape in near]]
        signature = [tf.TensorSpec(shape) for shape in shapes]
        setattr(module, team.name, tf.function(team.network.__call__, signature, autograph=False))
    return module
