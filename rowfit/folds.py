"""Who learns from which rows. Each member holds out one fold, so every row trains and is scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rowfit import neighbours
from rowfit.dataset import Dataset
from rowfit.scaling import Standardizer

SAMPLE = 20_000  # rows: enough for a quantile, a curve or a picture


@dataclass(frozen=True)
class Folds:
    """The training and validation rows, as the networks get them. Test rows are not here."""

    x: np.ndarray  # as normalize.py scaled them
    y: np.ndarray
    is_validation: np.ndarray
    blocks: np.ndarray
    in_time: bool
    trains: np.ndarray  # [rows, members]: whether that member learns from that row
    rotating: bool  # members hold out different rows; otherwise all hold out the validation rows
    reuse_validation: bool

    @staticmethod
    def plan(data: Dataset, members: int) -> "Folds":
        data.check_for_network()
        rows = ~data.test
        blocks, is_validation = data.blocks[rows], data.validation[rows]
        reuse = data.settings["validation_size"] is None
        rotating = reuse and members > 1 and not data.in_time  # The future can't train the past.
        trains = np.repeat(~is_validation[:, None], members, axis=1)
        if rotating:
            trains = blocks[:, None] % members != np.arange(members)
        return Folds(
            data.x[rows], data.y[rows], is_validation, blocks, data.in_time, trains, rotating, reuse
        )

    @cached_property
    def learned(self) -> np.ndarray:
        """The rows that some member learns from."""
        return np.flatnonzero(self.trains.any(axis=1))

    def sample(self, rows: np.ndarray, most: int = SAMPLE) -> np.ndarray:
        """Some of the rows where `rows` is true, in random order, and the same ones every time."""
        return np.random.default_rng(0).permutation(np.flatnonzero(rows))[:most]

    @cached_property
    def watched(self) -> np.ndarray:
        """The rows on which progress is measured."""
        sides = (self.is_validation, ~self.is_validation)
        return np.concatenate([self.sample(side, SAMPLE // 2) for side in sides])

    def split_predictions(
        self, each: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From predictions [members, rows]: the mean of the members that learned from each row,
        and of those that held it out. NaN where there are none."""
        trains = self.trains[rows].T
        with np.errstate(invalid="ignore"):
            return (each * trains).sum(0) / trains.sum(0), (each * ~trains).sum(0) / (~trains).sum(
                0
            )

    @cached_property
    def standardizer(self) -> Standardizer:
        return Standardizer.fit(self.x[~self.is_validation])

    @cached_property
    def z(self) -> np.ndarray:
        return self.standardizer.apply(self.x)

    @cached_property
    def relevance(self) -> np.ndarray:
        """[members, features]: how much each feature alone says about the target, at most 1."""
        rows = self.sample(self.trains.any(axis=1))
        result = []
        for member in range(self.trains.shape[1] if self.rotating else 1):
            own = rows[self.trains[rows, member]]
            result.append(relevance(self.z[own], self.y[own]))
        return np.broadcast_to(result, (self.trains.shape[1], self.x.shape[1]))

    def find_neighbours(self, count: int, seed: int) -> tuple[neighbours.Neighbours, np.ndarray]:
        train = ~self.is_validation
        rows = self.sample(train)
        return neighbours.fit(
            self.z,
            self.y,
            train,
            self.trains if self.rotating else self.trains[:, :1],
            train | self.reuse_validation,
            self.blocks,
            self.in_time,
            count,
            relevance(self.z[rows], self.y[rows]),
            np.random.default_rng(seed),
        )


def relevance(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The target's correlation with each column and its size, beyond what chance would give."""
    y = (y - y.mean()) / (y.std() or 1)
    explained = np.zeros(z.shape[1])
    for curve in (z, np.abs(z) * (z.std(axis=0) > 0.6)):  # A flag's size says nothing new.
        explained += (y @ curve / len(y) / (curve.std(axis=0) + 1e-6)) ** 2
    strength = np.maximum(explained - 2 / len(y), 0) ** 0.25 + 1e-6
    return strength / strength.max()
