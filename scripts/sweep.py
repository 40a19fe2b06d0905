"""Search train_dnn.py's settings. Validation error ranks them, and only the winner is tested."""

import itertools
import random
import re
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro
from tyro import conf

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import experiment
import normalize
import train_dnn
from rowfit.errors import require
from rowfit.report import plots
from rowfit.support import cli
from rowfit.support.settings import at_least
from rowfit.support.text import describe, number

GRID: dict[str, list[Any]] = {  # any of train_dnn.py's settings, with the values to try
    "learning_rate": [0.004, 0.04, 0.4],
    "hidden_units": [(32,), (32, 32), (64, 64)],
}
UNSEARCHED = {"recipe", "seed", "name", "watch", "out"}


@dataclass(frozen=True)
class Settings(normalize.Settings):
    recipe: str = "fast"  # the settings that the grid leaves alone
    # Settings with their values, in place of GRID: learning_rate=0.002,0.05 hidden_units=32,64 64
    try_: Annotated[tuple[tuple[str, ...], ...], conf.arg(name="try"), conf.UseAppendAction] = ()
    trials: int = 0  # try this many points of the grid, at random; 0: try them all
    seeds: int = 2  # runs at each point


def sweep(settings: Settings, grid: dict[str, list[Any]] = GRID) -> dict[str, experiment.Result]:
    """Returns the results, best first."""
    at_least(settings, 0, "trials")
    grid = typed_grid(" ".join(itertools.chain(*settings.try_))) or check_names(grid)
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    if 0 < settings.trials < len(points):
        points = random.Random(0).sample(points, settings.trials)

    base = experiment.Variant.of({"recipe": settings.recipe} | experiment.table_flags(settings))
    print(base.data.summary())
    variants = {describe(point): base.but(**point) for point in points}
    folder = experiment.start("sweep", settings)
    results = experiment.compare(variants, range(settings.seeds), folder)
    results = dict(sorted(results.items(), key=lambda item: item[1].mean))
    experiment.print_results("settings", results)

    winner = next(iter(results.values()))
    require(np.isfinite(winner.mean), "Every point diverged. Put lower learning rates in the grid.")
    experiment.print_best(variants, results)
    if tested := winner.held_out.get("test"):
        print(f"Its test {winner.aim.name} is {number(tested.without_slips.by(winner.aim))}.")

    shown = dict(list(results.items())[:30])
    with plots.style():
        figure = plots.figure(10, 1.5 + 0.3 * len(shown), layout="constrained")
        experiment.draw_scores(figure.subplots(), shown, base.data)
    experiment.finish(figure, settings.out / "sweep.png", folder)
    return results


def typed_grid(text: str) -> dict[str, list[Any]]:
    """Each value is read as train_dnn.py would read it after its flag."""
    start, *parts = re.split(r"(?:^|\s)([\w-]+)=", text)
    require(not start, f"--try takes SETTING=VALUE,VALUE, not {start!r}.")
    grid = {
        name.replace("-", "_"): values.split(",")
        for name, values in zip(parts[::2], parts[1::2], strict=True)
    }
    return {n: [parsed(n, value) for value in values] for n, values in check_names(grid).items()}


def parsed(name: str, value: str) -> Any:
    flag = name.replace("_", "-")
    switches = {"true": [f"--{flag}"], "false": [f"--no-{flag}"]}
    arguments = switches.get(value.strip().lower(), [f"--{flag}", *value.split()])
    return getattr(tyro.cli(train_dnn.Settings, args=arguments), name)


def check_names(grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
    searchable = {field.name for field in fields(train_dnn.Settings)} - UNSEARCHED
    unknown = grid.keys() - searchable
    require(not unknown, f"These can't be searched: {', '.join(sorted(unknown))}.")
    return grid


if __name__ == "__main__":
    cli.run(sweep, Settings, __doc__)
