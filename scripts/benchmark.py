"""Measure rowfit beside its peers, in one run. The peers come from: pip install ".[benchmark]"

steps        time per step of the two tutorial networks, beside Keras and JAX
accuracy     test error and fit time on each folder of --tables, beside other regressors
ingredients  the error with each ingredient off, on held-out rows of each train.csv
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
from benchmarks import accuracy, scale, steps
from rowfit import cli


@dataclass(frozen=True)
class Settings:
    suite: tyro.conf.Positional[
        Literal["steps", "accuracy", "ingredients", "commands", "scale"]
    ] = "steps"
    tables: Path | None = None  # holds NAME/train.csv and NAME/test.csv, with the target last
    only: tuple[str, ...] = ()  # just the tables with these names
    models: tuple[str, ...] = tuple(accuracy.MODELS)  # a peer that isn't installed is skipped
    train_share: float = 1.0  # train on this share of train.csv; papers on tables use 0.8
    seeds: int = 3  # runs of rowfit on each table
    out: Path = Path("out")  # everything is written under benchmark/ in this folder


def benchmark(settings: Settings) -> None:
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    out = settings.out / "benchmark"
    out.mkdir(parents=True, exist_ok=True)
    if settings.suite == "steps":
        steps.run()
    elif settings.suite == "commands":
        scale.commands(out)
    elif settings.suite == "scale":
        scale.run(settings.only, out)
    else:
        tables = accuracy.find_tables(settings.tables, settings.only)
        if settings.suite == "accuracy":
            accuracy.run(tables, settings.models, settings.train_share, settings.seeds, out)
        else:
            accuracy.ingredients(tables, settings.seeds)


if __name__ == "__main__":
    cli.run(benchmark, Settings, __doc__)
