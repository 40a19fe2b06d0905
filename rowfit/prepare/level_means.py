"""Describing a category of many levels by each level's mean target."""

import numpy as np


def level_means(codes: np.ndarray, target: np.ndarray, levels: int) -> np.ndarray:
    """Each level's mean target, pulled towards the overall mean as far as its rows are few."""
    counts = np.bincount(codes, minlength=levels)
    sums = np.bincount(codes, target - target.mean(), minlength=levels)
    seen = np.count_nonzero(counts)
    explained = (sums**2 / np.maximum(counts, 1)).sum()
    within = (target.var() * len(target) - explained) / max(1, len(target) - seen)
    between = (explained - seen * within) / len(target)
    prior_rows = within / between if between > 0 else len(target)
    return target.mean() + sums / (counts + max(prior_rows, 0.01))


def held_out_means(
    codes: np.ndarray, target: np.ndarray, blocks: np.ndarray, learned: np.ndarray
) -> np.ndarray:
    """Each row's level mean, from `learned` rows in other blocks: never from its own target."""
    codes = np.where(codes < 0, codes.max() + 1, codes)  # A new level is one with no rows.
    levels, overall = codes.max() + 1, target[learned].mean()
    means = level_means(codes[learned], target[learned], levels)[codes]
    for block in np.unique(blocks[learned]):
        rows, seen = learned & (blocks == block), learned & (blocks != block)
        means[rows] = overall
        if seen.any():
            others = level_means(codes[seen], target[seen], levels)
            means[rows] += others[codes[rows]] - target[seen].mean()
    return means
