"""What every picture shares: colours, fonts, number formats, and saving."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rowfit.support import files, host, lazy

matplotlib = lazy.module("matplotlib")
figures = lazy.module("matplotlib.figure")
font_manager = lazy.module("matplotlib.font_manager")
lines = lazy.module("matplotlib.lines")
pyplot = lazy.module("matplotlib.pyplot")  # only for windows, as it may look for a display
ticker = lazy.module("matplotlib.ticker")

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN, GREY = *COLOURS[:3], "#666666"
# Fonts for Chinese, Japanese and Korean names on Linux, Windows and macOS
OTHER_ALPHABETS = [f"Noto Sans CJK {language}" for language in ("JP", "SC", "KR")]
OTHER_ALPHABETS += ["WenQuanYi Zen Hei", "NanumGothic", "Microsoft YaHei", "Malgun Gothic"]
OTHER_ALPHABETS += ["Nirmala UI", "Arial Unicode MS", "Apple SD Gothic Neo"]
STYLE = {
    "text.parse_math": False,  # A $ in a name is a $.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "legend.frameon": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Draw inside this. Matplotlib's settings are the whole program's, so they are put back."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in OTHER_ALPHABETS if name in installed)]
    settings: Any = STYLE | {"font.family": fonts}
    with host.changing, host.quiet("matplotlib.font_manager"), matplotlib.rc_context(settings):
        yield


def figure(width: float, height: float, window: bool = False, **options: Any) -> Any:
    """A figure that needs no display. Make it and draw on it within `style`."""
    make = pyplot.figure if window else figures.Figure
    return make(figsize=(width, height), dpi=100, **options)


def grid(count: int, title: str, window: bool) -> tuple[Any, list[Any]]:
    """A page of small panels with one legend. Fixed margins draw faster than fitted ones."""
    across = min(count, 4 if count > 6 else 3)
    down = -(-count // across)
    height = 2.4 * down + 0.8
    page = figure(max(3.3 * across, 7), height, window)
    page.subplots_adjust(0.03, 0.4 / height, 0.97, 1 - 1.15 / height, wspace=0.15, hspace=0.55)
    page.suptitle(short(title, 80), y=1 - 0.1 / height, fontsize=12)
    panels = [page.add_subplot(down, across, number + 1, yticks=[]) for number in range(count)]
    looks = dict(color=BLUE, alpha=0.35, lw=7), dict(color=BLUE), dict(color="black", ls="--")
    keys = [lines.Line2D([], [], **look) for look in looks]
    labels = ["density", "bin centres", "normal fit"]
    page.legend(keys, labels, loc="upper center", bbox_to_anchor=(0.5, 1 - 0.3 / height), ncols=3)
    return page, panels


def caption(axes: Any, name: str, note: str, colour: str) -> None:
    axes.set_title(short(name, 34), y=1.09, fontweight="bold", fontsize=9)
    axes.text(0.5, 1.03, note, transform=axes.transAxes, ha="center", color=colour, fontsize=8.5)
    axes.spines["left"].set_visible(False)


def plain_numbers(*axes: Any, most: int = 5) -> None:
    """Tick labels such as 250,000, on linear and log axes alike."""
    label = ticker.FuncFormatter(
        lambda value, _: f"{value:,.9g}" if abs(value) < 1e9 else f"{value:.6g}"
    )
    for axis in axes:
        axis.set_major_formatter(label)
        low, high = sorted(axis.get_view_interval())
        if axis.get_scale() == "log":
            axis.set_minor_formatter(ticker.NullFormatter())
        if axis.get_scale() == "log" and 10 * low < high < 1000 * low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        elif axis.get_scale() == "linear" or high <= 10 * low:
            axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))


def short(name: str, most: int = 28) -> str:
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


@style()
def show() -> None:
    if pyplot.get_backend().lower() == "agg":
        print("There is no display to open a window on.")
    else:
        pyplot.show()


def save(picture: Any, path: Path) -> None:
    with files.whole(path) as scratch:
        scratch.write_bytes(as_png(picture, path.name))


@style()
def as_png(picture: Any, where: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        picture.savefig(content, format="png", pil_kwargs={"compress_level": 3})
    if any("missing from font" in str(warning.message) for warning in caught):
        print(f"Some letters in {where} have no font here. Noto Sans CJK covers the usual ones.")
    return content.getvalue()
