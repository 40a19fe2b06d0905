"""Run folders: making and finishing one, listing them, and choosing the one that suits a table."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rowfit.errors import InputError, require
from rowfit.model.model import Model
from rowfit.runs import storage
from rowfit.support import files, watch
from rowfit.support.text import number, quote
from rowfit.table import Sheet

CLEARLY_BETTER = 0.9  # of another run's score
SAME_TASK = ("data", "sheet", "target", "time_column", "horizon", "group_column")  # Scores compare.


def create(parent: Path, label: str, config: dict[str, Any]) -> Path:
    """A folder of its own, even if another run starts in the same second."""
    parent.mkdir(parents=True, exist_ok=True)
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{folder_name(label)}"
    for attempt in itertools.count(1):
        run = parent / (name if attempt == 1 else f"{name}_{attempt}")
        try:
            run.mkdir()
        except FileExistsError:
            continue
        break
    watch.claim(run)
    files.write_json(run / "config.json", config)
    return run


def folder_name(label: str) -> str:
    """Valid on Windows too."""
    return re.sub(r"[^\w.=+-]+", "_", label).strip("._")[:80]


def finish(run: Path, model: Model, metrics: dict[str, Any]) -> None:
    """metrics.json comes last and marks the run as finished, so a killed run is never used."""
    storage.save(model, run)
    metrics["finished"] = datetime.now(UTC).isoformat()
    write_metrics(run, metrics)


def write_metrics(run: Path, metrics: dict[str, Any]) -> None:
    files.write_json(run / "metrics.json", metrics)


@dataclass(frozen=True)
class Run:
    """What a finished run says of itself."""

    folder: Path
    table: str
    target: str
    score: float  # on the validation rows, or leaving one out
    lowest_score: float  # that its doubt allows
    finished: str
    metrics: dict[str, Any]

    @staticmethod
    def at(folder: Path) -> Run:
        storage.require_finished(folder)
        metrics = files.read_json(folder / "metrics.json")
        with files.unless_damaged(folder / "metrics.json"):
            name = "validation_rmse" if "validation_rmse" in metrics else "leave_one_out_rmse"
            fairer = name.replace("_rmse", "_without_slips_rmse")  # Slips would drown all else.
            name = fairer if fairer in metrics else name
            name = name.replace("_rmse", "_score") if "measure" in metrics else name
            lowest = metrics.get(f"{name}_range", [metrics[name]])[0]
            score, lowest = (float("nan" if v is None else v) for v in (metrics[name], lowest))
            table, target, when = (str(metrics[k]) for k in ("table", "target", "finished"))
        return Run(folder, table, target, score, lowest, when, metrics)

    @property
    def measure(self) -> str:
        return self.metrics.get("measure", "RMSE")

    @property
    def score_name(self) -> str:
        names = ("validation_without_slips_rmse", "leave_one_out_without_slips_rmse")
        return f"{self.measure} without slips" if self.metrics.keys() & names else self.measure

    @property
    def interrupted(self) -> bool:
        return bool(self.metrics.get("interrupted"))

    @cached_property
    def config(self) -> dict[str, Any]:
        return files.read_json(self.folder / "config.json")

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """The rows of held_out.csv that its `score` is of. A run may have none."""
        columns = ["line", "target", "loss", "weight", "cluster"]
        try:
            rows = pd.read_csv(self.folder / "held_out.csv")
        except OSError, ValueError:
            return pd.DataFrame(columns=columns)
        rows = rows[(rows.part != "test") & (rows.get("has_slip", 0) == 0)]
        usual = {"cluster": rows.line, "weight": 1.0, "loss": (rows.prediction - rows.target) ** 2}
        return rows.assign(**{name: rows.get(name, usual[name]) for name in usual})[columns]

    def is_clearly_better_than(self, other: Run) -> bool:
        is_better = self.score < min(CLEARLY_BETTER * other.score, other.lowest_score)
        is_alike = all(self.config.get(k) == other.config.get(k) for k in SAME_TASK)
        return is_better and is_alike and self.measure == other.measure


def finished(out: Path) -> tuple[list[Run], list[str]]:
    """The runs, oldest first, and notes. Experiments lie a level deeper, so they are not here."""
    where = out / "runs"
    runs, notes = [], []
    for path in where.glob("*/metrics.json"):
        try:
            runs.append(Run.at(path.parent))
        except InputError as error:
            notes.append(f"Passed over a run: {error}")
    require(runs, f"{where} holds no finished run. Train first, or give --run or --out.")
    return sorted(runs, key=lambda run: (run.finished, run.folder)), notes


def newest_for(out: Path, head: Callable[[list[str]], Sheet]) -> tuple[Path, list[str]]:
    """The newest run whose columns a table has, and notes.

    One whose target the table lacks comes first, and then one that wasn't interrupted. `head`
    reads the table's first rows, given the names to expect.
    """
    runs, notes = finished(out)
    problems: list[str] = []

    @cache
    def lacks_target(folder: Path) -> bool | None:
        """None if the run doesn't suit the table at all."""
        try:
            trained = storage.encoder_of(folder)
        except InputError as error:
            notes.append(f"Passed over a run: {error}")
            return None
        sheet = head(trained.expected_names)
        is_newest = folder == runs[-1].folder
        if trained.positions and sheet.has_header and not is_newest:
            return None  # An older run mustn't be picked for having as many columns by chance.
        if problem := trained.lacking(list(sheet.cells)):
            problems.append(f"For the newest, {folder.name}: {problem}")
            return None
        return trained.target not in trained.match(list(sheet.cells))

    best: dict[str, Run] = {}  # for each target
    for run in sorted(runs, key=lambda run: (not run.interrupted, run.finished), reverse=True):
        if run.target not in best and lacks_target(run.folder) is not None:
            best[run.target] = run
            if lacks_target(run.folder):
                break
    if not best:
        raise InputError(f"No run suits these rows. {(problems or notes or [''])[0]}")
    chosen = max(best.values(), key=lambda run: bool(lacks_target(run.folder)))

    better = (run for run in runs if run.is_clearly_better_than(chosen))
    if rivals := [run for run in better if lacks_target(run.folder) is not None]:
        rival = min(rivals, key=lambda run: run.score)
        notes.append(
            f"Another run on this table scored clearly better: {number(rival.score)} against "
            f"{number(chosen.score)}. To use it, add --run {quote(rival.folder)}"
        )
    return chosen.folder, notes
