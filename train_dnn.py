"""Step 3. Train a network on the scaled table, score it, save it, and explain the run."""

import time
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

import normalize
from rowfit import command, runs
from rowfit.dataset import Dataset
from rowfit.errors import Diverged, require
from rowfit.scaling import fit_target_scale

if TYPE_CHECKING:  # TensorFlow takes seconds to load, so it waits until the table has been read.
    from rowfit.blending import Fit
    from rowfit.fitting import Team
    from rowfit.folds import Folds


@dataclass(frozen=True)
class Settings(normalize.Settings):
    recipe: str = "default"  # a set of changes to these settings; see RECIPES below
    seed: int = 0  # for the first weights and the batches

    hidden_units: tuple[int, ...] = (64, 64)  # the size of each hidden layer
    activation: tuple[str, ...] = ("silu",)  # one for all layers, or one each; see improving.py
    initializer: str = "lecun"  # lecun, glorot or tutorial
    loss: str = "huber"  # huber, mse, rmse or mae
    optimizer: str = "muon"  # muon, adam, adamw, rmsprop, adagrad, momentum or sgd
    learning_rate: float = 0.04  # at its highest
    schedule: str = "linear"  # linear, cosine or constant
    steps: int | None = None  # None: length × √rows
    length: float = 12.0  # so a larger table trains for longer, but not in proportion
    batch_size: int | None = None  # None: 128 to 512, by the number of rows; 0: all rows
    weight_decay: float | None = None  # None: 20 / rows^0.7, as small tables need more
    l2: float = 0.0  # adds l2 × Σw² / 2 to the loss; the tutorial's rate is 0.001
    clip_norm: float = 0.0  # the longest gradient allowed; 0: no limit

    teams: tuple[str, ...] = ("local", "sharp", "smooth")  # see TEAMS below; plain: just one
    members: int | None = None  # in a team, each holding out a fold; None: 5, or 1 on LARGE tables
    neighbours: int = 32  # how many near rows inform each row; 0, and on LARGE tables: none
    bins: int = 32  # pieces in each number's learned curves; 0: no curves
    curve_size: float = 0.3  # how wiggly those curves start out
    gates: bool = True  # learn a volume for each column, so that useless ones fade
    standardize: bool = True  # give each input mean 0 and σ 1, and rein in outliers
    target_unit: float = 0.0  # train on target / unit; 0: standardize the target
    log_target: bool = True  # train on its log, if it is positive and skewed
    keep_best: bool = True  # end with the weights that did best on held-out rows
    least_squares: bool = True  # blend in a linear model, which carries trends past the data
    pauses: int = 20  # how often to score and log the network
    jit: bool = True  # compile with XLA; switch off for Apple's Metal plug-in


LARGE = 100_000  # rows

# The default is the network above, trained three ways and blended by held-out error. A flag beats
# a team's choice, but can't switch on what the team has switched off.
TEAMS: dict[str, dict[str, Any]] = {
    "plain": {},
    "local": {"bins": 0, "length": 6.0, "loss": "mse", "log_target": False},
    "sharp": {"neighbours": 0, "activation": ("relu",), "curve_size": 1.5, "log_target": False},
    "smooth": {"neighbours": 0},
}

# fmt: off
PLAIN = dict(  # every extra switched off
    teams=("plain",), members=1, neighbours=0, bins=0, gates=False, standardize=False,
    target_unit=0.0, log_target=False, keep_best=False, least_squares=False,
    schedule="constant", weight_decay=0.0, l2=0.0, scaling="linear", pauses=50,
)
AUTHOR = PLAIN | dict(hidden_units=(10, 10), initializer="tutorial", loss="rmse", clip_norm=0.0)
MLCC = PLAIN | dict(  # the tasks of Google's Machine Learning Crash Course
    hidden_units=(10, 10), activation=("relu",), initializer="glorot", loss="mse", clip_norm=5.0,
)
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": dict(teams=("local",), members=1, neighbours=16, gates=False, hidden_units=(32, 32),
                 optimizer="adam", learning_rate=0.01, steps=500, pauses=5,
                 jit=False),  # So few steps are over before they could be compiled.
    "minibatch": AUTHOR | dict(activation=("none",),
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
# Unless --data names another, the tutorial recipes also pin the table, and count in thousands.
TUTORIAL_TABLE = normalize.UNCHOSEN | normalize.UNSPLIT | dict(
    data=normalize.HOUSING, validation_size=5000, test_size=3640, target_unit=1000.0,
)
TUTORIAL_COLUMNS: dict[str, dict[str, Any]] = {
    "lat-long": dict(features=("latitude", "longitude")),
    "mixed-scaling": dict(scaling="linear", column_scaling=(
        "households=log", "median_income=log", "total_bedrooms=log",
        "population=clip:0:5000", "rooms_per_person=clip:0:5", "total_rooms=clip:0:10000",
    )),
}
# fmt: on

OnPause = Callable[["Team"], None] | None


def train(settings: Settings, given: Collection[str] | None = None) -> Path:
    """Load, fit, score, save and report. Returns the run's folder.

    `given` names the settings that beat the recipe: by default, those not at their default.
    """
    settings, data = load(settings, command.changed(settings) if given is None else given)
    import improving
    from rowfit import board, scoring

    improving.check_names(settings)
    teams = plan_teams(settings, data)
    plans = {name: command.differences(settings, team) for name, team in teams.items()}
    command.announce(plans)
    config = asdict(settings) | {"plans": plans}
    run = runs.create(settings.out / "runs", f"dnn-{settings.recipe}", config)
    with board.Board(run) as log:
        with command.patience() as stop:
            with log.progress(sum(team.steps for team in teams.values())) as on_pause:
                result = fit(settings, data, on_pause, stop)
            metrics = scoring.score(result, data, teams[result.leader.name], stop.is_set())
            runs.finish(run, result.model, metrics)
        scoring.illustrate(run, log, result, asdict(settings), metrics)
    print(f"Saved {run}, with report.png. {board.invitation(run.parent)}")
    return run


def load(settings: Settings, given: Collection[str]) -> tuple[Settings, Dataset]:
    """Apply the recipe, check the settings, and get the table."""
    name = settings.recipe
    require(name in RECIPES, f"--recipe is one of {', '.join(RECIPES)}; not {name!r}.")
    recipe = RECIPES[name]
    if recipe.keys() >= PLAIN.keys() and "data" not in given:
        recipe = recipe | TUTORIAL_TABLE | TUTORIAL_COLUMNS.get(name, {})
    settings = command.override(settings, recipe, given, f"Recipe {name}")
    check(settings)
    data = normalize.load(settings, {*given, *recipe})
    data.check_for_network()
    return replace(settings, **data.settings), data


def plan_teams(settings: Settings, data: Dataset) -> dict[str, Any]:
    """Each team's own settings, with every None filled in from the size of the table."""
    rows, plans, flags = int((~data.test).sum()), {}, command.changed(settings)
    for name in settings.teams:
        team = replace(settings, **{k: v for k, v in TEAMS[name].items() if not (v and k in flags)})
        by_size: dict[str, Any] = {
            "steps": int(team.length * max(rows, 250) ** 0.5),
            "batch_size": 128 if rows < 2000 else 256 if rows < LARGE else 512,
            "weight_decay": round(20 / rows**0.7, 4),
            "members": 5 if rows < LARGE else 1,
        }
        team = replace(team, **{k: v for k, v in by_size.items() if getattr(team, k) is None})
        plans[name] = team if rows < LARGE else replace(team, neighbours=0)
    return plans


def fit(
    settings: Settings, data: Dataset, on_pause: OnPause = None, stop: Event | None = None
) -> "Fit":
    """Train each team, then blend them into one model."""
    from rowfit import backend, blending, fitting
    from rowfit.folds import Folds

    started, stop = time.perf_counter(), stop or Event()
    plans = plan_teams(replace(settings, jit=settings.jit and backend.has_room_to_compile()), data)
    members = plans[settings.teams[0]].members
    folds = Folds(data, members, settings.standardize, with_line=settings.least_squares)
    jobs = [partial(fit_team, name, plan, folds, on_pause, stop) for name, plan in plans.items()]
    try:
        teams = fitting.side_by_side(jobs, stop)
    except Diverged as error:
        rate = settings.learning_rate
        raise Diverged(
            f"{error} The learning rate, {rate:g}, is too high for these inputs: try "
            f"--learning-rate {min(rate / 10, 0.01):g} with --scaling auto."
        ) from None
    result = blending.blend(teams, folds)
    return replace(result, seconds=data.seconds + time.perf_counter() - started)


def fit_team(name: str, plan: Any, folds: "Folds", on_pause: OnPause, stop: Event) -> "Team":
    """Gather the inputs, build the network, and run the loop. `plan` is the team's Settings."""
    import improving
    from rowfit import fitting, loop

    inputs, lookup = [folds.inputs], None
    if plan.neighbours:
        lookup, near = folds.find_neighbours(plan.neighbours, plan.seed)
        inputs.append(near)
    scale = fit_target_scale(folds.y[~folds.is_validation], plan.log_target, plan.target_unit)

    # Two generators, so that runs with one seed get the same batches whatever their networks are.
    for_weights, for_batches = np.random.default_rng([plan.seed, *name.encode()]).spawn(2)
    layers = len(plan.hidden_units)
    network = improving.Network(
        folds.inputs[folds.sample(~folds.is_validation)],
        for_weights,
        plan.hidden_units,
        plan.activation * layers if len(plan.activation) == 1 else plan.activation,
        plan.initializer,
        members=folds.members,
        bins=plan.bins,
        curve_size=plan.curve_size,
        neighbour_features=inputs[1].shape[2] if lookup else 0,
        gates=folds.relevance if plan.gates else None,
    )

    schedule = improving.Schedule(plan.schedule, plan.learning_rate, plan.steps)
    training = loop.train(
        network,
        improving.LOSSES[plan.loss],
        improving.make_optimizer(plan.optimizer, schedule, plan.weight_decay, plan.clip_norm),
        [part[folds.learned] for part in inputs],
        scale.apply(folds.y[folds.learned]).astype(np.float32),
        weights=folds.trains[folds.learned],
        penalty=partial(improving.l2_penalty, network, plan.l2) if plan.l2 else None,
        steps=plan.steps,
        blocks=plan.pauses,
        batch_size=plan.batch_size,
        rng=for_batches,
        jit=plan.jit,
    )
    team = fitting.Team(name, network, scale, inputs, lookup, schedule, plan.jit)
    fitting.watch(team, training, folds, plan.keep_best, stop, on_pause)
    return team


def check(settings: Settings) -> None:
    command.at_least(settings, 1, "steps", "length", "members", "pauses", "hidden_units")
    command.at_least(settings, 0, "seed", "batch_size", "neighbours", "bins", "curve_size")
    command.at_least(settings, 0, "learning_rate", "weight_decay", "l2", "clip_norm", "target_unit")
    require(settings.neighbours <= 256, "--neighbours is at most 256.")
    require(
        len(settings.activation) in (1, len(settings.hidden_units)),
        "Give one --activation for all layers, or one for each of --hidden-units.",
    )
    known = set(settings.teams) <= set(TEAMS) and len(set(settings.teams)) == len(settings.teams)
    require(settings.teams and known, f"--teams takes some of {', '.join(TEAMS)}, once each.")


if __name__ == "__main__":
    command.run(partial(train, given=command.flags_given()), Settings, __doc__)
