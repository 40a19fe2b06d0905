"""Measure rowfit beside its peers, in one run. The peers come from: pip install ".[benchmark]"

steps        time per step of the two tutorial networks, beside Keras and JAX
accuracy     error, intervals and fit time on each CSV file in --tables, beside CatBoost
losses       the same for the median, a quantile and counts, beside CatBoost with the matching loss
later        error and intervals on tables in time order, beside the peers in their peers.tsv
simulation   whether scores, intervals and findings hold on made-up tables, innocent and faulty
loop         time from an edit to its result, with and without --watch, beside Keras
fits         what a date, entities, categories, one core and cross_val_score do to a fit's time
commands     time and memory of each command on the bundled table
scale        time and memory of each command on generated tables, beside plain alternatives
"""

import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from benchmarks import accuracy, edit_loop, fits, later, losses, scale, simulation, steps
from rowfit.support import cli

Suite = Literal[
    "steps", "accuracy", "losses", "later", "simulation", "loop", "fits", "commands", "scale"
]


@dataclass(frozen=True)
class Settings:
    suite: tyro.conf.Positional[Suite] = "steps"
    tables: Path | None = None  # a folder of CSV files or of split tables, each target last
    only: tuple[str, ...] = ()  # just the tables with these names
    models: tuple[str, ...] = ("rowfit",)  # also "rowfit fast", "length=24", "LightGBM", ...
    seeds: int | None = None  # None is 1, and 20 in the simulation (--models rowfit or line)
    fresh: bool = False  # for accuracy: fit each model in a new process
    quick: bool = False  # for accuracy: score even a small table on one fold
    peers_python: Path | None = None  # for accuracy: the Python that has AutoGluon or RealMLP
    out: Path = Path("out")  # everything is written under benchmark/ in this folder


def benchmark(settings: Settings) -> None:
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    out = settings.out / "benchmark"
    out.mkdir(parents=True, exist_ok=True)
    if settings.suite == "steps":
        steps.run()
    elif settings.suite == "simulation":
        simulation.run(settings.only, settings.models, settings.seeds or 20)
    elif settings.suite == "losses":
        losses.run(settings.tables, settings.only)
    elif settings.suite == "later":
        later.run(settings.tables, settings.only)
    elif settings.suite == "loop":
        edit_loop.run()
    elif settings.suite == "fits":
        fits.run()
    elif settings.suite == "commands":
        scale.commands(out)
    elif settings.suite == "scale":
        scale.run(settings.only, out)
    else:
        paths, seeds = accuracy.tables(settings.tables, settings.only), settings.seeds or 1
        accuracy.run(
            paths,
            settings.models,
            seeds,
            out,
            settings.fresh,
            settings.quick,
            settings.peers_python,
        )


if __name__ == "__main__":
    cli.run(benchmark, Settings, __doc__)
