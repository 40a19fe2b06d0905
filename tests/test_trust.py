"""Scores and intervals for the rows that people really predict."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import predict
import rowfit
import train_dnn
import train_linear
from conftest import fit, metrics, plan, table
from rowfit.errors import Caution, Diverged
from rowfit.train import ensemble
from rowfit.train.scoring import HeldOut
from rowfit.train.training_set import TrainingSet

both = pytest.mark.parametrize("trainer", [train_dnn, train_linear])


def train(trainer, rows, **settings):
    run = trainer.train(trainer.Settings(data=rows, **settings))
    return rowfit.load(run), metrics(run)


def check(model, rows):
    result = model.predict(rows)
    errors, covered = result.prediction - rows.y, rows.y.between(result.lower, result.upper)
    return result.assign(error=errors, covered=covered, width=result.upper - result.lower)


def held_out(y, prediction):
    rows = pd.DataFrame({"target": y, "prediction": prediction, "cluster": range(len(y))})
    return HeldOut(rows.assign(weight=1.0))


def rmse(result):
    return result.error.pow(2).mean() ** 0.5


def homes(rows, seed):
    rng = np.random.default_rng(seed)
    area, age, zone = (
        rng.uniform(40, 200, rows),
        rng.uniform(0, 80, rows),
        rng.integers(3, size=rows),
    )
    y = 100 + 2 * area + 40 * zone + rng.normal(0, 10, rows)
    return pd.DataFrame({"area": area, "age": age, "zone": np.array(list("ABC"))[zone], "y": y})


def days(level):
    rng, day = np.random.default_rng(1), np.arange(1100)
    rows = pd.DataFrame({"day": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D")})
    rows["offer"] = rng.integers(2, size=1100)
    rows["y"] = level(day) + 12 * rows.offer + rng.normal(0, 3, 1100)
    return rows[:1000].copy(), rows[1000:].copy()


def patients(count, seed, named):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
    if named:
        rows["patient_id"] = 1000 * seed + np.arange(count)
    rows["y"] = 2 * rows.a + rng.normal(size=count)
    rows = rows.loc[rows.index.repeat(8)].reset_index(drop=True)
    return rows.assign(y=rows.y + rng.normal(0, 0.1, len(rows)))


@both
@pytest.mark.parametrize("flag", [{}, {"time_column": "day"}])
def test_growth_gets_a_forward_score_and_intervals_that_widen_with_the_distance(trainer, flag):
    past, future = days(lambda day: 80 * np.exp(day / 700))
    model, scores = train(trainer, past, **flag)
    result = check(model, future)
    assert scores["forward_bias"] < -5 and "forward" in scores["findings"]
    assert result.covered.mean() >= 0.8
    assert result.width[-20:].mean() > 1.1 * result.width[:20].mean()
    assert trainer is train_linear or rmse(result) < 15


def test_a_steady_table_gets_no_forward_score_and_no_wider_interval():
    past, future = days(lambda day: 100)
    model, scores = train(train_linear, past)
    assert "forward_rmse" not in scores and not scores["findings"]
    assert check(model, future).width.mean() == pytest.approx(2 * 1.645 * 3, rel=0.15)


def test_the_time_column_is_scored_forward_and_then_all_rows_are_learned():
    past, future = days(lambda day: 100)
    past.insert(0, "shop", np.where(past.index >= 900, "new", "old"))
    past.loc[900:, "y"] += 50
    model, scores = train(train_dnn, past, time_column="day", teams="smooth")
    assert scores["test_bias"] < -25  # The model that was scored never saw the new shop.
    assert abs(check(model, future.assign(shop="new", y=future.y + 50)).error.mean()) < 5


@both
@pytest.mark.parametrize("named", [False, True])
def test_new_entities_get_their_own_score_and_interval(trainer, named):
    model, scores = train(trainer, patients(200, 1, named))
    result = check(model, patients(400, 2, named))
    low, high = scores["new_entity_rmse_range"]
    assert low < rmse(result) < high and result.covered.mean() >= 0.8
    if trainer is train_dnn:
        assert scores["test_rmse"] < 0.3 and rmse(result) < 1.4
        assert check(model, patients(200, 1, named)).width.median() < 1


def test_leave_one_out_leaves_copies_out_together():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(40, 11))).add_prefix("c")
    once, thrice = (train(train_linear, pd.concat([rows] * n))[1] for n in (1, 3))
    assert thrice["leave_one_out_rmse"] == pytest.approx(once["leave_one_out_rmse"])


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_levels_flag_and_mean_together_do_not_give_the_target_away(rows):
    rng = np.random.default_rng(0)
    shops, effects = rng.integers(60, size=rows + 2000), rng.normal(0, 0.5, 60)
    every = pd.DataFrame({"shop": [f"s{n}" for n in shops], "y": effects[shops]})
    every["y"] += rng.normal(size=len(every))
    model, scores = train(train_linear, every[:rows])
    assert scores["leave_one_out_rmse"] == pytest.approx(rmse(check(model, every[rows:])), rel=0.08)


def test_a_linear_run_holds_out_whole_groups():
    scores = train(train_linear, patients(15, 1, named=True), group_column="patient_id")[1]
    rows, errors = patients(15, 1, named=True), []
    x = np.column_stack([np.ones(len(rows)), rows[list("abc")]])
    for own in (rows.patient_id == patient for patient in rows.patient_id.unique()):
        errors += list(x[own] @ np.linalg.lstsq(x[~own], rows.y[~own])[0] - rows.y[own])
    assert scores["leave_one_out_rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize("shops", [60, 400])
def test_a_members_category_means_hold_nothing_of_the_fold_that_it_holds_out(shops):
    rng = np.random.default_rng(0)
    shop = rng.integers(shops, size=900)
    rows = homes(900, 0).assign(shop=[f"s{n}" for n in shop])
    rows["y"] += rng.normal(0, 200, shops)[shop]

    def means(rows):
        plans, data = plan(data=rows, target="y", test_size=0)
        training = TrainingSet(data, plans["sharp"], plans.aim)
        return training.inputs.means[..., 0], training.folds.trains

    before, trains = means(rows)
    after, _ = means(rows.assign(y=rows.y + rng.normal(0, 100, 900) * ~trains[:, 0]))
    assert after[:, 0] == pytest.approx(before[:, 0])
    assert np.abs(after[:, 1] - before[:, 1]).max() > 1


@both
def test_unfamiliar_cells_widen_the_interval_by_what_their_column_is_worth(trainer):
    model, new = train(trainer, homes(800, 0))[0], homes(2000, 1)
    usual = check(model, new).width.mean()
    for change in ({"area": np.nan}, {"zone": "D"}, {"area": 1e5}, {"area": None, "zone": "D"}):
        assert check(model, new.assign(**change)).covered.mean() >= 0.8, change
    spread = 2 * 160 / 12**0.5
    assert check(model, new.assign(area=np.nan)).width.mean() == pytest.approx(
        3.3 * spread, rel=0.25
    )
    assert check(model, new.assign(age=np.nan)).width.mean() < 1.15 * usual
    if trainer is train_dnn:  # 3 σ past the largest area, whichever predictors are in the blend
        assert check(model, new.assign(area=1e5)).prediction.max() < 180 + 2 * 200 + 3.2 * spread


def test_cautions_name_the_cells(capsys):
    train_linear.train(train_linear.Settings(data=homes(100, 0)))
    path = table(area=[100, None, 900], age=[5, 5, 5], zone=["A", "D", "B"])
    predict.predict(predict.Settings(path, Path("p.csv")))
    written = pd.read_csv("p.csv", keep_default_na=False).iloc[:, -1]
    assert written.tolist() == ["", "area: blank; zone: new", "area: out of range"]
    assert "'zone' is new in 1" in " ".join(capsys.readouterr().out.split())
    model = rowfit.load(next(Path("out/runs").iterdir()))
    with pytest.warns(Caution, match="'area' is blank"):
        assert model.predict(path, cautions=True).caution.tolist() == written.tolist()
    assert list(model.predict(path)) == ["prediction", "lower", "upper"]


@both
def test_predictions_keep_to_the_targets_range_unless_it_is_lifted(trainer, capsys):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    rows = pd.DataFrame({"x": x, "y": (rng.random(400) < stats.norm.cdf(2 * x)).astype(int)})
    options = {"teams": "smooth"} if trainer is train_dnn else {}
    result = train(trainer, rows, **options)[0].predict(rows)
    assert (result.min(axis=None), result.max(axis=None)) == (0, 1)
    assert "below 0 or above 1" in capsys.readouterr().out
    lifted = train(trainer, rows, target_range=(), **options)[0].predict(rows)
    assert lifted.lower.min() < 0 and lifted.upper.max() > 1
    changed = train(trainer, rows, target_range=(0.2, np.inf), **options)[0].predict(rows)
    assert changed.lower.min() == 0.2 and changed.upper.max() > 1


@both
def test_skewed_errors_get_lopsided_intervals_that_cover_every_fifth(trainer):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(16_000, 2)), columns=["a", "b"])
    rows["y"] = np.exp(3 + 0.6 * rows.a + rng.normal(0, 0.6, len(rows)))
    options = {"recipe": "fast", "members": 5} if trainer is train_dnn else {}
    result = check(train(trainer, rows[:6000], **options)[0], rows[6000:])
    fifths = result.covered.groupby(pd.qcut(result.prediction.rank(method="first"), 5)).mean()
    assert fifths.between(0.85, 0.95).all()
    assert ((result.upper - result.prediction) / (result.prediction - result.lower)).median() > 1.3


@pytest.mark.parametrize("rows", [5, 200])
def test_the_doubt_of_an_rmse_covers_the_true_one(rows):
    rng = np.random.default_rng(0)
    ranges = np.array(
        [held_out(np.zeros(rows), rng.normal(0, 3, rows)).score_range() for _ in range(2000)]
    )
    assert ((ranges[:, 0] < 3) & (ranges[:, 1] > 3)).mean() == pytest.approx(0.96, abs=0.025)


def test_the_figures_are_the_textbook_ones():
    figures = held_out(np.array([1.0, 2, 3, 6]), np.array([2.0, 2, 2, 8])).figures()
    expected = {"rmse": 1.5**0.5, "mae": 1, "bias": 0.5, "r_squared": 1 - 6 / 14}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_a_blend_of_only_the_line_is_not_called_a_network(capsys):
    scores = train(train_dnn, homes(60, 0), steps=1)[1]
    assert scores["blend"]["ridge regression"] == 1
    assert "\nridge regression  " in (said := capsys.readouterr().out) and "\nnetwork" not in said


def test_scores_that_are_far_apart_are_never_called_fine():
    rows = homes(400, 0)
    test = fit(data=rows, recipe="adam", steps=1)[1].split.test
    rows.loc[test, "y"] += np.random.default_rng(0).normal(0, 30, test.sum())
    found = train(train_dnn, rows, teams="smooth")[1]["findings"]
    assert "apart" in found and "shift" not in found


def readings(rows, seed, each):
    """Each of some sites has `each` rows, a height and a size, and no name."""
    rng, site = np.random.default_rng(seed), np.arange(rows) // each
    height, size, own = rng.normal([[170], [75], [0]], [[10], [12], [5]], (3, rows))[:, site]
    frame = pd.DataFrame({"x": rng.normal(size=rows), "height": height, "size": size}).round(2)
    return frame.assign(y=0.1 * size + own)


@pytest.mark.parametrize("named", [False, True])
def test_groups_show_in_columns_that_repeat_together(named):
    def sites(rows, seed):
        frame = readings(rows, seed, 20)
        frame["y"] += frame.x + np.random.default_rng(seed).normal(size=rows)
        names = {"site": [f"s{seed}-{n // 20}" for n in range(rows)]} if named else {}
        return pd.DataFrame(names | dict(frame))

    model, scores = train(train_dnn, sites(1200, 0), recipe="fast")
    result = check(model, sites(4000, 1))
    low, high = scores["new_entity_rmse_range"]
    assert low < rmse(result) < high and result.covered.mean() >= 0.8


def test_rows_that_a_join_repeated_are_held_out_whole():
    model, scores = train(train_dnn, readings(3000, 0, 5), recipe="fast")
    result = check(model, readings(5000, 1, 5))
    low, high = scores["validation_rmse_range"]
    assert low < rmse(result) < high and result.covered.mean() >= 0.85


def test_columns_that_repeat_together_are_no_groups_if_their_errors_do_not_agree():
    rows = readings(1200, 0, 20)
    rows["y"] = rows.x + 0.1 * rows["size"] + np.random.default_rng(1).normal(size=1200)
    scores = train(train_linear, rows)[1]
    assert "new_entity_rmse" not in scores and not scores["findings"]


@pytest.mark.parametrize("split_seed", range(6))
def test_rows_with_a_blank_are_not_copies_of_each_other(split_seed):
    rows = homes(1000, 0).drop(columns="age")
    rows.loc[::6, "area"] = np.nan
    data = plan(data=rows, split_seed=split_seed)[1]
    assert rows.area.isna()[data.split.validation].mean() == pytest.approx(1 / 6, abs=0.07)


@both
@pytest.mark.parametrize(("start", "slope"), [(3050, -10), (0.05, 0.0031)])
def test_a_trend_that_crosses_a_guessed_limit_is_cautioned_and_covered(trainer, start, slope):
    hours = np.arange(360)
    y = start + slope * (hours + np.random.default_rng(0).normal(0, 1.5, 360))
    rows = pd.DataFrame({"hours": hours, "y": y})
    model, later = train(trainer, rows[:300])[0], rows[320:]
    assert check(model, later).covered.mean() >= 0.8
    assert model.predict(later, cautions=True).caution.str.contains("limit").all()


def test_a_trial_that_diverges_is_said(monkeypatch):
    fit = ensemble.fit

    def diverge_on_fewer_rows(fit_team, plans, data, *more):
        if len(data.y) < 1000:
            raise Diverged("It blew up.")
        return fit(fit_team, plans, data, *more)

    monkeypatch.setattr(ensemble, "fit", diverge_on_fewer_rows)
    found = train(train_dnn, days(lambda day: 100)[0], recipe="adam", steps=9)[1]["findings"]
    assert "It blew up." in found["untried"]


def test_a_product_that_gives_the_target_is_named_and_useless_twins_count_for_nothing():
    rows = homes(500, 0).round(1)
    celsius = np.random.default_rng(1).normal(15, 5, 500).round(1)
    rows.insert(0, "celsius", celsius)
    rows.insert(0, "fahrenheit", (1.8 * celsius + 32).round(1))
    rises = train(train_linear, rows)[1]["importance"]
    assert max(rises["celsius"], rises["fahrenheit"]) < 0.01 * rises["area"]
    rows.insert(0, "per_area", (rows.y / rows.area).round(4))
    words = train(train_linear, rows)[1]["findings"]["exact"]
    assert "'per_area'" in words and "'area'" in words


def test_every_level_of_fifty_has_its_p_value():
    rows = homes(5000, 0)
    rows["zone"] = [f"s{n}" for n in np.random.default_rng(0).integers(50, size=5000)]
    p_values = train(train_linear, rows)[1]["p_values"]
    assert len(p_values) == 51 and None not in p_values.values()
