from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread
from scipy import stats

import visualize
from conftest import table, wavy
from rowfit.report import plots


@pytest.fixture
def drawn(monkeypatch):
    """The panels of each page that is saved."""
    panels, save = [], plots.save
    monkeypatch.setattr(
        plots, "save", lambda page, path: (panels.extend(page.axes), save(page, path))
    )
    return panels


def notes(panels):
    return {axes.get_title(): axes.texts[-1].get_text() for axes in panels}


def test_the_housing_page_shows_the_cap_and_the_long_tails(drawn):
    visualize.visualize(visualize.Settings(raw=True))
    assert "capped at 500,001" in notes(drawn)["median_house_value (target)"]
    assert "try a log" in notes(drawn)["population"]
    assert "log" not in notes(drawn)["latitude"]
    assert imread("out/histograms.png").std() > 0.05


def test_a_panel_has_the_density_at_full_height_and_the_normal_fit():
    values, axes = np.random.default_rng(0).normal(5, 2, 500), plots.figure(3, 3).subplots()
    visualize.histogram(axes, 30, values, "v")
    centres, normal = axes.lines
    assert centres.get_ydata() == pytest.approx(np.histogram(values, 30, density=True)[0])
    expected = stats.norm.pdf(normal.get_xdata(), *stats.norm.fit(values))
    assert normal.get_ydata() == pytest.approx(expected)


def test_pages_hold_any_number_of_columns_with_any_names(drawn):
    rows = wavy()
    path = table(
        **{r"$\frac{$": rows["a"], "가격": rows["b"], "kind": ["$x$", "y"] * 300, "y": rows["y"]}
    )
    pages = visualize.visualize(visualize.Settings(data=path, panels=3))
    assert [page.name for page in pages] == ["histograms.png", "histograms_2.png"]
    assert [bar.get_width() for bar in drawn[3].patches] == pytest.approx([0.5, 0.5], abs=0.06)
    visualize.visualize(visualize.Settings(data=path))
    assert not Path("out/histograms_2.png").exists()


@pytest.mark.parametrize("scaling", ["none", "linear", "z-score", "log"])
def test_evenly_spread_whole_numbers_make_no_comb(scaling, drawn):
    ages = np.tile(np.arange(1, 53), 40)
    path = table(age=ages, y=np.random.default_rng(0).normal(size=len(ages)))
    settings = visualize.Settings(data=path, scaling=scaling, test_size=0, validation_size=0)
    visualize.visualize(settings)
    density, edges, _ = drawn[1].patches[0].get_data()
    numbers_in_each = np.diff(np.expm1(edges)) if scaling == "log" else np.diff(edges)
    share_of_each_number = (density * np.diff(edges) / numbers_in_each)[1:-1]
    assert len(density) > 15 and np.ptp(share_of_each_number) < 1e-9


def test_the_style_holds_while_drawing_and_no_longer(drawn):
    with matplotlib.rc_context({"axes.spines.top": True, "text.parse_math": True}):
        visualize.visualize(visualize.Settings(data=table(**wavy())))
        assert matplotlib.rcParams["axes.spines.top"] and matplotlib.rcParams["text.parse_math"]
    assert not drawn[0].spines["top"].get_visible() and not drawn[0].title.get_parse_math()
