"""Who learns from which rows. Each member holds out one fold, so every row trains and is scored."""

from dataclasses import dataclass

import numpy as np

from rowfit.prepare.dataset import Dataset

SAMPLE = 20_000  # rows: enough for a quantile, a curve or a picture


@dataclass(frozen=True)
class Folds:
    """Masks over the training and validation rows. Test rows are not here."""

    blocks: np.ndarray  # [rows]
    is_validation: np.ndarray  # [rows]
    trains: np.ndarray  # [rows, members or 1]: whether a member learns from a row
    stored: np.ndarray  # [rows]: those that new rows may have as neighbours

    @staticmethod
    def of(data: Dataset, members: int) -> "Folds":
        """Members take turns to hold rows out, unless the validation rows are set aside."""
        rows = ~data.split.test
        blocks, is_validation = data.split.blocks[rows], data.split.validation[rows]
        reuse = data.request.validation_size is None and not data.request.time_column
        trains = ~is_validation[:, None]
        if reuse and members > 1:
            trains = blocks[:, None] % members != np.arange(members)
        return Folds(blocks, is_validation, trains, ~is_validation | reuse)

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


def sample(rows: np.ndarray, most: int = SAMPLE) -> np.ndarray:
    """Some of the rows where `rows` is true, in random order, and the same ones every time."""
    return np.random.default_rng(0).permutation(np.flatnonzero(rows))[:most]
