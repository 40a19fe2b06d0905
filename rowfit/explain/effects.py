"""How the prediction moves with one column, staying where the data is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rowfit.explain import plots, readback
from rowfit.explain.importance import Predict
from rowfit.prepare import mixing
from rowfit.prepare.columns import Date, Number, TimeOfDay
from rowfit.prepare.encoder import Encoder

MOST_COLUMNS, MOST_ROWS, MOST_CELLS = 6, 800, 200_000
MOST_POINTS, MOST_LEVELS, LEAST_ROWS = 21, 8, 5
TAIL = 0.02  # of the rows lie beyond each end of a curve


@dataclass(frozen=True)
class Effect:
    name: str
    at: np.ndarray  # numbers or levels
    change: np.ndarray  # in the prediction, from its average


def measure(
    predict: Predict, encoder: Encoder, x: np.ndarray, rows: np.ndarray, names: Iterable[str]
) -> list[Effect]:
    """Of the first few of `names` that have enough `rows` to show."""
    rows = np.random.default_rng(0).permutation(rows)[: min(MOST_ROWS, MOST_CELLS // x.shape[1])]
    x, effects = x[rows], list[Effect]()
    for name in list(names)[:MOST_COLUMNS]:

        def moved(own: np.ndarray, donors: np.ndarray, name: str = name) -> np.ndarray:
            """The predictions for rows `own`, with this column taken from rows `donors`."""
            altered, short = mixing.swap(encoder, x[own], x[donors], [name]), _short(encoder, name)
            altered[:, short] = x[own][:, short]
            return predict(altered, rows[own])

        labels = readback.levels(encoder, x, name)
        if labels is None:
            values, column = mixing.numbers(encoder, x, name), encoder.column(name)
            if isinstance(column, Number):  # A flagged value is no point on the curve.
                values = np.where(np.isin(values, column.apart), np.nan, values)
            at, changes = _accumulated(values, moved)
        else:
            every = np.arange(len(x))
            at, changes = _by_level(labels, predict(x, rows) - moved(every, np.roll(every, 1)))
        effects += [Effect(name, at, changes)] if len(at) > 1 else []
    return effects


def _short(encoder: Encoder, name: str) -> list[int]:
    """A date's weekly and daily cycles, which would only make a curve over the years jagged."""
    column = encoder.column(name)
    if not isinstance(column, Date):
        return []
    slow = 1 + 2 * ("year" in column.cycles)  # The trend comes first, then the year's two.
    return [j for j in encoder.groups[name][slow:] if encoder.features[j].role != "blank"]


def _accumulated(
    values: np.ndarray, moved: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Apley and Zhu's accumulated local effects: each row moves only across its own bin."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if len(order) < 2 * LEAST_ROWS:
        return np.empty(0), np.empty(0)
    shares = np.linspace(TAIL, 1 - TAIL, min(MOST_POINTS, len(order) // LEAST_ROWS))
    donors = order[(shares * len(order)).astype(int)]
    edges, firsts = np.unique(values[donors], return_index=True)
    if len(edges) < 2:
        return np.empty(0), np.empty(0)
    own, donors = np.flatnonzero((edges[0] <= values) & (values <= edges[-1])), donors[firsts]
    bins = np.maximum(edges.searchsorted(values[own]), 1)
    steps = moved(own, donors[bins]) - moved(own, donors[bins - 1])
    curve = np.cumsum(np.bincount(bins, steps) / np.maximum(np.bincount(bins), 1))
    return edges, curve - np.interp(values[own], edges, curve).mean()


def _by_level(labels: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much higher each common level's own rows are predicted than with other rows' levels."""
    levels = pd.Series(gains).groupby(labels).agg(["size", "mean"])
    common = levels[levels["size"] >= LEAST_ROWS].nlargest(MOST_LEVELS, "size").sort_values("mean")
    return common.index.to_numpy(object), common["mean"].to_numpy()


@plots.style()
def draw(effects: list[Effect], encoder: Encoder) -> Any:
    across = min(3, len(effects))
    down = -(-len(effects) // across)
    figure = plots.figure(3.6 * across + 0.4, 3.3 * down)
    left, bottom = 1 / figure.get_figwidth(), 0.26 / down
    figure.subplots_adjust(left, bottom, 0.98, 1 - 0.1 / down, wspace=0.1, hspace=0.65)
    # One scale for all, so that a small effect looks small.
    panels = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes in panels.flat[len(effects) :]:
        axes.remove()
    for effect, axes in zip(effects, panels.flat, strict=False):
        _draw_one(axes, effect, encoder)
    for axes in panels[:, 0]:
        axes.set_ylabel(f"effect on {plots.short(encoder.target, 24)}")
        plots.plain_numbers(axes.yaxis)
    return figure


def _draw_one(axes: Any, effect: Effect, encoder: Encoder) -> None:
    axes.set_title(plots.short(effect.name, 34), fontweight="bold")
    axes.grid(axis="y", alpha=0.3)
    axes.axhline(0, color=plots.GREY, linewidth=0.8)
    if effect.at.dtype == object:
        labels = [plots.short(label, 16) for label in effect.at]
        axes.plot(effect.change, "o")
        axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right", fontsize=8)
        axes.set_xlim(-0.5, len(labels) - 0.5)
        return
    axes.plot(effect.at, effect.change, ".-")
    is_time = isinstance(encoder.column(effect.name), Date | TimeOfDay)
    plots.plain_numbers(axes.xaxis, most=3 if is_time else 4)
    noise = 1e-9 * np.ptp(effect.at)  # The tick at 0 may be a little off.
    axes.xaxis.set_major_formatter(
        lambda value, _: readback.spell(encoder, effect.name, value * (abs(value) > noise), 6)
    )
    label = readback.measure(encoder, effect.name).removeprefix(f"{effect.name}: ")
    axes.set_xlabel("" if label == effect.name else plots.short(label, 48))
