"""Holding rows out: the three parts, the blocks, the members' folds, and the rows of a trial.

Rows that would give each other away (copies, or one group) share a block. A row is only ever
predicted from other blocks: by its neighbours, by category means and by the folds.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rowfit.errors import require

TRAIN, VALIDATION, TEST = 0, 1, 2
PARTS = ("train", "validation", "test")
BLOCKS = 20
VALIDATION_SIZE = 0.2  # unless the user sets another
TRIED_SHARE = 0.3  # of the rows are a trial's later ones, and of the entities its new ones


@dataclass(frozen=True)
class Split:
    part: np.ndarray  # [rows]: TRAIN, VALIDATION or TEST
    blocks: np.ndarray  # [rows]; -1 for test rows

    @staticmethod
    def of(
        together: np.ndarray,  # labels that are equal for the rows that must not be parted
        seed: int,
        validation_size: float | None,
        test_size: float,
        times: np.ndarray | None = None,
    ) -> Split:
        """Line the rows up, by time or else at random, and hold out the end of the line."""
        order = shuffled(together, seed)
        if validation_size is None:
            validation_size = VALIDATION_SIZE
        part = split_rows(order if times is None else times, validation_size, test_size)
        blocks = np.full(len(part), -1)
        blocks[part != TEST] = np.unique(order[part != TEST], return_inverse=True)[1] % BLOCKS
        return Split(part, blocks)

    @property
    def train(self) -> np.ndarray:
        return self.part == TRAIN

    @property
    def validation(self) -> np.ndarray:
        return self.part == VALIDATION

    @property
    def test(self) -> np.ndarray:
        return self.part == TEST

    def take(self, rows: np.ndarray | slice) -> Split:
        return Split(self.part[rows], self.blocks[rows])

    def append(self, other: Split) -> Split:
        return Split(np.append(self.part, other.part), np.append(self.blocks, other.blocks))


def split_rows(order: np.ndarray, validation_size: float, test_size: float) -> np.ndarray:
    """Each row's part. The rows that come last in `order` are held out, and ties stay together."""
    n = len(order)
    n_validation, n_test = (
        int(size) if size >= 1 else int(np.ceil(size * n - 1e-9))
        for size in (validation_size, test_size)
    )
    require(
        n_validation + n_test < n - 1,
        f"Holding out {n_validation:,} validation and {n_test:,} test rows leaves too few of "
        f"the table's {n:,} to train on. Lower --validation-size or --test-size.",
    )
    _, unit, sizes = np.unique(order, return_inverse=True, return_counts=True)
    parts = np.full(len(sizes), TRAIN, dtype=np.int8)
    end = len(sizes)
    for part, wanted in ((TEST, n_test), (VALIDATION, n_validation)):
        if wanted and end:
            taken = 1 + int(np.abs(np.cumsum(sizes[:end][::-1]) - wanted).argmin())
            parts[end - taken : end] = part
            end -= taken
    require(end, f"The rows fall into only {len(sizes)} groups or times, too few to split by.")
    return parts[unit]


def shuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    """A random place in line for each row, shared by rows with equal keys."""
    codes = pd.factorize(keys)[0]
    first_rows = np.unique(codes, return_index=True)[1]
    return np.random.default_rng(seed).permutation(len(keys))[first_rows][codes]


@dataclass(frozen=True)
class Folds:
    """Which member learns from which of the training and validation rows."""

    blocks: np.ndarray  # [rows]
    is_validation: np.ndarray  # [rows]
    trains: np.ndarray  # [rows, members or 1]: whether a member learns from a row
    stored: np.ndarray  # [rows]: those that new rows may have as neighbours

    @staticmethod
    def of(split: Split, members: int, set_aside: bool) -> Folds:
        """Members take turns to hold rows out, unless the validation rows are `set_aside`."""
        split = split.take(~split.test)
        if set_aside or members == 1:
            trains = split.train[:, None]
        else:
            trains = split.blocks[:, None] % members != np.arange(members)
        return Folds(split.blocks, split.validation, trains, split.train | (not set_aside))

    @property
    def rotating(self) -> bool:
        return self.trains.shape[1] > 1

    @property
    def learned(self) -> np.ndarray:
        return np.any(self.trains, axis=1)

    @property
    def holders(self) -> np.ndarray:
        """[rows]: the column of `trains` that holds each row out, if any does."""
        return self.trains.argmin(axis=1)

    def by_role(self, each: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From predictions [members, rows]: the mean of the members that learned from each row,
        and of those that held it out. NaN where there are none."""
        trains = np.broadcast_to(self.trains[rows].T, each.shape)
        with np.errstate(invalid="ignore"):
            fitted, held = ((each * role).sum(0) / role.sum(0) for role in (trains, ~trains))
        return fitted, held


def latest(times: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The rows that a trial of the future holds out."""
    return among & (times > np.quantile(times[among], 1 - TRIED_SHARE, method="lower"))


def newcomers(entities: np.ndarray) -> np.ndarray:
    """The rows that a trial of new entities holds out, by their labels from 0 up."""
    count = entities.max() + 1
    return np.random.default_rng(0).permutation(count)[entities] < TRIED_SHARE * count
