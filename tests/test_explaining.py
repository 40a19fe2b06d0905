"""One row's contributions, against what is known to be true."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rowfit
import train_dnn
import train_linear
from conftest import metrics, script, table, wavy, without_tensorflow


def additive(rows, seed):
    """A table, and each column's true part in its target."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.uniform(-2, 2, (3, rows))
    kind = rng.choice(list("pqr"), rows)
    parts = pd.DataFrame({"a": np.sin(2 * a), "b": b**2 - 4 / 3, "noise": 0.0})
    parts["kind"] = 2 * (kind == "q") - 2 / 3
    y = 10 + parts.sum(axis=1) + rng.normal(0, 0.1, rows)
    return pd.DataFrame({"a": a, "b": b, "noise": noise, "kind": kind, "y": y}), parts


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("additive")
    path = table(folder / "t.csv", **additive(2000, 0)[0])
    return train_dnn.train(train_dnn.Settings(data=path, out=folder, teams="plain"))


def line(rows, **settings):
    run = train_linear.train(train_linear.Settings(data=table(**rows), **settings))
    return rowfit.load(run), metrics(run)


def test_a_networks_contributions_are_the_true_ones_and_sum_to_the_prediction(run):
    (new, truth), model = additive(40, 1), rowfit.load(run)
    new.index = truth.index = new.index * 3 + 1
    explained = model.explain(new)
    assert list(explained) == ["baseline", *truth] and explained.index.equals(new.index)
    assert explained.baseline.to_numpy() == pytest.approx(10 + 4 / 3 + 2 / 3 - 2, abs=0.1)
    assert (explained[list(truth)] - truth).pow(2).mean().max() < 0.1**2
    assert explained.sum(axis=1).to_numpy() == pytest.approx(model.predict(new).prediction, 1e-6)
    assert model.explain(new[7:8]).to_numpy() == pytest.approx(explained[7:8].to_numpy(), abs=1e-5)
    assert model.explain(new[:0]).shape == (0, 5)


def test_the_background_holds_no_real_row(run):
    model, rows = rowfit.load(run), additive(2000, 0)[0][["a", "b", "noise"]].to_numpy()
    made_up = model.background[:, :3]
    assert np.abs(made_up[:, None] - rows).max(axis=2).min() > 1e-4


def test_a_lines_contributions_are_exact():
    rows = additive(300, 0)[0].rename(columns={"noise": "baseline"})
    model, result = line(rows)
    slopes, flags = pd.Series(result["coefficients"]), pd.get_dummies(rows, prefix_sep="=")
    parts = ((flags - flags.mean())[slopes.index] * slopes).astype(float)
    expected = parts[["a", "b", "baseline"]].assign(kind=parts.filter(like="kind").sum(axis=1))
    explained = model.explain(rows)
    assert explained[list(expected)].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-9)
    assert explained.baseline_2.to_numpy() == pytest.approx(rows.y.mean())


def test_products_are_shared_out_as_shapleys_formula_says():
    a, b, c = np.random.default_rng(0).normal(3, 1, (3, 200))
    rows = pd.DataFrame({"a": a, "b": b, "c": c, "y": 2 * a * b - c**2 + a})
    model, _ = line(rows, products=("ab=a*b", "cc=c*c"), target_range=())

    def worth(known):
        a, b, c = (rows[n][0] if n in known else rows[n] for n in "abc")
        return np.mean(2 * a * b - c**2 + a)

    expected = dict.fromkeys("abc", 0.0)
    for order in itertools.permutations("abc"):
        for k, name in enumerate(order):
            expected[name] += (worth(order[: k + 1]) - worth(order[:k])) / math.factorial(3)
    assert model.explain(rows[:1]).iloc[0, 1:].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("log_target", [False, True])
def test_the_sum_holds_at_a_limit_and_with_blanks_and_new_levels(log_target):
    rows = additive(300, 0)[0]
    rows.loc[:30, "b"] = np.nan
    model, _ = line(rows, ratios="r=a/b", log_target=log_target, target_range=(9.9, 11))
    new = additive(30, 1)[0].assign(kind=["q", "new", None] * 10)
    new.loc[:3, "a"], new.loc[2:6, "b"] = np.nan, [np.nan, 0, 1e6, -50, np.nan]
    predicted = model.predict(new).prediction
    assert {9.9, 11} <= set(predicted)
    assert model.explain(new).sum(axis=1).to_numpy() == pytest.approx(predicted)


def test_the_script_prints_draws_and_finds_the_row_itself_among_the_comparable(run):
    rows = additive(2000, 0)[0]
    stored = rowfit.load(run).stored
    row = int(stored.lines[5]) - 2
    table("new.csv", **rows.drop(columns="y"))
    flags = ["--data", "new.csv", "--run", run, "--row"]
    done = script("scripts/explain.py", *flags, row + 1, env=without_tensorflow())
    assert (done.returncode, done.stderr) == (0, "")
    assert f"(line {row + 2})" in done.stdout and f"kind = {rows.kind[row]}" in done.stdout
    ours, nearest = (line.split() for line in done.stdout.split("this row")[1].splitlines()[:2])
    assert (int(nearest[0]), float(nearest[1])) == (row + 2, pytest.approx(rows.y[row], abs=0.01))
    assert len(ours) == 4 and rows.kind[row] in nearest
    assert Path("out/explanation.png").stat().st_size > 5000
    assert "from 1 to 2,000" in script("scripts/explain.py", *flags, 0).stderr


def test_a_one_column_model_gives_that_column_everything():
    rows = pd.DataFrame(wavy())[["a", "y"]]
    model = rowfit.Regressor(recipe="adam").fit(rows[["a"]], rows.y).model_
    explained = model.explain({"a": 0.7}).iloc[0]
    assert explained.a == pytest.approx(math.sin(1.4), abs=0.25)
