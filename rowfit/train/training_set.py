"""What every team learns from: the training and validation rows, prepared once."""

import threading
from dataclasses import replace

import numpy as np

from rowfit.model.aim import Aim
from rowfit.model.blend import Line, Team
from rowfit.model.inputs import Differences, Means, Preprocessor, Standardizer, Trend
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.scaling import Scale, fit_target_scale, rate_scale
from rowfit.prepare.split import Folds
from rowfit.support import host, least_squares
from rowfit.support.stats import relevance, rows_of, sample
from rowfit.table import Table
from rowfit.train import nearness, rivals
from rowfit.train.plans import Plan

SELDOM = 0.02  # of the rows have a level of their own


class TrainingSet:
    """`plan` is any team's, as the settings that are read from it here are the whole run's."""

    def __init__(self, data: Dataset, plan: Plan, aim: Aim) -> None:
        self.aim = aim
        set_aside = data.request.validation_size is not None or bool(data.request.time_column)
        self.members = plan.members
        self.folds = Folds.of(data.split, plan.members, set_aside)
        self.table = data.table.take(~data.split.test)
        self.train = ~self.folds.is_validation  # Only these set any scale.
        self.y = data.y[~data.split.test]
        weights = data.weights[~data.split.test]
        self.weights = weights / weights.mean()
        self.encoder, self.raw, means = _with_member_means(data, self.table, self.folds)
        self.x = self.encoder.scale(self.raw)

        # Features that are made of targets differ by member, so they travel apart from the rest.
        places = np.array(list(self.encoder.by_mean), int)
        by_mean = Means(places, self.y[self.train].mean(), self.y[self.train].std())
        raw, x = by_mean.without(self.raw), by_mean.without(self.x)
        self.lines: list[Line] = []
        trend = None
        if plan.least_squares:
            self.lines, overall = self._fit_lines(places, means)
            steepest = 0 if aim.is_poisson else by_mean.spread  # A slope would take a rate below 0.
            learned = self.folds.learned
            trend = Trend.fit(rows_of(x, learned), rows_of(raw, learned), overall, steepest)
        self.preprocessor = Preprocessor(
            standardizer=Standardizer.fit(rows_of(x, self.train)),
            standardize=plan.standardize,
            trend=trend,
            by_mean=by_mean if len(places) else None,
            differences=Differences.fit(raw[sample(self.train)]) if plan.standardize else None,
        )
        self.inputs = self.preprocessor(self.raw, self.x, means=means)
        self.z = self.inputs.x  # Neighbours and gates always take standardized inputs.
        if not plan.standardize:
            self.z = replace(self.preprocessor, standardize=True)(self.raw, self.x).x
        self._lock = threading.Lock()

    def _fit_lines(
        self, places: np.ndarray, means: np.ndarray
    ) -> tuple[list[Line], least_squares.Solution]:
        """The networks' two simple rivals, from each member's own rows. And one line for all."""

        def of_member(member: int) -> tuple[least_squares.Solution, np.ndarray, np.ndarray]:
            rows = self.folds.trains[:, member]
            raw, y, weights = rows_of(self.raw, rows), self.y[rows], self.weights[rows]
            raw[:, places] = means[rows, member]
            fitted = rivals.ridge(raw, y, weights)
            constant = np.append(self.aim.centre(y, weights), 0 * fitted.mean)
            return fitted, rivals.aimed(self.aim, fitted, raw, y, weights), constant

        each = host.on_all_cores(of_member, range(self.folds.trains.shape[1]), self.folds.rotating)
        (fitted, *_), lines, constants = zip(*each, strict=True)
        ridge = rivals.as_line("ridge regression", np.array(lines), self.aim, self.y)
        if self.folds.rotating:
            fitted = rivals.ridge(*(part[self.train] for part in (self.raw, self.y, self.weights)))
        return [ridge, Line(self.aim.centre_name, np.array(constants))], fitted

    def target_scale(self, plan: Plan) -> Scale:
        y, weights = self.y[self.train], self.weights[self.train]
        if plan.loss == "poisson":
            return rate_scale(np.average(y, weights=weights), self.y.max())
        return fit_target_scale(y, plan.log_target, plan.target_unit, weights)

    def score(self, prediction: np.ndarray, rows: np.ndarray, aim: Aim | None = None) -> float:
        return (aim or self.aim).score(prediction, self.y[rows], self.weights[rows])

    def example(self, plan: Plan) -> list[np.ndarray]:
        """A network's arguments for some training rows: enough to find each column's quantiles."""
        if plan.neighbours:
            with self._lock:  # The first team to ask does the work, while the others train.
                if self.inputs.near is None:
                    self._find_neighbours(plan.neighbours, np.random.default_rng(plan.seed))
        return self.inputs.take(sample(self.train)).arguments(plan.neighbours > 0)

    def _find_neighbours(self, count: int, rng: np.random.Generator) -> None:
        lookup, near = nearness.fit_neighbours(self.z, self.y, self.folds, count, rng)
        self.preprocessor = replace(self.preprocessor, neighbours=lookup)
        self.inputs = replace(self.inputs, near=near)

    def relevance(self) -> np.ndarray:
        """[members, features], each from that member's own rows."""
        each = [relevance(self.z[rows], self.y[rows]) for rows in map(sample, self.folds.trains.T)]
        return np.broadcast_to(each, (self.members, self.z.shape[1]))

    def for_training(self, team: Team) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """The network's arguments, then targets and how much each row counts: [rows, members]."""
        rows = self.folds.learned
        y = team.scale.apply(self.y[rows]).astype(np.float32)
        targets = np.repeat(y[:, None], self.members, axis=1)
        arguments = [part[rows] for part in team.arguments(self.inputs)]
        counts = self.folds.trains[rows] * self.weights[rows, None]
        return arguments, targets, counts.astype(np.float32)


def _with_member_means(
    data: Dataset, table: Table, folds: Folds
) -> tuple[Encoder, np.ndarray, np.ndarray]:
    """The encoder for new rows, the raw matrix, and means [rows, members or 1, features by mean].

    A member's means hold nothing of its own fold. New rows get those of all stored rows, and a row
    of the matrix has those of the member that holds it out.
    """
    encoder = data.encoder
    if not encoder.by_mean or data.lacks_labels:  # Its means leave out a row's own block at least.
        raw = rows_of(data.raw, ~data.split.test)
        means = raw[:, None, list(encoder.by_mean)]
        return encoder, raw, np.repeat(means, folds.trains.shape[1], axis=1)

    stored = table.take(folds.stored)
    large = {column.name: column for column in encoder.by_mean.values()}
    y = stored.values[encoder.target]
    refitted = {name: column.refit(stored.values, y) for name, column in large.items()}
    encoder = replace(encoder, columns=[refitted.get(c.name, c) for c in encoder.columns])
    means = encoder.held_out_means(table, folds.blocks, folds.trains)
    raw = encoder.transform(table)
    encoder.put_means(raw, means[np.arange(len(raw)), folds.holders])
    return with_guesses(encoder, stored, raw[folds.stored]), raw, means


def with_guesses(encoder: Encoder, table: Table, raw: np.ndarray) -> Encoder:
    """Where training seldom meets a new level, a model never learns to do without that mean.

    So a new level then gets the mean that the row's other columns suggest, not the overall one.
    """
    if not encoder.by_mean:
        return encoder
    x = encoder.scale(raw)
    others = x.copy()
    others[:, [j for column in encoder.by_mean.values() for j in encoder.groups[column.name]]] = 0
    guesses = {}
    for j, column in encoder.by_mean.items():
        counts = np.unique(column.codes(table.values), return_counts=True)[1]
        if not column.words and (counts == 1).sum() < SELDOM * len(x) and others.any():
            line = least_squares.solve(others, x[:, j], None)
            guesses[encoder.features[j].name] = line.in_raw_units().tolist()
    return replace(encoder, guesses=guesses)
