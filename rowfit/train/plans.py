"""Filling in the AUTOs. What was typed comes first, then the recipe, the team, the defaults, and
last the table's size."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from rowfit.errors import require
from rowfit.model.aim import Aim
from rowfit.prepare.dataset import Dataset
from rowfit.support.settings import AUTO, at_least, fill, one_of
from rowfit.train import aiming, nearness

Plan = Any  # train_dnn.Settings for one team, with no AUTO left among a network's settings
Values = Mapping[str, Any]

SHORT, LONG, LARGE = 10_000, 60_000, 100_000  # rows
WORTH_COMPILING = 1200  # steps
TRIAL_PAUSES = 4
# The teams share their rows, folds and blend, so these belong to a whole run.
SHARED = ("members", "standardize", "least_squares", "history", "quantile")


class Plans(dict[str, Plan]):
    """Each team's plan by its name, and what they aim at together."""

    def __init__(self, plans: Mapping[str, Plan], aim: Aim) -> None:
        super().__init__(plans)
        self.aim = aim


def for_teams(
    typed: Any,
    recipe: Values,
    teams: Mapping[str, Values],
    defaults: Values,
    data: Dataset,
    parts: Any,  # improving.py
) -> Plans:
    check_rows(data)
    run = fill(typed, recipe, defaults)
    one_of(run, teams=teams)
    require(0 < len(run.teams) == len(set(run.teams)), "--teams names each team once.")
    plans = {}
    for name in run.teams:
        misplaced = teams[name].keys() & {*vars(data.request), "recipe", "teams", "name", "out"}
        require(not misplaced, f"Team {name!r} can't have its own {', '.join(sorted(misplaced))}.")
        plans[name] = _with_quantile_loss(fill(typed, recipe, teams[name], defaults), typed)
        check(plans[name])
        one_of(plans[name], **parts.MENUS)

    layers = {len(plan.hidden_units) for plan in plans.values()}
    require(
        typed.activation is AUTO or len(typed.activation) in (1, *layers),
        "Give one --activation for all layers, or one for each of --hidden-units.",
    )
    plans = {name: _with_each_activation(plan) for name, plan in _by_size(plans, data).items()}
    _check_agreement(list(plans.values()))
    return Plans(plans, aiming.aim_of(plans, fill(typed, recipe).loss, data, parts))


def for_trial(plans: Plans, best: str) -> Plans:
    """The best team will do, and briefly: what a trial finds is no matter of the last few steps."""
    plan = plans[best]
    if plan.patience:  # Then its length was not typed.
        steps = max(1, plan.steps // 2)
        jit = plan.jit and steps >= WORTH_COMPILING
        plan = replace(plan, steps=steps, rounds=1, pauses=TRIAL_PAUSES, jit=jit)
    return Plans({best: plan}, plans.aim)


def _with_quantile_loss(plan: Plan, typed: Any) -> Plan:
    """A quantile brings its loss, unless another was typed."""
    if plan.quantile is AUTO or typed.loss in (AUTO, "quantile"):
        return replace(plan, loss="quantile") if plan.quantile else plan
    require(typed.quantile is AUTO, "--quantile has a loss of its own, so leave --loss out.")
    return replace(plan, quantile=AUTO)


def _by_size(plans: dict[str, Plan], data: Dataset) -> dict[str, Plan]:
    rows = int((~data.split.test).sum())

    @cache
    def neighbours_help() -> bool:  # Searching a long table must be worth it.
        return rows < LONG or nearness.would_help(data)

    def sized(plan: Plan) -> Plan:
        steps = plan.length * max(rows, 250) ** 0.5  # longer on more rows, but not in proportion
        steps *= min(1, LARGE / rows) ** 0.25  # On a large table, further steps gain very little.
        is_open_ended = plan.steps is AUTO
        wants_neighbours = plan.neighbours is AUTO and plan.most_neighbours
        values = {
            "steps": int(steps),
            "rounds": 2 if is_open_ended and rows < SHORT else 1,  # On more rows, one is enough.
            "patience": 0.25 if is_open_ended and plan.keep_best else 0.0,
            "batch_size": 128 if rows < 2000 else 256 if rows < LARGE else 512,
            "weight_decay": round(plan.shrinkage / rows**0.7, 4),  # Small tables need more.
            "members": 5 if rows < LARGE else 1,
            "neighbours": plan.most_neighbours if wants_neighbours and neighbours_help() else 0,
            "jit": (plan.steps or steps) >= WORTH_COMPILING,
        }
        return fill(plan, values)

    return {name: sized(plan) for name, plan in plans.items()}


def _with_each_activation(plan: Plan) -> Plan:
    """There is one for each layer, and the last that is given serves any further ones."""
    layers = len(plan.hidden_units)
    return replace(plan, activation=(plan.activation + plan.activation[-1:] * layers)[:layers])


def check(settings: Any) -> None:
    """Refuse values that make no sense. An AUTO passes."""
    at_least(settings, 1, "steps", "length", "rounds", "members", "pauses", "hidden_units")
    at_least(settings, 0, "seed", "batch_size", "bins", "curve_size", "target_unit", "patience")
    at_least(settings, 0, "learning_rate", "weight_decay", "shrinkage", "l2", "clip_norm")
    is_a_share = settings.quantile is AUTO or 0 < settings.quantile < 1
    require(is_a_share, "--quantile lies between 0 and 1, such as 0.9.")
    require(0 <= (settings.dropout or 0) < 1, "--dropout is a share, from 0 to below 1.")
    for count in (settings.neighbours, settings.most_neighbours):
        require(0 <= (count or 0) <= 256, "--neighbours is from 0 to 256.")


def check_rows(data: Dataset) -> None:
    train = data.split.train.sum()
    validation = data.split.validation.sum()
    require(
        train >= 5 and validation >= 2,
        f"A network needs at least 5 training and 2 validation rows, and this split leaves "
        f"{train} and {validation}: too few. Try train_linear.py, or another --validation-size.",
    )


def _check_agreement(plans: list[Plan]) -> None:
    for name in SHARED:
        require(
            len({getattr(plan, name) for plan in plans}) == 1,
            f"The teams differ in {name}, which belongs to the whole run. Take it out of TEAMS, "
            "and put it in the recipe or in DEFAULTS.",
        )
    counts = {plan.neighbours for plan in plans} - {0}
    require(len(counts) <= 1, "Teams with neighbours need the same number of them.")
