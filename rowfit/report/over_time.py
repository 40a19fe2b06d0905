"""A forecast's part of the page: actual and predicted over time, and through the week and day."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rowfit.model.forecast import NETWORK_VIEWS
from rowfit.model.model import COVERAGE
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.series import Series
from rowfit.report import plots
from rowfit.report.markup import heading, paragraph, picture
from rowfit.support import lazy
from rowfit.support.text import listed
from rowfit.train.outcome import Outcome

dates = lazy.module("matplotlib.dates")

MOST_SERIES, MOST_STEPS = 4, 400  # that are drawn
BEFORE = 0.5  # of the predicted span is shown before it
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def sections(outcome: Outcome[Any], data: Dataset) -> Iterator[str]:
    shape, forward = outcome.series, outcome.trials.get("forward")
    if not (shape and forward and shape.time_column in data.table.values):
        return
    target = data.encoder.target
    series, steps = shape.of_rows(data.table.values)
    rows = pd.DataFrame({"series": series, "step": steps, "actual": data.y})
    rows = rows.assign(time=data.table.values[shape.time_column])
    rows = rows.join(forward.held_out.rows[["prediction", "lower", "upper"]])[data.own_rows]
    later = rows.dropna()
    if later.empty:
        return

    yield heading("Over time")
    yield paragraph(" ".join(_about(outcome, shape)))
    largest = later.groupby("series").actual.mean().abs().nlargest(MOST_SERIES).index
    last = later.step.max()
    first = max(later.step.min() - BEFORE * (last - later.step.min()), last - MOST_STEPS)
    words = [f"The shaded band is the {COVERAGE:.0%} interval."]
    if len(largest) < len(shape.labels):
        words.append(f"Only the {len(largest)} largest of {len(shape.labels):,} series are shown.")
    if first > later.step.min():
        words.append(f"Only the last {shape.spacing.spell(MOST_STEPS)} are shown.")
    if later.duplicated(["series", "step"]).any():
        words.append("Rows that share a step are shown by their mean, and so are their bounds.")
    figure = _timelines(rows[rows.step.between(first, last)], list(largest), shape, target)
    yield picture(plots.as_png(figure, "report.html"), f"Actual and predicted {target} over time")
    yield paragraph(" ".join(words))

    if cycles := _cycles(later, shape):
        yield heading("The cycles")
        yield paragraph(f"The mean {target} of all the later rows, as it was and as predicted.")
        figure = _draw_cycles(cycles, target)
        yield picture(plots.as_png(figure, "report.html"), f"{target} by {' and '.join(cycles)}")


def _about(outcome: Outcome[Any], shape: Series) -> Iterator[str]:
    yield f"A step is {shape.spacing.spell(1)}."
    if shape.names:
        yield f"There are {len(shape.labels):,} series, told apart by {listed(shape.names)}."
    if shape.season > 1:
        yield f"The pattern repeats every {shape.spacing.spell(shape.season)}."
    if forecast := outcome.model.forecast:
        own = forecast.mix.weights[:, NETWORK_VIEWS:].sum(axis=1)
        near, far = (shape.spacing.spell(knot) for knot in forecast.mix.knots[[0, -1]])
        yield (
            f"A series' own recent values make up {own[0]:.0%} of a prediction {near} ahead"
            + (f", and {own[-1]:.0%} of one {far} ahead." if len(own) > 1 else ".")
        )
        yield "The rest comes from the columns, in part corrected by the model's recent errors."
        yield "The sections on columns describe only what comes from those."


@plots.style()
def _timelines(rows: pd.DataFrame, shown: list[int], shape: Series, target: str) -> Any:
    figure = plots.figure(10, 0.8 + 2.2 * len(shown), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, series in zip(panels, shown, strict=True):
        own = rows[rows.series == series].groupby("step").mean()
        dots = {"marker": "o", "markersize": 2.5} if len(own) < 100 else {}
        axes.plot(own.time, own.actual, color="black", linewidth=1, label="actual", **dots)
        axes.plot(own.time, own.prediction, color=plots.RED, lw=1.2, label="predicted", **dots)
        axes.fill_between(own.time, own.lower, own.upper, color=plots.RED, alpha=0.18, linewidth=0)
        cells = zip(shape.names, shape.labels[series], strict=True)
        title = ", ".join(f"{name} {cell.removesuffix('.0') or '(blank)'}" for name, cell in cells)
        axes.set(title=plots.short(title, 80), ylabel=plots.short(target, 24))
        plots.plain_numbers(axes.yaxis)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    panels[-1].set_xlabel(plots.short(shape.time_column))
    if shape.spacing.days:  # Matplotlib's dates are days since 1970, as ours are.
        panels[-1].xaxis.set_major_locator(ticks := dates.AutoDateLocator())
        panels[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))
    return figure


def _cycles(later: pd.DataFrame, shape: Series) -> dict[str, pd.DataFrame]:
    if not 0 < shape.spacing.days < 7:
        return {}
    hours = np.floor(later.time * 24 + 1e-6).astype(int)
    keys = {"day of the week": (hours // 24 + 3) % 7}  # 1 January 1970 was a Thursday.
    if shape.spacing.days < 1:
        keys["hour of the day"] = hours % 24
    means = {
        name: later.groupby(own)[["actual", "prediction"]].mean() for name, own in keys.items()
    }
    return {name: own for name, own in means.items() if len(own) > 1}


@plots.style()
def _draw_cycles(cycles: dict[str, pd.DataFrame], target: str) -> Any:
    figure = plots.figure(5 * len(cycles), 3.2, layout="constrained")
    panels = figure.subplots(1, len(cycles), squeeze=False)[0]
    for axes, (name, means) in zip(panels, cycles.items(), strict=True):
        axes.plot(means.actual, "o-", color="black", markersize=3, label="actual")
        axes.plot(means.prediction, "o-", color=plots.RED, markersize=3, label="predicted")
        axes.set(xlabel=name, ylabel=plots.short(target, 24))
        if name == "day of the week":
            axes.set_xticks(range(7), WEEKDAYS)
        plots.plain_numbers(axes.yaxis)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
