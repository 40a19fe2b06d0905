"""Search train_dnn.py's settings. Validation error ranks them, and only the winner is tested."""

import itertools
import random
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import experiment
import normalize
import train_dnn
from normalize import NAMES
from rowfit.errors import require
from rowfit.report import plots
from rowfit.support import cli
from rowfit.support.settings import at_least, one_of
from rowfit.support.text import describe, number
from rowfit.train.scoring import score

GRID: dict[str, list[Any]] = {  # any of train_dnn.py's settings, with the values to try
    "learning_rate": [0.004, 0.04, 0.4],
    "hidden_units": [(32,), (32, 32), (64, 64)],
}


@dataclass(frozen=True)
class Settings(normalize.Settings):
    recipe: str = "fast"  # the settings that the grid leaves alone
    trials: int = 0  # try this many points of the grid, at random; 0: try them all
    seeds: int = 2  # runs at each point


def sweep(settings: Settings, grid: dict[str, list[Any]] = GRID) -> dict[str, experiment.Result]:
    """Returns the results, best first."""
    at_least(settings, 0, "trials")
    one_of(settings, recipe=train_dnn.RECIPES)
    searchable = {field.name for field in fields(train_dnn.Settings)} - {"recipe", "seed", "name"}
    unknown = grid.keys() - searchable
    require(not unknown, f"These can't be searched: {', '.join(unknown)}.")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    if 0 < settings.trials < len(points):
        points = random.Random(0).sample(points, settings.trials)

    data, variants = experiment.load_table(settings), {}
    for point in points:
        rescaling = {name: value for name, value in point.items() if name in NAMES}
        table = experiment.load_table(settings, **rescaling) if rescaling else data
        variants[describe(point)] = experiment.recipe(settings.recipe, **point), table
    folder = experiment.start("sweep", settings)
    results = experiment.compare(variants, range(settings.seeds), folder)
    results = dict(sorted(results.items(), key=lambda item: item[1].mean))
    experiment.print_results("settings", results)

    label, winner = next(iter(results.items()))
    require(winner.model, "Every run diverged. Put lower learning rates in the grid.")
    table = variants[label][1]
    print(f"Best: recipe {settings.recipe} with {label}.")
    if winner.model and table.split.test.any():
        tested = score(winner.model, table, table.split.test)
        print(f"Its test RMSE, with the first seed, is {number(tested.rmse)}.")

    shown = dict(list(results.items())[:30])
    with plots.style():
        figure = plots.figure(10, 1.5 + 0.3 * len(shown), layout="constrained")
        experiment.draw_scores(figure.subplots(), shown, data)
    experiment.finish(figure, settings.out / "sweep.png", folder)
    return results


if __name__ == "__main__":
    cli.run(sweep, Settings, __doc__)
