"""List the finished runs side by side: their scores, and only what differs between them."""

import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import normalize
from rowfit import runs
from rowfit.report.terminal import print_table, say
from rowfit.runs import Run, changes
from rowfit.support import cli
from rowfit.support.text import number, signed


@dataclass(frozen=True)
class Settings:
    out: Path = Path("out")  # where to look for runs


SHOWN_ANYWAY = {"data", "target", "recipe", *changes.NO_CHANGE}


def list_runs(settings: Settings) -> None:
    found, notes = runs.finished(settings.out)
    for note in notes:
        print(note)
    tasks: dict[tuple[str, str, str], list[Run]] = {}
    for run in found:
        tasks.setdefault((run.table, run.target, run.measure), []).append(run)
    for (table, target, measure), own in tasks.items():  # Only such scores can be compared.
        say(
            f"Predicting {target} from {table}, by {measure}. The best run is starred. Each "
            "other is compared with it on the rows that both held out, with a 95% range."
        )
        best = best_of(own)
        rows = []
        for run, different in zip(own, differences(own), strict=True):
            standing = "*" if run is best else behind(run, best)
            if run.interrupted:
                standing += "; interrupted"
            test = run.metrics.get("test_score", run.metrics.get("test_rmse"))
            rows.append(
                [run.folder.name, run.score, "" if test is None else test, standing, different]
            )
        print_table(["run", "held out", "test", "behind the best", "what differs"], rows, len(rows))


def best_of(rivals: list[Run]) -> Run:
    """Their scores may be of different rows, so each meets the best so far on those they share."""
    best, *others = sorted(rivals, key=lambda run: run.score)
    for run in others:
        if (comparison := changes.compare(run, best)) and comparison.gap < 0:
            best = run
    return best


def behind(run: Run, best: Run) -> str:
    comparison = changes.compare(run, best)
    if not comparison:
        return "no rows in common"
    doubt = f"{number(comparison.low, 2)} to {number(comparison.high, 2)}"
    chance = ", within chance" if comparison.is_chance else ""
    return f"{signed(comparison.gap, 2)} ({doubt}) on {comparison.rows:,} rows{chance}"


def differences(every: list[Run]) -> list[str]:
    """For each run, its own values of what differs among the runs of its script."""
    texts = {}
    for is_network in (True, False):
        alike = [run for run in every if ("plans" in run.config) == is_network]
        names = differing_settings(alike)
        first = next((run.config for run in alike if "code" in run.config), {})
        for run in alike:
            own = [
                f"{name}={changes.value(run.config, name)}" for name in names if name in run.config
            ]
            # Runs with the same edit show the same hash.
            own += [
                f"edited {name} #{run.config['code'].get(name, 'removed')}"
                for name in changes.edits(first, run.config)
            ]
            texts[run.folder] = ", ".join(own)
    return [texts[run.folder] for run in every]


def differing_settings(alike: list[Run]) -> list[str]:
    """What only follows from the recipe or the table goes unsaid."""
    chosen = {*normalize.NAMES}.union(*(run.config.get("typed", ()) for run in alike))
    # Format 1 doesn't record what was typed, but within one recipe it shows.
    old = [run for run in alike if "typed" not in run.config]
    recipes = {run.config.get("recipe") for run in old}
    by_recipe = [[run for run in old if run.config.get("recipe") == name] for name in recipes]

    def differs(name: str, among: list[Run]) -> bool:
        return len({changes.value(run.config, name) for run in among if name in run.config}) > 1

    names = dict.fromkeys(name for run in alike for name in run.config if name not in SHOWN_ANYWAY)
    return [
        n for n in names if any(differs(n, own) for own in ([alike] if n in chosen else by_recipe))
    ]


if __name__ == "__main__":
    cli.run(list_runs, Settings, __doc__)
