"""Run folders: making one, and finishing it."""

import itertools
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rowfit import files
from rowfit.model import Model
from rowfit.runs import storage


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
