"""Linear regression at several learning rates, one too high, and the path over the cost."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tyro

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import experiment
import train_linear
from rowfit import runs
from rowfit.report import board, plots
from rowfit.report.terminal import print_table
from rowfit.support import cli, least_squares
from rowfit.support.least_squares import Solution
from rowfit.support.settings import at_least
from rowfit.train import line


@dataclass(frozen=True)
class Settings(train_linear.Settings):
    shares: tuple[float, ...] = (0.02, 0.1, 0.5, 0.9, 1.05)  # of the rate at which descent diverges
    epochs: int = 50  # at each rate
    seeds: int = 3  # first values of θ
    watch: tyro.conf.Suppress[bool] = False


def learning_rates(settings: Settings) -> dict[float, np.ndarray]:
    """Returns the costs [seeds, epochs] at each rate."""
    at_least(settings, 0, "shares")
    data = train_linear.load(settings)
    target = line.fitted_target(data, settings.log_target)
    folder = experiment.start("learning_rates", settings)
    exact = least_squares.solve(data.raw, target, settings.l2)
    limit = 2 / exact.largest_curvature()
    lowest = exact.cost(exact.theta)

    x, y = train_linear.design_matrix(data.raw, target, exact)
    costs, paths = {}, {}
    for rate in (share * limit for share in settings.shares):
        curves = []
        for seed in range(settings.seeds):
            trial = replace(settings, seed=seed, learning_rate=rate)
            paths[rate], curve = train_linear.descend(x, y, trial, pauses=settings.epochs)
            curves.append(curve)
            board.Board(folder / runs.folder_name(f"rate {rate:.3g} seed {seed}")).descent(curve)
        costs[rate] = np.array(curves)
    print(
        f"Descent diverges above a rate of {limit:.3g}. The lowest possible cost is {lowest:.5g}."
    )
    print_table(
        ["rate", f"cost at epoch {settings.epochs}", f"σ over {settings.seeds} seeds", ""],
        [
            [
                f"{rate:.3g}",
                f"{c[:, -1].mean():.5g}",
                f"{c[:, -1].std():.2g}",
                "diverges" if rate > limit else "",
            ]
            for rate, c in costs.items()
        ],
    )

    with plots.style():
        figure = plots.figure(12, 4.8, layout="constrained")
        left, right = figure.subplots(1, 2)
        for rate, curve in costs.items():
            experiment.band(left, np.arange(settings.epochs), curve, label=f"rate {rate:.3g}")
        left.axhline(lowest, linestyle="--", color=plots.GREY, linewidth=1, label="exact solution")
        start = max(curve[:, 0].max() for curve in costs.values())
        left.set(
            title="Cost",
            xlabel="epoch",
            yscale="log",
            ylim=(max(0.8 * lowest, start / 1e9), 5 * start),
        )
        left.set_ylabel(f"cost J ({plots.short(data.encoder.target)}, squared)")
        plots.plain_numbers(left.yaxis)
        figure.legend(loc="outside upper center", ncols=len(costs) + 1)
        names = ["the bias", *(plots.short(feature.name) for feature in data.encoder.features)]
        draw_paths(right, exact, list(paths.values()), names)
        right.set_title(f"Paths over the cost, in units of {plots.short(data.encoder.target)}")
        plots.plain_numbers(right.xaxis, right.yaxis)
    experiment.finish(figure, settings.out / "learning_rates.png", folder)
    return costs


def draw_paths(axes: Any, exact: Solution, paths: list[np.ndarray], names: list[str]) -> None:
    """Contours over the two largest slopes, with the other θ held at their best values."""
    pair = np.sort(1 + np.argsort(-np.abs(exact.theta[1:]))[:2]) if len(names) > 2 else np.arange(2)
    reach = 1.3 * np.abs(exact.theta[pair]).max() + 1
    across, up = (centre + reach * np.linspace(-1, 1, 61) for centre in exact.theta[pair])
    theta = exact.theta.copy()
    heights = np.empty((61, 61))
    for row, column in np.ndindex(61, 61):
        theta[pair] = across[column], up[row]
        heights[row, column] = exact.cost(theta)
    axes.contour(across, up, np.sqrt(heights - heights.min()), 10, colors="#bbbbbb", linewidths=0.7)
    for number, path in enumerate(paths):
        axes.plot(*path[:, pair].T, ".-", linewidth=0.7, markersize=4, zorder=20 - number)
    axes.plot(*exact.theta[pair], "k*", markersize=11, zorder=30)
    axes.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    axes.set(xlabel=f"θ of {names[pair[0]]}", ylabel=f"θ of {names[pair[1]]}")


if __name__ == "__main__":
    cli.run(learning_rates, Settings, __doc__)
