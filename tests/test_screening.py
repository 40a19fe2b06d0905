"""Codes, slips and other units are caught, and real values that look like them are kept."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import normalize
import rowfit
import train_linear
from conftest import SHARED, fit, metrics, needs_shared, table, wavy

SEEDS = st.integers(0, 999)


def houses(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    area, age = rng.uniform(40, 200, rows).round(1), rng.integers(0, 80, rows).astype(float)
    y = 100 + 2 * area - age + rng.normal(0, 10, rows)
    return pd.DataFrame({"area": area, "age": age, "y": y.round(2)})


def prepared(rows):
    return normalize.prepare(normalize.Settings(data=rows, test_size=0))


def verdicts(rows):
    return [(e.column, e.verdict, e.count) for e in prepared(rows).extremes]


def line(rows, **settings):
    run = train_linear.train(train_linear.Settings(data=table(**rows), **settings))
    return rowfit.load(run), metrics(run)


def fresh_rmse(model, rows=None):
    rows = houses(seed=1) if rows is None else rows
    return (model.predict(rows).prediction - rows.y).pow(2).mean() ** 0.5


@given(SEEDS, st.sampled_from([-999, -9999, 99_999]), st.sampled_from([0.02, 0.3, 0.9]))
def test_a_conventional_code_in_the_target_is_a_blank(seed, code, share):
    rows = houses(1000, seed)
    rows.loc[: 1000 * share - 1, "y"] = code
    assert verdicts(rows) == [("y", "code", 1000 * share)]


@given(SEEDS, st.sampled_from([-25, -100, -200, 12_345]), st.sampled_from([0.02, 0.3, 0.65]))
def test_any_other_repeated_target_is_kept_and_named(seed, value, share):
    rows = houses(1000, seed)
    rows.loc[: 1000 * share - 1, "y"] = value
    data = prepared(rows)
    assert len(data.y) == 1000
    assert [(e.verdict, e.lines[:2]) for e in data.extremes] == [("kept", [0, 1])]


def test_a_stray_value_that_other_columns_have_too_is_a_code():
    rows, rng = houses(1000), np.random.default_rng(0)
    rows = rows.mask(rng.random(rows.shape) < 0.1, -200)
    model, scores = line(rows)
    assert scores["leave_one_out_rows"] == (rows.y != -200).sum()
    assert fresh_rmse(model) < 11


@pytest.mark.parametrize("top", [99, 999, 9999])
def test_the_top_price_of_a_price_list_is_no_code(top):
    rows = houses(1000)
    plan = np.random.default_rng(0).integers(7, size=1000)
    rows = rows.assign(y=np.array([5, 7, 9, 12, 15, 19, top])[plan])
    rows.insert(0, "plan", np.array(list("abcdefg"))[plan])
    assert fresh_rmse(line(rows)[0], rows) < 1e-6 * top


@given(SEEDS, st.sampled_from([100, 1000, -1000]), st.integers(1, 3))
def test_a_few_absurd_targets_are_slips(seed, factor, count):
    rows = houses(400, seed)
    rows.loc[: count - 1, "y"] *= factor
    assert prepared(rows).y.tolist() == rows.y[count:].tolist()


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(5, 2, 1000),
        lambda rng: rng.pareto(1.2, 1000),
        lambda rng: (rng.random(1000) < 0.18) * rng.lognormal(7, 1.5, 1000),
        lambda rng: rng.lognormal(12, 0.6, 1000).clip(None, 500_001),
        lambda rng: rng.lognormal(6, 0.6, 1000).clip(None, 999).round(),
        lambda rng: (rng.random(1000) < 0.9) * rng.normal(1000, 20, 1000),
        lambda rng: np.where(rng.random(1000) < 0.5, -1, rng.uniform(0.5, 1.5, 1000)),
        lambda rng: rng.integers(-2, 4, 1000).astype(float),
        lambda rng: np.where(rng.random(1000) < 0.02, 15_000, 400) * rng.uniform(0.5, 1.5, 1000),
    ],
)
def test_real_tails_caps_zeros_and_write_offs_survive(draw):
    rows = houses(1000)
    kept = [len(prepared(rows.assign(y=draw(np.random.default_rng(n)))).y) for n in range(100)]
    assert sum(count < 1000 for count in kept) <= 2


def test_two_codes_and_a_slip_in_one_column():
    rows = houses()
    rows.loc[:8, "age"] = [998, 998, 999, 999, 999, -9, -9, -9, 4e5]
    found = {(e.value, e.verdict) for e in prepared(rows).extremes}
    assert found == {("-9", "flag"), ("998", "flag"), ("999", "flag"), ("400000", "slip")}


def test_repeated_far_values_of_a_feature_keep_their_own_effects_and_get_no_caution():
    rows, rng = houses(1000), np.random.default_rng(0)
    rows["age"] = np.select([rng.random(1000) < 0.1, rng.random(1000) < 0.1], [-80, -18], rows.age)
    rows["y"] = 2 * rows.area + 300 * (rows.age == -80) - 50 * (rows.age == -18)
    result = line(rows)[0].predict({"area": 100, "age": [-80, -18, 30]}, cautions=True)
    assert result.prediction.tolist() == pytest.approx([500, 150, 200])
    assert result.caution.tolist() == ["", "", ""]


def test_a_blank_gets_a_caution_only_if_training_seldom_had_one():
    rows = houses(1000)
    rows.loc[:199, "age"], rows.loc[500:502, "area"] = np.nan, np.nan
    result = line(rows)[0].predict({"area": [100, None], "age": [None, 9]}, cautions=True)
    assert result.caution.tolist() == ["", "area: blank"]


@pytest.mark.parametrize("part", ["train", "validation", "test"])
def test_a_mistyped_target_is_named_and_left_out_wherever_it_falls(part):
    rows = houses()
    row = getattr(normalize.prepare(normalize.Settings(data=rows)).split, part).argmax()
    rows.loc[row, "y"] *= 1000
    result, data = fit(data=table(**rows), teams="smooth")
    assert [(e.column, e.lines) for e in data.extremes] == [("y", [row + 2])]
    assert fresh_rmse(result.model) < 11
    assert data.y.max() < 600


def test_a_linear_run_names_both_kinds_and_treats_new_rows_alike(capsys):
    rows = houses()
    rows.loc[7, "area"], rows.loc[20:60, "age"], rows.loc[100:130, "y"] = 150_000, -999, -999
    model, scores = line(rows)
    assert scores["coefficients"]["area"] == pytest.approx(2, abs=0.05)
    assert "31 row(s) were left out" in scores["findings"]["extremes"]
    assert "'area': 150000 is far from all other values (line 9)" in capsys.readouterr().out
    coded, absurd = model.predict({"area": [100, 2e5], "age": [-999, 40]}).prediction
    assert coded == pytest.approx(260, abs=12) and absurd < 600
    assert abs(line(rows, keep_extremes=True)[1]["coefficients"]["area"]) < 0.1


def test_missing_names_any_other_code():
    rows = houses().astype({"age": object}).assign(kind=["a", "b", "c", "unknown"] * 125)
    rows.loc[:9, "age"], rows.loc[:4, "area"] = "unknown", 77
    settings = normalize.Settings(data=table(**rows), target="y", missing=("77", "unknown"))
    data = normalize.prepare(settings)
    assert np.isnan(data.table.values["area"][:5]).all()
    assert set(data.table.values["kind"]) == {"a", "b", "c", ""}
    assert not data.table.notes


def test_a_placeholder_date_gets_a_flag_and_stays_out_of_the_trend():
    days = pd.date_range("2020-01-01", periods=600).strftime("%F").to_numpy(copy=True)
    days[:20] = "9999-12-31"
    data = normalize.prepare(normalize.Settings(data=table(day=days, **wavy())))
    names = [feature.name for feature in data.encoder.features]
    assert data.x[:, names.index("day=9999-12-31")].sum() == 20
    assert data.encoder.features[0].high < 19_000  # days since 1970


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
        data = prepared(path)
        assert [e for e in data.extremes if e.column == data.encoder.target] == [], path


@pytest.mark.parametrize(("column", "factor"), [("y", 100), ("y", 0.001), ("area", 10.764)])
@pytest.mark.parametrize("share", [0.03, 0.15])
def test_many_rows_in_another_unit_are_found_with_their_factor(column, factor, share):
    rows = houses(2000)
    wrong = np.random.default_rng(1).random(2000) < share
    rows.loc[wrong, column] *= factor
    model, scores = line(rows)
    [found] = scores["extremes"]
    assert (found["column"], found["count"]) == (column, wrong.sum())
    assert found["factor"] == pytest.approx(factor, rel=0.15)
    assert fresh_rmse(model) < 11


@pytest.mark.parametrize("column", ["y", "area"])
def test_a_unit_that_leaves_no_gap_gets_a_finding_that_names_its_rows(column):
    rows = houses(1000)
    rows.loc[5::12, column] *= 2.2
    words = line(rows)[1]["findings"]["unit"]
    assert repr(column) in words and "about 2.2 (line 7, 19, 31" in words


def test_a_bend_or_a_long_tail_is_no_other_unit():
    rows, rng = houses(1000), np.random.default_rng(0)
    for y in (np.exp(rows.area / 25), rows.y * rng.lognormal(0, 1, 1000)):
        assert "unit" not in line(rows.assign(y=y))[1]["findings"]


@pytest.mark.parametrize("cause", ["kind", "area"])
def test_far_rows_that_another_column_explains_are_real(cause):
    rows = houses(2000)
    large = rows.area > 192 if cause == "area" else rows.index % 30 == 0
    rows.loc[large, "y"] *= 100
    rows.insert(0, "kind", np.where(rows.index % 30 == 0, "factory", "flat"))
    data = prepared(rows)
    assert len(data.y) == 2000 and {e.verdict for e in data.extremes} <= {"kept"}


def test_a_far_feature_is_real_if_the_target_follows_it_or_a_label_explains_it():
    rows = houses(1000)
    rows.loc[:2, "area"] = [20_000, 31_000, 25_000]
    rows.loc[:2, "y"] = 2 * rows.area
    rows.insert(0, "site", np.where(rows.index > 985, "ruin", "town"))
    rows.loc[986:, "age"] += 3000
    assert verdicts(rows) == []


@pytest.mark.parametrize("column", ["y", "area"])
def test_a_label_that_differs_in_every_row_explains_no_slip(column):
    rows = houses(5000)
    rows.insert(0, "note", [f"order {n}" for n in range(5000)])
    rows.loc[77, column] *= 1000
    assert verdicts(rows) == [(column, "slip", 1)]


def test_a_suffix_that_is_no_unit_keeps_its_own_effect():
    rng = np.random.default_rng(0)
    mark, sign = rng.integers(1, 40, 600), rng.integers(3, size=600)
    written = [f"{m}{['+', '', '-'][s]}" for m, s in zip(mark, sign, strict=True)]
    model, _ = line({"mark": written, "y": 100 - 2 * mark - 7 * sign})
    result = model.predict({"mark": ["2+", "2", "2-"]})
    assert result.prediction.tolist() == pytest.approx([96, 89, 82])
