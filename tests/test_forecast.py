"""With --time-column: series, their history, the horizon, the report, and going stale."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import predict
import rowfit
import train_dnn
import train_linear
from conftest import metrics, table
from rowfit.errors import InputError
from rowfit.prepare import series
from rowfit.prepare.series import Series, Spacing
from rowfit.train.smoothing import Past

WEEK = np.array([1, 1, 1, 1.1, 1.3, 0.6, 0.4])


def stations(days=270, count=12):
    """Each has its own size, and a level that wanders. A tenth of the rows are missing."""
    rng = np.random.default_rng(0)
    levels = np.geomspace(100, 2000, count) * np.exp(rng.normal(0, 0.03, (days, count)).cumsum(0))
    dates = pd.date_range("2024-01-01", periods=days)
    rows = pd.MultiIndex.from_product([dates, range(count)], names=["day", "station"]).to_frame()
    rows["rain"] = rng.choice(["yes", "no"], len(rows))
    rows["riders"] = levels.ravel() * WEEK[rows.day.dt.day_of_week] * rng.normal(1, 0.02, len(rows))
    return rows[rng.random(len(rows)) > 0.1].reset_index(drop=True)


def as_days(dates):
    return ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def rmse(errors):
    return np.mean(np.square(errors)) ** 0.5


@pytest.mark.parametrize(
    ("frequency", "words"),
    {
        "15min": "15 minutes",
        "h": "1 hour",
        "D": "1 day",
        "W": "1 week",
        "4W": "4 weeks",
        "MS": "1 month",
        "ME": "1 month",
        "QE": "3 months",
        "5YS": "5 years",
    }.items(),
)
@given(gaps=st.sets(st.integers(1, 39), max_size=8))
def test_the_spacing_is_found_in_spite_of_gaps(frequency, words, gaps):
    kept = np.setdiff1d(np.arange(40), list(gaps))
    days = as_days(pd.date_range("1950-01-01", periods=40, freq=frequency))[kept]
    spacing = Spacing.of(days, are_dates=True)
    assert spacing.spell(1) == words and (spacing.steps(days) == kept).all()


def test_series_are_told_apart_by_the_fewest_columns_and_single_sales_by_none():
    rng = np.random.default_rng(0)
    steps, shop, item = np.indices((60, 8, 5)).reshape(3, -1)
    others = {"offer": rng.integers(2, size=2400), "price": rng.integers(90, size=2400)}
    others["region"] = (shop // 4).astype(str).astype(object)
    errors = rng.normal(size=2400)
    columns = others | {"shop": shop, "item": item}
    assert sorted(series.find_names(columns, steps, errors)) == ["item", "shop"]
    sales = rng.permutation(steps)
    assert series.find_names(columns, sales, errors) == []
    assert series.find_names(columns, sales, errors + shop // 4) == ["region"]


def test_a_season_is_found_only_where_there_is_one():
    walks = np.random.default_rng(0).normal(size=(3, 300)).cumsum(axis=1)
    for spacing in (Spacing(0, 1, "day"), Spacing(0, 1, "")):
        assert series.find_season(walks, spacing) == 1
        assert series.find_season(walks + 5 * WEEK[np.arange(300) % 7], spacing) == 7


def test_a_line_is_carried_on_and_the_seasonal_rule_repeats_the_last_season():
    steps = np.arange(60)
    shape = Series("t", Spacing(0, 1, ""))
    past = Past(shape, 0 * steps, steps, 5.0 - 2 * steps, np.ones(60), np.zeros(60))
    views = past.recent(50).views(np.array([0]), np.array([50]), np.zeros(1))
    assert views[0, -3:] == pytest.approx(5 - 2 * 50, abs=0.05)

    weights = np.where(steps == 44, 0, 1)  # a gap
    past = Past(Series("t", shape.spacing, season=7), 0 * steps, steps, 1.0 * steps, weights, steps)
    assert list(past.last_season(50, steps >= 50)) == [43, 37, 45, 46, 47, 48, 49, 43, 37, 45]


@pytest.fixture(scope="module")
def forecast(tmp_path_factory):
    rows, folder = stations(), tmp_path_factory.mktemp("forecast")
    is_past = rows.day < "2024-09-13"
    settings = {"time_column": "day", "horizon": 14, "recipe": "fast", "out": folder}
    run = train_dnn.train(train_dnn.Settings(data=rows[is_past], **settings))
    return run, rows[is_past], rows[~is_past]


def test_later_rows_follow_their_series_and_the_score_is_of_the_horizon(forecast):
    run, past, future = forecast
    scores, model = metrics(run), rowfit.load(run)
    assert (scores["series"], scores["spacing"], scores["season"]) == (["station"], "1 day", 7)
    result = model.predict(future.drop(columns="riders"))
    last_four = past.groupby(["station", past.day.dt.day_of_week]).riders.agg(
        lambda y: y[-4:].median()
    )
    rule = last_four[list(zip(future.station, future.day.dt.day_of_week, strict=True))].to_numpy()
    assert rmse(result.prediction - future.riders) < rmse(rule - future.riders)
    assert 0.8 < future.riders.between(result.lower, result.upper).mean() < 0.99

    assert scores["forward_starts"] >= 5
    assert 0.6 < scores["forward_rmse"] / rmse(result.prediction - future.riders) < 1.6
    assert (
        scores["validation_rmse"] < scores["seasonal_baseline_rmse"] < scores["mean_baseline_rmse"]
    )
    explained = model.explain(future[:5])
    assert explained.sum(axis=1).to_numpy() == pytest.approx(result.prediction[:5].to_numpy())
    assert explained["recent history"].abs().min() > 0
    assert model.predict(future[-1:]).to_numpy() == pytest.approx(result[-1:].to_numpy())


def test_a_new_series_a_blank_date_and_an_unseen_season_are_predicted_with_cautions(forecast):
    days = ["2024-09-14", None, "2024-12-24", "2025-03-04"]
    rows = {"day": days, "station": [99, 3, 3, 3], "rain": "no"}
    result = rowfit.load(forecast[0]).predict(rows, cautions=True)
    assert (result.lower <= result.prediction).all() and (result.prediction < result.upper).all()
    assert "station" in result.caution[0] and "day: blank" in result.caution[1]
    assert "season" in result.caution[2] and "season" not in result.caution[3]


def test_a_forecasts_page_has_its_charts_its_real_coverage_and_no_flags(forecast):
    page = (forecast[0] / "report.html").read_text(encoding="utf-8")
    text = re.sub(r"<img[^>]*>|<style>.*</style>", "", page, flags=re.S)
    assert "Only the 4 largest of 12 series" in text and "the seasonal rule" in text
    assert "riders over time" in page and "riders by day of the week" in page
    assert "--" not in text
    tested = pd.read_csv(forecast[0] / "held_out.csv").query("part == 'test'")
    section = text.split("How far to trust")[1].split("</table>")[0]
    shown = np.mean([int(share) for share in re.findall(r">(\d+)%<", section)])
    covered = tested.target.between(tested.lower, tested.upper).mean()
    assert shown / 100 == pytest.approx(covered, abs=0.01) and covered > 0.8


def test_test_rows_move_no_validation_score():
    rows = stations(120, 3)
    is_late = rows.day > "2024-04-15"
    altered = rows.assign(riders=rows.riders * np.where(is_late, 1.5, 1))
    settings = {"time_column": "day", "recipe": "fast", "steps": 30}
    one, other = (
        pd.read_csv(train_dnn.train(train_dnn.Settings(data=own, **settings)) / "held_out.csv")
        for own in (rows, altered)
    )
    columns = ["prediction", "lower", "upper"]
    assert one[columns].to_numpy() == pytest.approx(other[columns].to_numpy())


def test_a_stock_level_is_met_nine_times_in_ten_and_save_writes_the_report():
    rows = stations(count=30)
    x, y, is_past = rows.drop(columns="riders"), rows.riders, rows.day < "2024-09-13"
    regressor = rowfit.Regressor(time_column="day", quantile=0.9, recipe="fast", random_state=1)
    regressor.fit(x[is_past], y[is_past])
    assert np.mean(y[~is_past] <= regressor.predict(x[~is_past])) == pytest.approx(0.9, abs=0.07)
    assert regressor.config_["seed"] == 1
    assert "Over time" in (regressor.save("run") / "report.html").read_text(encoding="utf-8")
    with pytest.warns(UserWarning, match="no report"):
        assert rowfit.load(pickle.loads(pickle.dumps(regressor)).save("again")).forecast


def test_a_line_is_fitted_again_before_each_span():
    rows = pd.DataFrame({"t": np.arange(200.0), "y": np.arange(200.0) ** 2})
    scores = metrics(
        train_linear.train(train_linear.Settings(data=rows, time_column="t", horizon=5))
    )
    errors = [
        np.polyval(np.polyfit(rows.t[:start], rows.y[:start], 1), rows.t[start : start + 5])
        - rows.y[start : start + 5]
        for start in (180, 185, 190, 195)
    ]
    assert scores["forward_rmse"] == pytest.approx(rmse(errors))
    with pytest.raises(InputError, match="needs --time-column"):
        train_linear.train(train_linear.Settings(data=rows, horizon=5))


def test_predict_tells_stale_from_sound_and_names_what_shifted(capsys):
    rng = np.random.default_rng(0)

    def homes(rows, size=0, noise=1, bias=0):
        area, age = rng.normal(size=(2, rows)) + np.array([[size], [0]])
        y = 3 * area + age + bias + rng.normal(0, noise, rows)
        return {"area": area, "age": age, "zone": rng.choice(list("abc"), rows), "y": y}

    def said(**changes):
        predict.predict(predict.Settings(table("new.csv", **homes(300, **changes)), Path("p.csv")))
        return capsys.readouterr().out

    train_linear.train(train_linear.Settings(data=table(**homes(1000))))
    sound = [said() for _ in range(20)]
    assert not any("gone stale" in words for words in sound)
    assert sum("No column has shifted" in words for words in sound) >= 19
    assert "error is above" in (words := said(noise=1.5)) and "bias is within" in words
    assert "bias is outside" in (words := said(bias=0.4)) and "too low" in words
    assert re.findall(r"^- (\w+):", words := said(size=1), re.M) == ["area"]
    assert "gone stale" not in words
