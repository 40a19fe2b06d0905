"""Why the housing tutorial's error sticks at $115,000: two causes, each beside its cure."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import experiment
import train_dnn
from rowfit.explain.layers import stuck_shares
from rowfit.report import plots
from rowfit.support import cli
from rowfit.support.lazy import tf
from rowfit.support.settings import at_least


@dataclass(frozen=True)
class Settings:
    seeds: int = 3  # runs of each variant
    pauses: int = 100  # points on each curve
    out: Path = Path("out")  # everything is written under this folder


def broadcasting_rmse(prediction: Any, target: Any, weights: Any) -> Any:
    """The tutorial's fault: (B, 1) - (B,) is (B, B), every prediction against every label."""

    column = tf.reshape(prediction, (-1, 1))
    labels = tf.reshape(target, (-1,))
    return tf.sqrt(tf.reduce_mean((column - labels) ** 2))


def plateau(settings: Settings) -> dict[str, experiment.Result]:
    at_least(settings, 1, "pauses")
    folder = experiment.start("plateau", settings)

    train_dnn.improving.LOSSES["broadcasting"] = broadcasting_rmse
    mini = experiment.Variant.of({"recipe": "minibatch"}, with_edits=False)
    full = experiment.Variant.of({"recipe": "full-batch"}, with_edits=False)
    data = mini.data
    causes = {
        "1. Broadcasting (recipe minibatch)": {
            "shapes (B, 1) and (B,)": mini.but(loss="broadcasting"),
            "matching shapes": mini,
        },
        "2. An unscaled target (recipe full-batch)": {
            "target in thousands": full,
            "standardized target": full.but(target_unit=0.0),
        },
    }
    variants = {
        label: network.but(pauses=settings.pauses)
        for pair in causes.values()
        for label, network in pair.items()
    }
    results = experiment.compare(
        variants,
        range(settings.seeds),
        folder,
        watch=lambda team: stuck_shares(team.network, [team.training.inputs.x[::20]])[0],
    )
    experiment.print_results("variant", results)

    with plots.style():
        figure = plots.figure(14, 4.4, layout="constrained")
        *panels, saturation = figure.subplots(1, 3)
        for axes, (title, pair) in zip(panels, causes.items(), strict=True):
            experiment.draw_curves(axes, title, {label: results[label] for label in pair}, data)
        for label in list(results)[2:]:
            steps = results[label].steps
            shares = 100 * results[label].watched
            experiment.band(saturation, steps, shares, label=label)
            mean = shares.mean(axis=0)
            most = mean.max()
            last = mean[-1]
            print(f"Saturated with the {label}: {most:.0f}% at most, {last:.0f}% at the end.")
        saturation.set(title="Why 2 sticks: tanh is flat", xlabel="step", ylim=(0, 112))
        saturation.set_ylabel("saturated outputs (%)")
        saturation.legend(ncols=2, loc="upper center", fontsize=8)
    experiment.finish(figure, settings.out / "plateau.png", folder)
    return results


if __name__ == "__main__":
    cli.run(plateau, Settings, __doc__)
