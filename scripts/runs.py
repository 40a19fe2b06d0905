"""List the finished runs side by side: their scores, and only the settings that differ."""

import sys
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from normalize import NAMES
from rowfit import runs
from rowfit.report.terminal import print_table
from rowfit.support import cli


@dataclass(frozen=True)
class Settings:
    out: Path = Path("out")  # where to look for runs


SHOWN_ANYWAY = ("data", "target", "recipe", "name", "out", "plans", "typed")


def list_runs(settings: Settings) -> None:
    found, notes = runs.finished(settings.out)
    for note in notes:
        print(note)
    tasks: dict[tuple[str, str], list[runs.Run]] = {}
    for run in found:
        tasks.setdefault((run.table, run.target), []).append(run)
    for (table, target), own in tasks.items():  # Only scores for one target can be compared.
        print(f"Predicting {target} from {table}. The lowest held-out RMSE is starred.")
        lowest, rows = min(run.rmse for run in own), []
        for run in own:
            test = run.metrics.get("test_rmse")
            marks = {"*": run.rmse == lowest, "interrupted": run.interrupted}
            scores = [
                run.rmse,
                "" if test is None else test,
                " ".join(compress(marks, marks.values())),
            ]
            rows.append([run.folder.name, *scores, differences(run, own)])
        print_table(["run", "held out", "test", "", "settings that differ"], rows, len(rows))


def differences(run: runs.Run, others: list[runs.Run]) -> str:
    """Among runs of one script. What only follows from the recipe or the table goes unsaid."""
    alike = [other for other in others if ("plans" in other.config) == ("plans" in run.config)]
    chosen = {*NAMES}.union(*(other.config.get("typed", ()) for other in alike))
    # Format 1 doesn't record what was typed, but within one recipe it shows.
    old = [other for other in alike if "typed" not in other.config]
    old = [other for other in old if other.config.get("recipe") == run.config.get("recipe")]
    names = [name for name in run.config if name not in SHOWN_ANYWAY]
    names = [name for name in names if differs(name, alike if name in chosen else old)]
    return ", ".join(f"{name}={value(run, name)}" for name in names)


def differs(name: str, among: list[runs.Run]) -> bool:
    return len({value(run, name) for run in among if name in run.config}) > 1


def value(run: runs.Run, name: str) -> str:
    """As a flag takes it. Where teams differ, each of theirs."""
    plans: Any = run.config.get("plans") or {"": {}}
    each = (plan.get(name, run.config.get(name)) for plan in plans.values())
    texts = (
        " ".join(map(str, v)) if isinstance(v, list) else "" if v is None else str(v) for v in each
    )
    return "/".join(dict.fromkeys(texts)) or "-"


if __name__ == "__main__":
    cli.run(list_runs, Settings, __doc__)
