"""Describing a category of many levels by each level's mean target."""

import numpy as np


def level_means(codes: np.ndarray, target: np.ndarray, levels: int) -> np.ndarray:
    """Each level's mean target, pulled towards the overall mean as far as its rows are few."""
    centred = target - target.mean()
    counts, sums = _totals(codes, centred, levels)
    return target.mean() + _effects(counts, sums, _prior_rows(counts, sums, centred))


def held_out_means(
    codes: np.ndarray, target: np.ndarray, blocks: np.ndarray, learned: np.ndarray, flagged: int
) -> np.ndarray:
    """Each row's level mean, from `learned` rows in other blocks: never from its own target.

    The first `flagged` levels keep one mean for all their rows. Beside a flag, which tells the
    level's whole mean, a mean without the row's block would give that block's targets away.
    """
    has_flag = (codes >= 0) & (codes < flagged)
    codes = np.where(codes < 0, codes.max() + 1, codes)  # A new level is one with no rows.
    levels = codes.max() + 1
    overall = target[learned].mean()
    centred = target - overall
    counts, sums = _totals(codes[learned], centred[learned], levels)
    prior = _prior_rows(counts, sums, centred[learned])
    whole = _effects(counts, sums, prior)[codes]
    effects = whole.copy()
    for block in np.flatnonzero(np.bincount(blocks[learned])):
        rows = np.flatnonzero(learned & (blocks == block))
        own_counts, own_sums = _totals(codes[rows], centred[rows], levels)
        effects[rows] = _effects(counts - own_counts, sums - own_sums, prior)[codes[rows]]
    return overall + np.where(has_flag, whole, effects)


def _totals(codes: np.ndarray, target: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    return np.bincount(codes, minlength=levels), np.bincount(codes, target, levels)


def _effects(counts: np.ndarray, sums: np.ndarray, prior_rows: float) -> np.ndarray:
    """How far each level lies from the mean, as if it also had `prior_rows` rows at the mean."""
    mean = sums.sum() / max(1, counts.sum())
    return np.where(counts > 0, sums - mean * counts, 0) / (counts + prior_rows)


def _prior_rows(counts: np.ndarray, sums: np.ndarray, centred: np.ndarray) -> float:
    """The variance within levels over that between them: endless if they differ by chance."""
    rows = len(centred)
    seen = np.count_nonzero(counts)
    explained = (sums**2 / np.maximum(counts, 1)).sum()
    within = (centred @ centred - explained) / max(1, rows - seen)
    between = (explained - seen * within) / rows
    return float(max(within / between, 0.01) if between > 0 else np.inf)
