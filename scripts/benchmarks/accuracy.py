"""Error, intervals and fit time on a folder of tables, beside CatBoost, all in one run.

Row i is in fold i mod 5. A table of under 2,500 rows is scored on three folds, a larger one on one.
A subfolder with a train.csv and a test.csv is a table that is split already.
"""

import time
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import rowfit
import sweep
from benchmarks import apart, peers
from rowfit.errors import require
from rowfit.report import plots
from rowfit.report.terminal import print_table
from rowfit.support import host

FOLDS, SMALL_TABLE = 5, 2500
FLOOR = 0.75  # for each table's ratio, so that a few smooth tables can't hide the rest
COVERAGE = 0.9
PEER_LOOK = plots.GREY, (7, -3), "left"
OURS: dict[str, dict[str, Any]] = {"rowfit": {}, "rowfit fast": {"recipe": "fast"}}
OURS["rowfit longer"] = {"length": 24.0, "members": 10}
WITHOUT: dict[str, dict[str, Any]] = {
    "neighbours": {"neighbours": 0},
    "learned curves": {"bins": 0},
    "folds": {"members": 1},
    "a second round": {"rounds": 1},
    "patience": {"patience": 0.0},
    "team sharp": {"teams": ("local", "smooth")},
    "team smooth": {"teams": ("local", "sharp")},
    "Muon": {"optimizer": "adam"},
    "Huber": {"loss": "mse"},
    "gates": {"gates": False},
    "log target": {"log_target": False},
    "best weights": {"keep_best": False},
    "least squares": {"least_squares": False},
}
OURS |= {f"without {name}": settings for name, settings in WITHOUT.items()}
MODELS = [*OURS, *peers.NAMES]


def run(
    paths: Sequence[Path],
    models: Sequence[str],
    seeds: int,
    out: Path,
    fresh: bool,  # whether each fit gets its own process
    quick: bool,  # whether a table gets only one fold
    peers_python: Path | None = None,  # for the peers other than CatBoost
) -> None:
    for model in filter(is_ours, models):
        settings_of(model)  # It refuses a mistake now.
    rows = []
    for path in paths:
        splits = islice(folds(path), 1 if quick else None)
        for (train, test), model in product(splits, dict.fromkeys(["CatBoost", *models])):
            for seed in range(seeds if is_ours(model) else 1):
                fit = partial(measure, model, seed, train, test, peers_python)
                rows.append({"table": path.stem, "model": model} | (apart(fit) if fresh else fit()))
        print(f"Measured {path.stem}.")
    results = pd.DataFrame(rows)
    results.to_csv(out / "accuracy.csv", index=False)
    plots.save(error_against_time(report(results), len(paths)), out / "accuracy.png")
    compare(results, [model for model in models if is_ours(model)])


def is_ours(model: str) -> bool:
    return model not in peers.NAMES


def settings_of(model: str) -> dict[str, Any]:
    """A name from OURS, or settings as sweep.py takes them: "length=24 hidden_units=128 128"."""
    require(model in OURS or "=" in model, f"--models takes settings, or: {', '.join(MODELS)}.")
    return OURS[model] if model in OURS else {k: v[0] for k, v in sweep.typed_grid(model).items()}


def tables(folder: Path | None, only: Sequence[str]) -> list[Path]:
    found = (
        [*folder.glob("*.csv"), *(p.parent for p in folder.glob("*/train.csv"))] if folder else []
    )
    paths = [path for path in sorted(found) if not only or path.stem in only]
    require(paths, "--tables must name a folder of CSV files, each with its target last.")
    return paths


def folds(path: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    if path.is_dir():
        yield peers.read(path / "train.csv"), peers.read(path / "test.csv")
        return
    table = peers.read(path)
    fold = np.arange(len(table)) % FOLDS
    for k in range(3 if len(table) < SMALL_TABLE else 1):
        yield table[fold != k], table[fold == k]


def measure(
    model: str, seed: int, train: pd.DataFrame, test: pd.DataFrame, peers_python: Path | None = None
) -> dict[str, float]:
    if is_ours(model):
        with warnings.catch_warnings(action="ignore"):
            regressor = rowfit.Regressor(seed=seed, **settings_of(model))
            host.start_tensorflow()  # No library's import is timed.
            started = time.perf_counter()
            regressor.fit(train.iloc[:, :-1], train.iloc[:, -1])
            seconds = time.perf_counter() - started
            result = regressor.predict_interval(test.iloc[:, :-1], COVERAGE).to_numpy().T
    else:
        if peers_python and model != "CatBoost":
            prediction, seconds = peers.predict_in(peers_python, model, train, test)
        else:
            prediction, seconds = peers.predict(model, train, test)
        # Only CatBoost's intervals are compared, as they take a second fit.
        bounds = split_conformal(model, train, test) if model == "CatBoost" else np.nan
        result = np.vstack([prediction, np.broadcast_to(bounds, (2, len(test)))])
    prediction, lower, upper = result
    y = test.iloc[:, -1].to_numpy()
    missed_by = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    covered = np.where(np.isnan(missed_by), np.nan, missed_by == 0)
    fifths = [covered[own].mean() for own in np.array_split(np.argsort(prediction), 5)]
    return {
        "rows": len(train) + len(test),
        "mse": np.mean((prediction - y) ** 2),
        "seconds": seconds,
        "winkler": np.mean(upper - lower + 2 / (1 - COVERAGE) * missed_by),
        "coverage": covered.mean(),
        "lowest fifth": min(fifths),
        "highest fifth": max(fifths),
    }


def split_conformal(model: str, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """A peer's bounds: it is fitted again without a fifth, whose errors set the width."""
    held = np.arange(len(train)) % FOLDS == 0
    prediction = peers.predict(model, train[~held], pd.concat([train[held], test]))[0]
    errors = np.abs(prediction[: held.sum()] - train[held].iloc[:, -1])
    half = np.quantile(errors, COVERAGE, method="weibull")
    return prediction[held.sum() :] + np.array([[-half], [half]])


def report(results: pd.DataFrame) -> list[list[Any]]:
    """Returns a row for each model: its name, score, wins, worst ratio, time and Winkler's."""
    means = results.groupby(["model", "table"], sort=False).mean()
    means["RMSE"] = means["mse"] ** 0.5
    summary = []
    for model in results["model"].unique():
        own = means.loc[model]
        ratios = (own / means.loc["CatBoost"])[["RMSE", "seconds", "winkler"]]
        shown = own[["RMSE", "seconds", "coverage", "lowest fifth", "highest fifth"]]
        table = shown.join(ratios.add_suffix(" ÷"))
        print_table([model, *table.columns], list(table.itertuples()))
        score = geometric_mean(ratios["RMSE"].clip(FLOOR))
        wins = int((ratios["RMSE"] < 1).sum())
        worst = ratios["RMSE"].max()
        summary.append([model, score, wins, worst, *map(geometric_mean, ratios.T.to_numpy()[1:])])
    print_table(["÷ CatBoost's", "score", "wins", "worst", "fit time", "Winkler's score"], summary)
    return summary


@plots.style()
def error_against_time(summary: list[list[Any]], tables: int) -> Any:
    figure = plots.figure(7.5, 5, layout="constrained")
    axes = figure.subplots()
    for model, score, _, _, seconds, _ in summary:
        # Ours are named on the left and peers on the right, so that close points stay legible.
        colour, shift, side = (plots.BLUE, (-7, -3), "right") if is_ours(model) else PEER_LOOK
        axes.plot(seconds, score, "o", color=colour)
        label = dict(textcoords="offset points", color=colour, ha=side)
        axes.annotate(model, (seconds, score), shift, **label)
    axes.set(xscale="log", xlabel="fit time ÷ CatBoost's", ylabel="RMSE ÷ CatBoost's")
    axes.set_title(
        f"Error against time: geometric means over {tables} tables. Lower left is better"
    )
    axes.margins(0.27, 0.1)
    plots.plain_numbers(axes.xaxis)
    return figure


def compare(results: pd.DataFrame, models: list[str]) -> None:
    """Each setting against the first, table by table, so that the tables' own spread cancels."""
    if len(models) < 2:
        return
    means = results.groupby(["table", "model"]).mean()
    errors, seconds = (np.log(means[name].unstack()) for name in ("mse", "seconds"))
    rows = []
    for model in models[1:]:
        gaps = (errors[model] - errors[models[0]]) / 2
        slower = np.exp((seconds[model] - seconds[models[0]]).mean())
        rows.append(
            [model, f"{gaps.mean():+.2%}", f"{gaps.sem():.2%}", int((gaps < 0).sum()), slower]
        )
    print_table([f"against {models[0]}", "RMSE", "standard error", "wins", "fit time ÷"], rows)


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.log(values).mean()))
