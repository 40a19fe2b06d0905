"""One row's explanation: a picture of its contributions, and the training rows most like it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rowfit.explain import plots, readback
from rowfit.model import Model
from rowfit.prepare import mixing
from rowfit.prepare.columns import Category
from rowfit.text import number

COMPARED_ROWS, COMPARED_COLUMNS = 5, 5


def steps(shares: pd.Series, cells: dict[str, str], most: int) -> list[tuple[str, float]]:
    """The largest contributions, each labelled with its cell as typed, and then the rest as one."""
    shares, labelled = shares.sort_values(key=abs, ascending=False), []
    for name, share in shares.iloc[:most].items():
        cell = f" = {plots.short(cells[name] or 'blank', 30)}" if name in cells else ""
        labelled.append((name + cell, share))
    if len(rest := shares.iloc[most:]):
        labelled.append((f"{len(rest):,} other column(s)", rest.sum()))
    return labelled


def comparable(model: Model, x: np.ndarray) -> tuple[list[str], list[list[Any]]] | None:
    """A table of the row in `x` and the stored rows nearest to it, if the model has any."""
    encoder, lookup, stored = model.encoder, model.preprocessor.neighbours, model.stored
    if not (lookup and stored and model.preprocessor.standardizer):
        return None
    standardized = replace(model.preprocessor, standardize=True, neighbours=None)
    z = standardized(x, encoder.unscale(x)).x.astype(float)
    nearest = lookup.nearest(z[0], COMPARED_ROWS)
    z = np.repeat(z, len(nearest), axis=0)
    z[:, lookup.columns] = lookup.points[nearest] / lookup.weights
    theirs = np.vstack([x, model.preprocessor.standardizer.undo(z[:, : x.shape[1]])])

    # Only the columns that count most are stored, so show those that are there whole.
    groups, kept = encoder.groups, [j for j in lookup.columns if j < x.shape[1]]
    names = dict.fromkeys(encoder.features[j].column for j in kept)
    columns = {}
    for name in (name for name in names if set(groups[name]) <= set(kept)):
        if not isinstance(encoder.column(name), Category):
            values = mixing.numbers(encoder, theirs, name)
            values[np.abs(values) < 1e-5 * encoder.features[groups[name][0]].high] = 0
            columns[name] = [readback.spell(encoder, name, value, 5) for value in values]
        elif (labels := readback.levels(encoder, theirs.round(2), name)) is not None:
            columns[name] = labels.tolist()
    shown = list(columns)[:COMPARED_COLUMNS]
    firsts = ["this row", *map(str, stored.lines[nearest])], ["", *stored.targets[nearest]]
    rows = zip(*firsts, *(columns[name] for name in shown), strict=True)
    return [stored.line_word, encoder.target, *shown], [list(row) for row in rows]


@plots.style()
def draw(title: str, target: str, baseline: float, steps: list[tuple[str, float]]) -> Any:
    """A waterfall from the baseline down to the prediction."""
    sizes = np.array([size for _, size in steps])
    ends, places = baseline + np.cumsum(sizes), np.arange(1, len(steps) + 1)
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


def signed(value: float) -> str:
    return "+" * bool(value > 0) + number(value)
