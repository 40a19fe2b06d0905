"""Run folders: making one, finishing it, and finding the newest one that suits a table."""

import itertools
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rowfit import outputs
from rowfit.encoding import Encoding
from rowfit.errors import InputError, require
from rowfit.model import Model, read_record
from rowfit.reading import read_table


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
    outputs.write_json(run / "config.json", config)
    return run


def folder_name(label: str) -> str:
    """Valid on Windows too."""
    return re.sub(r"[^\w.=+-]+", "_", label).strip("._")[:80]


def finish(run: Path, model: Model, metrics: dict[str, Any]) -> None:
    """metrics.json comes last and marks the run as finished, so a killed run is never used."""
    model.save(run)
    outputs.write_json(run / "metrics.json", metrics | {"finished": datetime.now(UTC).isoformat()})


def encoding_of(run: Path) -> Encoding:
    """Which columns a run needs, without loading its model."""
    return Encoding.from_json(read_record(run)["encoding"])


def newest_for(out: Path, table: Path, encoding: str) -> Path:
    """The last finished run whose columns `table` has. Experiments lie a level deeper."""
    finished = []
    for path in (out / "runs").glob("*/metrics.json"):
        try:
            finished.append((outputs.read_json(path)["finished"], path.parent))
        except (InputError, KeyError):
            print(f"Passed over {path.parent}, whose metrics.json is damaged.")
    require(finished, f"{out / 'runs'} holds no finished run. Train first, or give --run or --out.")
    problems: list[str] = []
    for _, run in sorted(finished, reverse=True):
        trained = encoding_of(run)
        head = read_table(table, encoding, head_only=True, names=trained.expected_names)
        problem = trained.lacking(list(head.cells))
        if trained.positions and head.has_header and problems:
            continue  # An older run mustn't be picked for having as many columns by chance.
        if not problem:
            return run
        problems.append(f"For the newest, {run.name}: {problem}")
    raise InputError(f"No run suits {table}. {problems[0]}")
