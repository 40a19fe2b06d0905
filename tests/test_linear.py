from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.api import OLS, add_constant

import rowfit
import train_linear
from conftest import SHARED, metrics, needs_shared, table, wavy
from rowfit.errors import Diverged, InputError
from rowfit.explain.scores import inference
from rowfit.support import least_squares
from train_linear import Settings, train


def test_the_default_table(capsys):
    result = metrics(train(Settings()))
    assert result["intercept"] == pytest.approx(60850.544, abs=1e-3)
    assert result["coefficients"] == pytest.approx(
        {"sqft": 161.33588, "beds": -26035.145}, rel=1e-7
    )
    assert result["descent_theta"] == pytest.approx(result["theta"], rel=1e-9)
    assert "$322,195.80" in capsys.readouterr().out


@needs_shared
def test_the_courses_two_tables():
    run = train(Settings(data=SHARED / "files/ex1data2.txt"))
    for name in ("theta", "descent_theta"):
        assert metrics(run)[name] == pytest.approx(
            [340412.65957, 109447.79647, -6578.35485], abs=1e-5
        )
    assert metrics(run)["cost"] == pytest.approx(4_086_560_101.2, abs=0.1)
    prices = rowfit.load(run).predict(pd.DataFrame([[2104, 3], [1650, 3]])).prediction
    assert prices.tolist() == pytest.approx([356_283.11, 293_081.46], abs=0.01)
    for use_descent in (False, True):
        result = metrics(
            train(Settings(data=SHARED / "files/ex1data1.txt", use_descent=use_descent))
        )
        found = [result["intercept"], *result["coefficients"].values()]
        assert found == pytest.approx([-3.89578088, 1.19303364], abs=1e-8)
    with pytest.raises(Diverged, match=r"0\.65, must stay below 0\.64"):
        train(Settings(data=SHARED / "files/ex1data2.txt", learning_rate=0.65))


@needs_shared
def test_longley_to_nine_digits():
    lines = (SHARED / "files/Longley.dat").read_text().splitlines()
    Path("longley.txt").write_text("\n".join(lines[60:]))
    certified = np.array([line.split()[1:] for line in lines[30:37]], dtype=float)
    result = metrics(train(Settings(data=Path("longley.txt"), target="column_1")))
    found = [result["intercept"], *result["coefficients"].values()]
    errors = [result["intercept_standard_error"], *result["standard_errors"].values()]
    assert np.column_stack([found, errors]) == pytest.approx(certified, rel=1e-10)
    assert result["r_squared"] == pytest.approx(0.995479004577296, rel=1e-10)


def test_standard_errors_agree_with_scipy_across_chunks():
    rows = wavy(10_000)
    ours, theirs = (
        least_squares.solve(rows["a"][:, None], rows["y"]),
        stats.linregress(rows["a"], rows["y"]),
    )
    assert ours.in_raw_units() == pytest.approx([theirs.intercept, theirs.slope])
    assert ours.standard_errors() == pytest.approx([theirs.intercept_stderr, theirs.stderr])


def test_the_solution_stands_where_lapacks_quick_svd_gives_up(monkeypatch):
    def give_up(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr(np.linalg, "svd", give_up)
    x = np.random.default_rng(0).normal(size=(50, 3))
    assert least_squares.solve(x, 4 + x @ [1, 2, 3]).in_raw_units() == pytest.approx([4, 1, 2, 3])


@given(st.integers(0, 999), st.integers(6, 20), st.integers(1, 25), st.sampled_from([0, 0.3]))
def test_solution_and_leave_one_out_match_brute_force(seed, rows, columns, ridge):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(5, rng.lognormal(0, 3, columns), (rows, columns)), rng.normal(size=rows)
    z = stats.zscore(x)

    def predict(train, new):
        centred = z[train] - z[train].mean(0)
        stacked = np.vstack([centred, np.sqrt(ridge * rows / columns) * np.eye(columns)])
        slopes = np.linalg.lstsq(
            stacked, np.append(y[train] - y[train].mean(), [0] * columns), 1e-10
        )[0]
        return y[train].mean() + (z[new] - z[train].mean(0)) @ slopes

    solution, every = least_squares.solve(x, y, ridge), np.arange(rows)
    assert least_squares.predict(solution.in_raw_units(), x) == pytest.approx(
        predict(every, every), abs=1e-6
    )
    expected = [y[i] - predict(every != i, i) for i in every]
    assert solution.leave_one_out(x, y) == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("jit", [True, False])
def test_descent_is_the_textbook_loop_however_it_is_cut_into_blocks(jit):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(64, 3)), rng.normal(size=64)
    settings = Settings(epochs=10, learning_rate=0.125, jit=jit)
    path, costs = train_linear.descend(x, y, settings, pauses=3)
    thetas = [path[0]]
    for cost in costs:
        assert cost == pytest.approx(np.mean((x @ thetas[-1] - y) ** 2))
        thetas.append(thetas[-1] - 0.125 * 2 * x.T @ (x @ thetas[-1] - y) / len(y))
    assert path == pytest.approx(np.array(thetas)[[0, 4, 8, 10]])


def test_a_large_table_is_condensed_and_descends_along_the_same_path(monkeypatch):
    settings = Settings(data=pd.DataFrame(wavy()), epochs=5, learning_rate=0.1)
    data = train_linear.load(settings)
    exact = least_squares.solve(data.x, data.y)
    x, y = train_linear.design_matrix(data.raw, data.y, exact)
    assert x == pytest.approx(np.column_stack([np.ones(600), stats.zscore(data.x)]))
    monkeypatch.setattr(train_linear, "LARGE", 1000)
    few = train_linear.design_matrix(data.raw, data.y, exact)
    assert len(few[0]) == 4
    for real, condensed in zip(
        *(train_linear.descend(*r, settings) for r in ((x, y), few)), strict=True
    ):
        assert condensed == pytest.approx(real)


def test_descent_with_a_penalty_reaches_the_exact_answer_and_spares_the_intercept():
    rows = wavy()
    result = metrics(train(Settings(data=table(**rows), l2=20)))
    assert result["descent_theta"] == pytest.approx(result["theta"], abs=1e-9)
    assert result["theta"][0] == pytest.approx(rows["y"].mean())
    assert result["learning_rate"] < 0.05


def test_collinear_columns_are_named_and_still_predict_right():
    rows = wavy()
    copies = {f"a{n}": n * rows["a"] for n in range(1, 9)}
    run = train(Settings(data=table(**copies, b=rows["b"], y=rows["y"])))
    assert "a1, a2" in metrics(run)["findings"]["collinear"]
    assert [error is None for error in metrics(run)["standard_errors"].values()] == [True] * 8 + [
        False
    ]
    x = np.column_stack([np.ones(600), rows["a"], rows["b"]])
    predicted = rowfit.load(run).predict(pd.read_csv("table.csv")).prediction
    assert predicted.to_numpy() == pytest.approx(x @ np.linalg.lstsq(x, rows["y"])[0])


def test_more_columns_than_rows_is_explained():
    x = np.random.default_rng(0).normal(size=(9, 5))
    run = train(Settings(data=table(**{f"c{j}": column for j, column in enumerate(x)})))
    assert "more coefficients (9) than rows (5)" in metrics(run)["findings"]["wide"]


@given(st.integers(0, 999), st.sampled_from([12, 60, 5000]))
def test_inference_agrees_with_statsmodels(seed, rows):
    rng = np.random.default_rng(seed)
    x = rng.normal(50, [1, 10, 1000], (rows, 3))
    y = x @ [1, 0.1, 0] + rng.normal(size=rows) * (1 + np.abs(x[:, 0] - 50))
    ours, theirs = inference(least_squares.solve(x, y), x, y), OLS(y, add_constant(x)).fit()
    assert ours["t_value"] == pytest.approx(theirs.tvalues)
    assert ours["p_value"] == pytest.approx(theirs.pvalues, rel=1e-5, abs=1e-200)
    assert ours["confidence_interval"] == pytest.approx(theirs.conf_int())
    assert ours["robust_standard_error"] == pytest.approx(theirs.HC3_se)


def test_a_log_target_with_products_is_recorded_by_name_and_predicts_the_mean():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 2, (2, 4000))
    mean_log = 1 + a * b - 0.5 * a**2
    y = np.exp(mean_log + rng.normal(0, 0.5, 4000))
    rows = pd.DataFrame({"a": a, "b*2": b, "y": y})
    products = ("ab=a*b*2", "aa = a * a", "aaa=a*a*a")
    run = train(Settings(data=table(**rows), log_target=True, products=products))
    result, names = metrics(run), ["a", "b*2", "ab", "aa", "aaa"]
    theirs = OLS(np.log(y), add_constant(np.column_stack([a, b, a * b, a * a, a**3]))).fit()
    for key, values in {
        "coefficients": theirs.params,
        "p_values": theirs.pvalues,
        "robust_standard_errors": theirs.HC3_se,
        "confidence_intervals": theirs.conf_int(),
    }.items():
        assert np.array([result[key][name] for name in names]) == pytest.approx(values[1:], 1e-5)
    predicted = rowfit.load(run).predict(rows)
    assert predicted.prediction.to_numpy() == pytest.approx(np.exp(mean_log + 0.125), rel=0.1)
    assert rows.y.between(predicted.lower, predicted.upper).mean() == pytest.approx(0.9, abs=0.02)
    error = (predicted.prediction - y).pow(2).mean() ** 0.5
    assert error < result["leave_one_out_rmse"] < 1.02 * error


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"log_target": True}, "line 3 has 0"),
        ({"products": "p=a*y"}, "give the target away"),
        ({"products": "p=a*__import__('os').mkdir('ran')"}, "is not a column"),
        ({"products": "p=a**2"}, "is not a column"),
        ({"products": "p=a*a", "ratios": "p=a/a"}, "a name of its own"),
    ],
)
def test_mistakes_in_a_formula_or_a_log(settings, problem):
    with pytest.raises(InputError, match=problem):
        train(Settings(data=table(a=[1, 2, 3, 4], y=[1, 0, 3, 4]), **settings))
    assert not Path("ran").exists()


def test_shrunk_or_unsettled_coefficients_get_no_p():
    rows = wavy()
    path = table(a=rows["a"], twice=2 * rows["a"], b=rows["b"], y=rows["y"])
    plain = metrics(train(Settings(data=path)))
    assert [p is None for p in plain["p_values"].values()] == [True, True, False]
    assert set(metrics(train(Settings(data=path, l2=1.0)))["p_values"].values()) == {None}
