"""report.html and held_out.csv."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import normalize
import rowfit
import train_dnn
import train_linear
from conftest import metrics, table
from rowfit.explain import importance, weaknesses
from rowfit.train.calibration import OutOfFold

HOSTILE = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.sources, self.sections = set(), [], {"": []}
        self.feed((run / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        if self.lasttag == "h2" and text.strip():
            self.sections[text] = []
        elif text.strip():
            list(self.sections.values())[-1].append(text)


def shops(rows=3000):
    """The error has σ 5 where the kind is HOSTILE, and 1 elsewhere."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 10, (2, rows)).round(4)
    kind = rng.choice(["p", "q", HOSTILE], rows, p=[0.5, 0.35, 0.15])
    y = 50 + 3 * a + 4 * (kind == "q") + rng.normal(0, np.where(kind == HOSTILE, 5, 1))
    note = [f"private-{n}" for n in rng.permutation(rows)]
    return pd.DataFrame({"a": a, '"b" & <i>': b, "kind": kind, "note": note, "y": y.round(3)})


@pytest.mark.parametrize("trainer", [train_dnn, train_linear])
def test_the_report_stands_alone_and_tells_the_truth(trainer, capsys):
    rows = shops()
    rows.loc[1234, "y"] += 40
    rows.loc[5, "y"], rows.loc[77, "a"] = np.nan, 987_654
    path = Path("t.csv")
    path.write_text("A title\n\n" + rows.to_csv(index=False), encoding="utf-8")
    normalize.normalize(normalize.Settings(data=path))
    path = path if trainer is train_linear else path.unlink()  # scaled.csv alone must do.
    run = trainer.train(trainer.Settings(data=path))
    assert "Warning" not in capsys.readouterr().out

    held = pd.read_csv(run / "held_out.csv")
    assert (held.target == rows.y[held.line - 4].to_numpy()).all()
    for part, own in held.groupby("part"):
        name = part.replace("-", "_")
        rmse = (own.prediction - own.target).pow(2).mean() ** 0.5
        assert rmse == pytest.approx(metrics(run)[f"{name}_rmse"], rel=1e-3)
        assert own.target.between(own.lower, own.upper).mean() == pytest.approx(0.9, abs=0.04)
    # A network's test rows are predicted as new rows are. A line leaves out each row in turn, which
    # moves it a little, and the row with the slip further: it alone shows what such a blank means.
    rows_again = held[held.part != "validation"]
    again = rowfit.load(run).predict(rows.loc[rows_again.line - 4]).to_numpy()
    gaps = np.abs(again - rows_again[["prediction", "lower", "upper"]].to_numpy()).max(axis=1)
    if trainer is train_dnn:
        assert len(gaps) == 450 and gaps.max() < 1e-3
    else:
        assert len(gaps) == 2999 and np.median(gaps) < 0.01
    [slip] = rowfit.load(run).predict(rows.loc[[77]], cautions=True).itertuples()
    assert slip.caution == "a: out of range" and slip.lower < rows.y[77] < slip.upper
    assert 50 < slip.prediction < 90

    page, rises = Page(run), metrics(run)["importance"]
    assert list(rises)[:2] == ["a", "kind"]
    assert rises["a"] == pytest.approx((2 * 9 * 100 / 12 + 5) ** 0.5 - 5**0.5, rel=0.15)
    assert page.tags.isdisjoint({"script", "i", "link", "a"})
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * 2
    assert f"kind: {HOSTILE}" in page.sections["Where it is weak"]
    assert '"b" & <i>' in page.sections["How each column was read"]
    worst = held.line[(held.prediction - held.target).abs().idxmax()]
    assert page.sections["The worst rows"][5] == str(worst)
    words = " ".join(text for texts in page.sections.values() for text in texts)
    assert not re.search(r"private-|987,?654", words)


def held_out(errors, rows):
    data = normalize.prepare(normalize.Settings(data=rows, validation_size=0, test_size=0))
    return pd.DataFrame({"target": data.y, "prediction": data.y + errors}), data


def test_segments_are_named_only_beyond_chance():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1000, 11)), columns=list("abcdefghijy"))
    held, data = held_out(0, rows)
    alarms = 0
    for _ in range(40):
        held["prediction"] = held.target + rng.lognormal(size=1000) - np.exp(0.5)
        alarms += bool(weaknesses.segments(held, data, []))
    assert alarms <= 3
    held["prediction"] = held.target + rng.normal(size=1000) - 0.6 * (rows.c > 0.84)
    [found] = weaknesses.segments(held, data, [])
    assert re.fullmatch(r"c: 0\.\d+ or more", found.label) and found.is_biased
    assert found.bias == pytest.approx(-0.6, abs=0.15)


def test_a_curve_follows_the_true_effect_and_stays_where_the_data_is():
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 9, 2000)
    rows = pd.DataFrame({"a": a, "twin": a + rng.normal(0, 0.1, 2000), "kind": list("pq") * 1000})
    _, data = held_out(0, rows.assign(y=a))

    def predict(x, _):
        a, twin, is_q = x.T
        return a**2 + 5 * is_q + 1000 * (np.abs(a - twin) > 1.5), None  # wild where no row lies

    held = OutOfFold(data.table, data.raw, data.y, data.weights, data.y, None, predict)
    curve, levels = importance.effects(data.encoder, held, ["a", "kind"])
    assert 1 < curve.at[0] < 1.3 and 8.7 < curve.at[-1] < 9
    assert np.diff(curve.change) == pytest.approx(np.diff(curve.at**2))
    assert list(levels.at) == ["p", "q"]
    assert np.diff(levels.change) == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize("split", [{"time_column": "day"}, {"test_data": Path("test.csv")}])
def test_dates_text_and_other_splits_get_a_report(split, capsys):
    rows = shops(400).drop(columns="y")
    rows.insert(0, "day", pd.date_range("2020-01-01", periods=400, freq="3D"))
    rows["note"] = [f"{'fine' if n % 2 else 'poor'} secretword {n}" for n in range(400)]
    rows["y"] = rows.a + 20 * (rows.index % 2) + rows.index / 20
    table("test.csv", **rows[:50])
    run = train_dnn.train(train_dnn.Settings(data=table(**rows), recipe="fast", **split))
    assert "Warning" not in capsys.readouterr().out
    assert next(iter(metrics(run)["importance"])) == "note"
    assert "secretword" not in (run / "report.html").read_text(encoding="utf-8")
    held = pd.read_csv(run / "held_out.csv")
    assert held.target.to_numpy() == pytest.approx(rows.y[held.line - 2])
