"""Run folders: making one, finishing it, and finding the newest one that suits a table."""

import itertools
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rowfit import files
from rowfit.errors import InputError, require
from rowfit.model import Model
from rowfit.runs import storage
from rowfit.table import Sheet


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
    files.write_json(run / "config.json", config)
    return run


def folder_name(label: str) -> str:
    """Valid on Windows too."""
    return re.sub(r"[^\w.=+-]+", "_", label).strip("._")[:80]


def finish(run: Path, model: Model, metrics: dict[str, Any]) -> None:
    """metrics.json comes last and marks the run as finished, so a killed run is never used."""
    storage.save(model, run)
    write_metrics(run, metrics)


def write_metrics(run: Path, metrics: dict[str, Any]) -> None:
    files.write_json(run / "metrics.json", metrics | {"finished": datetime.now(UTC).isoformat()})


def newest_for(out: Path, head: Callable[[list[str]], Sheet]) -> tuple[Path, list[str]]:
    """The last finished run whose columns a table has, and notes. Experiments lie a level deeper.

    `head` reads the table's first rows, given the names to expect.
    """
    finished, notes = [], []
    for path in (out / "runs").glob("*/metrics.json"):
        try:
            finished.append((str(files.read_json(path)["finished"]), path.parent))
        except (InputError, KeyError):
            notes.append(f"Passed over {path.parent}, whose metrics.json is damaged.")
    where = out / "runs"
    require(finished, f"{where} holds no finished run. Train first, or give --run or --out.")
    problems: list[str] = []
    for _, run in sorted(finished, reverse=True):
        try:
            trained = storage.encoder_of(run)
        except InputError as error:
            notes.append(f"Passed over a run: {error}")
            continue
        sheet = head(trained.expected_names)
        problem = trained.lacking(list(sheet.cells))
        if trained.positions and sheet.has_header and problems:
            continue  # An older run mustn't be picked for having as many columns by chance.
        if not problem:
            return run, notes
        problems.append(f"For the newest, {run.name}: {problem}")
    raise InputError(f"No run suits these rows. {(problems or notes)[0]}")
