"""What a run records: its settings for config.json, and its scores for metrics.json."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rowfit.model.aim import RMSE, Aim
from rowfit.prepare.dataset import Dataset
from rowfit.support import least_squares
from rowfit.support.lazy import special
from rowfit.support.least_squares import Solution
from rowfit.train import rivals
from rowfit.train.ensemble import Ensemble
from rowfit.train.forecasting import LEAST_RATE
from rowfit.train.outcome import Outcome
from rowfit.train.plans import Plan
from rowfit.train.scoring import CONFIDENCE, HeldOut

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
        "train_score": outcome.fit.train_score,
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
    figures["measure"] = outcome.model.measure
    if series := outcome.series:
        figures |= {
            "series": series.names,
            "spacing": series.spacing.spell(1),
            "season": series.season,
        }
    for name, held in reported(outcome, data).items():
        name = validation if name == "validation" else name
        figures |= {f"{name}_{kind}": value for kind, value in held.figures().items()}
        if held.has_slips:
            clean = held.without_slips.figures()
            figures |= {f"{name}_without_slips_{kind}": value for kind, value in clean.items()}
    if outcome.starts:
        figures["forward_starts"] = outcome.starts
    extremes = [vars(extreme) for extreme in data.extremes]
    return figures | {"target_range": outcome.model.limits, "extremes": extremes}


def reported(outcome: Outcome[Any], data: Dataset) -> dict[str, HeldOut]:
    named = dict(outcome.scores)
    for name, trial in outcome.trials.items():
        # A forward score that nobody asked for is news only if it is clearly worse.
        if name != "forward" or data.request.time_column or trial.is_clearly_worse:
            named[name] = trial.held_out
    return named


@dataclass(frozen=True)
class Baseline:
    """A simpler way to predict, fitted on the training rows. Its scores are by part, or NaN."""

    name: str
    scores: dict[str, float]
    rmse: float  # on the validation rows

    @property
    def score(self) -> float:
        return self.scores["validation"]


def baselines(outcome: Outcome[Any], data: Dataset) -> tuple[dict[str, Baseline], Solution]:
    """The mean, the line and any seasonal rule, on the rows that the model was scored on.

    And least squares on the training rows.
    """
    aim, train = outcome.model.aim, data.split.train
    raw, y, weights = data.raw[train], data.y[train], data.weights[train]
    exact = least_squares.solve(raw, y, weights=weights)
    coefficients = rivals.aimed(aim, exact, raw, y, weights)
    line = rivals.as_line("", coefficients[None], aim, y)
    straight = line.in_target_units(least_squares.predict(coefficients, data.raw))
    factor, shift = aim.correction(straight[train], y, weights)

    parts = {name: held.without_slips.rows for name, held in outcome.scores.items()}
    parts = {name: rows[rows.index >= 0] for name, rows in parts.items()}
    places = {name: rows.index.to_numpy() for name, rows in parts.items()}
    places["train"] = np.flatnonzero(train & ~data.has_slip)

    def scored(name: str, prediction: np.ndarray) -> Baseline:
        def by(aim: Aim, rows: np.ndarray) -> float:
            return aim.score(prediction[rows], data.y[rows], data.weights[rows])

        scores = {part: by(aim, rows) for part, rows in places.items()}
        return Baseline(name, scores, by(RMSE, places["validation"]))

    found = {
        "linear": scored(aim.line_name, factor * straight + shift),
        "mean": scored(
            f"predicting {aim.centre_name}", np.full(len(data.y), aim.centre(y, weights))
        ),
    }
    if outcome.series and "seasonal" in parts["validation"]:
        rule = np.full(len(data.y), np.nan)
        for name, rows in parts.items():
            rule[places[name]] = rows.get("seasonal", np.nan)
        if aim.is_poisson:  # It would pay without end for a count that it called impossible.
            rule = np.maximum(rule, LEAST_RATE * np.average(y, weights=weights))
        elif not aim.is_rmse:  # It gets the shift that the model's own history has had.
            rows = places["validation"]
            rule += aim.correction(rule[rows], data.y[rows], data.weights[rows])[1]
        found["seasonal"] = scored(outcome.series.rule_name, rule)
    return found, exact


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
