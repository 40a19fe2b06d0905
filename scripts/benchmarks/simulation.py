"""Whether runs tell the truth: made-up tables over many seeds, each checked on fresh rows."""

import io
import json
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import rowfit
import train_dnn
import train_linear
from rowfit.errors import Caution, require
from rowfit.report.terminal import print_table
from rowfit.support.stats import rmse

ROWS, FRESH_ROWS = 600, 6000
TRAINERS: dict[str, Any] = {"line": train_linear, "rowfit": train_dnn}
ALWAYS_FAIR = {"linear"}  # These tables are near to linear, and a network's run may say so.


@dataclass(frozen=True)
class Kind:
    draw: Callable[[Generator, int], pd.DataFrame]  # clean rows, with the target "y" last
    fair: tuple[str, ...] = ()  # the findings that are true of it
    column: str = "y"  # In a faulty kind, a share of this column's cells is spoiled.
    share: float = 0.0
    spoil: Callable[[pd.Series], Any] = lambda cells: cells


def plain(rng: Generator, rows: int) -> pd.DataFrame:
    area = rng.uniform(40, 200, rows).round(1)
    age = rng.uniform(0, 80, rows).round()
    y = 300 + 2 * area - age + rng.normal(0, 20, rows)
    return pd.DataFrame({"area": area, "age": age, "y": y.round(2)})


def long_tail(rng: Generator, rows: int) -> pd.DataFrame:
    table = plain(rng, rows)
    return table.assign(y=table.area * rng.lognormal(0, 0.5, rows))


def fixed_loss(rng: Generator, rows: int) -> pd.DataFrame:
    """Most rows lose their stake of 100, which looks like a code."""
    table = plain(rng, rows)
    wins = rng.random(rows) < table.area / 300
    return table.assign(y=np.where(wins, rng.uniform(50, 300, rows), -100).round())


def large_claims(rng: Generator, rows: int) -> pd.DataFrame:
    table = plain(rng, rows)
    luck = rng.random(rows)
    small = np.where(luck < 0.2, rng.uniform(100, 600, rows), 0)
    return table.assign(y=np.where(luck < 0.04, rng.normal(15_000, 3000, rows), small).round())


def large_customers(rng: Generator, rows: int) -> pd.DataFrame:
    table = plain(rng, rows)
    is_large = rng.random(rows) < 0.03
    table.insert(0, "segment", np.where(is_large, "enterprise", "small"))
    return table.assign(y=table.y + 20_000 * is_large)


def blank_cells(rng: Generator, rows: int) -> pd.DataFrame:
    table = plain(rng, rows)
    return table.assign(area=table.area.mask(rng.random(rows) < 0.15))


def coded_cells(rng: Generator, rows: int) -> pd.DataFrame:
    """The source writes -999 for a blank, and will go on doing so."""
    return blank_cells(rng, rows).fillna(-999)


def steady_days(rng: Generator, rows: int) -> pd.DataFrame:
    """The fresh rows are of the next 60 days."""
    table = plain(rng, rows)
    days = np.arange(rows) // 2 if rows == ROWS else ROWS // 2 + np.arange(rows) % 60
    table.insert(0, "day", pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    return table


def groups_without_id(rng: Generator, rows: int) -> pd.DataFrame:
    """Ten readings of each building, which has a level of its own."""
    table = plain(rng, rows // 10).loc[np.arange(rows) // 10].reset_index(drop=True)
    table.insert(0, "outside", rng.normal(10, 5, rows).round(2))
    return table.assign(y=table.y + table.outside + rng.normal(0, 4, rows))


def joined(rng: Generator, rows: int) -> pd.DataFrame:
    """A join has repeated each row four times."""
    table = plain(rng, rows // 4).loc[np.arange(rows) // 4].reset_index(drop=True)
    table.insert(0, "outside", rng.normal(10, 5, rows).round(2))
    return table


KINDS = {
    "plain": Kind(plain),
    "long tail": Kind(long_tail),
    "fixed loss": Kind(fixed_loss, ("doubtful", "mean")),
    "large claims": Kind(large_claims, ("doubtful", "mean", "dominant", "apart")),
    "large customers": Kind(large_customers, ("exact",)),
    "blank cells": Kind(blank_cells),
    "steady days": Kind(steady_days),
    "groups without an ID": Kind(groups_without_id, ("new_entity",)),
    "joined": Kind(joined),
    "target codes": Kind(plain, ("extremes",), "y", 0.08, lambda _: -999),
    "feature codes": Kind(coded_cells),
    "target typos": Kind(plain, ("extremes",), "y", 0.004, lambda y: y * 100),
    "targets in thousands": Kind(plain, ("extremes",), "y", 0.05, lambda y: y / 1000),
    "areas in square feet": Kind(plain, ("unit",), "area", 0.1, lambda area: area * 10.764),
}


def run(only: Sequence[str], models: Sequence[str], seeds: int) -> None:
    require(set(models) <= set(TRAINERS), f"--models takes some of: {', '.join(TRAINERS)}.")
    require(set(only) <= set(KINDS), f"--only takes some of: {', '.join(KINDS)}.")
    for model in models:
        results = pd.DataFrame(
            {"kind": name} | measure(TRAINERS[model], KINDS[name], seed)
            for name in only or KINDS
            for seed in range(seeds)
        )
        means = results.groupby("kind", sort=False).mean()
        means.loc["all"] = means.mean()
        print_table([model, *means.columns], list(means.map("{:.1%}".format).itertuples()))


def measure(trainer: Any, kind: Kind, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    table, fresh = kind.draw(rng, ROWS), kind.draw(rng, FRESH_ROWS)
    spoiled = rng.choice(ROWS, round(kind.share * ROWS), replace=False)
    table.loc[spoiled, kind.column] = kind.spoil(table.loc[spoiled, kind.column])
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore", Caution)
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        run = trainer.train(trainer.Settings(data=path, out=Path(folder)))
        result = rowfit.load(run).predict(fresh)
        metrics = json.loads((run / "metrics.json").read_text(encoding="utf-8"))
    low, high = reported_range(metrics)
    return {
        "range holds the fresh RMSE": low <= rmse((result.prediction - fresh.y).to_numpy()) <= high,
        "coverage": fresh.y.between(result.lower, result.upper).mean(),
        "real rows lost": real_rows_lost(metrics["extremes"], spoiled + 2) / ROWS,
        "false findings": bool(metrics["findings"].keys() - ALWAYS_FAIR - set(kind.fair)),
    }


def reported_range(metrics: dict[str, Any]) -> list[float]:
    """The one that a run gives for clean rows of new entities."""
    parts = ("new_entity", "validation", "leave_one_out")
    names = [f"{part}{which}_rmse_range" for part in parts for which in ("_without_slips", "")]
    return next(metrics[name] for name in names if name in metrics)


def real_rows_lost(extremes: list[dict[str, Any]], spoiled_lines: Iterable[int]) -> int:
    """Those that were left out of the fit, or had a cell blanked, though nothing was wrong."""
    lost = [extreme for extreme in extremes if extreme["verdict"] not in ("flag", "kept")]
    return sum(own["count"] - len(set(own["lines"]) & set(spoiled_lines)) for own in lost)
