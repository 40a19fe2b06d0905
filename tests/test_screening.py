"""Codes and slips are caught, and real tails and caps are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import normalize
import rowfit
import train_linear
from conftest import SHARED, fit, metrics, needs_shared, table, wavy
from rowfit.prepare.screening import find

SEEDS = st.integers(0, 999)


def houses(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    area, age = rng.uniform(40, 200, rows).round(1), rng.integers(0, 80, rows).astype(float)
    y = 100 + 2 * area - age + rng.normal(0, 10, rows)
    return pd.DataFrame({"area": area, "age": age, "y": y.round(2)})


@given(SEEDS, st.sampled_from([-999, -200, 99_999, 12_345_678]), st.sampled_from([0.02, 0.3, 0.9]))
def test_a_repeated_far_value_is_a_code(seed, code, share):
    values = np.random.default_rng(seed).uniform(2, 1500, 1000).round()
    values[: int(1000 * share)] = code
    assert find(values, is_target=True) == {code: True}


@given(SEEDS, st.sampled_from([100, 1000, -1000]), st.integers(1, 3))
def test_a_few_absurd_values_are_slips(seed, factor, count):
    values = np.random.default_rng(seed).uniform(100, 500, 400)
    values[:count] *= factor
    assert find(values, is_target=True) == dict.fromkeys(values[:count], False)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(5, 2, 1000),
        lambda rng: rng.pareto(1.2, 1000),
        lambda rng: (rng.random(3000) < 0.06) * rng.lognormal(7, 1.5, 3000),
        lambda rng: rng.lognormal(12, 0.6, 1000).clip(None, 500_001),
        lambda rng: rng.lognormal(6, 0.6, 1000).clip(None, 999).round(),
        lambda rng: (rng.random(1000) < 0.9) * rng.normal(1000, 20, 1000),
        lambda rng: np.where(rng.random(1000) < 0.5, -1, rng.uniform(0.5, 1.5, 1000)),
        lambda rng: rng.integers(-2, 4, 1000).astype(float),
    ],
)
def test_real_tails_caps_and_zeros_survive(draw):
    caught = [find(draw(np.random.default_rng(seed)), is_target=True) for seed in range(100)]
    assert sum(map(bool, caught)) <= 2


def test_two_codes_and_a_slip_in_one_column():
    values = np.append(np.arange(18.0, 90), [998, 998, 999, 999, 999, -1, -1, -1, 4e5])
    assert find(values, is_target=False) == {-1: True, 998: True, 999: True, 4e5: False}


@pytest.mark.parametrize("part", ["train", "validation", "test"])
def test_a_mistyped_target_is_named_and_left_out_wherever_it_falls(part):
    rows = houses()
    row = getattr(normalize.prepare(normalize.Settings(data=rows)).split, part).argmax()
    rows.loc[row, "y"] *= 1000
    result, data = fit(data=table(**rows), teams="smooth")
    assert [(e.column, e.lines) for e in data.extremes] == [("y", [row + 2])]
    new = houses(seed=1)
    assert (result.model.predict(new).prediction - new.y).pow(2).mean() ** 0.5 < 11
    assert data.y.max() < 600


def test_a_linear_run_names_both_kinds_and_reads_the_code_at_prediction(capsys):
    rows = houses()
    rows.loc[7, "area"], rows.loc[20:60, "age"], rows.loc[100:130, "y"] = 150_000, -999, -999
    run = train_linear.train(train_linear.Settings(data=table(**rows)))
    assert metrics(run)["coefficients"]["area"] == pytest.approx(2, abs=0.05)
    assert "31 row(s) were left out" in metrics(run)["findings"]["extremes"]
    assert "'area': 150000 is far from all other values (line 9)" in capsys.readouterr().out
    coded, blank = rowfit.load(run).predict({"area": 100, "age": [-999.0, None]}).prediction
    assert coded == blank
    kept = train_linear.train(train_linear.Settings(data=table(**rows), keep_extremes=True))
    assert abs(metrics(kept)["coefficients"]["area"]) < 0.1


def test_missing_names_any_other_code():
    rows = houses().astype({"age": object}).assign(kind=["a", "b", "c", "unknown"] * 125)
    rows.loc[:9, "age"], rows.loc[:4, "area"] = "unknown", 77
    settings = normalize.Settings(data=table(**rows), target="y", missing=("77", "unknown"))
    data = normalize.prepare(settings)
    assert np.isnan(data.table.values["area"][:5]).all()
    assert set(data.table.values["kind"]) == {"a", "b", "c", ""}
    assert not data.table.notes


def test_a_placeholder_date_is_a_blank():
    days = pd.date_range("2020-01-01", periods=600).strftime("%F").to_numpy(copy=True)
    days[:20] = "9999-12-31"
    data = normalize.prepare(normalize.Settings(data=table(day=days, **wavy())))
    assert np.isnan(data.table.values["day"]).sum() == 20
    assert data.encoder.readings["day"].missing == ["9999-12-31"]


def test_the_saved_table_still_names_them(capsys):
    rows = houses()
    rows.loc[3, "y"] = 1e7
    normalize.normalize(normalize.Settings(data=table(**rows)))
    capsys.readouterr()
    assert len(normalize.load(normalize.Settings()).y) == 499
    assert "10000000 is far from all other values (line 5)" in capsys.readouterr().out


@needs_shared
def test_no_target_of_the_suite_is_touched():
    for path in (SHARED / "suite").glob("*.csv"):
        assert find(pd.read_csv(path).iloc[:, -1].to_numpy(float), is_target=True) == {}, path


@pytest.mark.parametrize(("column", "factor"), [("y", 100), ("area", 1000)])
@pytest.mark.parametrize("share", [0.03, 0.15])
def test_many_rows_in_another_unit_are_slips_too(column, factor, share):
    rows = houses(2000)
    wrong = np.random.default_rng(1).random(2000) < share
    rows.loc[wrong, column] *= factor
    run = train_linear.train(train_linear.Settings(data=table(**rows)))
    assert [(e["column"], e["count"]) for e in metrics(run)["extremes"]] == [(column, wrong.sum())]
    new = houses(seed=1)
    assert (rowfit.load(run).predict(new).prediction - new.y).pow(2).mean() ** 0.5 < 11


@pytest.mark.parametrize("cause", ["kind", "area"])
def test_far_rows_that_another_column_explains_are_real(cause):
    rows = houses(2000)
    large = rows.area > 192 if cause == "area" else rows.index % 30 == 0
    rows.loc[large, "y"] *= 100
    rows.insert(0, "kind", np.where(rows.index % 30 == 0, "factory", "flat"))
    assert normalize.prepare(normalize.Settings(data=rows)).extremes == []
