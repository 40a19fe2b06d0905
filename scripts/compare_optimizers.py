"""Train the tutorial's small network with each optimizer, each at its own best learning rate."""

import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import experiment
import normalize
import train_dnn
from rowfit.support import cli


@dataclass(frozen=True)
class Settings(normalize.Settings):
    optimizers: tuple[str, ...] = ()  # names from improving.py; none means all of them
    rates: tuple[float, ...] = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)  # tried for each optimizer
    steps: int = 500  # of 100 rows each
    seeds: int = 3  # runs of each optimizer at its best rate


def compare_optimizers(settings: Settings) -> dict[str, experiment.Result]:
    network = experiment.on_own_table("adam", settings, steps=settings.steps, pauses=25)
    folder = experiment.start("compare_optimizers", settings)

    best = {}
    for name in settings.optimizers or train_dnn.improving.OPTIMIZERS:
        variants = {
            f"{name} {rate:g}": network.but(optimizer=name, learning_rate=rate)
            for rate in settings.rates
        }
        # The search has a seed of its own, so that a lucky run can't both win and be reported.
        tried = experiment.compare(variants, [settings.seeds], None)
        label = min(tried, key=lambda label: tried[label].settled)
        best[label] = variants[label]
    results = experiment.compare(best, range(settings.seeds), folder)
    experiment.print_results("optimizer and rate", results)
    experiment.print_best(best, results)
    figure = experiment.curves_and_scores("Each optimizer at its best rate", results, network.data)
    experiment.finish(figure, settings.out / "compare_optimizers.png", folder)
    return results


if __name__ == "__main__":
    cli.run(compare_optimizers, Settings, __doc__)
