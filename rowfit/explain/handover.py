"""What every run leaves for its reader: report.png, held_out.csv and report.html."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import files, runs
from rowfit.explain import effects, page, report, weaknesses
from rowfit.explain.board import Board
from rowfit.explain.importance import Predict, importance
from rowfit.explain.printing import optional
from rowfit.explain.scores import Values
from rowfit.prepare.dataset import Dataset
from rowfit.table.writing import write_csv
from rowfit.trials import Outcome


@dataclass(frozen=True)
class Subject:
    """What differs between a network's run and a line's."""

    title: str
    validation: str  # what it calls its held-out rows
    baselines: dict[str, float]  # simpler ways to predict, with their RMSE on those rows
    draw_curves: Callable[[Any], None]
    predict: Predict  # for altered copies of the `rows` of `x`
    x: np.ndarray
    y: np.ndarray
    rows: np.ndarray
    more: Sequence[str] = ()  # sections of report.html


def write(
    run: Path, log: Board, outcome: Outcome[Any], data: Dataset, metrics: Values, of: Subject
) -> None:
    encoder, scored = outcome.fit.model.encoder, outcome.scores["validation"]
    with optional("report.png"):
        rises = metrics["importance"] = importance(of.predict, of.x, of.y, of.rows, encoder)
        runs.write_metrics(run, metrics)
        path = run / "report.png"
        report.draw(
            path, of.title, encoder.target, of.draw_curves, scored.y, scored.prediction, rises
        )
        log.picture(path)
    with optional("report.html"):
        held = weaknesses.held_out_rows(outcome, data, of.validation)
        with files.whole(run / "held_out.csv") as scratch:
            write_csv(scratch, dict(held.items()))
        curves = effects.measure(of.predict, encoder, of.x, of.rows, metrics["importance"])
        about = run, data, outcome, of.validation, metrics, of.baselines
        page.write(page.Report(*about, held, curves, of.more))
        print(f"The report is {run / 'report.html'}")
