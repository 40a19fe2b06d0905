"""Describing a category of many levels by each level's mean target."""

import numpy as np

from rowfit.prepare.split import visible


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
    codes: np.ndarray, target: np.ndarray, blocks: np.ndarray, in_time: bool
) -> np.ndarray:
    """For training rows, level means from other blocks, so that none contains its own target."""
    means = np.full(len(codes), target.mean())
    for block in np.unique(blocks):
        rows, seen = blocks == block, visible(blocks, block, in_time)
        if seen.any():
            others = level_means(codes[seen], target[seen], codes.max() + 1)
            means[rows] += others[codes[rows]] - target[seen].mean()
    return means
