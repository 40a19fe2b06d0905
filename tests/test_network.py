"""The recipes' scores, and the promises that the default network makes."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, minimize

import rowfit
import train_dnn
from conftest import fit, metrics, plan, table, wavy
from rowfit.errors import Diverged, InputError
from rowfit.model.aim import RMSE
from rowfit.support.stats import rmse
from rowfit.train import blending, ensemble, nearness
from rowfit.train import plans as planning
from train_dnn import Settings

# The top of each published range, in thousands. "unscaled" is published as 109 to 137, but
# predicting the mean scores 115.
REACHED = {"minibatch": 73, "full-batch": 61, "unscaled": 106, "adagrad": 69, "lat-long": 101}
NEARLY_REACHED = {"sgd": 71, "adam": 70, "mixed-scaling": 69}


@pytest.mark.parametrize(("recipe", "top"), REACHED.items())
def test_these_recipes_reach_their_published_range(recipe, top):
    assert median_score(recipe) <= 1000 * top


@pytest.mark.parametrize(("recipe", "top"), NEARLY_REACHED.items())
def test_these_recipes_come_within_three_percent_of_their_published_figure(recipe, top):
    assert median_score(recipe) <= 1030 * top


def median_score(recipe):
    fits = [fit(recipe=recipe, seed=seed, pauses=2) for seed in range(5)]
    score, data = np.median([result.held_out.rmse for result, _ in fits]), fits[0][1]
    assert score < 0.96 * data.y[data.split.validation].std()
    return score


def test_a_hidden_layer_of_one_unit_learns():
    rows = wavy()
    path = table(**rows | {"y": np.tanh(rows["a"] - rows["b"])})
    options = {"least_squares": False, "teams": "plain", "neighbours": 0, "bins": 0}
    result, data = fit(data=path, hidden_units=1, activation="tanh", **options)
    assert result.held_out.rmse < 0.2 * data.y.std()


def test_dropout_changes_training_but_not_a_saved_models_answers():
    path, new = table(**wavy()), pd.DataFrame(wavy(50, seed=1))
    options = {"data": path, "recipe": "adam", "hidden_units": (32, 32), "pauses": 2}
    run = train_dnn.train(Settings(dropout=0.5, **options))
    model = rowfit.load(run)
    assert model.predict(new).equals(model.predict(new))
    again = rowfit.load(train_dnn.train(Settings(dropout=0.5, **options)))
    assert model.predict(new).equals(again.predict(new))
    assert 1.2 * fit(**options)[0].train_rmse < metrics(run)["train_rmse"] < 0.7 * new.y.std()


def test_a_large_table_gets_one_member_and_no_neighbours_unless_asked(monkeypatch):
    monkeypatch.setattr(planning, "LARGE", 20_000)
    monkeypatch.setattr(planning, "LONG", 20_000)
    monkeypatch.setattr(planning, "WORTH_COMPILING", 1000)
    path, new = table(**wavy(30_000)), pd.DataFrame(wavy(5000, seed=1))
    plans, data = plan(data=path)
    assert [(p.members, p.neighbours, p.batch_size) for p in plans.values()] == [(1, 0, 512)] * 3
    assert [p.jit for p in plans.values()] == [False, True, True]
    model = ensemble.fit(train_dnn.fit_team, plans, data).model
    assert model.preprocessor.neighbours is None
    assert rmse((model.predict(new).prediction - new.y).to_numpy()) < 0.215
    asked = plan(data=path, neighbours=8, members=2)[0]["local"]
    assert (asked.neighbours, asked.members) == (8, 2)


def test_a_large_table_keeps_its_neighbours_where_they_help(monkeypatch):
    monkeypatch.setattr(planning, "LONG", 2000)
    rng = np.random.default_rng(0)
    places, levels = rng.random((6000, 2)), rng.normal(size=(25, 25))
    y = levels[*(25 * places).astype(int).T] + rng.normal(0, 0.1, 6000)
    assert plan(data=pd.DataFrame(np.column_stack([places, y])))[0]["local"].neighbours == 20


def test_a_low_noise_table_gets_a_second_round_and_a_noisy_one_stops_early():
    def rounds(noise, **changes):
        rows = wavy()
        rows["y"] = np.sin(3 * rows["a"] * rows["b"]) * (noise < 1) + rows["a"]
        rows["y"] += np.random.default_rng(1).normal(0, noise, 600)
        plans, data = plan(data=table(**rows), teams="smooth", length=12.0, **changes)
        result = ensemble.fit(train_dnn.fit_team, plans, data)
        return result.leader.steps[-1] / plans["smooth"].steps, result.held_out.rmse

    (longer, better), (usual, worse) = rounds(0.001), rounds(0.001, rounds=1)
    assert (longer, usual) == (4, 1) and better < 0.8 * worse
    (stopped, early), (whole, late) = rounds(1), rounds(1, patience=0.0)
    assert stopped < whole == 1 and early == pytest.approx(late, rel=0.01)
    assert rounds(0.001, steps=50)[0] == rounds(1, steps=300)[0] == 1


def test_a_prediction_leans_on_a_rare_column_only_as_far_as_rows_support_it():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"size": rng.uniform(50, 250, 800), "pool": 0.0, "has_pool": 0})
    rows["y"] = 2 * rows["size"] + rng.normal(0, 20, 800)
    rows.loc[:2, ["pool", "has_pool"]] = [[500, 1], [501, 1], [502, 1]]
    rows.loc[:2, "y"] += [-60, 0, 60]  # By chance, 60 for each further unit of pool.
    model = fit(data=rows, test_size=0)[0].model
    new = pd.DataFrame({"size": 150, "pool": [400, 600], "has_pool": 1})
    assert model.predict(new).prediction.to_numpy() == pytest.approx(300, abs=60)


def of_zeros(errors):
    """As predictions of targets that are all 0."""
    return RMSE, errors, np.zeros(len(errors)), np.ones(len(errors))


def test_the_blend_weighs_independent_errors_by_their_precision():
    errors = np.random.default_rng(0).normal(0, [1, 2, 30], (200_000, 3))
    assert blending.best_weights(*of_zeros(errors), [0, 0, 0]) == pytest.approx(
        [0.8, 0.2, 0], abs=0.005
    )


def test_the_blends_weights_are_the_constrained_least_squares_ones():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(500, 4)) + rng.normal(size=(500, 1)) * [1, 1.2, 0.8, 3]
    best = minimize(
        lambda w: np.mean((errors @ w) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    assert blending.best_weights(*of_zeros(errors), [0] * 4) == pytest.approx(best.x, abs=1e-3)


@pytest.mark.parametrize(("team", "expected"), [(0.999, [0, 1, 0]), (0.5, [1, 0, 0])])
def test_the_line_stands_alone_unless_the_blend_beats_it_by_more_than_luck(team, expected):
    line = np.random.default_rng(0).normal(size=1000)
    errors = np.column_stack([team * line, line, 5 * line])
    assert blending.choose_weights(*of_zeros(errors), [False], 3) == pytest.approx(expected)


def test_a_gain_on_a_few_huge_errors_may_be_luck_but_the_same_gain_on_all_rows_is_not():
    line = np.random.default_rng(0).normal(size=1000)
    for spread, expected in ((1, 0), (np.where(np.arange(1000) < 10, 100, 1), 1)):
        errors = np.column_stack([0.95 * line * spread, line * spread, 500 * line])
        assert (blending.choose_weights(*of_zeros(errors), [False], 3)[1] == 1) == expected


def test_a_seed_reproduces_a_run():
    path = table(**wavy())
    first, again, other = (
        fit(data=path, seed=seed, teams=("local", "sharp")) for seed in (1, 1, 2)
    )
    assert (first[0].held_out.prediction == again[0].held_out.prediction).all()
    assert (first[0].held_out.prediction != other[0].held_out.prediction).any()
    assert (first[1].split.part == other[1].split.part).all()
    assert first[0].held_out.rmse < 0.25


def test_divergence_names_the_learning_rate():
    with pytest.raises(Diverged, match="learning rate, 50,"):
        fit(
            data=table(**wavy()),
            recipe="sgd",
            learning_rate=50.0,
            clip_norm=0.0,
            activation=("none",),
        )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"recipe": "best"}, "--recipe is one of"),
        ({"activation": ("rellu",)}, "--activation is one of"),
        ({"activation": ("relu",) * 3}, "one for each"),
        ({"steps": 0}, "--steps"),
        ({"dropout": 1.0}, "--dropout"),
        ({"learning_rate": float("nan")}, "--learning-rate"),
        ({"validation_size": 0}, "validation rows"),
    ],
)
def test_wrong_settings_are_refused_before_a_run_is_made(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_dnn.train(Settings(data=table(**wavy()), **changes))
    assert not (tmp_path / "out/runs").exists()


@pytest.mark.parametrize("split", [{}, {"group_column": "site"}, {"validation_size": 0.2}])
def test_a_validation_rows_target_never_reaches_the_members_that_predict_it(split):
    shops = np.random.default_rng(0).integers(50, size=600)
    rows = {"site": np.arange(600) // 10, "shop": [f"s{n}" for n in shops]} | wavy()
    rows["y"] += shops % 3
    options = {"teams": ("plain",), "keep_best": False, "least_squares": False, "steps": 30} | split
    before, data = fit(data=table(**rows), **options)
    assert data.encoder.by_mean
    row = np.flatnonzero(data.split.validation)[0]
    rows["y"][row] += 5
    after, _ = fit(data=table(**rows), **options)
    assert after.held_out.prediction[0] == before.held_out.prediction[0]
    assert after.held_out.y[0] != before.held_out.y[0]


@pytest.mark.parametrize("split", [{}, {"group_column": "site"}])
def test_test_rows_inform_nothing_in_a_blended_model_with_categories(split):
    rng = np.random.default_rng(0)
    shop, kind = rng.integers(60, size=900), rng.choice(list("pqr"), 900)
    rows = pd.DataFrame({"site": np.arange(900) // 10, "shop": shop, "kind": kind} | wavy(900))
    rows["y"] += rng.normal(size=60)[shop]
    options = {"categorical": "shop", "steps": 40, "pauses": 4} | split
    before, data = fit(data=rows, **options)
    assert "mean" in [feature.role for feature in data.encoder.features]
    assert len(before.model.blend.predictors) > 1

    def after_changing(part):
        changed = rows.copy()
        changed.loc[part, ["a", "y"]] += 1
        changed.loc[part, "kind"] = "q"
        return fit(data=changed, **options)[0].model.predict(rows)

    assert after_changing(data.split.test).equals(before.model.predict(rows))
    assert not after_changing(data.split.validation).equals(before.model.predict(rows))


def test_on_pure_noise_it_scores_like_the_mean_and_says_so_even_with_duplicates():
    noise = np.tile(np.random.default_rng(0).normal(size=(6, 400)), 3)
    result = metrics(
        train_dnn.train(Settings(data=table(**dict(zip("abcdey", noise, strict=True)))))
    )
    assert result["validation_rmse"] == pytest.approx(result["mean_baseline_rmse"], rel=0.03)
    assert "mean" in result["findings"]


def test_on_noise_with_more_columns_than_rows_new_rows_score_like_the_mean():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(2100, 121))).add_prefix("c")
    model = fit(data=table(**noise[:100]))[0].model
    errors = model.predict(noise[100:]).prediction - noise.c120[100:]
    assert rmse(errors.to_numpy()) < 1.04 * noise.c120[100:].std()


def test_a_time_split_carries_the_trend_and_the_season_into_the_future():
    days, rng = np.arange(1500), np.random.default_rng(0)
    y = (
        days / 100
        + 3 * np.sin(2 * np.pi * days / 365.25)
        + 2 * (days % 7 == 2)
        + rng.normal(0, 0.5, 1500)
    )
    path = table(day=pd.date_range("2020-01-01", periods=1500), y=y)
    outcome = ensemble.fit_and_try(
        train_dnn.fit_team, *plan(data=path, time_column="day", teams=("smooth",))
    )
    assert outcome.scores["test"].rmse < 0.6


def test_neighbours_come_from_other_blocks():
    blocks = np.arange(300) // 30
    points = (blocks + np.random.default_rng(0).normal(0, 0.01, 300))[:, None]
    found, real = nearness.search_other_blocks(
        points, np.arange(300), np.ones(300, bool), blocks, 8
    )
    gaps = (blocks[:, None] - blocks[found])[real]
    assert set(gaps) == {-1, 1}
    assert real.all()


def test_the_column_weights_follow_the_true_gradient():
    rng = np.random.default_rng(0)
    offsets, near_y, y = rng.normal(size=(9, 6, 3)), rng.normal(size=(9, 6)), rng.normal(size=9)

    def log_rmse(logs):
        errors = []
        for points, targets, actual in zip(offsets * np.exp(logs[:3]), near_y, y, strict=True):
            covariance = np.exp(-np.linalg.norm(points[:, None] - points, axis=2))
            covariance += (np.exp(logs[3]) + 1e-3) * np.eye(6)
            errors.append(
                np.exp(-np.linalg.norm(points, axis=1)) @ np.linalg.solve(covariance, targets)
                - actual
            )
        return np.log(rmse(np.array(errors)))

    gradient = nearness.kriging_gradient(offsets, near_y, np.ones((9, 6), bool), y, 1.0)
    assert gradient == pytest.approx(approx_fprime(np.zeros(4), log_rmse), abs=1e-3)


def test_it_follows_a_linear_trend_past_the_training_range():
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(0, 0.6, 1000), rng.uniform(0, 10, 1000)
    result, _ = fit(data=table(a=a, b=b, y=3 * a - 2 * b + rng.normal(size=1000)))
    new = pd.DataFrame({"a": a.max() * rng.uniform(1, 1.2, 200), "b": rng.uniform(10, 12, 200)})
    assert rmse((result.model.predict(new).prediction - 3 * new.a + 2 * new.b).to_numpy()) < 0.5


def test_intervals_cover_nine_in_ten_and_widen_where_the_model_is_less_sure():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 1, (2, 9000))
    rows = pd.DataFrame({"a": a, "b": b, "y": np.sin(6 * a) + rng.normal(0, 0.05 + 0.5 * b)})
    model = fit(data=table(**rows[:4000]), recipe="fast")[0].model
    new = rows[4000:].join(model.predict(rows[4000:]))
    covered, width, noisy = new.y.between(new.lower, new.upper), new.upper - new.lower, new.b > 0.5
    assert covered.mean() == pytest.approx(0.9, abs=0.025)
    assert min(covered[noisy].mean(), covered[~noisy].mean()) > 0.85
    assert width[noisy].mean() > 1.8 * width[~noisy].mean()
    far = model.predict(pd.DataFrame({"a": [0.5, 3], "b": 0.5}))
    assert np.diff(far.upper - far.lower) > 1


def test_the_fast_recipes_intervals_hold_for_quiet_and_for_noisy_rows():
    shares = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        a, b = rng.uniform(0, 1, (2, 9000))
        rows = pd.DataFrame({"a": a, "b": b, "y": np.sin(6 * a) + rng.normal(0, 0.05 + 0.5 * b)})
        new = rows[4000:].join(fit(data=rows[:4000], recipe="fast")[0].model.predict(rows[4000:]))
        shares.append(new.y.between(new.lower, new.upper).groupby(new.b > 0.5).mean())
    assert np.mean(shares, axis=0) == pytest.approx(0.9, abs=0.02)


def test_the_gap_between_two_nearly_equal_columns_is_found():
    def trips(seed):
        rng = np.random.default_rng(seed)
        start, length = rng.uniform(0, 5000, 1500), rng.uniform(1, 10, 1500)
        return pd.DataFrame({"start": start, "end": start + length, "y": (length - 5) ** 2})

    new = trips(1)
    model = rowfit.load(train_dnn.train(train_dnn.Settings(data=table(**trips(0)))))
    assert (model.predict(new).prediction - new.y).std() < 0.05 * new.y.std()


def test_rows_that_tie_by_chance_do_not_teach_a_false_rule():
    def counts(seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.geometric(0.75, (900, 7)), columns=list("abcdefg"))
        return x.assign(y=rng.poisson(0.12 * x.a))

    (result, _), new = fit(data=counts(0), teams="local"), counts(1)
    assert (result.model.predict(new).prediction - new.y).pow(2).mean() < new.y.var()
