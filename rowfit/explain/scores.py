"""What a run records: its settings for config.json, and its scores for metrics.json."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rowfit.explain.printing import print_table
from rowfit.learn import inference
from rowfit.learn.held_out import HeldOut
from rowfit.least_squares import Solution
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.request import NAMES
from rowfit.text import number
from rowfit.trials import Outcome

if TYPE_CHECKING:
    from rowfit.assembly import Fit

Values = dict[str, Any]
WITHOUT_SLIPS = "_without_slips"


def configuration(plans: Mapping[str, object], data: Dataset, typed: Iterable[str] = ()) -> Values:
    """The settings really used. One on which the teams differ is None."""
    each = {
        team: {name: value for name, value in vars(plan).items() if name not in NAMES}
        for team, plan in plans.items()
    }
    first = next(iter(each.values()))
    shared = {
        k: v if all(plan[k] == v for plan in each.values()) else None for k, v in first.items()
    }
    return data.request.record() | shared | {"plans": each, "typed": list(typed)}


def of_network(outcome: Outcome["Fit"], data: Dataset, interrupted: bool) -> Values:
    return {
        "test_rmse": np.nan,
        **_of_any(outcome, data, "validation"),
        "train_rmse": outcome.fit.train_rmse,
        "fit_seconds": outcome.seconds,
        "blend": outcome.fit.weights,
        "interrupted": interrupted,
    }


def of_line(
    outcome: Outcome[Any], data: Dataset, exact: Solution, theta: np.ndarray, descended: np.ndarray
) -> Values:
    """`theta` is the one that is saved."""
    names = [feature.name for feature in data.encoder.features]
    raw, doubts = exact.in_raw_units(theta), {}
    for kind, values in inference.figures(exact, data.x, data.y).items():
        doubts[f"intercept_{kind}"] = values[0]
        doubts[f"{kind}s"] = dict(zip(names, values[1:], strict=True))
    return {
        **_of_any(outcome, data, "leave_one_out"),
        "theta": theta,
        "descent_theta": descended,
        "intercept": raw[0],
        "coefficients": dict(zip(names, raw[1:], strict=True)),
        **doubts,
        "cost": exact.cost(theta),
        "r_squared": exact.r_squared(theta),
    }


def _of_any(outcome: Outcome[Any], data: Dataset, validation: str) -> Values:
    """Each set of held-out rows gives NAME_rmse, NAME_mae and so on."""
    parts = _parts(outcome, data, validation)
    figures = {f"{name}_{k}": v for name, rows in parts.items() for k, v in rows.figures().items()}
    about = {"table": data.request.table_name, "target": data.encoder.target}
    extremes = [vars(extreme) for extreme in data.extremes]
    return about | figures | {"target_range": outcome.model.limits, "extremes": extremes}


def _parts(outcome: Outcome[Any], data: Dataset, validation: str) -> dict[str, HeldOut]:
    """Rows are scored as they were given. Where some are slips, also without those."""
    named = dict(outcome.scores)
    for name, trial in outcome.trials.items():
        # A forward score that nobody asked for is news only if it is clearly worse.
        if name != "forward" or data.request.time_column or trial.is_clearly_worse:
            named[name] = trial.rows
    parts = {}
    for name, rows in named.items():
        label = validation if name == "validation" else name
        parts[label] = outcome.as_given(name, rows)
        if name in outcome.slips:
            parts[label + WITHOUT_SLIPS] = rows
    return parts


def print_held_out(outcome: Outcome[Any], data: Dataset, validation: str = "validation") -> None:
    """Every held-out score with its doubt, and what was done about the target's range."""
    print_table(*held_out_table(outcome, data, validation))
    for remark in remarks(outcome):
        print(f"{remark}\n")


def held_out_table(
    outcome: Outcome[Any], data: Dataset, validation: str
) -> tuple[list[str], list[list[Any]]]:
    rows = []
    for name, held_out in _parts(outcome, data, validation).items():
        if trial := outcome.trials.get(name):
            name = f"{'forward in' if name == 'forward' else 'new'} {trial.column}"
        if name.endswith(WITHOUT_SLIPS):
            name = "  without slips"
        figures: Values = held_out.figures()
        doubt = " to ".join(number(end, 3) for end in figures["rmse_range"])
        explained = "-" if np.isnan(figures["r_squared"]) else f"{figures['r_squared']:.3f}"
        sizes = figures["rmse"], doubt, figures["mae"], explained, number(figures["bias"], 3)
        rows.append([name, f"{figures['rows']:,}", *sizes])
    return ["held out", "rows", "RMSE", "95% range", "MAE", "R²", "bias"], rows


def remarks(outcome: Outcome[Any]) -> Iterator[str]:
    if outcome.refitted:
        yield "These scores look forward in time. The saved model was then fitted on all rows."
    limits = zip(("below", "above"), outcome.model.limits, strict=True)
    if sides := [f"{word} {limit:,g}" for word, limit in limits if limit is not None]:
        yield f"No prediction or bound goes {' or '.join(sides)}; --target-range changes that."
    if any(outcome.model.guessed):
        yield "That is a guess: a row that would cross it gets a caution, and its interval does."
