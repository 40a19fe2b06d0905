"""Step 3. Train a network on the scaled table, score it, save it, and explain the run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import normalize
from rowfit.explain import scores
from rowfit.prepare.dataset import Dataset
from rowfit.report import progress, summary
from rowfit.report import run as report
from rowfit.support import cli, lazy
from rowfit.support.lazy import tf
from rowfit.support.settings import AUTO, fill, one_of, typed
from rowfit.train import ensemble, loop, plans
from rowfit.train.history import History
from rowfit.train.training_set import TrainingSet

improving = lazy.module("improving")  # It needs TensorFlow, which loads only when it is first used.


# Put a value in place of AUTO, here or as a flag, and it is used. The recipe fills in the rest.
@dataclass(frozen=True)
class Basics(normalize.Settings):
    recipe: str = "default"  # one of RECIPES below; "adam" is a plain network to start from
    hidden_units: tuple[int, ...] = AUTO  # the size of each hidden layer, such as (10, 10)
    activation: tuple[str, ...] = AUTO  # relu, tanh, silu, sigmoid or none; for all, or one each
    loss: str = AUTO  # mse, rmse, mae, huber or poisson; the run is then scored by it too
    quantile: float = AUTO  # predict this quantile, such as 0.9, in place of the mean
    optimizer: str = AUTO  # sgd, momentum, adagrad, rmsprop, adam, adamw or muon
    learning_rate: float = AUTO  # the size of a step, such as 0.01
    steps: int = AUTO  # how many batches to learn from
    batch_size: int = AUTO  # rows in each; 0: all rows
    l2: float = AUTO  # adds l2 × Σw² / 2 to the loss; the tutorial's rate is 0.001
    dropout: float = AUTO  # the share of hidden units that is silenced at each step
    clip_norm: float = AUTO  # the longest gradient allowed; 0: no limit
    initializer: str = AUTO  # tutorial, glorot or lecun
    seed: int = AUTO  # for the first weights and the batches
    name: str = ""  # a word for the run's folder, in place of what was changed
    watch: bool = False  # stay alive, and run again whenever one of the five scripts is saved


def build_network(plan: Settings, training: TrainingSet, rng: np.random.Generator) -> Any:
    """The inputs, then each hidden layer, then one unit whose output is the prediction."""
    example = training.example(plan)
    gates = training.relevance() if plan.gates else None
    inputs = improving.InputLayer(example[0], plan.members, rng, plan.bins, plan.curve_size, gates)
    network = improving.Network(inputs, example)
    first_weights = improving.INITIALIZERS[plan.initializer]

    for i, units in enumerate(plan.hidden_units):
        weights, bias = first_weights(rng, (plan.members, units, network.width))
        network.add(improving.Dense(weights, bias, plan.activation[i], f"hidden_{i + 1}"))
        # A layer of your own goes here: network.add(layer)
        if plan.dropout:
            network.add(improving.Dropout(plan.dropout, rng))

    weights, bias = first_weights(rng, (plan.members, 1, network.width))
    if plan.initializer == "lecun":  # Start by predicting the mean.
        weights, bias = 0 * weights, 0 * bias
    network.add(improving.Dense(weights, bias, "none", "output"))
    return network


def fit_team(name: str, plan: Settings, training: TrainingSet, is_over: ensemble.IsOver) -> History:
    """Build one network, and train it by gradient descent."""
    # Two generators, so that runs with one seed get the same batches whatever their networks are.
    for_weights, for_batches = np.random.default_rng([plan.seed, *name.encode()]).spawn(2)
    network = build_network(plan, training, for_weights)
    history = History(name, plan, network, training)
    weights = history.weights
    loss = improving.loss_of(plan.loss, plan.quantile)
    rate = improving.Schedule(plan.schedule, plan.learning_rate, history.ends)
    optimizer = improving.Optimizer(plan.optimizer, rate, plan.weight_decay, network, weights)

    def step(inputs: list[Any], y: Any, counts: Any) -> Any:
        """One batch. `y` and `counts` are [rows, members]; a row that is held out counts 0."""
        with tf.GradientTape() as tape:
            prediction = network(*inputs, training=True)
            cost = tf.reduce_sum(loss(prediction, tf.transpose(y), tf.transpose(counts)))
            if plan.l2:
                cost += improving.l2_penalty(network, plan.l2)
        gradients = tape.gradient(cost, weights, unconnected_gradients="zero")
        if plan.clip_norm:
            gradients = improving.clip(gradients, plan.clip_norm, plan.members)
        optimizer.apply(gradients, weights)
        return cost / plan.members

    # Repeat that step, and pause now and then to score the network on rows that it hasn't seen.
    rows = training.for_training(history.team)
    pauses = loop.repeat(
        step, rows, history.ends, plan.batch_size, plan.pauses, for_batches, plan.jit
    )
    for pause in pauses:
        history.record(pause, float(optimizer.rate))
        if is_over(history):
            break
    if plan.keep_best:
        history.go_back_to_best()
    return history


def train(settings: Settings) -> Path:
    """Load, plan, fit, save and explain. Returns the run's folder."""
    data = normalize.load(with_recipe(settings))
    teams = plan_teams(settings, data)
    config = scores.configuration(teams, data, typed(settings))
    summary.print_settings(config, data)
    run = report.start(f"dnn-{settings.recipe}", config, data, __file__)
    with cli.stop_on_ctrl_c() as stop:  # Ctrl-C ends the training, and the model is still saved.
        with progress.Progress(run.log, config) as on_pause:
            outcome = ensemble.fit_and_try(fit_team, teams, data, on_pause, stop)
        finished = report.save(run, outcome, scores.of_network(outcome, data, stop.is_set()))
    report.of_network(finished)
    return run.folder


# --------------------------------------------------------------------------------------------------
# The lesson ends here. What follows makes the default recipe accurate: see docs/method.md.
# --------------------------------------------------------------------------------------------------


@dataclass(frozen=True)
class Settings(Basics):
    # The extras of one network
    schedule: str = AUTO  # how the learning rate falls: constant, linear or cosine
    weight_decay: float = AUTO  # shrinks the weights at each step
    shrinkage: float = AUTO  # where weight_decay is AUTO, it is shrinkage / rows^0.7
    length: float = AUTO  # where steps is AUTO, it is length × √rows, or less on a large table
    rounds: int = AUTO  # while the held-out error is still falling, train again, 3 times as long
    patience: float = AUTO  # stop after overfitting for this share of the steps; 0: never
    keep_best: bool = AUTO  # end with the weights that did best on held-out rows
    target_unit: float = AUTO  # train on target / unit; 0: standardize the target
    log_target: bool = AUTO  # train on its log, if it is positive and skewed
    bins: int = AUTO  # pieces in each number's learned curves; 0: no curves
    curve_size: float = AUTO  # how wiggly those curves start out
    gates: bool = AUTO  # learn a volume for each column, so that useless ones fade
    neighbours: int = AUTO  # how many near rows inform each row; 0: none
    most_neighbours: int = AUTO  # where neighbours is AUTO, it is this, unless they don't help
    pauses: int = AUTO  # how often to score and log the network
    jit: bool = AUTO  # compile with XLA, which pays on long runs; not with Apple's Metal plug-in

    # The extras of a whole run, which its teams share
    teams: tuple[str, ...] = AUTO  # some of TEAMS below, to train and blend
    members: int = AUTO  # copies of the network, each holding out a fold of the rows
    standardize: bool = AUTO  # give each input mean 0 and σ 1, and rein in outliers
    least_squares: bool = AUTO  # blend in a line, follow its trend, and centre the errors
    history: bool = AUTO  # with time_column: let each series' recent targets count for later rows


# An AUTO takes its value from the recipe, or else the team, DEFAULTS, or the table's size.
# fmt: off
PLAIN = dict(  # every extra switched off
    teams="plain", members=1, neighbours=0, bins=0, gates=False, standardize=False,
    log_target=False, keep_best=False, least_squares=False, schedule="constant", weight_decay=0.0,
    history=False, scaling="linear", pauses=50,
)
AUTHOR = PLAIN | dict(hidden_units=(10, 10), initializer="tutorial", loss="rmse")
MLCC = PLAIN | dict(  # the tasks of Google's Machine Learning Crash Course
    hidden_units=(10, 10), activation="relu", initializer="glorot", loss="mse", clip_norm=5.0,
)
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": dict(teams="smooth", most_neighbours=12, curve_size=1.0, length=4.0, rounds=1,
                 pauses=5),
    "minibatch": AUTHOR | dict(activation="none",
                               optimizer="adam", learning_rate=0.1, steps=3000, batch_size=100),
    "full-batch": AUTHOR | dict(activation=("tanh", "none"),
                                optimizer="adam", learning_rate=0.01, steps=2000, batch_size=0),
    "unscaled": MLCC | dict(scaling="none",
                            optimizer="sgd", learning_rate=0.0007, steps=5000, batch_size=70),
    "sgd": MLCC | dict(optimizer="sgd", learning_rate=0.005, steps=2000, batch_size=50),
    "adagrad": MLCC | dict(optimizer="adagrad", learning_rate=0.5, steps=500, batch_size=100),
    "adam": MLCC | dict(optimizer="adam", learning_rate=0.009, steps=500, batch_size=100),
    "mixed-scaling": MLCC | dict(scaling="auto", optimizer="adagrad",
                                 learning_rate=0.15, steps=1000, batch_size=50),
    "lat-long": MLCC | dict(hidden_units=(10, 10, 5, 5, 5),
                            optimizer="adagrad", learning_rate=0.05, steps=500, batch_size=50),
}
DEFAULTS = dict(
    optimizer="muon", learning_rate=0.04, l2=0.0, dropout=0.0, clip_norm=0.0, initializer="lecun",
    seed=0, schedule="linear", keep_best=True, standardize=True, target_unit=0.0, pauses=20,
    teams=("local", "sharp", "smooth"), least_squares=True, history=True,
)
TEAMS: dict[str, dict[str, Any]] = {  # The default recipe trains three networks that differ.
    "local": dict(
        hidden_units=(64, 64), activation="silu", loss="mse", log_target=False, gates=True,
        most_neighbours=20, bins=32, curve_size=0.3, length=6.0, shrinkage=20.0),
    "sharp": dict(
        hidden_units=(64, 64), activation="relu", loss="huber", log_target=True, gates=False,
        most_neighbours=0, bins=64, curve_size=3.0, length=8.0, shrinkage=12.0),
    "smooth": dict(
        hidden_units=(32, 32), activation="silu", loss="mse", log_target=True, gates=True,
        most_neighbours=0, bins=16, curve_size=0.3, length=8.0, shrinkage=10.0),
    "plain": dict(
        hidden_units=(64, 64), activation="silu", loss="huber", log_target=True, gates=True,
        most_neighbours=20, bins=32, curve_size=0.3, length=12.0, shrinkage=20.0),
}

# Unless you name a table, the tutorials' recipes take theirs, and count in thousands of dollars.
HOUSING = dict(data=normalize.HOUSING, validation_size=5000, test_size=3640, target_unit=1000.0)
TUTORIALS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("minibatch", "full-batch", "unscaled", "sgd", "adagrad", "adam"), HOUSING),
    "lat-long": HOUSING | dict(features=("latitude", "longitude")),
    "mixed-scaling": HOUSING | dict(scaling="linear", column_scaling=(
        "households=log", "median_income=log", "total_bedrooms=log",
        "population=clip:0:5000", "rooms_per_person=clip:0:5", "total_rooms=clip:0:10000",
    )),
}
# fmt: on


def recipe_of(settings: Settings) -> dict[str, Any]:
    one_of(settings, recipe=RECIPES)
    table = TUTORIALS.get(settings.recipe, {}) if settings.data is AUTO else {}
    return RECIPES[settings.recipe] | table


def with_recipe(settings: Settings) -> Settings:
    """Enough is filled in to load the table."""
    plans.check(settings)
    return fill(settings, recipe_of(settings), DEFAULTS)


def plan_teams(settings: Settings, data: Dataset) -> plans.Plans:
    """Each team's own settings, with no AUTO left among those of this script."""
    return plans.for_teams(settings, recipe_of(settings), TEAMS, DEFAULTS, data, improving)


if __name__ == "__main__":
    cli.run(train, Settings, __doc__)
