"""A run's report figure: its curves, predicted against actual, residuals, and what mattered."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rowfit.explain import plots

if TYPE_CHECKING:
    from rowfit.learn.watching import History


@plots.style()
def draw(
    path: Path,
    title: str,
    target: str,
    draw_curves: Callable[[Any], None],
    actual: np.ndarray,
    predicted: np.ndarray,
    rises: dict[str, float],
) -> None:
    figure = plots.figure(12, 8.5)
    figure.subplots_adjust(left=0.09, right=0.97, top=0.9, bottom=0.07, hspace=0.3, wspace=0.42)
    curves, scatter, residuals, bars = figure.subplots(2, 2).flat
    figure.suptitle(plots.short(title, 120), fontsize=12)
    target = plots.short(target)
    draw_curves(curves)

    shown = np.random.default_rng(0).permutation(len(actual))[:4000]
    actual, predicted = actual[shown], predicted[shown]
    dots = {"markersize": 3 if len(shown) > 500 else 6, "alpha": 0.35, "markeredgewidth": 0}
    scatter.plot(actual, predicted, "o", **dots)
    scatter.axline((actual.mean(), actual.mean()), slope=1, color=plots.GREY, linewidth=1)
    scatter.set(
        title="Predicted against actual, on held-out rows",
        xlabel=f"actual {target}",
        ylabel=f"predicted {target}",
    )
    residuals.plot(predicted, actual - predicted, "o", **dots)
    residuals.axhline(0, color=plots.GREY, linewidth=1)
    residuals.set(
        title="Residuals", xlabel=f"predicted {target}", ylabel=f"actual − predicted {target}"
    )

    names = list(rises)[:15][::-1]
    bars.barh(range(len(names)), [rises[name] for name in names], height=0.7)
    bars.set_yticks(range(len(names)), [plots.short(name, 20) for name in names])
    of = f" (the top {len(names)})" if len(rises) > len(names) else ""
    bars.set(title=f"Permutation importance{of}", xlabel=f"rise in RMSE when shuffled ({target})")
    plots.plain_numbers(scatter.xaxis, scatter.yaxis, residuals.xaxis, residuals.yaxis, bars.xaxis)
    plots.save(figure, path)


def learning_curves(
    axes: Any, histories: "list[History]", baselines: dict[str, float], target: str
) -> None:
    for history, colour in zip(histories, plots.COLOURS, strict=False):
        name = "" if len(histories) == 1 else f"{history.team.name}, "
        axes.plot(history.steps, history.validation_rmse, color=colour, label=f"{name}held out")
        axes.plot(history.steps, history.train_rmse, ":", color=colour, label=f"{name}training")
        axes.plot(
            history.steps[history.kept], history.validation_rmse[history.kept], "o", color=colour
        )
    finish_curves(axes, "Learning curves (dots mark the weights kept)", baselines, target)


def finish_curves(axes: Any, title: str, baselines: dict[str, float], target: str) -> None:
    """Add the baselines and labels to a plot of RMSE against steps."""
    lowest = min(
        [
            *(np.min(line.get_ydata(), initial=np.inf) for line in axes.lines),
            max(baselines.values()),
        ]
    )
    for (name, score), style in zip(baselines.items(), ("--", "-."), strict=False):
        if score > lowest / 100:  # A perfect baseline would flatten everything else.
            axes.axhline(score, linestyle=style, color=plots.GREY, linewidth=1, label=name)
    axes.set(title=title, xlabel="step", ylabel=f"RMSE ({plots.short(target)})", yscale="log")
    low, high = axes.get_ylim()
    # An early spike mustn't flatten the rest. Above the curves, leave room for the legend.
    high = min(high, 2.5 * max(lowest, *baselines.values()))
    axes.set_ylim(max(low, 0.9 * lowest), high * (high / lowest) ** 0.3)
    axes.legend(
        frameon=True,
        framealpha=1,
        edgecolor="white",
        ncols=3 if len(axes.lines) > 4 else 2,
        loc="upper center",
        fontsize=8,
        columnspacing=1,
    )
    plots.plain_numbers(axes.xaxis, axes.yaxis)


def cost_curve(axes: Any, costs: np.ndarray, baselines: dict[str, float], target: str) -> None:
    axes.plot(costs, label="gradient descent")
    for (name, cost), style in zip(baselines.items(), ("--", "-."), strict=False):
        if cost > costs.min() / 1e4:
            axes.axhline(cost, linestyle=style, color=plots.GREY, linewidth=1, label=name)
    axes.set(
        title="Cost",
        xlabel="epoch",
        ylabel=f"cost J ({plots.short(target)}, squared)",
        yscale="log",
    )
    axes.legend(loc="upper right", frameon=True, framealpha=1, edgecolor="white")
    plots.plain_numbers(axes.xaxis, axes.yaxis)
