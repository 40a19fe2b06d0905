"""What a saved run gets for its readers: held_out.csv, report.png and report.html."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from rowfit import runs
from rowfit.explain import diagnosis, importance, scores, weaknesses
from rowfit.explain.scores import Baseline, Values
from rowfit.prepare.dataset import Dataset
from rowfit.report import figures, page, plots
from rowfit.support import files
from rowfit.table.writing import write_csv
from rowfit.train.outcome import Outcome


@dataclass(frozen=True)
class Saved:
    """A run whose model is in its folder."""

    folder: Path
    data: Dataset
    config: Values
    outcome: Outcome[Any]
    metrics: Values

    def record(self, **more: Any) -> None:
        self.metrics.update(more)
        runs.write_metrics(self.folder, self.metrics)


@dataclass(frozen=True)
class Documents:
    run: Saved
    title: str
    validation: str  # what the run calls its held-out rows
    rivals: dict[str, float]  # simpler ways to predict, with their scores on those rows
    draw_curves: Callable[[Any], None]
    more: Sequence[str] = ()  # sections that only this kind of run has

    @cached_property
    def held(self) -> pd.DataFrame:
        return weaknesses.held_out_rows(self.run.outcome, self.run.data, self.validation)

    def write_held_out(self) -> None:
        held, model = self.held, self.run.outcome.model
        names = "line", "target", "prediction", "lower", "upper", "part"
        columns = {name: held[name] for name in names}
        if model.encoder.weight:
            columns["weight"] = held.weight
        if not model.aim.is_rmse:
            columns["loss"] = model.aim.losses(held.prediction.to_numpy(), held.target.to_numpy())
        if held.has_slip.any():
            columns["has_slip"] = held.has_slip.astype(int)
        if held.duplicated(["part", "cluster"]).any():
            columns["cluster"] = held.cluster
        with files.whole(self.run.folder / "held_out.csv") as scratch:
            write_csv(scratch, columns)

    def write_figure(self) -> None:
        run, fit = self.run, self.run.outcome.fit
        rises = importance.importance(fit.model.encoder, fit.out_of_fold, fit.model.aim)
        run.record(importance=rises)
        scored = run.outcome.scores["validation"].without_slips
        heading = f"{run.metrics['table']}, {self.title}"
        figure = figures.overview(heading, run.data.encoder.target, self.draw_curves, scored, rises)
        plots.save(figure, run.folder / "report.png")

    def write_page(self) -> None:
        """After the figure."""
        run, fit = self.run, self.run.outcome.fit
        effects = importance.effects(fit.model.encoder, fit.out_of_fold, run.metrics["importance"])
        about = self.validation, run.metrics, self.rivals, self.held, effects
        page.write(page.Report(run.folder, run.data, run.outcome, *about), self.more)


def judge_network(run: Saved) -> dict[str, Baseline]:
    """Record the baselines and the diagnosis."""
    baselines, exact = scores.baselines(run.outcome, run.data)
    figures = {f"{kind}_baseline_rmse": own.rmse for kind, own in baselines.items()}
    figures |= {f"{kind}_baseline_score": own.score for kind, own in baselines.items()}
    mean, line = baselines["mean"].score, baselines["linear"].score
    run.record(**figures, findings=diagnosis.of_network(run.outcome, run.data, exact, mean, line))
    return baselines


def of_network(run: Saved, baselines: dict[str, Baseline]) -> Documents:
    fit, aim = run.outcome.fit, run.outcome.model.aim
    held = run.outcome.scores["validation"]
    plainly = {"mean": f"always {aim.centre_name}", "linear": "a straight line"}
    rivals = {plainly["mean"]: aim.flat_score(held.y, held.weights)}
    rivals |= {plainly.get(kind, own.name): own.score for kind, own in baselines.items()}
    curves = partial(figures.learning_curves, fit.histories, rivals, run.data.encoder.target)
    return Documents(run, f"recipe {run.config['recipe']}", "validation", rivals, curves)


def write_all(run: Saved) -> None:
    """For a network, and without a word."""
    documents = of_network(run, judge_network(run))
    documents.write_held_out()
    documents.write_figure()
    documents.write_page()
