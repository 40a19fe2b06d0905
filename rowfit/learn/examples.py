"""What every team learns from: the training and validation rows, prepared once."""

import threading
from dataclasses import replace

import numpy as np

from rowfit.errors import require
from rowfit.learn import least_squares, neighbours
from rowfit.learn.folds import Folds, sample
from rowfit.learn.inputs import Preprocessor, Trend
from rowfit.learn.predictors import Line, Team
from rowfit.learn.standardizing import Standardizer
from rowfit.prepare.dataset import Dataset


class Examples:
    def __init__(self, data: Dataset, members: int, standardize: bool, with_lines: bool) -> None:
        data.check_for_network()
        self.encoder, self.members, self.folds = data.encoder, members, Folds.of(data, members)
        self.x, self.y = data.x[~data.split.test], data.y[~data.split.test]
        raw, train = data.encoder.unscale(self.x), ~self.folds.is_validation

        self.lines, trend = self._fit_lines(raw) if with_lines else ([], None)
        self.preprocessor = Preprocessor(Standardizer.fit(self.x[train]), standardize, trend)
        self.inputs = self.preprocessor(self.x, raw)
        self.z = self.inputs.x  # Neighbours and gates always take standardized inputs.
        if not standardize:
            self.z = replace(self.preprocessor, standardize=True)(self.x, raw).x
        self._lock = threading.Lock()

    def _fit_lines(self, raw: np.ndarray) -> tuple[list[Line], Trend]:
        """The networks' two simple rivals, from each member's own rows, and the overall trend."""
        folds = self.folds
        own = [least_squares.solve(raw[rows], self.y[rows], None) for rows in folds.trains.T]
        ridge = Line("ridge regression", np.array([line.in_raw_units() for line in own]))
        mean = Line("the mean", np.array([np.append(s.theta[0], 0 * s.mean) for s in own]))
        train = ~folds.is_validation
        overall = least_squares.solve(raw[train], self.y[train], None) if folds.rotating else own[0]
        return [ridge, mean], Trend.fit(self.x[folds.learned], raw[folds.learned], overall)

    @property
    def training_targets(self) -> np.ndarray:
        return self.y[~self.folds.is_validation]

    def sample_for(self, neighbour_count: int, seed: int) -> list[np.ndarray]:
        """A network's arguments for some training rows: enough to find each column's quantiles."""
        rows = sample(~self.folds.is_validation)
        if not neighbour_count:
            return [self.inputs.x[rows]]
        with self._lock:  # The first team to ask does the work, while the others train.
            if self.inputs.near is None:
                self._find_neighbours(rows, neighbour_count, np.random.default_rng(seed))
        inputs, lookup = self.inputs.take(rows), self.preprocessor.neighbours
        assert lookup and inputs.near is not None
        require(lookup.count == neighbour_count, "Teams with neighbours need the same number.")
        return [inputs.x, inputs.near]

    def _find_neighbours(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> None:
        order = np.argsort(-relevance(self.z[rows], self.y[rows]), kind="stable")
        lookup, near = neighbours.fit(self.z, self.y, self.folds, order, count, rng)
        self.preprocessor = replace(self.preprocessor, neighbours=lookup)
        self.inputs = replace(self.inputs, near=near)

    def relevance(self) -> np.ndarray:
        """[members, features], each from that member's own rows."""
        each = [relevance(self.z[rows], self.y[rows]) for rows in map(sample, self.folds.trains.T)]
        return np.broadcast_to(each, (self.members, self.x.shape[1]))

    def for_training(self, team: Team) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """The network's arguments; targets [rows, members]; and 1 where a member may see a row."""
        rows = self.folds.learned
        y = team.scale.apply(self.y[rows]).astype(np.float32)
        targets = np.repeat(y[:, None], self.members, axis=1)
        arguments = [part[rows] for part in team.arguments(self.inputs)]
        return arguments, targets, self.folds.trains[rows].astype(np.float32)


def relevance(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How much each column, or its size, says about the target on its own: at most 1."""
    y = (y - y.mean()) / (y.std() or 1)
    explained = np.zeros(z.shape[1])
    for curve in (z, np.abs(z) * (z.std(axis=0) > 0.6)):  # A flag's size says nothing new.
        explained += (y @ curve / len(y) / (curve.std(axis=0) + 1e-6)) ** 2
    chance = (1 + np.log(z.shape[1])) / len(y)  # The more columns, the luckier the luckiest.
    strength = np.maximum(explained - chance, 0) ** 0.25 + 1e-6
    # A column may matter only together with another, so none starts silent.
    return np.maximum(strength / strength.max(), min(0.2, 10 / z.shape[1]))
