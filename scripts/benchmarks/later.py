"""Forecasts, on a folder of tables that each have a `date` column and their target last.

Its peers.tsv gives each table's `cut`, and the RMSE of some peers on the rows from there on.
"""

import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import rowfit
from benchmarks import accuracy, peers
from rowfit.report.terminal import print_table
from rowfit.support.stats import rmse

PEERS = ["catboost", "seasonal_naive", "ets"]


def run(folder: Path | None, only: Sequence[str]) -> None:
    rows = []
    for path in accuracy.tables(folder, only):
        known = pd.read_csv(path.with_name("peers.tsv"), sep="\t", index_col=0).loc[path.stem]
        table = peers.read(path)
        past, future = table[table.date < known["cut"]], table[table.date >= known["cut"]]
        with warnings.catch_warnings(action="ignore"):
            started = time.perf_counter()
            regressor = rowfit.Regressor(time_column="date")
            regressor.fit(past.iloc[:, :-1], past.iloc[:, -1])
            seconds = time.perf_counter() - started
            result = regressor.predict_interval(future.iloc[:, :-1], accuracy.COVERAGE)
        y, found = future.iloc[:, -1], regressor.metrics_
        error = rmse(result.prediction - y)
        shape = " ".join(found["series"]) or "-", found["spacing"], found["season"]
        covered = y.between(result.lower, result.upper).mean()
        rows.append([path.stem, *shape, error, error / known[PEERS].min(), covered, seconds])
    header = [
        "table",
        "series",
        "step",
        "season",
        "RMSE",
        "÷ the best peer's",
        "coverage",
        "fit, s",
    ]
    print_table(header, rows)
    ratios, coverage = np.array([row[-3:-1] for row in rows]).T
    score = accuracy.geometric_mean(ratios.clip(accuracy.FLOOR))
    print(f"Score {score:.3f}, {(ratios < 1).sum()} wins, mean coverage {coverage.mean():.1%}.")
