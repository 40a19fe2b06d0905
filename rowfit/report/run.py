"""What a run says once its model is saved: on the terminal, in TensorBoard, and in its folder.

Nothing here can cost the model, so a failure is only a warning.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import runs
from rowfit.explain import diagnosis, importance, scores, weaknesses
from rowfit.explain.scores import Values
from rowfit.prepare.dataset import Dataset
from rowfit.report import figures, page, plots, summary
from rowfit.report.board import SCORES, Board
from rowfit.report.terminal import optional, say
from rowfit.support import files
from rowfit.support.least_squares import Solution
from rowfit.support.text import words
from rowfit.table.writing import write_csv
from rowfit.train.ensemble import Ensemble
from rowfit.train.line import fitted_target
from rowfit.train.trials import Outcome


@dataclass(frozen=True)
class Finished:
    """A run whose model is saved."""

    folder: Path
    log: Board
    data: Dataset
    outcome: Outcome[Any]
    config: Values
    metrics: Values

    def record(self, **more: Any) -> None:
        self.metrics.update(more)
        runs.write_metrics(self.folder, self.metrics)


def of_network(run: Finished) -> None:
    fit, data = run.outcome.fit, run.data
    rivals = {"always the mean": data.y.std()}
    with optional("the diagnosis"):
        baselines, exact = scores.baselines(data)
        line, mean = (own[1] for own in baselines.values())  # on the validation rows
        rivals = {"always the mean": mean, "a straight line": line}
        summary.print_training(run.outcome, data, baselines, run.metrics["interrupted"])
        summary.print_held_out(run.outcome, data, "validation")
        found = diagnosis.of_network(run.outcome, data, exact, mean, line)
        summary.print_findings(found)
        run.record(mean_baseline_rmse=mean, linear_baseline_rmse=line, findings=found)
    with optional("logging to TensorBoard"):
        _log_network(run, fit)
    curves = partial(figures.learning_curves, fit.histories, rivals, data.encoder.target)
    _write_files(run, f"recipe {run.config['recipe']}", "validation", rivals, curves)
    if runs.needs_tensorflow(run.folder):
        say(runs.export_note(run.folder))


def _log_network(run: Finished, fit: Ensemble) -> None:
    last = max(history.steps[-1] for history in fit.histories)
    run.log.scalars({"rmse": fit.train_rmse}, last, "train")
    run.log.scalars({"rmse": run.metrics["validation_rmse"]}, last, "validation")

    row = {}
    for name in run.config.keys() - {"plans", "out", "typed"}:
        each = (plan.get(name, run.config[name]) for plan in run.config["plans"].values())
        values = list(dict.fromkeys(summary.briefly(name, value) for value in each))
        row[name] = values[0] if len(values) == 1 else " / ".join(map(words, values))
    row |= {"steps": last, "data": run.metrics["table"]}
    run.log.columns()
    run.log.settings(row, {name: run.metrics[name] for name in SCORES if name in run.metrics})
    run.log.graph(fit.leader.network.__call__, *fit.leader.network.first_rows)


def of_line(run: Finished, exact: Solution, costs: np.ndarray) -> None:
    data, config, metrics = run.data, run.config, run.metrics
    mean = data.y.std() * exact.rows / (exact.rows - 1)  # its leave-one-out RMSE
    with optional("the diagnosis"):
        summary.print_held_out(run.outcome, data, "leave-one-out")
        descended = metrics["descent_theta"]
        found = diagnosis.of_line(run.outcome, data, exact, descended, len(costs), mean)
        summary.print_findings(found)
        run.record(findings=found)

    target = f"log {data.encoder.target}" if config["log_target"] else data.encoder.target
    levels = {"the mean": fitted_target(data, config["log_target"]).var()}
    levels["exact solution"] = exact.cost(exact.theta)
    curve = partial(figures.cost_curve, costs, levels, target)
    with optional("cost.png"), plots.style():
        figure = plots.figure(7, 4.5, layout="constrained")
        curve(figure.subplots())
        plots.save(figure, run.folder / "cost.png")
    more = page.coefficients(metrics, target, summary.caveats(exact, metrics, config["log_target"]))
    _write_files(run, "linear regression", "leave-one-out", {"always the mean": mean}, curve, more)

    # Under the names that a network's settings have, so that HParams compares the two.
    row = {name: config[name] for name in ("learning_rate", "l2", "seed")}
    row |= {"recipe": "linear", "optimizer": "sgd", "loss": "mse", "steps": config["epochs"]}
    row |= {"data": metrics["table"]}
    with optional("logging to TensorBoard"):
        run.log.columns()
        run.log.settings(row, {name: metrics[name] for name in ("cost", "leave_one_out_rmse")})


def _write_files(
    run: Finished,
    title: str,
    validation: str,  # what the run calls its held-out rows
    rivals: dict[str, float],  # simpler ways to predict, with their RMSE on those rows
    draw_curves: Callable[[Any], None],
    more: Sequence[str] = (),  # sections that only this kind of run has
) -> None:
    """report.png, held_out.csv and report.html"""
    data, outcome = run.data, run.outcome
    encoder, out_of_fold = outcome.fit.model.encoder, outcome.fit.out_of_fold
    with optional("report.png"):
        run.record(importance=importance.importance(encoder, out_of_fold))
        title = f"{run.metrics['table']}, {title}"
        scored = outcome.scores["validation"].without_slips
        figure = figures.overview(
            title, encoder.target, draw_curves, scored, run.metrics["importance"]
        )
        plots.save(figure, run.folder / "report.png")
        run.log.picture(run.folder / "report.png")
    with optional("report.html"):
        held = weaknesses.held_out_rows(outcome, data, validation)
        with files.whole(run.folder / "held_out.csv") as scratch:
            write_csv(scratch, dict(held.drop(columns=["has_slip", "cluster"]).items()))
        effects = importance.effects(encoder, out_of_fold, run.metrics["importance"])
        report = page.Report(
            run.folder, data, outcome, validation, run.metrics, rivals, held, effects
        )
        page.write(report, more)
        print(f"The report is {run.folder / 'report.html'}")
