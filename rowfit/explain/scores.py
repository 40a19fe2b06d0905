"""What a run records: its settings for config.json, and its scores for metrics.json."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rowfit.learn.least_squares import Solution, rmse
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.request import NAMES

if TYPE_CHECKING:
    from rowfit.assembly import Fit

Values = dict[str, Any]


def configuration(plans: Mapping[str, object], data: Dataset) -> Values:
    """The settings really used. One on which the teams differ is None."""
    each = {
        team: {name: value for name, value in vars(plan).items() if name not in NAMES}
        for team, plan in plans.items()
    }
    first = next(iter(each.values()))
    shared = {
        k: v if all(plan[k] == v for plan in each.values()) else None for k, v in first.items()
    }
    return data.request.record() | shared | {"plans": each}


def of_network(fit: "Fit", data: Dataset, interrupted: bool) -> Values:
    test = data.split.test
    return {
        "table": data.request.table_name,
        "target": data.encoder.target,
        "train_rmse": fit.train_rmse,
        "validation_rmse": fit.validation_rmse,
        "test_rmse": rmse(fit.model.predict_scaled(data.x[test]) - data.y[test]),
        "fit_seconds": fit.seconds,
        "blend": fit.weights,
        "interrupted": interrupted,
    }


def of_line(
    data: Dataset, exact: Solution, theta: np.ndarray, descended: np.ndarray, errors: np.ndarray
) -> Values:
    """`theta` is the one that is saved."""
    names = [feature.name for feature in data.encoder.features]
    raw, doubt = exact.in_raw_units(theta), exact.standard_errors()
    return {
        "table": data.request.table_name,
        "target": data.encoder.target,
        "theta": theta,
        "descent_theta": descended,
        "intercept": raw[0],
        "coefficients": dict(zip(names, raw[1:], strict=True)),
        "intercept_standard_error": doubt[0],
        "standard_errors": dict(zip(names, doubt[1:], strict=True)),
        "cost": exact.cost(theta),
        "r_squared": exact.r_squared(theta),
        "leave_one_out_rmse": rmse(errors),
    }
