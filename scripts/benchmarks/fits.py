"""What a table's shape, the number of cores and cross-validation do to the default fit's time."""

import os
import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score

import rowfit
from benchmarks import apart, peers
from benchmarks.scale import friedman, seconds
from rowfit.report.terminal import print_table
from rowfit.support import host

ROWS, LONG, SHORT = 8000, 40_000, 1500
VISITS = 8  # of each entity
ROUNDS = 3
# Each kind of table, and the one that it is compared with
KINDS = dict.fromkeys(("10 numbers", "a date", "repeated entities"), "10 numbers")
KINDS |= dict.fromkeys(("40 numbers", "40 categories"), "40 numbers")


def run() -> None:
    warnings.simplefilter("ignore")
    # In turns, so that a slow minute hits them all.
    times = pd.DataFrame([{kind: fit(kind, ROWS) for kind in KINDS} for _ in range(ROUNDS)])
    rows = [[k, times[k].median(), (times[k] / times[like]).median()] for k, like in KINDS.items()]
    print_table([f"{ROWS:,} rows", "seconds", "÷ numbers alone"], rows)

    for cores in range(1, 1 + min(host.cores(), 4)):
        print(f"{LONG:,} rows on {cores} core(s): {apart(fit, '10 numbers', LONG, cores):.1f} s.")

    x, y = table("10 numbers", SHORT)
    for name, model in ("rowfit", rowfit.Regressor()), ("CatBoost", peers.build("CatBoost", [])):
        taken = seconds(cross_val_score, model, x, y)
        print(f"cross_val_score, {SHORT:,} rows: {name} {taken:.1f} s.")


def fit(kind: str, rows: int, cores: int = 0) -> float:
    if cores and sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    host.start_tensorflow()
    return seconds(rowfit.Regressor().fit, *table(kind, rows))


def table(kind: str, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.random((rows, 40 if kind.startswith("40") else 10))
    y = friedman(x) + rng.normal(size=rows)
    frame = pd.DataFrame(x).add_prefix("x")
    if kind == "a date":
        frame["x9"] = np.datetime64("2020-01-01") + rng.integers(1500, size=rows)
    elif kind == "repeated entities":
        entities = rng.integers(rows // VISITS, size=rows)
        frame = frame.drop(columns="x9").assign(patient_id=[f"p{n}" for n in entities])
        y += rng.normal(0, 2, rows)[entities]
    elif kind == "40 categories":
        frame = frame.map(lambda value: "abcdefgh"[int(8 * value)])
    return frame, y
