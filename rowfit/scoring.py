"""The end of a network's run: its scores beside the baselines, its diagnosis and its pictures."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import diagnosis, findings, least_squares, report
from rowfit.blending import Fit
from rowfit.board import Board
from rowfit.dataset import Dataset
from rowfit.least_squares import Solution, rmse
from rowfit.tables import print_table


def baselines(data: Dataset) -> tuple[dict[str, list[float]], Solution]:
    """Training, validation and test RMSE of two simple models, both fitted on the training rows."""
    raw = data.encoding.unscale(data.x)
    line = least_squares.solve(raw[data.train], data.y[data.train])
    predictions = {
        "least squares": least_squares.predict(line.in_raw_units(), raw),
        "predicting the mean": data.y[data.train].mean(),
    }
    parts = (data.train, data.validation, data.test)
    scores = {name: [rmse((p - data.y)[rows]) for rows in parts] for name, p in predictions.items()}
    return scores, line


def score(fit: Fit, data: Dataset, settings: Any, interrupted: bool) -> dict[str, Any]:
    """Print the score table and the diagnosis, and return what goes into metrics.json."""
    test_rmse = rmse(fit.model.predict_scaled(data.x[data.test]) - data.y[data.test])
    others, line = baselines(data)
    scores = {"network": [fit.train_rmse, fit.validation_rmse, test_rmse], **others}
    linear, mean = (rmses[1] for rmses in others.values())
    if interrupted:
        print(f"Stopped at step {fit.leader.steps[-1]:,}. The best weights so far are kept.")
    blend = ", ".join(f"{name} {weight:.0%}" for name, weight in fit.weights.items() if weight)
    print(f"Trained in {fit.seconds:.1f} s." + f" Blend: {blend}." * (len(fit.weights) > 1))
    header = [f"RMSE of {data.encoding.target}", "training", "validation", "test"]
    print_table(header, [[name, *rmses] for name, rmses in scores.items()])
    found = dict(diagnosis.of_network(fit, settings, mean, linear))
    found |= diagnosis.of_table(data, line)
    findings.show(found)
    return {
        "table": Path(data.settings["data"]).name,
        "target": data.encoding.target,
        "train_rmse": fit.train_rmse,
        "validation_rmse": fit.validation_rmse,
        "test_rmse": test_rmse,
        "mean_baseline_rmse": mean,
        "linear_baseline_rmse": linear,
        "fit_seconds": fit.seconds,
        "blend": fit.weights,
        "interrupted": interrupted,
        "findings": found,
    }


def illustrate(
    run: Path, log: Board, fit: Fit, settings: dict[str, Any], metrics: dict[str, Any]
) -> None:
    """Write report.png, and give TensorBoard the picture, the graph and the HParams."""
    folds, target = fit.folds, metrics["target"]
    log.settings(settings, {name: metrics[name] for name in ("validation_rmse", "test_rmse")})
    log.graph(fit.leader.network.__call__, *(part[:1] for part in fit.leader.inputs))
    rows = np.flatnonzero(folds.is_validation)
    lines = {
        "the mean": metrics["mean_baseline_rmse"],
        "least squares": metrics["linear_baseline_rmse"],
    }
    report.draw(
        run / "report.png",
        f"{metrics['table']}, recipe {settings['recipe']}",
        target,
        partial(report.learning_curves, teams=fit.teams, baselines=lines, target=target),
        folds.y[rows],
        fit.validation,
        report.importance(fit.predict_held_out, folds.x, folds.y, rows, fit.model.encoding),
    )
    log.picture(run / "report.png")
