"""A typed loss and row weights, from the fit to the scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as measures

import improving
import predict
import rowfit
import train_dnn
import train_linear
from conftest import curve, fit, metrics, plan, table
from rowfit.errors import InputError
from rowfit.model.aim import Aim
from rowfit.support import least_squares
from rowfit.train import rivals


def skewed(rows, seed):
    """Given a, the log of y is normal with mean a and σ 1."""
    rng = np.random.default_rng(seed)
    a = rng.uniform(0, 2, rows)
    return pd.DataFrame({"a": a, "y": np.exp(a + rng.normal(size=rows))})


def claims(rows, seed):
    rng = np.random.default_rng(seed)
    age, years = rng.uniform(0, 1, rows), rng.choice([0.002, 0.5, 1], rows, p=[0.1, 0.4, 0.5])
    count = rng.poisson(years * np.exp(-1.6 - 0.8 * age))
    count[years.argmin()] = 1  # a rate of 500, and real
    return pd.DataFrame({"age": age, "years": years, "rate": count / years})


def students_pinball(prediction, target):
    short = target - prediction
    return improving.tf.reduce_mean(improving.tf.maximum(0.9 * short, -0.1 * short))


@given(st.integers(0, 10**6), st.floats(0.05, 0.95))
def test_the_scores_are_scikit_learns_and_no_number_beats_the_centre(seed, q):
    rng = np.random.default_rng(seed)
    prediction, weights = rng.uniform(0.1, 3, (2, 30))
    y = np.append(rng.poisson(1, 29), 1.0)
    theirs = {
        Aim(): measures.root_mean_squared_error,
        Aim("mae"): measures.mean_absolute_error,
        Aim("poisson"): measures.mean_poisson_deviance,
        Aim("quantile", q): lambda *a, **k: measures.mean_pinball_loss(*a, **k, alpha=q),
    }
    for aim, measure in theirs.items():
        expected = measure(y, prediction, sample_weight=weights)
        assert aim.score(prediction, y, weights) == pytest.approx(expected)
        others = [aim.score(np.full(30, number), y, weights) for number in prediction]
        assert aim.flat_score(y, weights) <= min(others) + 1e-9


@pytest.mark.parametrize(
    ("settings", "q", "name"),
    [
        ({"loss": "mae"}, 0.5, "MAE"),
        ({"quantile": 0.9}, 0.9, "0.9 pinball loss"),
        ({"loss": "mine"}, 0.9, "mine loss"),
    ],
)
def test_a_typed_loss_sets_the_prediction_and_the_headline(settings, q, name, monkeypatch, capsys):
    monkeypatch.setitem(improving.LOSSES, "mine", students_pinball)
    run = train_dnn.train(train_dnn.Settings(data=skewed(2000, 0), recipe="fast", **settings))
    new = skewed(20_000, 1)
    under = new.y <= rowfit.load(run).predict(new).prediction  # The mean would have 69% under it.
    assert under.groupby(new.a > 1).mean().to_numpy() == pytest.approx(q, abs=0.04)

    held = pd.read_csv(run / "held_out.csv").query("part == 'validation'")
    score = measures.mean_pinball_loss(held.target, held.prediction, alpha=q) * (1 + (q == 0.5))
    scores = metrics(run)
    assert scores["validation_score"] == pytest.approx(score, rel=1e-3)
    assert scores["mean_baseline_score"] > 1.05 * score and "mean" not in scores["findings"]
    assert f"validation {name} {score:.3f}"[:-1] in capsys.readouterr().out.splitlines()[-1]
    assert list(curve(run / "validation", f"score/{name}").values())[-1] == pytest.approx(
        score, 1e-3
    )


def test_a_teams_own_huber_loss_still_aims_at_the_mean_and_a_typed_one_does_not():
    rows = skewed(2000, 0)
    own, typed = (fit(data=rows, teams="sharp", steps=200, **s)[0] for s in ({}, {"loss": "huber"}))
    assert own.model.predict(rows).prediction.mean() == pytest.approx(rows.y.mean(), rel=0.05)
    assert typed.model.predict(rows).prediction.mean() < 0.85 * rows.y.mean()


def test_the_rival_lines_are_statsmodels():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(5000, 2)), rng.uniform(0.1, 2, 5000)
    y = rng.poisson(weights * np.exp(x @ [0.5, -1])) / weights
    ours = rivals.aimed(Aim("poisson"), least_squares.solve(x, y), x, y, weights)
    glm = sm.GLM(y, sm.add_constant(x), sm.families.Poisson(), var_weights=weights).fit()
    assert (np.abs(ours - glm.params) < glm.bse / 2).all()  # It has a slight ridge.

    rows, aim, ones = skewed(5000, 0), Aim("quantile", 0.9), np.ones(5000)
    x, y = rows[["a"]].to_numpy(), rows.y.to_numpy()
    line = least_squares.predict(rivals.aimed(aim, least_squares.solve(x, y), x, y, ones), x)
    exact = sm.QuantReg(y, sm.add_constant(x)).fit(0.9).fittedvalues
    shift = aim.correction(line, y, ones)[1]
    assert aim.score(line + shift, y, ones) < 1.01 * aim.score(exact, y, ones)


def test_a_claim_rate_is_positive_balanced_and_judged_by_its_deviance(capsys):
    rows = claims(30_000, 0)
    settings = {"loss": "poisson", "weight_column": "years", "recipe": "fast", "test_size": 0}
    run = train_dnn.train(train_dnn.Settings(data=table(**rows), **settings))
    scores, model = metrics(run), rowfit.load(run)
    assert scores["validation_score"] > 0.98 * scores["mean_baseline_score"]  # small, but sure
    assert scores["findings"].keys().isdisjoint({"mean", "extremes"})
    ages = np.array([0.1, 0.5, 0.9])
    rates = model.predict({"age": [*ages, 1e3, -1e3]}).prediction
    assert rates[:3].to_numpy() == pytest.approx(np.exp(-1.6 - 0.8 * ages), rel=0.1)
    assert (rates > 0).all()
    expected = model.predict(rows).prediction @ rows.years
    assert expected == pytest.approx(rows.rate @ rows.years, rel=0.02)

    predict.predict(predict.Settings(table("new.csv", **claims(5000, 1)), Path("p.csv"), run))
    assert "error is within" in (said := capsys.readouterr().out) and "weighted Poisson" in said


def test_the_weighted_line_is_statsmodels():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=80), "w": rng.uniform(1, 90, 80)})
    rows = rows.assign(b=rng.normal(size=80), y=2 * rows.a + rng.normal(0, rows.w**-0.5))
    weightless = pd.DataFrame({"a": [0], "w": [0], "b": [0], "y": [5]})
    path = table(**pd.concat([rows, weightless]))
    run = train_linear.train(train_linear.Settings(data=path, weight_column="w"))
    ours, x = metrics(run), sm.add_constant(rows[["a", "b"]])
    theirs = sm.WLS(rows.y, x, rows.w).fit()
    pairs = {"coefficients": theirs.params, "standard_errors": theirs.bse}
    pairs |= {"p_values": theirs.pvalues, "robust_standard_errors": theirs.HC3_se}
    for name, expected in pairs.items():
        assert ours[name] == pytest.approx(dict(expected[["a", "b"]]), rel=1e-7)
    assert ours["r_squared"] == pytest.approx(theirs.rsquared)
    assert ours["descent_theta"] == pytest.approx(ours["theta"])

    def left_out(i):
        without = sm.WLS(rows.y.drop(i), x.drop(i), rows.w.drop(i)).fit()
        return rows.y[i] - without.params @ x.loc[i]

    squares = [left_out(i) ** 2 for i in range(80)]
    assert ours["leave_one_out_rmse"] == pytest.approx(np.average(squares, weights=rows.w) ** 0.5)
    new = rowfit.load(run).predict(rows[["a", "b"]])
    assert new.prediction.to_numpy() == pytest.approx(theirs.fittedvalues)


@pytest.mark.parametrize("settings", [{"recipe": "fast"}, {"recipe": "adam", "loss": "mine"}])
def test_a_network_follows_the_rows_that_weigh_most(settings, monkeypatch):
    monkeypatch.setitem(improving.LOSSES, "mine", lambda prediction, y: (prediction - y) ** 2)
    rng = np.random.default_rng(0)
    x, is_heavy = rng.uniform(-1, 1, (2000, 1)), np.arange(2000) % 2 == 0
    y = np.where(is_heavy, 1, -1) * np.abs(x[:, 0])
    regressor = rowfit.Regressor(**settings).fit(x, y, sample_weight=np.where(is_heavy, 9, 1))
    assert regressor.predict([[-0.8], [0.5]]) == pytest.approx([0.8 * 0.8, 0.8 * 0.5], abs=0.07)
    assert regressor.metrics_["validation_rmse"] == pytest.approx((0.36 / 3) ** 0.5, rel=0.15)


@pytest.mark.parametrize(
    ("cell", "settings", "message"),
    [
        (-1, {}, "'w' .* line 5 is negative"),
        (np.nan, {}, "'w' .* line 5 is blank"),
        (1, {"features": ("a", "w")}, "second role"),
        (1, {"quantile": 90}, "between 0 and 1"),
        (1, {"quantile": 0.9, "loss": "mae"}, "leave --loss out"),
        (1, {"loss": "poisson"}, "0 or more, and line 2 has -1"),
    ],
)
def test_mistakes_get_a_message(cell, settings, message):
    weights = [1, 2, 3, cell, *range(1, 37)]
    path = table(a=np.arange(40) % 7, w=weights, y=np.arange(40) - 1)
    with pytest.raises(InputError, match=message):
        plan(data=path, weight_column="w", **settings)


@pytest.mark.parametrize("place", ["DEFAULTS", "RECIPES"])
def test_a_quantile_in_the_file_brings_its_loss_unless_another_is_typed(place, monkeypatch):
    layer = train_dnn.DEFAULTS if place == "DEFAULTS" else train_dnn.RECIPES["default"]
    monkeypatch.setitem(layer, "quantile", 0.8)
    plans = plan(data=skewed(50, 0))[0]
    assert {own.loss for own in plans.values()} == {"quantile"} and plans.aim == Aim(
        "quantile", 0.8
    )
    plans = plan(data=skewed(50, 0), loss="mae")[0]
    assert {own.quantile for own in plans.values()} == {None} and plans.aim == Aim("mae")
