"""What a linear run says: its coefficients, its diagnosis and its pictures."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import runs
from rowfit.explain import diagnosis, findings, handover, markup, plots, report, scores
from rowfit.explain.board import Board
from rowfit.explain.printing import optional, print_table, say
from rowfit.explain.scores import Values
from rowfit.least_squares import Solution
from rowfit.linear import LinearFit, as_fitted
from rowfit.prepare.dataset import Dataset
from rowfit.text import number
from rowfit.trials import Outcome


def print_coefficients(exact: Solution, metrics: Values, log_target: bool) -> None:
    labels = ["(intercept)", *metrics["coefficients"]]
    raw, doubt = exact.in_raw_units(metrics["theta"]), exact.standard_errors()
    figures = np.column_stack([metrics["descent_theta"], exact.theta, raw, doubt])
    rows = [[label, *(number(v, 8) for v in figures[j])] for j, label in enumerate(labels)]
    print_table(["", "θ by descent", "exact θ", "in raw units", "standard error"], rows, end="")
    print_table(*_inference_table(metrics))
    say(f"R² {metrics['r_squared']:.6f}. {_caveats(exact, metrics, log_target)}")


def _inference_table(metrics: Values) -> tuple[list[str], list[list[Any]]]:
    kinds = "t_value", "p_value", "confidence_interval", "robust_standard_error"
    figures = [("(intercept)", metrics["intercept"], [metrics[f"intercept_{k}"] for k in kinds])]
    for name, slope in metrics["coefficients"].items():
        figures.append((name, slope, [metrics[f"{kind}s"][name] for kind in kinds]))
    rows = []
    for name, slope, (t, p, (low, high), robust) in figures:
        interval = "-" if np.isnan(low) else f"{number(low)} to {number(high)}"
        chance = "<0.0001" if p < 1e-4 else number(p, 2)
        rows.append([name, slope, number(t, 3), chance, interval, robust])
    return ["", "coefficient", "t", "p", "95% interval", "robust error (HC3)"], rows


def _caveats(exact: Solution, metrics: Values, log_target: bool) -> str:
    of_log = (
        f"The coefficients, R² and cost are of the log of {metrics['target']}, so 0.01 is about "
        "1%. The scores and predictions are in its own units. "
    )
    penalized = "With --l2 the coefficients are shrunk, so they get no t, p or interval."
    return (of_log * log_target + penalized * bool(exact.ridge)).strip()


def explain(
    run: Path,
    log: Board,
    outcome: Outcome[LinearFit],
    data: Dataset,
    exact: Solution,
    costs: np.ndarray,
    config: Values,
    metrics: Values,
) -> None:
    """The model is saved by now, so nothing here can cost it."""
    held_out, log_target = outcome.fit.held_out, config["log_target"]
    mean = data.y.std() * exact.rows / (exact.rows - 1)  # its leave-one-out RMSE
    with optional("the diagnosis"):
        scores.print_held_out(outcome, data, "leave-one-out")
        descent = metrics["descent_theta"], len(costs)
        found = dict(diagnosis.of_line(data, exact, *descent, held_out.rmse, mean))
        found |= diagnosis.of_outcome(outcome, data)
        found |= diagnosis.of_table(data, exact)
        findings.show(found)
        metrics["findings"] = found
        runs.write_metrics(run, metrics)
    target = "log " * log_target + data.encoder.target
    levels = {
        "the mean": as_fitted(data, log_target).y.var(),
        "exact solution": exact.cost(exact.theta),
    }
    curve = partial(report.cost_curve, costs=costs, baselines=levels, target=target)
    with optional("cost.png"), plots.style():
        figure = plots.figure(7, 4.5, layout="constrained")
        curve(figure.subplots())
        plots.save(figure, run / "cost.png")
    coefficients = [
        markup.heading("The coefficients"),
        markup.paragraph(
            f"Each is the change in {target} for one more unit of its column, with the others held "
            "fixed. A small p means that chance alone would rarely give one so far from 0. "
            + _caveats(exact, metrics, log_target)
        ),
        markup.table(*_inference_table(metrics)),
    ]
    subject = handover.Subject(
        f"{metrics['table']}, linear regression",
        "leave-one-out",
        {"always the mean": mean},
        curve,
        lambda x, _: outcome.model.predict_scaled(x),
        data.x,
        data.y,
        np.arange(len(data.y)),
        coefficients,
    )
    handover.write(run, log, outcome, data, metrics, subject)


def log_settings(log: Board, config: Values, metrics: Values) -> None:
    """Under the names that a network's settings have, so that HParams compares the two."""
    row = {name: config[name] for name in ("learning_rate", "l2", "seed")}
    row |= {"recipe": "linear", "optimizer": "sgd", "loss": "mse", "steps": config["epochs"]}
    with optional("logging to TensorBoard"):
        log.columns()
        figures = {name: metrics[name] for name in ("cost", "leave_one_out_rmse")}
        log.settings(row | {"data": metrics["table"]}, figures)
