"""Each finding is provoked, and then cured by the flags that its own sentence gives."""

import re
import shlex

import numpy as np
import pytest
import tyro

import train_dnn
import train_linear
from conftest import SHARED, fit, metrics, needs_shared, plan, table, wavy
from rowfit.explain import diagnosis, layers, scores
from rowfit.explain.importance import importance
from rowfit.train import ensemble
from rowfit.train.calibration import OutOfFold


def findings(**changes):
    plans, data = plan(**changes)
    result = ensemble.fit_and_try(train_dnn.fit_team, plans, data)
    baselines, exact = scores.baselines(result, data)
    line, mean = baselines["linear"].score, baselines["mean"].score
    return diagnosis.of_network(result, data, exact, mean, line)


def advice(sentence, settings=train_dnn.Settings):
    """The first flag of a sentence, as a setting."""
    flag, value = re.search(r"--([a-z-]+) ([\w.-]*\w)", sentence).groups()
    name = flag.replace("-", "_")
    return {name: getattr(tyro.cli(settings, args=shlex.split(f"--{flag} {value}")), name)}


def dollars():
    rows = wavy(2000)
    return {"data": table(**rows | {"y": 1e5 * rows["y"] + 1e6})}


def noisy():
    rows = wavy(150) | {f"n{j}": np.random.default_rng(j).normal(size=150) for j in range(3)}
    rows["y"] = rows["a"] + np.random.default_rng(9).normal(size=150)
    return {"data": table(**rows), "target": "y"}


def leaky():
    rows = wavy()
    return {"data": table(tax=np.exp(rows["y"]), **rows)}


def summed():
    rows = wavy()
    return {"data": table(part=rows["y"] - 0.3 * rows["a"], **rows)}


CASES = {
    "target": lambda: dollars() | {"recipe": "adam", "target_unit": 1.0},
    "unsteady": lambda: dollars() | {"recipe": "adam", "activation": "none", "learning_rate": 1.0},
    "saturated": lambda: {"recipe": "full-batch", "steps": 300},
    "inputs": lambda: {"recipe": "unscaled"},
    "dead": lambda: dollars() | {"recipe": "adam", "learning_rate": 0.5},
    "overfit": lambda: noisy() | {"recipe": "adam", "hidden_units": (64, 64), "steps": 1000},
    "improving": lambda: dollars() | {"recipe": "adam", "steps": 150},
    "linear": lambda: {"recipe": "minibatch"},
    "stalled": lambda: {"recipe": "adam", "learning_rate": 1e-6},
    "leak": lambda: leaky() | {"recipe": "adam"},
}


@pytest.mark.parametrize("kind", CASES)
def test_following_the_advice_cures_the_finding(kind):
    changes = CASES[kind]()
    sentence = findings(**changes)[kind]
    assert kind not in findings(**changes | advice(sentence))


def test_a_low_rate_gets_one_cause_and_no_advice_to_lower_it():
    found = findings(recipe="adam", learning_rate=0.0005)
    assert list(found) == ["stalled", "capped"]
    assert "more steps. Use --learning-rate 0.01, or --steps 5000" in found["stalled"]
    assert "more steps" in findings(recipe="adam")["improving"]


def test_spare_dead_units_get_no_advice_that_would_do_harm():
    result, _ = fit(recipe="adam", hidden_units=(64, 64), learning_rate=0.03)
    team = result.leader
    inputs = team.team.arguments(result.training.inputs.take(team.watched))
    assert layers.stuck_shares(team.network, inputs)[1] > 0.5
    gentler, _ = fit(recipe="adam", hidden_units=(64, 64), learning_rate=0.003)
    assert gentler.held_out.rmse > result.held_out.rmse
    assert "dead" not in findings(recipe="adam", hidden_units=(64, 64), learning_rate=0.03)


def test_an_exact_linear_fit_names_its_columns():
    changes = summed() | {"recipe": "adam"}
    assert "'part'" in findings(**changes)["exact"]
    assert "exact" not in findings(**changes, drop=("part",))


def test_no_better_than_the_mean_with_the_wrong_features():
    rows = {"n": np.random.default_rng(1).normal(size=600)} | wavy()
    assert "mean" in findings(data=table(**rows), recipe="adam", features=("n",))
    assert "mean" not in findings(data=table(**rows), recipe="adam")


def test_a_cap_is_found():
    rows = wavy()
    assert (
        "capped at 2.0"
        in findings(data=table(**rows | {"y": rows["y"].clip(None, 2)}), recipe="adam")["capped"]
    )


def test_held_out_rows_that_differ_are_found():
    path = table(**wavy())
    assert "'y'" in findings(data=path, recipe="adam", time_column="b")["shift"]
    assert "shift" not in findings(data=path, recipe="adam")


def test_linear_descent_that_stopped_early():
    changes = {"data": table(**wavy()), "epochs": 2}
    sentence = metrics(train_linear.train(train_linear.Settings(**changes)))["findings"][
        "improving"
    ]
    cured = train_linear.Settings(**changes | advice(sentence, train_linear.Settings))
    assert "improving" not in metrics(train_linear.train(cured))["findings"]


@needs_shared
@pytest.mark.parametrize(
    "name", ["abalone", "ames", "bike", "california", "concrete", "diamonds", "mpg", "power"]
)
def test_a_healthy_run_raises_no_false_alarm(name):
    found = findings(data=SHARED / "tables" / name / "train.csv")
    assert list(found) == (["capped"] if name == "california" else [])


def test_importance_is_by_original_column_and_ignores_what_a_row_remembers():
    rng, rows = np.random.default_rng(1), wavy(1000)
    kind = rng.choice(list("pqrs"), 1000)
    path = table(
        kind=kind, junk=rng.normal(size=1000), **rows | {"y": rows["y"] + 4 * (kind == "q")}
    )
    result, data = fit(data=path, teams=("local",))
    held, count = result.out_of_fold, data.split.validation.sum()
    again, _ = held.retry(held.raw[:count], np.arange(count))
    assert again == pytest.approx(result.held_out.prediction, abs=0.3)
    rises = importance(data.encoder, held)
    assert (next(iter(rises)), set(rises)) == ("kind", {"kind", "a", "b", "junk"})
    assert abs(rises["junk"]) < 0.02 < 0.3 < rises["b"]


def test_importance_finds_the_few_columns_that_matter_in_a_wide_table():
    x = np.random.default_rng(0).normal(size=(300, 400))
    path = table(**{f"c{j}": column for j, column in enumerate(x.T)}, y=x[:, 7] * x[:, 333])
    data, calls = train_linear.load(train_linear.Settings(data=path)), []

    def predict(matrix, _):
        calls.append(len(matrix))
        return matrix[:, 7] * matrix[:, 333], None

    rises = importance(
        data.encoder, OutOfFold(data.table, data.raw, data.y, data.weights, data.y, None, predict)
    )
    assert set(list(rises)[:2]) == {"c7", "c333"}
    assert sum(calls) < 400 * 300 / 2
