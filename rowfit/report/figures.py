"""The figures: a run at a glance, its curves, each column's effect, and one row's waterfall."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rowfit.explain.importance import Effect
from rowfit.prepare.columns import Date, TimeOfDay
from rowfit.prepare.encoder import Encoder
from rowfit.report import plots
from rowfit.support.stats import sample
from rowfit.support.text import number, signed
from rowfit.train.history import History
from rowfit.train.scoring import HeldOut

MOST_DOTS, MOST_BARS = 4000, 15


@plots.style()
def overview(
    title: str,
    target: str,
    draw_curves: Callable[[Any], None],
    held: HeldOut,
    rises: dict[str, float],
) -> Any:
    """report.png: the curves, predicted against actual, the residuals, and what mattered."""
    figure = plots.figure(12, 8.5)
    figure.subplots_adjust(left=0.09, right=0.97, top=0.9, bottom=0.07, hspace=0.3, wspace=0.42)
    curves, scatter, residuals, bars = figure.subplots(2, 2).flat
    figure.suptitle(plots.short(title, 120), fontsize=12)
    target = plots.short(target)
    draw_curves(curves)

    shown = sample(np.ones(len(held.y), bool), MOST_DOTS)
    actual, predicted = held.y[shown], held.prediction[shown]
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

    names = list(rises)[:MOST_BARS][::-1]
    bars.barh(range(len(names)), [rises[name] for name in names], height=0.7)
    bars.set_yticks(range(len(names)), [plots.short(name, 20) for name in names])
    of = f" (the top {len(names)})" if len(rises) > len(names) else ""
    bars.set(
        title=f"Permutation importance{of}",
        xlabel=f"rise in {held.aim.name} when shuffled ({target})",
    )
    plots.plain_numbers(scatter.xaxis, scatter.yaxis, residuals.xaxis, residuals.yaxis, bars.xaxis)
    return figure


@plots.style()
def alone(draw: Callable[[Any], None]) -> Any:
    figure = plots.figure(7, 4.5, layout="constrained")
    draw(figure.subplots())
    return figure


def learning_curves(
    histories: list[History], baselines: dict[str, float], target: str, axes: Any
) -> None:
    for history, colour in zip(histories, plots.COLOURS, strict=False):
        name = "" if len(histories) == 1 else f"{history.team.name}, "
        axes.plot(history.steps, history.validation_score, color=colour, label=f"{name}held out")
        axes.plot(history.steps, history.train_score, ":", color=colour, label=f"{name}training")
        axes.plot(
            history.steps[history.kept], history.validation_score[history.kept], "o", color=colour
        )
    title = "Learning curves (dots mark the weights kept)"
    finish_curves(axes, title, baselines, target, histories[0].training.aim.name)


def finish_curves(
    axes: Any, title: str, baselines: dict[str, float], target: str, measure: str = "RMSE"
) -> None:
    """Add the baselines and labels to a plot of a score against steps."""
    lows = [np.min(line.get_ydata(), initial=np.inf) for line in axes.lines]
    lowest = min([*lows, max(baselines.values())])
    for (name, score), style in zip(baselines.items(), ("--", "-."), strict=False):
        if score > lowest / 100:  # A perfect baseline would flatten everything else.
            axes.axhline(score, linestyle=style, color=plots.GREY, linewidth=1, label=name)
    axes.set(title=title, xlabel="step", ylabel=f"{measure} ({plots.short(target)})", yscale="log")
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


def cost_curve(costs: np.ndarray, baselines: dict[str, float], target: str, axes: Any) -> None:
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


@plots.style()
def effects(found: list[Effect], encoder: Encoder) -> Any:
    across = min(3, len(found))
    down = -(-len(found) // across)
    figure = plots.figure(3.6 * across + 0.4, 3.3 * down)
    left, bottom = 1 / figure.get_figwidth(), 0.26 / down
    figure.subplots_adjust(left, bottom, 0.98, 1 - 0.1 / down, wspace=0.1, hspace=0.65)
    # One scale for all, so that a small effect looks small.
    panels = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes in panels.flat[len(found) :]:
        axes.remove()
    for effect, axes in zip(found, panels.flat, strict=False):
        _effect(axes, effect, encoder)
    for axes in panels[:, 0]:
        axes.set_ylabel(f"effect on {plots.short(encoder.target, 24)}")
        plots.plain_numbers(axes.yaxis)
    return figure


def _effect(axes: Any, effect: Effect, encoder: Encoder) -> None:
    axes.set_title(plots.short(effect.name, 34), fontweight="bold")
    axes.grid(axis="y", alpha=0.3)
    axes.axhline(0, color=plots.GREY, linewidth=0.8)
    if effect.at.dtype == object:
        labels = [plots.short(label, 16) for label in effect.at]
        axes.plot(effect.change, "o")
        axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right", fontsize=8)
        axes.set_xlim(-0.5, len(labels) - 0.5)
        if len(labels) < effect.levels:
            title = f"{plots.short(effect.name, 16)}: {len(labels)} of {effect.levels:,} levels"
            axes.set_title(title, fontweight="bold")
        return
    axes.plot(effect.at, effect.change, ".-")
    column = encoder.column(effect.name)
    is_time = isinstance(column, Date | TimeOfDay)
    plots.plain_numbers(axes.xaxis, most=3 if is_time else 4)
    noise = 1e-9 * np.ptp(effect.at)  # The tick at 0 may be a little off.
    axes.xaxis.set_major_formatter(
        lambda value, _: column.spell(value if abs(value) > noise else 0, 6)
    )
    label = encoder.caption(effect.name).removeprefix(f"{effect.name}: ")
    axes.set_xlabel("" if label == effect.name else plots.short(label, 48))


@plots.style()
def waterfall(title: str, target: str, baseline: float, steps: list[tuple[str, float]]) -> Any:
    """From the baseline down to one row's prediction."""
    sizes = np.array([size for _, size in steps])
    ends = baseline + np.cumsum(sizes)
    places = np.arange(1, len(steps) + 1)
    height = 0.34 * len(steps) + 2
    figure = plots.figure(9.5, height)
    figure.subplots_adjust(0.3, 0.6 / height, 0.96, 1 - 0.5 / height)
    axes = figure.subplots()
    axes.use_sticky_edges = False
    axes.barh(places, sizes, 0.65, ends - sizes, color=np.where(sizes < 0, plots.RED, plots.BLUE))
    axes.vlines(
        [baseline, *ends], np.append(0, places), np.append(0, places) + 1, plots.GREY, lw=0.7
    )
    axes.plot([baseline, ends[-1]], [0, len(steps) + 1], "o", color="black")
    texts = [number(baseline), *map(signed, sizes), number(ends[-1])]
    for place, right in enumerate([baseline, *np.maximum(ends, ends - sizes), ends[-1]]):
        axes.annotate(texts[place], (right, place), (6, 0), textcoords="offset points", va="center")
    labels = ["baseline", *(plots.short(label, 38) for label, _ in steps), "prediction"]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(
        title=plots.short(title, 80), xlabel=plots.short(target), ylim=(len(labels) - 0.4, -0.6)
    )
    axes.margins(x=0.14)
    plots.plain_numbers(axes.xaxis)
    return figure
