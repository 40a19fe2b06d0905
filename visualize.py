"""Step 2. Draw each column of the scaled table: a histogram against its normal fit."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import normalize
from rowfit import command
from rowfit.columns import Column
from rowfit.dataset import Dataset
from rowfit.diagnosis import find_cap
from rowfit.encoding import Feature
from rowfit.scaling import is_long_tailed, skew
from rowfit.tables import number


@dataclass(frozen=True)
class Settings(normalize.Settings):
    raw: bool = False  # show the columns as they were before scaling
    bins: int = 30  # bars in each histogram
    panels: int = 24  # on each page; later pages are histograms_2.png and so on
    show: bool = False  # also open a window


def visualize(settings: Settings, given: Collection[str] | None = None) -> list[Path]:
    """Draw the training rows. Returns the pages."""
    command.at_least(settings, 1, "bins", "panels")
    data = normalize.load(settings, command.changed(settings) if given is None else given)
    if settings.raw:
        data = unscaled(data, settings)

    from matplotlib import pyplot  # slow to load, so it waits until the table has been read

    from rowfit import plots

    panels = [
        partial(histogram, values=data.y[data.train], name=f"{data.encoding.target} (target)")
    ]
    groups = data.encoding.groups()
    for column in data.encoding.columns:
        features, x = (
            [data.encoding.features[j] for j in groups[column.name]],
            data.x[:, groups[column.name]][data.train],
        )
        if column.kind == "category" and not column.means:
            panels.append(partial(bars, flags=x, features=features, column=column))
        else:
            j = -1 if column.means else 0
            panels.append(
                partial(histogram, values=x[:, j], name=features[j].name, feature=features[j])
            )

    for stale in settings.out.glob("histograms_*.png"):
        if stale.stem.removeprefix("histograms_").isdecimal():
            stale.unlink()
    pages: list[Path] = []
    for start in range(0, len(panels), settings.panels):
        some = panels[start : start + settings.panels]
        title = f"{Path(data.settings['data']).name}: training rows, {'before' if settings.raw else 'after'} scaling"
        figure, grid = plots.grid(
            len(some), title, pyplot.figure if settings.show else plots.Figure
        )
        for panel, axes in zip(some, grid, strict=True):
            panel(axes, bins=settings.bins)
        pages.append(
            settings.out / (f"histograms_{len(pages) + 1}.png" if pages else "histograms.png")
        )
        plots.save(figure, pages[-1])
        print(f"Wrote {pages[-1]}.")
    if settings.show:
        pyplot.show()
    return pages


def unscaled(data: Dataset, settings: Settings) -> Dataset:
    """Clipping and thresholds can't be undone, so this reads the source again."""
    print("Reading the table again, without scaling.")
    return normalize.prepare(
        replace(settings, **data.settings | {"scaling": "none", "column_scaling": ()})
    )


def histogram(
    axes: Any, bins: int, values: np.ndarray, name: str, feature: Feature | None = None
) -> None:
    from rowfit import plots

    density, edges = np.histogram(values, bins, density=True)
    axes.stairs(density, edges, fill=True, color=plots.BLUE, alpha=0.35)
    axes.plot((edges[:-1] + edges[1:]) / 2, density, color=plots.BLUE, linewidth=1)
    grid, sigma = np.linspace(edges[0], edges[-1], 200), values.std() or np.nan
    normal = np.exp(-0.5 * ((grid - values.mean()) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    axes.plot(grid, normal, "--", color="black", linewidth=1)

    note, warn = f"skew {skew(values):.1f}", False
    if feature and feature.scale.offset is not None:
        note, warn = f"needed a log: skew {feature.skew:.1f} → {skew(values):.1f}", True
    elif (
        feature and is_long_tailed(feature.scale.undo(values)) and len(np.unique(values[:9999])) > 2
    ):
        note, warn = f"{note}: long-tailed, try a log", True
    if cap := find_cap(values):
        top = feature.scale.undo(np.array(cap[0])) if feature else cap[0]
        note, warn = f"{note}; {cap[1]:.0%} capped at {number(float(top), 3)}", True
        axes.stairs(density[-1:], edges[-2:], fill=True, color=plots.RED)
    plots.caption(axes, name, note, plots.RED if warn else plots.GREY)
    plots.plain_numbers(axes.xaxis, most=4)


def bars(axes: Any, bins: int, flags: np.ndarray, features: list[Feature], column: Column) -> None:
    """The share of rows at each of a category's commonest levels."""
    from rowfit import plots

    shares = [1 - flags.mean(axis=0).sum(), *flags.mean(axis=0)][:10]
    levels = [column.levels[0] or "(blank)", *(feature.part[1:] for feature in features)][:10]
    axes.barh(range(len(shares)), shares, color=plots.GREEN, alpha=0.4)
    for place, level in enumerate(levels):
        axes.text(max(shares) / 50, place, plots.short(level), va="center", fontsize=8)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:.0%}")
    plots.caption(axes, column.name, f"{len(column.levels)} levels, by share of rows", plots.GREY)


if __name__ == "__main__":
    command.run(partial(visualize, given=command.flags_given()), Settings, __doc__)
