"""Predict house values from latitude and longitude alone: the tutorial's network, then ours."""

import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import experiment
import train_dnn
from rowfit.report import plots
from rowfit.support import cli
from rowfit.support.text import number


@dataclass(frozen=True)
class Settings:
    seeds: int = 3  # runs of each network
    out: Path = Path("out")  # everything is written under this folder


def lat_long(settings: Settings) -> dict[str, experiment.Result]:
    folder = experiment.start("lat_long", settings)
    table = train_dnn.TUTORIALS["lat-long"] | {"scaling": "linear", "target_unit": 0.0}
    variants = {
        "tutorial": experiment.Variant.of({"recipe": "lat-long"}, with_edits=False),
        "default": experiment.Variant.of({"recipe": "default"} | table, with_edits=False),
    }
    data = variants["tutorial"].data  # 12,000 training and 5,000 validation rows
    results = experiment.compare(variants, range(settings.seeds), folder)
    experiment.print_results("network", results)

    rows = data.split.validation
    maps = {"Actual, on the validation rows": data.y[rows]}
    for label, result in results.items():
        if result.held_out:
            title = f"The {label} network: RMSE ${number(result.mean)}"
            maps[title] = result.held_out["validation"].prediction
    with plots.style():
        figure = plots.figure(14, 4.8, layout="constrained")
        panels = figure.subplots(1, len(maps), sharey=True)
        for axes, (title, values) in zip(panels, maps.items(), strict=True):
            dots = axes.scatter(*data.raw[rows].T, c=values, s=5, vmin=0, vmax=data.y.max())
            axes.set(title=title, xlabel="longitude (°)", aspect=1.2)
        panels[0].set_ylabel("latitude (°)")
        figure.colorbar(dots, ax=panels, label="median house value ($)", format="{x:,.0f}")
    experiment.finish(figure, settings.out / "lat_long.png", folder)
    return results


if __name__ == "__main__":
    cli.run(lat_long, Settings, __doc__)
