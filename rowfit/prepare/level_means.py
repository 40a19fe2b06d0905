"""Describing a category of many levels by each level's mean target."""

import numpy as np


def level_means(codes: np.ndarray, target: np.ndarray, levels: int) -> np.ndarray:
    """Each level's mean target, pulled towards the overall mean as far as its rows are few."""
    return target.mean() + _effects(*_totals(codes, target - target.mean(), levels))


def held_out_means(
    codes: np.ndarray, target: np.ndarray, blocks: np.ndarray, learned: np.ndarray
) -> np.ndarray:
    """Each row's level mean, from `learned` rows in other blocks: never from its own target."""
    codes = np.where(codes < 0, codes.max() + 1, codes)  # A new level is one with no rows.
    levels, overall = codes.max() + 1, target[learned].mean()
    centred = target - overall
    everything = _totals(codes[learned], centred[learned], levels)
    effects = _effects(*everything)[codes]
    for block in np.flatnonzero(np.bincount(blocks[learned])):
        rows = np.flatnonzero(learned & (blocks == block))
        own = _totals(codes[rows], centred[rows], levels)
        effects[rows] = _effects(*(a - b for a, b in zip(everything, own, strict=True)))[
            codes[rows]
        ]
    return overall + effects


def _totals(codes: np.ndarray, target: np.ndarray, levels: int) -> tuple[np.ndarray, ...]:
    """Each level's rows and sum, and the sum of all squares."""
    counts, sums = np.bincount(codes, minlength=levels), np.bincount(codes, target, levels)
    return counts, sums, np.sum(target**2)


def _effects(counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """How far each level lies from the mean, shrunk by how much levels differ at all."""
    rows, seen = max(1, counts.sum()), np.count_nonzero(counts)
    mean = sums.sum() / rows
    sums = np.where(counts > 0, sums - mean * counts, 0)
    explained = (sums**2 / np.maximum(counts, 1)).sum()
    within = (squares - rows * mean**2 - explained) / max(1, rows - seen)
    between = (explained - seen * within) / rows
    prior_rows = within / between if between > 0 else rows
    return sums / (counts + max(prior_rows, 0.01))
