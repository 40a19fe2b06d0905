"""What a run records: its settings for config.json, and its scores for metrics.json."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rowfit.prepare.dataset import Dataset
from rowfit.support import least_squares
from rowfit.support.lazy import special
from rowfit.support.least_squares import Solution
from rowfit.support.stats import rmse
from rowfit.train.ensemble import Ensemble
from rowfit.train.plans import Plan
from rowfit.train.scoring import CONFIDENCE, HeldOut
from rowfit.train.trials import Outcome

Values = dict[str, Any]


def configuration(plans: Mapping[str, Plan], data: Dataset, typed: Iterable[str] = ()) -> Values:
    """The settings really used. One on which the teams differ is None."""
    of_table = data.request.record()
    each = {
        team: {name: value for name, value in vars(plan).items() if name not in of_table}
        for team, plan in plans.items()
    }
    shared = {
        name: value if all(plan[name] == value for plan in each.values()) else None
        for name, value in next(iter(each.values())).items()
    }
    return of_table | shared | {"plans": each, "typed": list(typed)}


def of_network(outcome: Outcome[Ensemble], data: Dataset, interrupted: bool) -> Values:
    return {
        "test_rmse": np.nan,
        **_of_any(outcome, data, "validation"),
        "train_rmse": outcome.fit.train_rmse,
        "fit_seconds": outcome.seconds,
        "blend": outcome.fit.weights,
        "interrupted": interrupted,
    }


def of_line(
    outcome: Outcome[Any],
    data: Dataset,
    y: np.ndarray,  # what the line was fitted to
    exact: Solution,
    theta: np.ndarray,  # the one that is saved
) -> Values:
    names = [feature.name for feature in data.encoder.features]
    intercept, *slopes = exact.in_raw_units(theta)
    figures = {"theta": theta, "intercept": intercept}
    figures["coefficients"] = dict(zip(names, slopes, strict=True))
    for kind, (of_intercept, *of_slopes) in inference(exact, data.raw, y).items():
        figures[f"intercept_{kind}"] = of_intercept
        figures[f"{kind}s"] = dict(zip(names, of_slopes, strict=True))
    figures |= {"cost": exact.cost(theta), "r_squared": exact.r_squared(theta)}
    return _of_any(outcome, data, "leave_one_out") | figures


def _of_any(outcome: Outcome[Any], data: Dataset, validation: str) -> Values:
    """Each set of held-out rows gives NAME_rmse, NAME_mae and so on."""
    figures: Values = {"table": data.request.table_name, "target": data.encoder.target}
    for name, held in reported(outcome, data).items():
        name = validation if name == "validation" else name
        figures |= {f"{name}_{kind}": value for kind, value in held.figures().items()}
        if held.has_slips:
            clean = held.without_slips.figures()
            figures |= {f"{name}_without_slips_{kind}": value for kind, value in clean.items()}
    extremes = [vars(extreme) for extreme in data.extremes]
    return figures | {"target_range": outcome.model.limits, "extremes": extremes}


def reported(outcome: Outcome[Any], data: Dataset) -> dict[str, HeldOut]:
    named = dict(outcome.scores)
    for name, trial in outcome.trials.items():
        # A forward score that nobody asked for is news only if it is clearly worse.
        if name != "forward" or data.request.time_column or trial.is_clearly_worse:
            named[name] = trial.held_out
    return named


def baselines(data: Dataset) -> tuple[dict[str, list[float]], Solution]:
    """Training, validation and test RMSE of two simple models, both fitted on the training rows."""
    split = data.split
    line = least_squares.solve(data.raw[split.train], data.y[split.train])
    errors = {
        "least squares": least_squares.predict(line.in_raw_units(), data.raw) - data.y,
        "predicting the mean": data.y[split.train].mean() - data.y,
    }
    parts = [rows & ~data.has_slip for rows in (split.train, split.validation, split.test)]
    return {name: [rmse(own[rows]) for rows in parts] for name, own in errors.items()}, line


def inference(exact: Solution, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """How sure the intercept is, and then each slope. NaN where the theory doesn't hold."""
    estimates = exact.in_raw_units()
    errors = exact.standard_errors()
    # A penalty pulls the estimates towards 0, so then t has no known distribution.
    usable = np.full_like(errors, np.nan) if exact.ridge else errors
    freedom = exact.rows - 1 - len(exact.singular)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimates / usable
    half = special.stdtrit(freedom, (1 + CONFIDENCE) / 2) * usable
    return {
        "standard_error": errors,
        "t_value": t,
        "p_value": 2 * special.stdtr(freedom, -np.abs(t)),
        "confidence_interval": np.column_stack([estimates - half, estimates + half]),
        "robust_standard_error": np.where(np.isnan(errors), np.nan, exact.robust_errors(x, y)),
    }
