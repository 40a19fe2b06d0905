"""Training the teams side by side, and blending them into one Model by their held-out errors."""

import itertools
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

import numpy as np

from rowfit.model.aim import RMSE
from rowfit.model.blend import Blend, Predictor
from rowfit.model.intervals import covariates
from rowfit.model.model import PointModel
from rowfit.model.neighbours import DOUBT, StoredRows
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.split import Folds
from rowfit.support import host
from rowfit.support.lazy import tf
from rowfit.support.stats import sample
from rowfit.train import blending, calibration, plans, scoring, trials
from rowfit.train.calibration import OutOfFold
from rowfit.train.history import History
from rowfit.train.outcome import Outcome
from rowfit.train.plans import Plan, Plans
from rowfit.train.training_set import TrainingSet

OnPause = Callable[[History], object]
IsOver = Callable[[History], bool]  # is asked at each pause
FitTeam = Callable[[str, Plan, TrainingSet, IsOver], History]  # train_dnn.fit_team
# Teams take the lanes in turn, also those of fits that run side by side.
_turns = itertools.count()


@dataclass(frozen=True)
class Ensemble(scoring.Fit):
    histories: list[History]
    training: TrainingSet
    weights: dict[str, float]  # of each team and line, also those that the model leaves out
    train_rmse: float
    train_score: float

    @property
    def leader(self) -> History:
        return max(self.histories, key=lambda history: self.weights[history.team.name])


def fit_and_try(
    fit_team: FitTeam,
    teams: Plans,
    data: Dataset,
    on_pause: OnPause | None = None,
    stop: Event | None = None,
) -> Outcome[Ensemble]:
    """Fit, and where the table has dates or repeats an entity, see how later and new rows fare."""

    def fit_again(rows: Dataset, like: Ensemble | None) -> Ensemble:
        some = plans.for_trial(teams, like.leader.team.name) if like else teams
        return fit(fit_team, some, rows, None, stop)

    history = next(iter(teams.values())).history
    return trials.run(
        data, lambda rows: fit(fit_team, teams, rows, on_pause, stop), fit_again, stop, history
    )


@host.one_blas_thread()
def fit(
    fit_team: FitTeam,
    teams: Plans,
    data: Dataset,
    on_pause: OnPause | None = None,
    stop: Event | None = None,
) -> Ensemble:
    plans.check_rows(data)
    training = TrainingSet(data, next(iter(teams.values())), teams.aim)
    histories = _side_by_side(fit_team, teams, training, on_pause, stop or Event())

    # Each predictor's view of the validation rows and some others: [rows, predictors]
    validation = np.flatnonzero(training.folds.is_validation)
    rows = np.concatenate([validation, sample(training.train)])
    predictors: list[Predictor] = [*(history.team for history in histories), *training.lines]
    each = host.on_all_cores(lambda history: history.predict(rows), histories, worth_it=True)
    each += [line.predict(training.inputs.take(rows)) for line in training.lines]
    fitted, held = np.stack([training.folds.by_role(own, rows) for own in each], axis=2)
    is_held = ~np.isnan(held[:, 0])
    uses_neighbours = [history.team.uses_neighbours for history in histories]
    weights, shift = _weigh(training, rows, fitted, held, uses_neighbours)
    point = _point_model(predictors, weights, shift, training, data)

    # The weights, and any team's best step, were chosen on these same rows.
    choices = len(predictors) - 1 + sum(history.kept >= 0 for history in histories)
    optimism = scoring.optimism(choices, is_held.sum())
    out_of_fold = _out_of_fold(point, training, rows[is_held], held[is_held] @ weights + shift)
    model = calibration.calibrate(point, out_of_fold, optimism, _stored(point, training))

    if training.folds.stored[validation].any():  # The model knows them, but one member doesn't.
        estimate = out_of_fold.estimate(model, np.arange(len(validation)))
    else:
        estimate = model.estimate(data.encode(model.encoder, data.split.validation)[1])
    scored = scoring.score(model, data, data.split.validation, estimate=estimate, optimism=optimism)
    shares = (weights / weights.sum()).tolist()
    by_name = dict(zip((predictor.name for predictor in predictors), shares, strict=True))
    in_training = point.limited(fitted @ weights + shift)
    scores = (training.score(in_training, rows, aim) for aim in (RMSE, training.aim))
    return Ensemble(model, out_of_fold, estimate, scored, histories, training, by_name, *scores)


def _weigh(
    training: TrainingSet,
    rows: np.ndarray,
    fitted: np.ndarray,  # these two are [rows, predictors], and NaN where there is none
    held: np.ndarray,
    uses_neighbours: list[bool],
) -> tuple[np.ndarray, float]:
    """The blend's weights and its shift."""
    aim = training.aim

    def known(each: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        some = ~np.isnan(each[:, 0])
        return each[some], training.y[rows[some]], training.weights[rows[some]]

    def corrections(each: np.ndarray) -> np.ndarray:
        """A log target, a team's Huber loss or too few steps leave a prediction off its aim."""
        each, y, counts = known(each)
        own = (aim.correction(one, y, counts) if training.lines else (1.0, 0.0) for one in each.T)
        return np.array(list(own)).T

    # Fitted rows have too small errors. That leaves their mean where it is, but no quantile.
    judged = fitted if aim.is_rmse or aim.is_poisson else held
    factors, shifts = corrections(judged)
    features = training.raw.shape[1]
    weights = blending.choose_weights(
        aim, *known(held * factors + shifts), uses_neighbours, features
    )
    weights *= factors
    [_], [shift] = corrections(judged @ weights[:, None])
    return weights, float(shift)


def _side_by_side(
    fit_team: FitTeam,
    teams: Plans,
    training: TrainingSet,
    on_pause: OnPause | None,
    stop: Event,
) -> list[History]:
    """Train each team in a thread and a lane. TensorFlow releases Python's lock while it works."""

    def is_over(history: History) -> bool:
        history.finished = history.has_settled() or history.is_overfitting() or stop.is_set()
        if on_pause:
            on_pause(history)
        return history.finished

    def train(name: str) -> History:
        # The program may have started TensorFlow itself, with a GPU and just one lane.
        lanes = tf.config.list_logical_devices("CPU")
        lane = lanes[next(_turns) % len(lanes)]
        with nullcontext() if host.wants_gpu() else tf.device(lane.name):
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
        aim=training.aim,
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
    table, weights = training.table.take(rows), training.weights[rows]
    return OutOfFold(table, raw, y, weights, prediction, covariates_of, retry)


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
