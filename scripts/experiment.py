"""What the experiments share: training variants over several seeds, logging and reporting them."""

import io
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import normalize
import train_dnn
from rowfit import runs
from rowfit.errors import Diverged
from rowfit.model.aim import RMSE, Aim
from rowfit.prepare.dataset import Dataset
from rowfit.report import board, figures, plots
from rowfit.report.terminal import print_table
from rowfit.support import host
from rowfit.support.settings import at_least, same, unedited
from rowfit.support.text import command, number
from rowfit.train import ensemble, plans
from rowfit.train.scoring import HeldOut

Flags = dict[str, Any]  # settings of train_dnn.py, as if they were typed


@dataclass(frozen=True)
class Variant:
    """Exactly what train_dnn.py does with some flags."""

    flags: Flags
    settings: train_dnn.Settings
    data: Dataset

    @staticmethod
    def of(flags: Flags, with_edits: bool = True) -> Variant:
        """Without edits, what has been typed in the scripts doesn't count."""
        if not with_edits:
            settings = unedited(train_dnn.Settings, **flags)
            return Variant(flags, settings, normalize.prepare(train_dnn.with_recipe(settings)))
        settings = train_dnn.Settings(**flags)
        with redirect_stdout(io.StringIO()):
            return Variant(flags, settings, normalize.load(train_dnn.with_recipe(settings)))

    def but(self, **changes: Any) -> Variant:
        if changes.keys() & {*normalize.NAMES}:
            return Variant.of(self.flags | changes)
        settings = replace(self.settings, **changes)
        plans.check(settings)  # It refuses a mistake now, not after the first runs.
        return Variant(self.flags | changes, settings, self.data)

    def command(self) -> str:
        parts = ["python", "train_dnn.py"]
        for name, value in self.flags.items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                parts.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                parts += [f"--{flag}", *(value if isinstance(value, tuple | list) else [value])]
        return command(*parts)


@dataclass(frozen=True)
class Result:
    """One variant's runs. With equal seeds, variants share their first weights and batches."""

    scores: np.ndarray  # [seeds]: of the validation rows, or infinity where the run diverged
    steps: np.ndarray
    curves: np.ndarray  # [seeds that finished, pauses]: validation RMSE
    watched: np.ndarray  # the same shape, from `compare`'s watch function
    held_out: dict[str, HeldOut]  # validation and test, of the first seed that finished
    aim: Aim = RMSE  # what the scores are

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def settled(self) -> float:
        """The mean over the last few pauses, which is steadier than the very last."""
        return float(self.curves[:, -5:].mean()) if np.isfinite(self.mean) else np.inf

    def figures(self) -> list[Any]:
        if not np.isfinite(self.mean):
            return ["diverged", ""]
        return [self.mean, float(self.scores.std(ddof=1)) if len(self.scores) > 1 else ""]


def table_flags(settings: normalize.Settings) -> Flags:
    """The data flags that an experiment was given."""
    own = {name: getattr(settings, name) for name in [*normalize.NAMES, "out"]}
    return {name: v for name, v in own.items() if not same(v, getattr(normalize.Settings, name))}


def on_own_table(recipe: str, settings: normalize.Settings, **changes: Any) -> Variant:
    """A tutorial's network, but on the table of normalize.py and as that scales it."""
    request = normalize.load(settings).request
    usual = normalize.with_defaults(unedited(normalize.Settings, data=request.data))
    table = {name: v for name, v in vars(request).items() if not same(v, getattr(usual, name))}
    table |= {"data": request.data, "scaling": request.scaling}
    return Variant.of({"recipe": recipe} | table_flags(settings) | table | changes)


def start(name: str, settings: Any) -> Path:
    """The experiment's folder for TensorBoard."""
    at_least(settings, 1, "seeds")
    return runs.create(settings.out / "runs" / "experiments", name, vars(settings))


def compare(
    variants: Mapping[str, Variant],
    seeds: Sequence[int],
    folder: Path | None,  # None: don't log
    watch: Callable[[Any], float] = lambda team: 0.0,
) -> dict[str, Result]:
    """Train every variant with every seed, as many at a time as there are cores."""

    # The HParams table gets a column only for what differs between the variants.
    described = {
        label: vars(train_dnn.with_recipe(own.settings)) for label, own in variants.items()
    }
    first = next(iter(described.values()))
    varied = [
        name for name in first if any(not same(d[name], first[name]) for d in described.values())
    ]

    def run(label: str, seed: int) -> tuple[Any, ...]:
        variant = variants[label]
        seen = []
        teams = train_dnn.plan_teams(replace(variant.settings, seed=seed), variant.data)
        try:
            outcome = ensemble.fit_and_try(
                train_dnn.fit_team, teams, variant.data, lambda team: seen.append(watch(team))
            )
        except Diverged:
            return None, None, None, None, None
        team = outcome.fit.leader
        held = outcome.scores["validation"].without_slips
        if folder:
            log = board.Board(folder / runs.folder_name(f"{label} seed {seed}"))
            log.curve("rmse", team.validation_rmse, team.steps)
            row = {name: described[label][name] for name in varied} | {"seed": seed}
            log.settings(row, {"validation_rmse": held.rmse})
        return held, team.steps, team.validation_rmse, seen, outcome.scores

    jobs = [(label, seed) for label in variants for seed in seeds]
    pool = ThreadPoolExecutor(host.cores())
    try:
        done = list(host.progress_bar(pool.map(lambda job: run(*job), jobs), len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
    # Scores compare only if they are of one kind. Otherwise, RMSE is common ground.
    aims = {held.aim.name: held.aim for held, *_ in done if held}
    aim = next(iter(aims.values())) if len(aims) == 1 else RMSE
    results = {}
    for place, label in enumerate(variants):
        own = done[place * len(seeds) : (place + 1) * len(seeds)]
        finished = [outcome[1:] for outcome in own if outcome[1]] or [([], [], [], {})]
        steps, curves, watched, held_out = zip(*finished, strict=True)
        scores = np.array([held.by(aim) if held else np.inf for held, *_ in own])
        results[label] = Result(
            scores, np.array(steps[0]), np.array(curves), np.array(watched), held_out[0], aim
        )
    return results


def print_results(title: str, results: Mapping[str, Result]) -> None:
    first = next(iter(results.values()))
    header = [title, f"validation {first.aim.name}", f"σ over {len(first.scores)} seeds"]
    print_table(header, [[label, *result.figures()] for label, result in results.items()])


def print_best(variants: Mapping[str, Variant], results: Mapping[str, Result]) -> None:
    label = min(results, key=lambda label: results[label].mean)
    first = number(results[label].scores[0])
    print(f"Best: {label}. This repeats its first seed, which scored {first}:")
    print(f"  {variants[label].but(seed=0).command()}")


def band(axes: Any, steps: np.ndarray, curves: np.ndarray, **style: Any) -> None:
    """The mean over seeds as a line, and their range as a band."""
    (line,) = axes.plot(steps, curves.mean(axis=0), **style)
    low, high = curves.min(axis=0), curves.max(axis=0)
    axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def draw_curves(axes: Any, title: str, results: Mapping[str, Result], data: Dataset) -> None:

    for label, result in results.items():
        band(
            axes,
            result.steps,
            result.curves,
            label=label if result.held_out else f"{label} (diverged)",
        )
    mean = np.sqrt(np.mean((data.y[data.split.validation] - data.y[data.split.train].mean()) ** 2))
    figures.finish_curves(axes, title, {"predicting the mean": mean}, data.encoder.target)


def draw_scores(axes: Any, results: Mapping[str, Result], data: Dataset) -> None:
    """A dot for each seed's final score."""

    for place, result in enumerate(results.values()):
        axes.plot(result.scores, np.full(len(result.scores), place), "o", alpha=0.6)
    axes.set_yticks(range(len(results)), [plots.short(label, 60) for label in results])
    axes.set(title="Final score of each seed", ylim=(len(results) - 0.5, -0.5))
    axes.set_xlabel(f"validation {result.aim.name} ({plots.short(data.encoder.target)})")
    axes.grid(axis="y", alpha=0.3)
    plots.plain_numbers(axes.xaxis, most=4)


def curves_and_scores(title: str, results: Mapping[str, Result], data: Dataset) -> Any:

    with plots.style():
        figure = plots.figure(12, 4.8, layout="constrained")
        curves, scores = figure.subplots(1, 2, width_ratios=(3, 2))
        draw_curves(curves, title, results, data)
        draw_scores(scores, results, data)
    return figure


def finish(figure: Any, path: Path, folder: Path) -> None:

    plots.save(figure, path)
    print(f"Wrote {path}. {board.invitation(folder)}")
