"""A run as its user sees it: on the terminal, in TensorBoard, and in its folder.

Once the model is saved, nothing here can cost it, so a failure is only a warning.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import runs
from rowfit.explain import diagnosis
from rowfit.explain.scores import Values
from rowfit.prepare.dataset import Dataset
from rowfit.report import board, documents, figures, page, plots, summary
from rowfit.report.board import SCORES, Board
from rowfit.report.documents import Documents, Saved
from rowfit.report.terminal import optional, say, wrapped
from rowfit.runs import changes
from rowfit.support import watch
from rowfit.support.least_squares import Solution
from rowfit.support.stats import sigma
from rowfit.train.ensemble import Ensemble
from rowfit.train.line import fitted_target
from rowfit.train.outcome import Outcome


@dataclass(frozen=True)
class Started:
    """A run that has its folder."""

    folder: Path
    log: Board
    data: Dataset
    config: Values
    last: runs.Run | None  # the one before, on this table


@dataclass(frozen=True)
class Finished(Started, Saved):
    """And whose model is saved."""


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
        held = run.outcome.scores["validation"]
        for tag, aim in board.curve_tags(held.aim).items():
            fitted = fit.train_rmse if aim.is_rmse else fit.train_score
            run.log.scalars({tag: fitted}, last_step, "train")
            run.log.scalars({tag: held.by(aim)}, last_step, "validation")
    baselines = {}
    with optional("the diagnosis"):
        baselines = documents.judge_network(run)
        summary.print_training(run.outcome, data, baselines.values(), run.metrics["interrupted"])
        summary.print_held_out(run.outcome, data, "validation")
        summary.print_findings(run.metrics["findings"])
    if runs.needs_tensorflow(run.folder):
        say(runs.export_note(run.folder))
    steps = {"logging to TensorBoard": partial(_log_network, run, fit, last_step)}
    _end(run, documents.of_network(run, baselines), steps)


def _log_network(run: Finished, fit: Ensemble, last_step: int) -> None:
    row = {}
    for name in run.config.keys() - changes.NO_CHANGE | {"name"}:
        is_plain = not isinstance(run.config[name], tuple | None)
        row[name] = run.config[name] if is_plain else changes.value(run.config, name, " / ")
    row |= {"steps": last_step, "data": run.metrics["table"]}
    run.log.columns()
    run.log.settings(row, {name: run.metrics[name] for name in SCORES if name in run.metrics})
    run.log.graph(fit.leader.network.__call__, *fit.leader.network.first_rows)


def of_line(run: Finished, exact: Solution, costs: np.ndarray) -> None:
    data, config, metrics = run.data, run.config, run.metrics
    mean = sigma(data.y, data.weights) * exact.rows / (exact.rows - 1)  # its leave-one-out RMSE
    with optional("the diagnosis"):
        summary.print_held_out(run.outcome, data, "leave-one-out")
        descended = metrics["descent_theta"]
        found = diagnosis.of_line(run.outcome, data, exact, descended, len(costs), mean)
        summary.print_findings(found)
        run.record(findings=found)

    target = f"log {data.encoder.target}" if config["log_target"] else data.encoder.target
    levels = {"the mean": sigma(fitted_target(data, config["log_target"]), data.weights) ** 2}
    levels["exact solution"] = exact.cost(exact.theta)
    curve = partial(figures.cost_curve, costs, levels, target)
    steps: dict[str, watch.Step] = {
        "cost.png": lambda: plots.save(figures.alone(curve), run.folder / "cost.png"),
        "logging to TensorBoard": partial(_log_line, run),
    }
    more = page.coefficients(metrics, target, summary.caveats(exact, metrics, config["log_target"]))
    rivals = {"always the mean": mean}
    _end(run, Documents(run, "linear regression", "leave-one-out", rivals, curve, more), steps)


def _log_line(run: Finished) -> None:
    """Under the names that a network's settings have, so that HParams compares the two."""
    row = {name: run.config[name] for name in ("learning_rate", "l2", "seed")}
    row |= {"recipe": "linear", "optimizer": "sgd", "loss": "mse", "steps": run.config["epochs"]}
    row |= {"data": run.metrics["table"]}
    run.log.columns()
    run.log.settings(row, {name: run.metrics[name] for name in ("cost", "leave_one_out_rmse")})


def _end(run: Finished, pages: Documents, steps: Mapping[str, watch.Step]) -> None:
    """Write the documents and take the other `steps`, and say what changed."""

    def draw() -> None:
        pages.write_figure()
        run.log.picture(run.folder / "report.png")

    def write_page() -> None:
        pages.write_page()
        print(f"The report is {run.folder / 'report.html'}")

    change = ""
    with optional("held_out.csv"):
        pages.write_held_out()
        change = summary.what_changed(runs.Run.at(run.folder), run.last, pages.validation)
    steps = {**steps, "report.png": draw, "report.html": write_page}
    watch.when_idle([optional(what)(step) for what, step in steps.items()])
    watch.tell(change)  # only now, so that a Ctrl-C upon this line finds the report waiting
    known = run.last.metrics.get("findings", {}) if run.last else {}
    for kind, sentence in run.metrics.get("findings", {}).items():
        if kind not in known:
            watch.tell(wrapped(f"- {sentence}"))
    print(f"Saved {run.folder}. {board.invitation(run.folder.parent)}")
    print(change)
