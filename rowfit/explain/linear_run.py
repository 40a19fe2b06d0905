"""What a linear run says: its coefficients, its diagnosis and its pictures."""

from functools import partial
from pathlib import Path

import numpy as np

from rowfit import runs
from rowfit.explain import diagnosis, findings, plots, report, scores
from rowfit.explain.board import Board
from rowfit.explain.importance import importance
from rowfit.explain.printing import optional, print_table
from rowfit.explain.scores import Values
from rowfit.learn.least_squares import Solution
from rowfit.linear import LinearFit
from rowfit.prepare.dataset import Dataset
from rowfit.text import number
from rowfit.trials import Outcome


def print_coefficients(exact: Solution, metrics: Values) -> None:
    labels = ["(intercept)", *metrics["coefficients"]]
    raw, doubt = exact.in_raw_units(metrics["theta"]), exact.standard_errors()
    figures = np.column_stack([metrics["descent_theta"], exact.theta, raw, doubt])
    rows = [[label, *(number(v, 8) for v in figures[j])] for j, label in enumerate(labels)]
    print_table(["", "θ by descent", "exact θ", "in raw units", "standard error"], rows)
    score = number(metrics["leave_one_out_rmse"], 6)
    print(f"R² {metrics['r_squared']:.6f}, leave-one-out RMSE {score}.")


def explain(
    run: Path,
    log: Board,
    outcome: Outcome[LinearFit],
    data: Dataset,
    exact: Solution,
    costs: np.ndarray,
    metrics: Values,
) -> None:
    """The model is saved by now, so nothing here can cost it."""
    model, held_out = outcome.model, outcome.fit.held_out
    with optional("the diagnosis"):
        scores.print_held_out(outcome, data, "leave-one-out")
        found = dict(
            diagnosis.of_line(data, exact, metrics["descent_theta"], held_out.errors, len(costs))
        )
        found |= diagnosis.of_outcome(outcome, data)
        found |= diagnosis.of_table(data, exact)
        findings.show(found)
        runs.write_metrics(run, metrics | {"findings": found})
    target = data.encoder.target
    baselines = {"the mean": data.y.var(), "exact solution": exact.cost(exact.theta)}
    curve = partial(report.cost_curve, costs=costs, baselines=baselines, target=target)
    with optional("cost.png"):
        figure = plots.figure(7, 4.5, layout="constrained")
        curve(figure.subplots())
        plots.save(figure, run / "cost.png")
    with optional("report.png"):
        rows, title = np.arange(len(data.y)), f"{metrics['table']}, linear regression"
        rises = importance(lambda x, _: model.predict_scaled(x), data.x, data.y, rows, data.encoder)
        report.draw(run / "report.png", title, target, curve, data.y, held_out.prediction, rises)
        log.picture(run / "report.png")


def log_settings(log: Board, config: Values, metrics: Values) -> None:
    """Under the names that a network's settings have, so that HParams compares the two."""
    row = {name: config[name] for name in ("learning_rate", "l2", "seed")}
    row |= {"recipe": "linear", "optimizer": "sgd", "loss": "mse", "steps": config["epochs"]}
    with optional("logging to TensorBoard"):
        log.columns()
        scores = {name: metrics[name] for name in ("cost", "leave_one_out_rmse")}
        log.settings(row | {"data": metrics["table"]}, scores)
