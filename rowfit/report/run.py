"""A run as its user sees it: on the terminal, in TensorBoard, and in its folder.

Once the model is saved, nothing here can cost it, so a failure is only a warning.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rowfit import runs
from rowfit.explain import diagnosis, importance, scores, weaknesses
from rowfit.explain.scores import Values
from rowfit.prepare.dataset import Dataset
from rowfit.report import board, figures, page, plots, summary
from rowfit.report.board import SCORES, Board
from rowfit.report.terminal import optional, say, wrapped
from rowfit.runs import changes
from rowfit.support import files, watch
from rowfit.support.least_squares import Solution
from rowfit.support.text import words
from rowfit.table.writing import write_csv
from rowfit.train.ensemble import Ensemble
from rowfit.train.line import fitted_target
from rowfit.train.trials import Outcome


@dataclass(frozen=True)
class Started:
    """A run that has its folder."""

    folder: Path
    log: Board
    data: Dataset
    config: Values
    last: runs.Run | None  # the one before, on this table


@dataclass(frozen=True)
class Finished(Started):
    """A run whose model is saved."""

    outcome: Outcome[Any]
    metrics: Values

    def record(self, **more: Any) -> None:
        self.metrics.update(more)
        runs.write_metrics(self.folder, self.metrics)


def start(kind: str, config: Values, data: Dataset, script: str) -> Started:
    """Make the run's folder, and name it for what was changed."""
    names = ["normalize.py", Path(script).name]
    if "plans" in config:
        names.append("improving.py")
    config = config | {"code": changes.of_code(*(Path(script).with_name(name) for name in names))}
    last = changes.last_like(config, config["out"])
    folder = runs.create(config["out"] / "runs", f"{kind}_{changes.label(last, config)}", config)
    return Started(folder, Board(folder), data, config, last)


def save(run: Started, outcome: Outcome[Any], metrics: Values) -> Finished:
    runs.finish(run.folder, outcome.model, metrics)
    return Finished(**vars(run), outcome=outcome, metrics=metrics)


def of_network(run: Finished) -> None:
    fit, data = run.outcome.fit, run.data
    last_step = max(history.steps[-1] for history in fit.histories)
    with optional("logging to TensorBoard"):
        run.log.scalars({"rmse": fit.train_rmse}, last_step, "train")
        run.log.scalars({"rmse": run.metrics["validation_rmse"]}, last_step, "validation")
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
    if runs.needs_tensorflow(run.folder):
        say(runs.export_note(run.folder))
    steps = {"logging to TensorBoard": partial(_log_network, run, fit, last_step)}
    curves = partial(figures.learning_curves, fit.histories, rivals, data.encoder.target)
    _end(run, f"recipe {run.config['recipe']}", "validation", rivals, curves, steps)


def _log_network(run: Finished, fit: Ensemble, last_step: int) -> None:
    row = {}
    for name in run.config.keys() - {"plans", "out", "typed", "code", "watch"}:
        each = (plan.get(name, run.config[name]) for plan in run.config["plans"].values())
        values = list(dict.fromkeys(summary.briefly(name, value) for value in each))
        row[name] = values[0] if len(values) == 1 else " / ".join(map(words, values))
    row |= {"steps": last_step, "data": run.metrics["table"]}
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
    steps: dict[str, watch.Step] = {
        "cost.png": lambda: plots.save(figures.alone(curve), run.folder / "cost.png"),
        "logging to TensorBoard": partial(_log_line, run),
    }
    more = page.coefficients(metrics, target, summary.caveats(exact, metrics, config["log_target"]))
    _end(run, "linear regression", "leave-one-out", {"always the mean": mean}, curve, steps, more)


def _log_line(run: Finished) -> None:
    """Under the names that a network's settings have, so that HParams compares the two."""
    row = {name: run.config[name] for name in ("learning_rate", "l2", "seed")}
    row |= {"recipe": "linear", "optimizer": "sgd", "loss": "mse", "steps": run.config["epochs"]}
    row |= {"data": run.metrics["table"]}
    run.log.columns()
    run.log.settings(row, {name: run.metrics[name] for name in ("cost", "leave_one_out_rmse")})


def _end(
    run: Finished,
    title: str,
    validation: str,  # what the run calls its held-out rows
    rivals: dict[str, float],  # simpler ways to predict, with their RMSE on those rows
    draw_curves: Callable[[Any], None],
    steps: Mapping[str, watch.Step],  # what else is to be written
    more: Sequence[str] = (),  # sections that only this kind of run has
) -> None:
    """Write held_out.csv, report.png and report.html, and say what changed."""
    data, outcome, metrics = run.data, run.outcome, run.metrics
    encoder = outcome.fit.model.encoder
    out_of_fold = outcome.fit.out_of_fold
    held = weaknesses.held_out_rows(outcome, data, validation)

    def draw() -> None:
        rises = importance.importance(encoder, out_of_fold)
        run.record(importance=rises)
        scored = outcome.scores["validation"].without_slips
        heading = f"{metrics['table']}, {title}"
        figure = figures.overview(heading, encoder.target, draw_curves, scored, rises)
        plots.save(figure, run.folder / "report.png")
        run.log.picture(run.folder / "report.png")

    def write_page() -> None:
        effects = importance.effects(encoder, out_of_fold, metrics["importance"])
        report = page.Report(run.folder, data, outcome, validation, metrics, rivals, held, effects)
        page.write(report, more)
        print(f"The report is {run.folder / 'report.html'}")

    change = ""
    with optional("held_out.csv"):
        _write_held_out(held, run.folder / "held_out.csv")
        change = summary.what_changed(runs.Run.at(run.folder), run.last, validation)
    steps = {**steps, "report.png": draw, "report.html": write_page}
    watch.when_idle([optional(what)(step) for what, step in steps.items()])
    watch.tell(change)  # only now, so that a Ctrl-C upon this line finds the report waiting
    known = run.last.metrics.get("findings", {}) if run.last else {}
    for kind, sentence in metrics.get("findings", {}).items():
        if kind not in known:
            watch.tell(wrapped(f"- {sentence}"))
    print(f"Saved {run.folder}. {board.invitation(run.folder.parent)}")
    print(change)


def _write_held_out(held: pd.DataFrame, path: Path) -> None:
    columns = {
        name: held[name] for name in ("line", "target", "prediction", "lower", "upper", "part")
    }
    if held.has_slip.any():
        columns["has_slip"] = held.has_slip.astype(int)
    if held.duplicated(["part", "cluster"]).any():
        columns["cluster"] = held.cluster
    with files.whole(path) as scratch:
        write_csv(scratch, columns)
