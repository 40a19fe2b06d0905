"""Error and fit time on a folder of tables, and what each ingredient of the default adds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import normalize
import train_dnn
from benchmarks import ROOT, apart, newest_run, peers, process
from rowfit import files
from rowfit.errors import require
from rowfit.explain.printing import print_table
from rowfit.learn.least_squares import rmse

MODELS = ["CatBoost", "rowfit", "rowfit fast", "RealMLP", "LightGBM", "scikit-learn MLP"]
WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "neighbours": {"neighbours": 0},
    "learned curves": {"bins": 0},
    "folds": {"members": 1},
    "team sharp": {"teams": ("local", "smooth")},
    "team smooth": {"teams": ("local", "sharp")},
    "Muon (Adam instead)": {"optimizer": "adam"},
    "Huber (MSE instead)": {"loss": "mse"},
    "gates": {"gates": False},
    "log target": {"log_target": False},
    "best weights": {"keep_best": False},
    "least squares": {"least_squares": False},
}


def find_tables(folder: Path | None, only: Sequence[str]) -> list[Path]:
    found = sorted(path.parent for path in folder.glob("*/train.csv")) if folder else []
    tables = [table for table in found if not only or table.name in only]
    require(tables, "--tables must name a folder that holds NAME/train.csv and NAME/test.csv.")
    return tables


def run(
    tables: list[Path], models: Sequence[str], train_share: float, seeds: int, out: Path
) -> None:
    require(set(models) <= set(MODELS), f"--models takes some of: {', '.join(MODELS)}.")
    rows = []
    for table in tables:
        train, test = table / "train.csv", table / "test.csv"
        if train_share < 1:
            train = first_share(train, train_share, out / "share.csv")
        for model in models:
            if model.startswith("rowfit"):
                recipe = model.removeprefix("rowfit").strip() or "default"
                scores = [ours(recipe, seed, train, test, out) for seed in range(seeds)]
            else:
                scores = list(filter(None, [apart(peers.score, model, train, test)]))
            rows += [{"table": table.name, "model": model, **score} for score in scores]
        print(f"Measured {table.name}.")
    results = pd.DataFrame(rows)
    results.to_csv(out / "accuracy.csv", index=False)

    means = {
        name: results.pivot_table(name, "table", "model", sort=False).dropna(axis=1)
        for name in results.columns[2:]
    }
    errors = means["rmse"]
    relative = geometric_mean(errors.div(errors.iloc[:, 0], axis=0))
    for name, table in means.items():
        last = (
            [f"÷ {errors.columns[0]}, geometric mean", *relative]
            if name == "rmse"
            else ["mean", *table.mean()]
        )
        print_table([name, *table.columns], [*table.itertuples(), last])
    draw(relative, geometric_mean(means["seconds"]), len(tables), out / "accuracy.png")


def ours(recipe: str, seed: int, train: Path, test: Path, out: Path) -> dict[str, float]:
    """As a user would run it: train_dnn.py, then predict.py."""
    flags = ("--data", train, "--test-size", 0, "--recipe", recipe, "--seed", seed, "--out", out)
    whole, _ = process(ROOT / "train_dnn.py", *flags)
    run, output = newest_run(out), out / "predicted.csv"
    process(ROOT / "scripts/predict.py", "--data", test, "--output", output, "--run", run)
    actual, prediction, lower, upper = pd.read_csv(output).iloc[:, -5:-1].to_numpy().T
    return {
        "rmse": rmse(prediction - actual),
        "seconds": files.read_json(run / "metrics.json")["fit_seconds"],
        "process seconds": whole,
        "coverage": np.mean((lower <= actual) & (actual <= upper)),
    }


def first_share(source: Path, share: float, path: Path) -> Path:
    """The training rows of scikit-learn's train_test_split(random_state=1)."""
    cells = pd.read_csv(source, dtype=str, keep_default_na=False)
    order = np.random.RandomState(1).permutation(len(cells))
    cells.iloc[order[-int(share * len(cells)) :]].to_csv(path, index=False)
    return path


def geometric_mean(table: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(table).mean())


def draw(errors: pd.Series, seconds: pd.Series, tables: int, path: Path) -> None:
    from rowfit.explain import plots

    figure = plots.figure(7, 4.2, layout="constrained")
    axes = figure.subplots()
    for model, error in errors.items():
        axes.plot(seconds[model], error, "o", color=plots.RED if "rowfit" in model else plots.BLUE)
        axes.annotate(model, (seconds[model], error), (6, 4), textcoords="offset points")
    axes.set(
        title=f"Geometric means over {tables} table(s); lower and left is better", xscale="log"
    )
    axes.set(xlabel="fit time (seconds)", ylabel=f"test RMSE ÷ {errors.index[0]}'s")
    axes.margins(0.15)
    axes.grid(alpha=0.3)
    plots.plain_numbers(axes.xaxis)
    plots.save(figure, path)
    print(f"Wrote {path} and accuracy.csv.")


def ingredients(tables: list[Path], seeds: int) -> None:
    """Each seed holds out another fifth of train.csv. test.csv is not opened."""
    errors = {
        table.name: np.mean(
            [apart(without_each, table / "train.csv", seed) for seed in range(seeds)], axis=0
        )
        for table in tables
    }
    relative = pd.DataFrame(errors, index=list(WITHOUT))
    relative = (relative / relative.iloc[0])[1:]
    relative["all"] = geometric_mean(relative.T)
    rows = [[name, *(f"{ratio - 1:+.1%}" for ratio in row)] for name, *row in relative.itertuples()]
    print_table(["change in RMSE without", *relative.columns], rows)


def without_each(train: Path, seed: int) -> list[float]:
    data = normalize.prepare(normalize.Settings(data=train, test_size=0.2, split_seed=seed))
    plans = (train_dnn.plan_teams(train_dnn.Settings(**off), data) for off in WITHOUT.values())
    models, test = (train_dnn.fit(each, data).model for each in plans), data.split.test
    return [rmse(model.predict_scaled(data.x[test]) - data.y[test]) for model in models]
