"""Training the teams side by side, and blending them into one Model by their held-out errors."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

import numpy as np

from rowfit.model.blend import Blend, Predictor
from rowfit.model.intervals import covariates
from rowfit.model.model import PointModel
from rowfit.model.neighbours import DOUBT, StoredRows
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.split import Folds
from rowfit.support import host
from rowfit.support.lazy import tf
from rowfit.support.stats import rmse, sample
from rowfit.train import blending, calibration, plans, scoring, trials
from rowfit.train.calibration import OutOfFold
from rowfit.train.history import History
from rowfit.train.plans import Plan
from rowfit.train.training_set import TrainingSet

OnPause = Callable[[History], object]
IsOver = Callable[[History], bool]  # is asked at each pause
FitTeam = Callable[[str, Plan, TrainingSet, IsOver], History]  # train_dnn.fit_team


@dataclass(frozen=True)
class Ensemble(scoring.Fit):
    histories: list[History]
    training: TrainingSet
    weights: dict[str, float]  # of each team and line, also those that the model leaves out
    train_rmse: float

    @property
    def leader(self) -> History:
        return max(self.histories, key=lambda history: self.weights[history.team.name])


def fit_and_try(
    fit_team: FitTeam,
    teams: dict[str, Plan],
    data: Dataset,
    on_pause: OnPause | None = None,
    stop: Event | None = None,
) -> trials.Outcome[Ensemble]:
    """Fit, and where the table has dates or repeats an entity, see how later and new rows fare."""

    def fit_again(rows: Dataset, like: Ensemble | None) -> Ensemble:
        names = [like.leader.team.name] if like else teams  # For a trial, the best team will do.
        return fit(fit_team, {name: teams[name] for name in names}, rows, None, stop)

    return trials.run(
        data, lambda rows: fit(fit_team, teams, rows, on_pause, stop), fit_again, stop
    )


def fit(
    fit_team: FitTeam,
    teams: dict[str, Plan],
    data: Dataset,
    on_pause: OnPause | None = None,
    stop: Event | None = None,
) -> Ensemble:
    plans.check_rows(data)
    training = TrainingSet(data, next(iter(teams.values())))
    histories = _side_by_side(fit_team, teams, training, on_pause, stop or Event())

    # Each predictor's view of the validation rows and some others: [rows, predictors]
    validation = np.flatnonzero(training.folds.is_validation)
    rows = np.concatenate([validation, sample(training.train)])
    y = training.y[rows]
    predictors: list[Predictor] = [*(history.team for history in histories), *training.lines]
    each = [history.predict(rows) for history in histories]
    each += [line.predict(training.inputs.take(rows)) for line in training.lines]
    fitted, held = np.stack([training.folds.by_role(own, rows) for own in each], axis=2)
    is_fitted, is_held = ~np.isnan(fitted[:, 0]), ~np.isnan(held[:, 0])

    # A robust loss or a log target aims below the mean of a skewed target. Move back onto it.
    shifts = np.zeros(len(predictors))
    if training.lines:
        shifts = (y[:, None] - fitted)[is_fitted].mean(axis=0)
    errors = (held + shifts - y[:, None])[is_held]
    uses_neighbours = [history.team.uses_neighbours for history in histories]
    weights = blending.choose_weights(errors, uses_neighbours, training.raw.shape[1])
    point = _point_model(predictors, weights, float(shifts @ weights), training, data)
    train_rmse = rmse((point.limited((fitted + shifts) @ weights) - y)[is_fitted])

    # The weights, and any team's best step, were chosen on these same rows.
    choices = len(predictors) - 1 + sum(history.kept >= 0 for history in histories)
    optimism = scoring.optimism(choices, is_held.sum())
    out_of_fold = _out_of_fold(point, training, rows[is_held], ((held + shifts) @ weights)[is_held])
    model = calibration.calibrate(point, out_of_fold, optimism, _stored(point, training))

    if training.folds.stored[validation].any():  # The model knows them, but one member doesn't.
        estimate = out_of_fold.estimate(model, np.arange(len(validation)))
    else:
        estimate = model.estimate(data.encode(model.encoder, data.split.validation)[1])
    scored = scoring.score(model, data, data.split.validation, estimate=estimate, optimism=optimism)
    by_name = {p.name: float(weight) for p, weight in zip(predictors, weights, strict=True)}
    return Ensemble(model, out_of_fold, estimate, scored, histories, training, by_name, train_rmse)


def _side_by_side(
    fit_team: FitTeam,
    teams: dict[str, Plan],
    training: TrainingSet,
    on_pause: OnPause | None,
    stop: Event,
) -> list[History]:
    """Train each team in a thread. TensorFlow releases Python's lock while it works."""

    def is_over(history: History) -> bool:
        history.finished = history.has_settled() or history.is_overfitting() or stop.is_set()
        if on_pause:
            on_pause(history)
        return history.finished

    def train(name: str) -> History:
        # The program may have started TensorFlow with a GPU.
        with nullcontext() if host.wants_gpu() else tf.device("CPU"):
            return fit_team(name, teams[name], training, is_over)

    with ThreadPoolExecutor(len(teams)) as pool:
        futures = [pool.submit(train, name) for name in teams]
        try:
            while wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION).not_done:
                for future in filter(Future.done, futures):
                    future.result()  # If one team has failed, raise its error now.
        except BaseException:
            stop.set()
            raise
    return [future.result() for future in futures]


def _point_model(
    predictors: list[Predictor],
    weights: np.ndarray,
    shift: float,
    training: TrainingSet,
    data: Dataset,
) -> PointModel:
    """It keeps only what the blend uses."""
    used = np.flatnonzero(weights)
    blend = Blend([predictors[i] for i in used], weights[used].tolist(), shift)
    preprocessor = training.preprocessor
    if not any(team.uses_neighbours for team in blend.teams):
        preprocessor = replace(preprocessor, neighbours=None)
    if not blend.teams:
        preprocessor = replace(preprocessor, standardizer=None)
    return PointModel(
        encoder=training.encoder,
        preprocessor=preprocessor,
        blend=blend,
        limits=calibration.limits(data),
        guessed=calibration.guessed(data),
    )


def _stored(point: PointModel, training: TrainingSet) -> StoredRows | None:
    if not point.preprocessor.neighbours:
        return None
    stored = training.folds.stored
    names = point.preprocessor.neighbours.leading_columns(point.encoder)
    return StoredRows.of(point.encoder, training.table.take(stored), training.raw[stored], names)


def _out_of_fold(
    point: PointModel, training: TrainingSet, rows: np.ndarray, prediction: np.ndarray
) -> OutOfFold:
    def covariates_of(places: np.ndarray) -> np.ndarray:
        """Each row's, as the member that holds it out sees them."""
        own = rows[places]
        near = training.inputs.near
        if near is None or not point.preprocessor.neighbours:
            return training.x[own]
        near = near[own, training.folds.holders[own], None]
        # A new row is shown all its neighbours, so it would seem surer than these rows were.
        near[..., DOUBT] = 0
        return covariates(training.x[own], near)

    def retry(altered: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _as_if_new(point, training.folds, altered, rows[places])

    raw, y = training.raw[rows], training.y[rows]
    return OutOfFold(training.table.take(rows), raw, y, prediction, covariates_of, retry)


def _as_if_new(
    point: PointModel, folds: Folds, raw: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Predictions and covariates for altered `rows`, by the members that hold them out."""

    def of_chunk(own: np.ndarray, shown: np.ndarray, some: slice) -> np.ndarray:
        each, known = point.by_member(raw[own[some]], shown)
        held = point.limited(folds.by_role(each, rows[own[some]])[1])
        return np.column_stack([held, known])

    def by_holder(trains: np.ndarray) -> np.ndarray:
        own = np.flatnonzero(~trains[rows])
        return host.in_chunks(partial(of_chunk, own, trains[folds.stored]), len(own))

    holders = [trains for trains in folds.trains.T if not trains[rows].all()]
    results = host.on_all_cores(by_holder, holders, worth_it=len(holders) > 1)
    places = np.concatenate([np.flatnonzero(~trains[rows]) for trains in holders])
    both = np.concatenate(results)[np.argsort(places)]
    return both[:, 0], both[:, 1:]
