"""What every team learns from: the training and validation rows, prepared once."""

import threading
from dataclasses import replace

import numpy as np

from rowfit import least_squares
from rowfit.errors import require
from rowfit.learn import neighbours
from rowfit.learn.differences import Differences
from rowfit.learn.folds import Folds, sample
from rowfit.learn.inputs import Means, Preprocessor, Trend
from rowfit.learn.member_means import member_means
from rowfit.learn.predictors import Line, Team
from rowfit.learn.relevance import relevance
from rowfit.learn.standardizing import Standardizer, support
from rowfit.prepare.dataset import Dataset

RARE = 10  # rows


def _ridge(x: np.ndarray, y: np.ndarray) -> least_squares.Solution:
    """A column that rests on a few rows is held back further, as if by two more with no effect."""
    rows = support(x[:: 1 + len(x) // 20_000]) if len(x) > 10 * RARE else np.full(x.shape[1], RARE)
    own = 2 * len(x) * np.maximum(1 / np.maximum(rows, 1) - 1 / RARE, 0)
    return least_squares.solve(x, y, None, own_ridges=own)


class Examples:
    def __init__(self, data: Dataset, members: int, standardize: bool, with_lines: bool) -> None:
        data.check_for_network()
        self.data, self.members, self.folds = data, members, Folds.of(data, members)
        rows, train = ~data.split.test, ~self.folds.is_validation
        self.y = data.y[rows]
        places = np.array(list(data.encoder.by_mean()), int)
        self.encoder, self.x, means = member_means(data, self.folds)
        raw = self.encoder.unscale(self.x)

        by_mean = Means(places, self.y[train].mean(), self.y[train].std()) if len(places) else None
        x = by_mean.without(self.x) if by_mean else self.x
        self.lines, trend = self._fit_lines(x, raw, means, by_mean) if with_lines else ([], None)
        some = raw[sample(train)]
        gaps = Differences.fit(by_mean.without(some) if by_mean else some) if standardize else None
        standardizer = Standardizer.fit(x[train])
        self.preprocessor = Preprocessor(standardizer, standardize, trend, None, by_mean, gaps)
        self.inputs = self.preprocessor(self.x, raw, means=means)
        self.z = self.inputs.x  # Neighbours and gates always take standardized inputs.
        if not standardize:
            self.z = replace(self.preprocessor, standardize=True)(self.x, raw).x
        self._lock = threading.Lock()

    def _fit_lines(
        self, x: np.ndarray, raw: np.ndarray, means: np.ndarray, by_mean: Means | None
    ) -> tuple[list[Line], Trend]:
        """The networks' two simple rivals, from each member's own rows, and the overall trend."""
        folds, own = self.folds, []
        for member, rows in enumerate(folds.trains.T):
            seen = raw[rows]
            seen[:, by_mean.places if by_mean else []] = means[rows, member]
            own.append(_ridge(seen, self.y[rows]))
        ridge = Line("ridge regression", np.array([line.in_raw_units() for line in own]))
        mean = Line("the mean", np.array([np.append(s.theta[0], 0 * s.mean) for s in own]))
        train = ~folds.is_validation
        overall = _ridge(raw[train], self.y[train]) if folds.rotating else own[0]
        raw = by_mean.without(raw) if by_mean else raw
        return [ridge, mean], Trend.fit(
            x[folds.learned], raw[folds.learned], overall, self.y[train].std()
        )

    @property
    def training_targets(self) -> np.ndarray:
        return self.y[~self.folds.is_validation]

    def sample_for(self, neighbour_count: int, seed: int) -> list[np.ndarray]:
        """A network's arguments for some training rows: enough to find each column's quantiles."""
        rows = sample(~self.folds.is_validation)
        if neighbour_count:
            with self._lock:  # The first team to ask does the work, while the others train.
                if self.inputs.near is None:
                    self._find_neighbours(neighbour_count, np.random.default_rng(seed))
            lookup = self.preprocessor.neighbours
            same = lookup and lookup.count == neighbour_count
            require(same, "Teams with neighbours need the same number of them.")
        return self.inputs.take(rows).arguments(bool(neighbour_count))

    def _find_neighbours(self, count: int, rng: np.random.Generator) -> None:
        lookup, near = neighbours.fit(self.z, self.y, self.folds, count, rng)
        self.preprocessor = replace(self.preprocessor, neighbours=lookup)
        self.inputs = replace(self.inputs, near=near)

    def relevance(self) -> np.ndarray:
        """[members, features], each from that member's own rows."""
        each = [relevance(self.z[rows], self.y[rows]) for rows in map(sample, self.folds.trains.T)]
        return np.broadcast_to(each, (self.members, self.z.shape[1]))

    def for_training(self, team: Team) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """The network's arguments; targets [rows, members]; and 1 where a member may see a row."""
        rows = self.folds.learned
        y = team.scale.apply(self.y[rows]).astype(np.float32)
        targets = np.repeat(y[:, None], self.members, axis=1)
        arguments = [part[rows] for part in team.arguments(self.inputs)]
        return arguments, targets, self.folds.trains[rows].astype(np.float32)
