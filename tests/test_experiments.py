from pathlib import Path

import numpy as np
import pytest

import compare_optimizers
import compare_scalings
import lat_long
import learning_rates
import plateau
import sweep
from conftest import table, wavy


@pytest.fixture(autouse=True)
def leaves_a_picture_and_logs_but_no_model(in_scratch_folder):
    yield
    [folder] = Path("out/runs/experiments").iterdir()
    assert Path("out", folder.name[20:] + ".png").stat().st_size > 10_000
    assert len(list(folder.glob("*/events*"))) >= 2
    assert not list(Path("out").rglob("metrics.json"))


def test_both_causes_of_the_plateau_and_their_cures():
    broadcast, matching, thousands, standardized = plateau.plateau(
        plateau.Settings(seeds=1)
    ).values()
    assert broadcast.curves.min() > 112_000 and matching.mean < 76_000
    at_200 = list(thousands.steps).index(200)
    assert thousands.curves[0, at_200] > 110_000 > 72_000 > standardized.curves[0, at_200]
    assert thousands.watched[0, at_200] > 0.9 > 0.2 > standardized.watched.max()


def test_location_alone_gets_under_55_000():
    results = lat_long.lat_long(lat_long.Settings(seeds=1))
    assert results["default"].mean < 55_000 < 90_000 < results["tutorial"].mean


def test_each_optimizer_gets_its_best_rate():
    settings = compare_optimizers.Settings(
        data=table(**wavy()), optimizers=("sgd", "adam"), rates=(1e-6, 0.03), seeds=1
    )
    assert list(compare_optimizers.compare_optimizers(settings)) == ["sgd 0.03", "adam 0.03"]


def test_scaling_beats_no_scaling_on_the_users_table():
    rows = wavy()
    path = table(**rows | {"a": 1e4 * rows["a"], "b": np.exp(2 * rows["b"])})
    results = compare_scalings.compare_scalings(compare_scalings.Settings(data=path, seeds=1))
    assert results["auto"].mean < results["none"].mean / 2


def test_only_the_highest_rate_diverges():
    costs = learning_rates.learning_rates(learning_rates.Settings(seeds=1))
    assert [curve[0, -1] > curve[0, 0] for curve in costs.values()] == [False] * 4 + [True]


def test_a_sweep_ranks_by_validation_error_and_scores_one_test(capsys):
    settings = sweep.Settings(data=table(**wavy()), recipe="adam", seeds=1)
    results = sweep.sweep(settings, {"steps": [2, 500], "scaling": ["linear", "binary"]})
    assert next(iter(results)) == "steps=500, scaling=linear"
    assert capsys.readouterr().out.count("test RMSE") == 1
