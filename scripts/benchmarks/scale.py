"""Whole-process time and peak memory of every command, beside plain ways of doing the same."""

import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import normalize
import rowfit
import train_dnn
from benchmarks import ROOT, apart, newest_run, peers, process
from rowfit.errors import Caution
from rowfit.report.terminal import print_table
from rowfit.support import files, least_squares
from rowfit.support.stats import rmse
from rowfit.table import Reading, Table, open_sheet
from rowfit.train import ensemble
from rowfit.train.scoring import score

SHAPES = {
    "50": (50, 5),
    "100k": (100_000, 20),
    "1m": (1_000_000, 20),
    "wide": (5000, 500),
    "mixed": (100_000, 8),  # and dates, blanks and a category of 10,000 levels
}
EXPLAINED = 1000  # rows
READ = "import sys, pandas; t = pandas.read_csv(sys.argv[1]).select_dtypes('number')\n"
PLAIN_NORMALIZE = READ + "(2 * (t - t.min()) / (t.max() - t.min()) - 1).to_csv(sys.argv[2])"
PLAIN_VISUALIZE = READ + (
    "import matplotlib.pyplot as plt\n"
    "grid = plt.subplots(t.shape[1] // 4 + 1, 4, figsize=(13, 15))[1].flat\n"
    "for name, axes in zip(t, grid): axes.hist(t[name], 30, density=True)\n"
    "plt.savefig(sys.argv[2])"
)
LOAD_AND_PREDICT = (
    "import sys, pandas, rowfit; rowfit.load(sys.argv[2]).predict(pandas.read_csv(sys.argv[1]))"
)


def commands(out: Path) -> None:
    """On the bundled table."""
    rows: list[list[Any]] = [["import tensorflow", *process("-c", "import tensorflow")]]
    recipes = [f"train_dnn.py --recipe {name}" for name in train_dnn.RECIPES]
    for line in (
        "normalize.py",
        "visualize.py",
        *recipes,
        "train_linear.py",
        "train_dnn.py --help",
    ):
        script, *flags = line.split()
        rows.append([line, *process(ROOT / script, *flags, "--out", out)])
    default = max((out / "runs").glob("*dnn-default*"))
    pd.read_csv(normalize.HOUSING, nrows=100).to_csv(out / "new.csv", index=False)
    flags = ["--data", str(out / "new.csv"), "--run", str(default), "--out", str(out)]
    output = "--output", out / "predicted.csv"
    rows.append(["predict.py, 100 rows", *process(ROOT / "scripts/predict.py", *flags, *output)])
    rows.append(["explain.py", *process(ROOT / "scripts/explain.py", *flags)])
    rows.append(["runs.py", *process(ROOT / "scripts/runs.py", "--out", out)])
    wrong = process(ROOT / "train_dnn.py", "--target", "nope", "--out", out, succeeds=False)
    print_table(["command", "seconds", "peak GB"], [*rows, ["a wrong column name", *wrong]])
    print(f"One row: {1000 * apart(use_model, default, out / 'new.csv')[1]:.1f} ms.")
    print(f"model.explain, {EXPLAINED:,} rows: {apart(explaining, default):.1f} s.")
    split = apart(write_split, out)
    if catboost := apart(catboost_score, *split[:2]):
        print(f"Same split, test RMSE: rowfit {split[2]:,.0f}, CatBoost {catboost['rmse']:,.0f}.")


def write_split(out: Path) -> tuple[Path, Path, float]:
    """The default run's rows as files for a peer, and our test RMSE on them."""
    settings = train_dnn.Settings()
    data = normalize.prepare(settings)
    table = pd.DataFrame(np.column_stack([data.raw, data.y]))
    test = data.split.test
    table[~test].to_csv(out / "train.csv", index=False)
    table[test].to_csv(out / "test.csv", index=False)
    model = ensemble.fit(train_dnn.fit_team, train_dnn.plan_teams(settings, data), data).model
    error = score(model, data, test).rmse
    return out / "train.csv", out / "test.csv", error


def run(only: Sequence[str], out: Path) -> None:
    for name in only or SHAPES:
        table = out / "table.csv"
        test = out / "test.csv"
        scratch = out / "scratch"
        apart(generate, name, table, test)
        here = ("--data", table, "--out", out)
        times = {
            "normalize.py": process(ROOT / "normalize.py", *here),
            "  pandas: read, scale, to_csv": process(
                "-c", PLAIN_NORMALIZE, table, f"{scratch}.csv"
            ),
            "visualize.py": process(ROOT / "visualize.py", "--out", out),
            "  pandas and plt.hist": process(
                "-c", PLAIN_VISUALIZE, out / "scaled.csv", f"{scratch}.png"
            ),
        }
        for script in ("train_linear.py", "train_dnn.py"):
            times[script] = process(ROOT / script, *here)
            times[f"predict.py, after {script}"] = process(
                ROOT / "scripts/predict.py", *here, "--output", f"{scratch}.csv"
            )
        run = newest_run(out)
        load = f"import sys; sys.path.insert(0, {str(ROOT)!r}); {LOAD_AND_PREDICT}"
        times["rowfit.load(run).predict"] = process("-c", load, table, run)
        print_table(
            [f"{name}: {SHAPES[name][0]:,} rows", "seconds", "peak GB"],
            [[k, *v] for k, v in times.items()],
        )

        error, one_row = apart(use_model, run, test)
        fit = files.read_json(run / "metrics.json")["fit_seconds"]
        print(f"Fit: rowfit {fit:.1f} s, RMSE {error:.4f}. One row: {1000 * one_row:.1f} ms.")
        if catboost := apart(catboost_score, table, test):
            print(f"Fit: CatBoost {catboost['seconds']:.1f} s, RMSE {catboost['rmse']:.4f}.")
        print("Reading: rowfit {:.3f} s, pandas.read_csv {:.3f} s.".format(*apart(reading, table)))
        if solved := apart(solving, table):
            print(
                "Solve: rowfit {:.3f} s, statsmodels {:.3f} s, alike to {:.0f} digits.".format(
                    *solved
                )
            )


def generate(name: str, table: Path, test: Path) -> None:
    """Friedman's first function with noise of σ 1. Only five of the numbers matter."""
    (rows, columns) = SHAPES[name]
    rng = np.random.default_rng(2027)
    x = rng.random((rows + 20_000, columns))
    y = friedman(x)
    frame = pd.DataFrame(x.round(6), columns=[f"x{j}" for j in range(columns)])
    if name == "mixed":
        days = rng.integers(1500, size=len(y))
        shops = rng.integers(10_000, size=len(y))
        y += 2 * np.sin(2 * np.pi * days / 365.25) + rng.normal(0, 2, 10_000)[shops]
        frame = frame.mask(rng.random(frame.shape) < 0.02)
        frame["day"] = np.datetime64("2020-01-01") + days
        frame["shop"] = [f"s{n}" for n in shops]
    frame = pd.concat([frame, pd.Series(y + rng.normal(size=len(y)), name="y").round(4)], axis=1)
    frame[:rows].to_csv(table, index=False)
    frame[rows:].to_csv(test, index=False)


def friedman(x: np.ndarray) -> np.ndarray:
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]


def seconds(function: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def catboost_score(train_file: Path, test_file: Path) -> dict[str, float]:
    train, test = peers.read(train_file), peers.read(test_file)
    prediction, taken = peers.predict("CatBoost", train, test)
    return {"rmse": rmse(prediction - test.iloc[:, -1].to_numpy()), "seconds": taken}


def use_model(run: Path, test: Path) -> tuple[float, float]:
    warnings.simplefilter("ignore", Caution)
    model = rowfit.load(run)
    frame = pd.read_csv(test)
    error = rmse((model.predict(frame)["prediction"] - frame.iloc[:, -1]).to_numpy())
    return error, float(np.median([seconds(model.predict, frame[i : i + 1]) for i in range(50)]))


def explaining(run: Path) -> float:
    return seconds(rowfit.load(run).explain, pd.read_csv(normalize.HOUSING, nrows=EXPLAINED))


def reading(table: Path) -> tuple[float, float]:
    ours = min(seconds(lambda: Table.infer(open_sheet(table), Reading())) for _ in range(3))
    return ours, min(seconds(pd.read_csv, table) for _ in range(3))


def solving(table: Path) -> tuple[float, float, float]:
    from statsmodels.api import OLS, add_constant

    numbers = pd.read_csv(table).select_dtypes("number").dropna().to_numpy()
    x = numbers[:, :-1]
    y = numbers[:, -1]
    padded = add_constant(numbers[:, :-1])
    ours = min(seconds(lambda: least_squares.solve(x, y).standard_errors()) for _ in range(3))
    theirs = min(seconds(lambda: OLS(y, padded).fit().bse) for _ in range(3))
    gap = np.abs(least_squares.solve(x, y).in_raw_units() / OLS(y, padded).fit().params - 1).max()
    return ours, theirs, -np.log10(gap + 1e-16)
