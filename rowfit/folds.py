"""Who learns from which rows. Each member holds out one fold, so every row trains and is scored."""

from functools import cached_property

import numpy as np

from rowfit import least_squares, neighbours
from rowfit.dataset import Dataset
from rowfit.scaling import Standardizer
from rowfit.trend import Trend

SAMPLE = 20_000  # rows: enough for a quantile, a curve or a picture


class Folds:
    """The training and validation rows, as the networks get them. Test rows are not here."""

    def __init__(self, data: Dataset, members: int, standardize: bool, with_line: bool) -> None:
        data.check_for_network()
        rows = ~data.test
        self.x, self.y, self.blocks = data.x[rows], data.y[rows], data.blocks[rows]
        self.is_validation, self.in_time = data.validation[rows], data.in_time
        self.encoding, self.standardize, self.members = data.encoding, standardize, members

        # Members take turns holding rows out, unless the user set the validation rows aside or
        # the rows are in time order. Then they all hold out the validation rows.
        reuse = data.settings["validation_size"] is None
        self.rotating = reuse and members > 1 and not data.in_time
        train = ~self.is_validation
        self.trains = train[:, None]  # [rows, members or 1]: whether a member learns from a row
        if self.rotating:
            self.trains = self.blocks[:, None] % members != np.arange(members)
        self.learned = self.trains.any(axis=1)
        self.stored = train | reuse  # the rows that new rows may have as neighbours
        sides = (self.is_validation, train)  # Progress is measured on some of each.
        self.watched = np.concatenate([self.sample(side, SAMPLE // 2) for side in sides])

        self.trend, self.beyond, inside = None, np.zeros(len(self.y)), self.x
        self.lines: dict[str, np.ndarray] = {}  # simple rivals: [members or 1, coefficients]
        if with_line:
            raw = data.encoding.unscale(self.x)
            masks = [*self.trains.T, train] if self.rotating else [train]
            lines = [least_squares.solve(raw[mask], self.y[mask], None) for mask in masks]
            own = lines[: self.trains.shape[1]]
            self.lines["least squares"] = np.array([line.in_raw_units() for line in own])
            self.lines["the mean"] = np.array([np.append(s.theta[0], 0 * s.mean) for s in own])
            self.trend = Trend.fit(self.x[self.learned], raw[self.learned], lines[-1])
            self.beyond, inside = self.trend.beyond(raw), self.trend.inside(self.x)
        self.standardizer = Standardizer.fit(self.x[train])
        self.z = self.standardizer.apply(inside)
        self.inputs = self.z if standardize else inside.astype(np.float32)

    def sample(self, rows: np.ndarray, most: int = SAMPLE) -> np.ndarray:
        """Some of the rows where `rows` is true, in random order, and the same ones every time."""
        return np.random.default_rng(0).permutation(np.flatnonzero(rows))[:most]

    def by_role(self, each: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From predictions [members, rows]: the mean of the members that learned from each row,
        and of those that held it out. NaN where there are none."""
        trains = np.broadcast_to(self.trains[rows].T, each.shape)
        with np.errstate(invalid="ignore"):
            fitted, held = ((each * role).sum(0) / role.sum(0) for role in (trains, ~trains))
        return fitted, held

    @cached_property
    def relevance(self) -> np.ndarray:
        """[members, features], each from that member's own rows."""
        samples = [self.sample(rows) for rows in self.trains.T]
        each = [relevance(self.z[rows], self.y[rows]) for rows in samples]
        return np.broadcast_to(each, (self.members, self.x.shape[1]))

    def find_neighbours(self, count: int, seed: int) -> tuple[neighbours.Neighbours, np.ndarray]:
        rows = self.sample(~self.is_validation)
        order = np.argsort(-relevance(self.z[rows], self.y[rows]), kind="stable")
        return neighbours.fit(self, order, count, np.random.default_rng(seed))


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
