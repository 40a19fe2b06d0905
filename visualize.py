"""Step 2. Draw each column of the scaled table: a histogram against its normal fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import normalize
from rowfit.explain.diagnosis import find_cap
from rowfit.prepare.columns import Category
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder, Feature
from rowfit.prepare.scaling import Scale, is_long_tailed
from rowfit.report import plots
from rowfit.support import cli
from rowfit.support.settings import at_least
from rowfit.support.stats import sample, skew
from rowfit.support.text import number


@dataclass(frozen=True)
class Settings(normalize.Settings):
    raw: bool = False  # show the columns as they were before scaling
    bins: int = 30  # bars in each histogram
    panels: int = 24  # on each page; later pages are histograms_2.png and so on
    show: bool = False  # also open a window


MOST_ROWS = 50_000  # An even sample of this many looks the same as all of them.


def visualize(settings: Settings) -> list[Path]:
    """Draw the training rows. Returns the pages."""
    at_least(settings, 1, "bins", "panels")
    data = normalize.load(settings)
    if settings.raw:
        unscaled = data.request.but(scaling="none", column_scaling=())
        encoder = Encoder.fit(data.table, data.split.train, data.choice, unscaled)
        data = replace(data, encoder=encoder, raw=encoder.transform(data.table))

    rows = np.sort(sample(data.split.train, MOST_ROWS))
    stage = "before" if settings.raw else "after"
    title = f"{data.request.table_name}: {len(rows):,} training rows, {stage} scaling"
    panels = list(plan_panels(data, rows, settings.bins))

    for stale in settings.out.glob("histograms_*.png"):
        if stale.stem.removeprefix("histograms_").isdecimal():
            stale.unlink()
    pages = []
    for page, start in enumerate(range(0, len(panels), settings.panels), 1):
        some = panels[start : start + settings.panels]
        with plots.style():
            figure, grid = plots.grid(len(some), title, settings.show)
            for draw, axes in zip(some, grid, strict=True):
                draw(axes)
        pages.append(settings.out / ("histograms.png" if page == 1 else f"histograms_{page}.png"))
        plots.save(figure, pages[-1])
        print(f"Wrote {pages[-1]}.")
    if settings.show:
        plots.show()
    return pages


def plan_panels(data: Dataset, rows: np.ndarray, bins: int) -> Iterator[Callable[[Any], None]]:
    """A drawing function for the target, and one for each of the table's columns."""
    draw = partial(histogram, bins=bins)
    yield partial(draw, raw=data.y[rows], name=f"{data.encoder.target} (target)")
    groups = data.encoder.groups
    for column in data.encoder.columns:
        own = groups[column.name]
        if isinstance(column, Category) and not (column.means or column.words):
            features = [data.encoder.features[j] for j in own]
            yield partial(bars, flags=data.raw[:, own][rows], features=features, column=column)
        else:  # a number, a date's trend, or the mean target of a category with many levels
            j = own[-1] if isinstance(column, Category) else own[0]
            feature = data.encoder.features[j]
            yield partial(draw, raw=data.raw[rows, j], name=feature.name, feature=feature)


def histogram(
    axes: Any, bins: int, raw: np.ndarray, name: str, feature: Feature | None = None
) -> None:
    scale = feature.scale if feature else Scale()
    values = scale.apply(raw)
    density, edges = np.histogram(values, bin_edges(raw, bins, scale), density=True)
    axes.stairs(density, edges, fill=True, color=plots.BLUE, alpha=0.35)
    axes.plot((edges[:-1] + edges[1:]) / 2, density, color=plots.BLUE, linewidth=1)
    grid = np.linspace(edges[0], edges[-1], 200)
    sigma = values.std() or np.nan
    normal = np.exp(-0.5 * ((grid - values.mean()) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    axes.plot(grid, normal, "--", color="black", linewidth=1)

    remarks = []
    if feature and scale.offset is not None:
        remarks.append(f"needed a log, from skew {feature.skew:.1f}")
    elif feature and is_long_tailed(raw) and len(np.unique(raw)) > 2:
        remarks.append("long-tailed, try a log")
    if cap := find_cap(raw):
        top, share = cap
        remarks.append(f"{share:.0%} capped at {number(float(top), 3)}")
        axes.stairs(density[-1:], edges[-2:], fill=True, color=plots.RED)
    note = "; ".join([f"skew {skew(values):.1f}", *remarks])
    plots.caption(axes, name, note, plots.RED if remarks else plots.GREY)
    plots.plain_numbers(axes.xaxis, most=4)


def bin_edges(raw: np.ndarray, bins: int, scale: Scale) -> np.ndarray:
    """Even bins look like a comb if some hold one whole number and others two. So align them."""
    edges = np.histogram_bin_edges(scale.apply(raw), bins)
    if scale.method in ("clip", "binary") or np.mean(np.abs(raw - raw.round()) < 1e-6) < 0.9:
        return edges
    low = raw.min().round() - 0.5
    high = raw.max().round() + 0.5
    inner = np.floor(scale.undo(edges[1:-1])) + 0.5
    if scale.offset is None:  # Without a log, they can all be equally wide too.
        inner = np.arange(high, low, -np.ceil((high - low) / bins))
    return scale.apply(np.unique([low, *inner, high]))


def bars(axes: Any, flags: np.ndarray, features: list[Feature], column: Category) -> None:
    """The share of rows at each of a category's commonest levels."""
    shares = [1 - flags.mean(axis=0).sum(), *flags.mean(axis=0)][:10]
    levels = [column.levels[0] or "(blank)", *(feature.suffix[1:] for feature in features)][:10]
    axes.barh(range(len(shares)), shares, color=plots.GREEN, alpha=0.4)
    for place, level in enumerate(levels):
        axes.text(max(shares) / 50, place, plots.short(level), va="center", fontsize=8)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:.0%}")
    plots.caption(axes, column.name, f"{len(column.levels)} levels, by share of rows", plots.GREY)


if __name__ == "__main__":
    cli.run(visualize, Settings, __doc__)
