"""Step 3. Train a network on the scaled table, score it, save it, and explain the run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

import normalize
from rowfit import cli, runs, trials
from rowfit.errors import Diverged, require
from rowfit.explain import scores
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.scaling import fit_target_scale
from rowfit.settings import AUTO, at_least, fill, one_of, typed

if TYPE_CHECKING:  # TensorFlow takes seconds to load, so it waits until the table has been read.
    from improving import Network
    from rowfit.assembly import Fit
    from rowfit.learn.examples import Examples
    from rowfit.learn.watching import History


# Put a value in place of AUTO, here or as a flag, and it is used. The recipe fills in the rest.
@dataclass(frozen=True)
class Settings(normalize.Settings):
    recipe: str = "default"  # one of RECIPES below; "adam" is a plain network to start from
    hidden_units: tuple[int, ...] = AUTO  # the size of each hidden layer, such as (10, 10)
    activation: tuple[str, ...] = AUTO  # relu, tanh, silu, sigmoid or none; for all, or one each
    loss: str = AUTO  # mse, rmse, mae or huber
    optimizer: str = AUTO  # sgd, momentum, adagrad, rmsprop, adam, adamw or muon
    learning_rate: float = AUTO  # the size of a step, such as 0.01
    steps: int = AUTO  # how many batches to learn from
    batch_size: int = AUTO  # rows in each; 0: all rows
    l2: float = AUTO  # adds l2 × Σw² / 2 to the loss; the tutorial's rate is 0.001
    dropout: float = AUTO  # the share of hidden units that is silenced at each step
    clip_norm: float = AUTO  # the longest gradient allowed; 0: no limit
    initializer: str = AUTO  # tutorial, glorot or lecun
    seed: int = AUTO  # for the first weights and the batches
    name: str = ""  # a word for the run's folder

    # The extras, which docs/method.md explains

    schedule: str = AUTO  # how the learning rate falls: constant, linear or cosine
    weight_decay: float = AUTO  # shrinks the weights at each step
    shrinkage: float = AUTO  # where weight_decay is AUTO, it is shrinkage / rows^0.7
    length: float = AUTO  # where steps is AUTO, it is length × √rows, or less on a large table
    rounds: int = AUTO  # while the held-out error is still falling, train again, 3 times as long
    patience: float = AUTO  # stop after overfitting for this share of the steps; 0: never
    keep_best: bool = AUTO  # end with the weights that did best on held-out rows
    standardize: bool = AUTO  # give each input mean 0 and σ 1, and rein in outliers
    target_unit: float = AUTO  # train on target / unit; 0: standardize the target
    log_target: bool = AUTO  # train on its log, if it is positive and skewed
    bins: int = AUTO  # pieces in each number's learned curves; 0: no curves
    curve_size: float = AUTO  # how wiggly those curves start out
    gates: bool = AUTO  # learn a volume for each column, so that useless ones fade
    neighbours: int = AUTO  # how many near rows inform each row; 0: none
    members: int = AUTO  # copies of the network, each holding out a fold of the rows
    teams: tuple[str, ...] = AUTO  # some of TEAMS below, to train and blend
    least_squares: bool = AUTO  # blend in a line, follow its trend, and centre the errors
    pauses: int = AUTO  # how often to score and log the network
    jit: bool = AUTO  # compile with XLA, which pays on long runs; not with Apple's Metal plug-in


# An AUTO takes its value from the first that has one: the recipe, DEFAULTS, the team, by_size().
# fmt: off
PLAIN = dict(  # every extra switched off
    teams="plain", members=1, neighbours=0, bins=0, gates=False, standardize=False,
    log_target=False, keep_best=False, least_squares=False, schedule="constant", weight_decay=0.0,
    scaling="linear", pauses=50,
)
AUTHOR = PLAIN | dict(hidden_units=(10, 10), initializer="tutorial", loss="rmse")
MLCC = PLAIN | dict(  # the tasks of Google's Machine Learning Crash Course
    hidden_units=(10, 10), activation="relu", initializer="glorot", loss="mse", clip_norm=5.0,
)
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": dict(teams="smooth", neighbours=12, curve_size=1.0, length=4.0, rounds=1, pauses=5),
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
    teams=("local", "sharp", "smooth"), least_squares=True,
)
TEAMS: dict[str, dict[str, Any]] = {  # The default recipe trains three networks that differ.
    "local": dict(
        hidden_units=(64, 64), activation="silu", loss="mse", log_target=False, gates=True,
        neighbours=32, bins=32, curve_size=0.3, length=6.0, shrinkage=20.0),
    "sharp": dict(
        hidden_units=(64, 64), activation="relu", loss="huber", log_target=False, gates=False,
        neighbours=0, bins=64, curve_size=3.0, length=12.0, shrinkage=8.0),
    "smooth": dict(
        hidden_units=(32, 32), activation="silu", loss="mse", log_target=True, gates=True,
        neighbours=0, bins=16, curve_size=0.3, length=12.0, shrinkage=10.0),
    "plain": dict(
        hidden_units=(64, 64), activation="silu", loss="huber", log_target=True, gates=True,
        neighbours=32, bins=32, curve_size=0.3, length=12.0, shrinkage=20.0),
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

LONG, LARGE = 60_000, 100_000  # rows
WORTH_COMPILING = 1300  # steps
LONGER = 3  # each round, than the one before
OnPause = Callable[["History"], None] | None


def train(settings: Settings) -> Path:
    """Load, plan, fit, save and explain. Returns the run's folder."""
    data = normalize.load(with_recipe(settings))
    plans = plan_teams(settings, data)
    from rowfit.explain import board, network_run, progress

    config = scores.configuration(plans, data, typed(settings))
    network_run.announce(config, typed(settings))
    run = runs.create(settings.out / "runs", f"dnn-{settings.recipe}_{settings.name}", config)
    with board.Board(run) as log:
        with cli.patience() as stop:  # Ctrl-C ends the training, and the model is still saved.
            with progress.Progress(log, config) as on_pause:
                outcome = fit_and_try(plans, data, on_pause, stop)
            metrics = scores.of_network(outcome, data, stop.is_set())
            runs.finish(run, outcome.model, metrics)
        network_run.explain(run, log, outcome, data, config, metrics)
    print(f"Saved {run}. {board.invitation(run.parent)}")
    return run


def build_network(
    plan: Settings, examples: "Examples", example: list[np.ndarray], rng: np.random.Generator
) -> "Network":
    import improving

    gates = examples.relevance() if plan.gates else None
    entrance = improving.Entrance(example[0], plan.members, rng, plan.bins, plan.curve_size, gates)
    network = improving.Network(entrance, [part[:2] for part in example])
    first_weights = partial(improving.INITIALIZERS[plan.initializer], rng)

    for i, units in enumerate(plan.hidden_units):
        weights, bias = first_weights((plan.members, units, network.width))
        network.add(improving.Dense(weights, bias, plan.activation[i], f"hidden_{i + 1}"))
        # A layer of your own goes here: network.add(layer)
        if plan.dropout:
            network.add(improving.Dropout(plan.dropout, rng))

    weights, bias = first_weights((plan.members, 1, network.width))
    if plan.initializer == "lecun":  # Start by predicting the mean.
        weights, bias = 0 * weights, 0 * bias
    network.add(improving.Dense(weights, bias, "none", "output"))
    return network


def fit_team(
    name: str, plan: Settings, examples: "Examples", on_pause: OnPause, stop: Event
) -> "History":
    """Build one network, and train it by gradient descent."""
    import improving
    from rowfit.backend import tf
    from rowfit.learn import loop, watching

    # Two generators, so that runs with one seed get the same batches whatever their networks are.
    for_weights, for_batches = np.random.default_rng([plan.seed, *name.encode()]).spawn(2)
    example = examples.sample_for(plan.neighbours, plan.seed)
    network = build_network(plan, examples, example, for_weights)
    scale = fit_target_scale(examples.training_targets, plan.log_target, plan.target_unit)
    history = watching.History(
        name, network, example, scale, examples, plan.neighbours > 0, plan.jit
    )

    weights, loss = history.weights, improving.LOSSES[plan.loss]
    ends = np.cumsum([plan.steps * LONGER**n for n in range(plan.rounds)]).tolist()
    rate = improving.Schedule(plan.schedule, plan.learning_rate, ends)
    optimizer = improving.make_optimizer(plan.optimizer, rate, plan.weight_decay, network, weights)

    def step(inputs: list[Any], y: Any, seen: Any) -> Any:
        """One batch. `y` and `seen` are [rows, members]; a member ignores rows it holds out."""
        with tf.GradientTape() as tape:
            prediction = network(*inputs, training=True)
            cost = tf.reduce_sum(loss(prediction, tf.transpose(y), tf.transpose(seen)))
            if plan.l2:
                cost += improving.l2_penalty(network, plan.l2)
        gradients = tape.gradient(cost, weights)
        if plan.clip_norm:
            gradients = improving.clip(gradients, plan.clip_norm, plan.members)
        optimizer.apply(gradients, weights)
        return cost / plan.members

    rows = examples.for_training(history.team)
    for pause in loop.repeat(step, rows, ends, plan.batch_size, plan.pauses, for_batches, plan.jit):
        history.record(pause, float(rate(pause.step - 1)))
        is_over = history.has_settled(ends) or history.is_overfitting(plan.patience, plan.steps)
        history.finished = is_over or stop.is_set()
        if on_pause:
            on_pause(history)
        if history.finished:
            break
    if plan.keep_best:
        history.go_back_to_best()
    return history


def fit(
    plans: dict[str, Settings], data: Dataset, on_pause: OnPause = None, stop: Event | None = None
) -> "Fit":
    """Train each team, then blend them into one model."""
    from rowfit import assembly
    from rowfit.learn import watching
    from rowfit.learn.examples import Examples

    stop, first = stop or Event(), next(iter(plans.values()))
    examples = Examples(data, first.members, first.standardize, first.least_squares)
    jobs = [partial(fit_team, name, plan, examples, on_pause, stop) for name, plan in plans.items()]
    try:
        histories = watching.side_by_side(jobs, stop)
    except Diverged as error:
        raise Diverged(
            f"{error} The learning rate, {first.learning_rate:g}, is too high for these inputs: "
            f"try --learning-rate {min(first.learning_rate / 10, 0.01):g} with --scaling auto."
        ) from None
    return assembly.assemble(histories, examples)


def fit_and_try(
    plans: dict[str, Settings], data: Dataset, on_pause: OnPause = None, stop: Event | None = None
) -> trials.Outcome["Fit"]:
    """Fit, and where the table has dates or repeats an entity, see how later and new rows fare."""

    def fit_again(rows: Dataset, like: "Fit | None") -> "Fit":
        leader = like.leader.team.name if like else None  # For a trial, the best team will do.
        return fit({leader: plans[leader]} if leader else plans, rows, None, stop)

    return trials.run(data, lambda rows: fit(plans, rows, on_pause, stop), fit_again, stop)


# Filling in the AUTOs


def with_recipe(settings: Settings) -> Settings:
    one_of(settings, recipe=RECIPES)
    table = TUTORIALS.get(settings.recipe, {}) if settings.data is AUTO else {}
    filled = fill(settings, table, RECIPES[settings.recipe], DEFAULTS)
    check(filled)
    layers = {len(fill(filled, TEAMS[name]).hidden_units) for name in filled.teams}
    require(
        settings.activation is AUTO or len(settings.activation) in (1, *layers),
        "Give one --activation for all layers, or one for each of --hidden-units.",
    )
    return filled


def plan_teams(settings: Settings, data: Dataset) -> dict[str, Settings]:
    """Each team's own settings, with no AUTO left among those of this script."""
    data.check_for_network()
    import improving
    from rowfit.learn.nearness import would_help

    learned, plans = ~data.split.test, {}
    rows = int(learned.sum())
    if rows >= LONG and settings.neighbours is AUTO:  # Searching so many rows must be worth it.
        helps = would_help(data.x[learned], data.y[learned], data.split.blocks[learned])
        settings = settings if helps else replace(settings, neighbours=0)
    shared = with_recipe(settings)
    teams = {name: fill(shared, TEAMS[name]) for name in shared.teams}
    # Compiled teams queue for one thread. On a long table that shows, so only one is compiled.
    compiled = list(teams) if rows < LONG else [max(teams, key=lambda name: teams[name].bins)]
    for name, plan in teams.items():
        plan = fill(plan, {} if plan.steps is AUTO else {"rounds": 1, "patience": 0.0})
        plan = fill(plan, by_size(rows, plan))
        plan = fill(plan, {"jit": name in compiled and plan.steps >= WORTH_COMPILING})
        one_of(plan, activation=improving.ACTIVATIONS, initializer=improving.INITIALIZERS)
        one_of(plan, loss=improving.LOSSES, optimizer=improving.OPTIMIZERS)
        one_of(plan, schedule=improving.SCHEDULES)
        # There is one activation for each layer, and a recipe's last serves any further ones.
        layers = len(plan.hidden_units)
        activations = (plan.activation + plan.activation[-1:] * layers)[:layers]
        plans[name] = replace(plan, activation=activations)
    return plans


def by_size(rows: int, plan: Settings) -> dict[str, Any]:
    steps = plan.length * max(rows, 250) ** 0.5  # longer on more rows, but not in proportion
    steps *= min(1, LARGE / rows) ** 0.25  # On a large table, further steps gain very little.
    return {
        "steps": int(steps),
        "rounds": 2 if rows < 10_000 else 1,  # On more rows, one is long enough.
        "patience": 0.25 if plan.keep_best else 0.0,
        "batch_size": 128 if rows < 2000 else 256 if rows < LARGE else 512,
        "weight_decay": round(plan.shrinkage / rows**0.7, 4),  # Small tables need more.
        "members": 5 if rows < LARGE else 1,
    }


def check(settings: Settings) -> None:
    at_least(settings, 1, "steps", "length", "rounds", "members", "pauses", "hidden_units")
    at_least(settings, 0, "seed", "batch_size", "neighbours", "bins", "curve_size", "target_unit")
    at_least(
        settings, 0, "learning_rate", "weight_decay", "shrinkage", "patience", "l2", "clip_norm"
    )
    require(0 <= settings.dropout < 1, "--dropout is a share, from 0 to below 1.")
    require((settings.neighbours or 0) <= 256, "--neighbours is at most 256.")
    one_of(settings, teams=TEAMS)
    require(0 < len(settings.teams) == len(set(settings.teams)), "--teams names each team once.")


if __name__ == "__main__":
    cli.run(train, Settings, __doc__)
