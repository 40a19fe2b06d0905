"""Dividing rows into training, validation and test rows, and into blocks.

Rows that would give each other away (copies, or one group) share a block. A row
is only ever predicted from other blocks: by its neighbours, by category means and by the folds.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rowfit.errors import require

TRAIN, VALIDATION, TEST = 0, 1, 2
PARTS = ("train", "validation", "test")
BLOCKS = 20
VALIDATION_SIZE = 0.2  # unless the user sets another


@dataclass(frozen=True)
class Split:
    part: np.ndarray  # [rows]: TRAIN, VALIDATION or TEST
    blocks: np.ndarray  # [rows]; -1 for test rows

    @property
    def train(self) -> np.ndarray:
        return self.part == TRAIN

    @property
    def validation(self) -> np.ndarray:
        return self.part == VALIDATION

    @property
    def test(self) -> np.ndarray:
        return self.part == TEST

    def take(self, rows: np.ndarray | slice) -> "Split":
        return Split(self.part[rows], self.blocks[rows])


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
    parts, end = np.full(len(sizes), TRAIN, dtype=np.int8), len(sizes)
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


def deal_blocks(order: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Deal rows into blocks in turn, with ties together. Test rows get -1."""
    blocks = np.full(len(part), -1)
    blocks[part != TEST] = np.unique(order[part != TEST], return_inverse=True)[1] % BLOCKS
    return blocks
