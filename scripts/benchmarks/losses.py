"""The median, a quantile and counts, beside CatBoost with the matching loss."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import rowfit
from benchmarks import accuracy, peers
from rowfit.model.aim import Aim
from rowfit.report.terminal import print_table

# Each has our settings, and CatBoost's name for it.
LOSSES: dict[Aim, tuple[dict[str, Any], str]] = {
    Aim("mae"): ({"loss": "mae"}, "MAE"),
    Aim("quantile", 0.9): ({"quantile": 0.9}, "Quantile:alpha=0.9"),
    Aim("poisson"): ({"loss": "poisson"}, "Poisson"),
}


def run(folder: Path | None, only: Sequence[str]) -> None:
    for aim in LOSSES:
        rows = []
        for path in accuracy.tables(folder, only):
            folds = list(accuracy.folds(path))
            if aim.is_poisson and not are_counts(folds[0][0].iloc[:, -1]):
                continue
            ours, theirs, under = np.mean([measure(aim, *fold) for fold in folds], axis=0)
            rows.append([path.stem, ours, theirs, ours / theirs, f"{under:.0%}"])
        if not rows:
            continue
        print_table([aim.name, "rowfit", "CatBoost", "÷", "targets at or under ours"], rows)
        ratios = np.array([row[3] for row in rows])
        score = accuracy.geometric_mean(ratios.clip(accuracy.FLOOR))
        print(f"Score {score:.3f}, with {(ratios < 1).sum()} wins of {len(rows)}.")


def are_counts(y: pd.Series) -> bool:
    """Whole numbers that start near 0, which prices don't."""
    return bool((y % 1 == 0).all() and 0 <= y.min() <= 1)


def measure(aim: Aim, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float, float]:
    settings, name = LOSSES[aim]
    with warnings.catch_warnings(action="ignore"):
        regressor = rowfit.Regressor(**settings).fit(train.iloc[:, :-1], train.iloc[:, -1])
        ours = regressor.predict(test.iloc[:, :-1])
    theirs = peers.predict("CatBoost", train, test, loss_function=name)[0]
    y, weights = test.iloc[:, -1].to_numpy(float), np.ones(len(test))
    return aim.score(ours, y, weights), aim.score(theirs, y, weights), float(np.mean(y <= ours))
