"""Every score comes from raw cells, through the code that predict.py runs."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normalize
import predict
import rowfit
import train_dnn
import train_linear
from conftest import curve, metrics, table, wavy

COLUMNS = ["prediction", "lower", "upper"]
FAULTS = st.sets(st.sampled_from(["slip", "far cell", "code", "blank", "new level", "at zero"]))


def dirty(faults, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"kind": rng.choice(list("pqr"), 300)} | wavy(300, seed))
    some = iter(np.array_split(rng.permutation(300), 50))
    if "at zero" in faults:
        rows["y"] = rows.y.clip(0)
    if "slip" in faults:
        rows.loc[next(some)[:3], "y"] += 5000
    if "far cell" in faults:
        rows.loc[next(some), "a"] *= 1000
    if "code" in faults:
        rows.loc[next(some), "b"] = -999
    if "blank" in faults:
        rows.loc[next(some), "a"] = np.nan
    if "new level" in faults:
        rows.loc[next(some), "kind"] = list("uvwxyz")
    return rows


def rmse(held):
    return (held.prediction - held.target).pow(2).mean() ** 0.5


@settings(max_examples=8)
@given(FAULTS, st.integers(0, 99), st.sampled_from(["adam", "fast"]))
def test_a_networks_scores_are_what_predicting_those_rows_gives(faults, seed, recipe):
    rows, out = dirty(faults, seed), Path(mkdtemp(dir="."))
    options = {"recipe": recipe, "steps": 60, "pauses": 2, "validation_size": 0.3}
    run = train_dnn.train(train_dnn.Settings(data=table(**rows), out=out, **options))
    held = pd.read_csv(run / "held_out.csv")
    again = rowfit.load(run).predict(rows.iloc[held.line - 2])
    assert held[COLUMNS].to_numpy() == pytest.approx(again.to_numpy(), rel=1e-3, abs=1e-4)
    assert held.target.tolist() == pytest.approx(rows.y[held.line - 2].tolist())
    assert held.part.value_counts().to_dict() == {"validation": 90, "test": 45}
    for part, own in held.groupby("part"):
        assert metrics(run)[f"{part}_rmse"] == pytest.approx(rmse(own))
    last = list(curve(run / "validation", "rmse").values())[-1]
    assert last == pytest.approx(metrics(run)["validation_rmse"], rel=1e-5)


@settings(max_examples=8)
@given(FAULTS, st.integers(0, 99))
def test_a_lines_scores_are_what_its_model_would_give_without_each_row(faults, seed):
    rows = dirty(faults, seed)
    run = train_linear.train(train_linear.Settings(data=table(**rows), out=Path(mkdtemp(dir="."))))
    held, model = pd.read_csv(run / "held_out.csv"), rowfit.load(run)
    assert held.target.tolist() == pytest.approx(rows.y.tolist())
    assert metrics(run)["leave_one_out_rmse"] == pytest.approx(rmse(held))

    x = model.encoder.transform(model.read(rows)[0])
    x, learned = np.column_stack([np.ones(300), x]), rows.y.to_numpy() < 1000
    for row in np.flatnonzero(rows.kind.isin(list("pqr")) & rows.a.between(-2, 2))[:40]:
        others = learned & (np.arange(300) != row)
        expected = x[row] @ np.linalg.lstsq(x[others], rows.y[others])[0]
        limited = max(0, expected) if rows.y.min() >= 0 else expected
        assert held.prediction[row] == pytest.approx(limited, abs=1e-6)


def test_predict_scores_every_labelled_row_and_counts_the_rest(capsys):
    rows = pd.DataFrame(wavy())
    rows.loc[:9, "y"] = -999
    run = train_linear.train(train_linear.Settings(data=table(**rows)))
    new = table("new.csv", a=[0, 0, 0, 0], b=0, y=[1, 5000, -999, None])
    result = predict.predict(predict.Settings(new, Path("p.csv"), run))["prediction"]
    said = " ".join(capsys.readouterr().out.split())
    expected = np.sqrt(np.mean((result[:2] - [1, 5000]) ** 2))
    assert f"On the 2 row(s) with a target: RMSE {expected:,.1f}" in said
    assert "2 row(s) could not be scored" in said and "line 4, 5" in said


def test_a_run_is_the_same_without_its_source():
    rng = np.random.default_rng(0)
    shop = rng.integers(60, size=600)
    rows = {"shop_id": shop, "day": pd.date_range("2020-01-01", periods=600)} | wavy()
    rows["y"] += rng.normal(size=60)[shop]
    normalize.normalize(normalize.Settings(data=table(**rows)))
    before = train_dnn.train(train_dnn.Settings(teams="smooth", steps=40))
    Path("table.csv").unlink()
    after = train_dnn.train(train_dnn.Settings(teams="smooth", steps=40))
    for name in ("validation_rmse", "test_rmse", "new_entity_rmse"):
        assert metrics(after)[name] == pytest.approx(metrics(before)[name], rel=1e-4)


def test_a_test_file_only_scores_and_the_validation_curve_has_one_meaning():
    rows = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=600)} | wavy())
    rows["y"] += (np.arange(600) / 300) ** 3
    past, later = table(**rows[:500]), rows[500:]

    def train(test):
        options = {"recipe": "adam", "steps": 60, "time_column": "day"}
        test_data = table("test.csv", **test)
        return train_dnn.train(train_dnn.Settings(data=past, test_data=test_data, **options))

    run, other = train(later), train(later.assign(y=later.y + 5))
    result = rowfit.load(run).predict(later)
    assert result.to_numpy() == pytest.approx(rowfit.load(other).predict(later).to_numpy(), 1e-4)
    assert metrics(run)["test_rmse"] == pytest.approx(rmse(result.assign(target=later.y)), 1e-4)
    [point] = curve(run / "validation", "rmse").values()
    assert point == pytest.approx(metrics(run)["validation_rmse"], rel=1e-5)
