"""Train the tutorial's small network on the same rows, scaled in different ways."""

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
    methods: tuple[str, ...] = ("none", "linear", "z-score", "mixed", "auto")  # see normalize.py
    steps: int = 1000  # of Adagrad, on 50 rows each
    seeds: int = 5  # runs with each method


def compare_scalings(settings: Settings) -> dict[str, experiment.Result]:
    network = experiment.on_own_table("mixed-scaling", settings, steps=settings.steps)
    data = network.data
    folder = experiment.start("compare_scalings", settings)
    variants = {}
    for method in settings.methods:
        scaling = mix(data) if method == "mixed" else {"scaling": method, "column_scaling": ()}
        variants[method] = network.but(**scaling)
    results = experiment.compare(variants, range(settings.seeds), folder)
    experiment.print_results("scaling", results)
    experiment.print_best(variants, results)
    figure = experiment.curves_and_scores("One network, differently scaled inputs", results, data)
    experiment.finish(figure, settings.out / "compare_scalings.png", folder)
    return results


def mix(data: normalize.Dataset) -> dict[str, object]:
    """A method for each column: yours, the tutorial's, or else clipping for the long tails."""
    chosen = data.request.column_scaling
    tutorial = train_dnn.TUTORIALS["mixed-scaling"]["column_scaling"]
    if not chosen and {spec.split("=")[0] for spec in tutorial} <= data.encoder.groups.keys():
        chosen = tutorial
    tailed = (f"{f.column}=clip" for f in data.encoder.features if not f.suffix and abs(f.skew) > 1)
    return {"scaling": "linear", "column_scaling": tuple(chosen or tailed)}


if __name__ == "__main__":
    cli.run(compare_scalings, Settings, __doc__)
