"""What the user types wins: in the file, as a flag, or from Python."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import tyro

import normalize
import train_dnn
import train_linear
from conftest import config, edit, metrics, plan, python, table, wavy
from rowfit import console
from rowfit.errors import InputError
from train_dnn import Settings


def test_a_value_beats_the_recipe_even_when_it_equals_the_default():
    plans, data = plan(recipe="adam", learning_rate=train_dnn.DEFAULTS["learning_rate"])
    assert (plans["plain"].learning_rate, plans["plain"].steps) == (0.04, 500)
    assert data.split.train.sum() == 12_000


@pytest.mark.parametrize(
    "typed", [{"loss": "huber"}, {"activation": ("silu", "silu")}, {"neighbours": 8}, {"bins": 32}]
)
def test_a_value_reaches_every_team(typed):
    [(name, value)] = typed.items()
    assert len({getattr(team, name) for team in plan()[0].values()}) > 1
    assert {getattr(team, name) for team in plan(**typed)[0].values()} == {value}


@pytest.mark.parametrize("typed", [None, 0.1])
@pytest.mark.parametrize("recipe", [None, 0.2])
@pytest.mark.parametrize("team", [None, 0.3])
@pytest.mark.parametrize("default", [None, 0.4])
def test_the_order_is_typed_recipe_team_defaults_size(typed, recipe, team, default, monkeypatch):
    layers = train_dnn.RECIPES["default"], train_dnn.TEAMS["sharp"], train_dnn.DEFAULTS
    for layer, value in zip(layers, (recipe, team, default), strict=True):
        monkeypatch.setitem(layer, "weight_decay", value)
    by_size = round(12 / 510**0.7, 4)
    plans, _ = plan(data=pd.DataFrame(wavy()), weight_decay=typed)
    assert plans["sharp"].weight_decay == (typed or recipe or team or default or by_size)


def test_a_team_has_its_own_learning_rate_but_not_what_the_whole_run_shares(monkeypatch):
    rows = pd.DataFrame(wavy())
    monkeypatch.setitem(train_dnn.TEAMS["sharp"], "learning_rate", 0.005)
    assert [team.learning_rate for team in plan(data=rows)[0].values()] == [0.04, 0.005, 0.04]
    monkeypatch.setitem(train_dnn.TEAMS["sharp"], "members", 2)
    assert plan(data=rows, teams="sharp")[0]["sharp"].members == 2
    with pytest.raises(InputError, match="differ in members"):
        plan(data=rows)
    monkeypatch.setitem(train_dnn.TEAMS["sharp"], "scaling", "log")
    with pytest.raises(InputError, match="can't have its own scaling"):
        plan(data=rows, teams="sharp")


def test_an_extra_that_is_typed_among_the_basics_counts():
    @dataclass(frozen=True)
    class Basics(train_dnn.Basics):
        members = 2

    @dataclass(frozen=True)
    class Extras(Basics):
        members: int = train_dnn.AUTO

    assert Extras().members == 2


def test_a_tutorial_recipe_on_another_table_keeps_its_scaling_but_not_its_columns():
    plans, data = plan(recipe="lat-long", data=table(**wavy()))
    assert (data.request.scaling, plans["plain"].target_unit, data.x.shape[1]) == ("linear", 0, 2)


def test_a_recipes_activations_stretch_to_any_number_of_layers():
    plans, _ = plan(recipe="full-batch", hidden_units=(4, 4, 4))
    assert plans["plain"].activation == ("tanh", "none", "none")


def test_naming_the_housing_table_beats_the_saved_one_and_a_students_recipe_keeps_it(monkeypatch):
    normalize.normalize(normalize.Settings(data=table(**wavy())))
    assert normalize.load(Settings(data=normalize.HOUSING)).encoder.target == "median_house_value"
    monkeypatch.setitem(train_dnn.RECIPES, "mine", train_dnn.PLAIN | {"steps": 10})
    assert normalize.load(train_dnn.with_recipe(Settings(recipe="mine"))).encoder.target == "y"
    monkeypatch.setitem(train_dnn.RECIPES, "typo", {"stepps": 10})
    with pytest.raises(InputError, match="no setting called stepps"):
        train_dnn.with_recipe(Settings(recipe="typo"))


def test_one_value_stands_for_a_list_of_one_with_or_without_its_type():
    @dataclass(frozen=True)
    class Edited(Settings):
        hidden_units = 32
        activation: tuple[str, ...] = "tanh"
        test_size = 0.3

    for settings in (Edited(), tyro.cli(Edited, args=[])):
        assert (settings.hidden_units, settings.activation) == ((32,), ("tanh",))
        assert settings.test_size == 0.3
    assert Settings(hidden_units=[8, 4], data="t.csv") == Settings(
        hidden_units=(8, 4), data=Path("t.csv")
    )


def test_switches_keep_both_flags():
    settings = tyro.cli(Settings, args=["--no-gates", "--jit"])
    assert (settings.gates, settings.jit, settings.keep_best) == (False, True, None)


def test_an_edit_beats_the_recipe_a_flag_beats_the_edit_and_the_run_says_so_briefly():
    console.init(Path("mine"))
    edit("train_dnn.py", 'recipe: str = "default"', 'recipe: str = "full-batch"')
    edit("train_dnn.py", "hidden_units: tuple[int, ...] = AUTO", "hidden_units = (100, 50)")
    edit("train_dnn.py", "steps: int = AUTO", "steps: int = 99")
    said = python("mine/train_dnn.py", "--steps", "7")
    [run] = Path("out/runs").iterdir()
    assert (config(run)["hidden_units"], config(run)["steps"]) == ([100, 50], 7)
    assert "hidden_units=100 50" in said and said.count("=") == 7


@pytest.mark.parametrize("trainer", [train_dnn, train_linear])
def test_a_dataframe_trains_like_its_file(trainer):
    rows = pd.DataFrame(wavy()).round(6)
    options = {"recipe": "adam", "steps": 20} if trainer is train_dnn else {}
    of_file, of_frame = (
        metrics(trainer.train(trainer.Settings(data=data, **options)))
        for data in (table(**rows), rows)
    )
    score = "validation_rmse" if options else "leave_one_out_rmse"
    assert of_frame[score] == of_file[score]
    assert not Path("out/scaled.csv").exists()
