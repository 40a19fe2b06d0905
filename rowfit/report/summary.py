"""What the terminal shows of a table and of a run. The page has some of the same tables."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rowfit.explain import scores
from rowfit.explain.scores import Baseline, Values
from rowfit.prepare.columns import Category, Column, Date
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.split import PARTS
from rowfit.report.terminal import print_table, say
from rowfit.runs import Run, changes
from rowfit.support.least_squares import Solution
from rowfit.support.text import describe, listed, number
from rowfit.train.ensemble import Ensemble
from rowfit.train.outcome import Outcome
from rowfit.train.scoring import HeldOut

MOST_EXTREMES = 20
TAUGHT = ("hidden_units", "activation", "loss", "optimizer", "learning_rate", "steps", "batch_size")
Cells = tuple[list[str], list[list[Any]]]  # a header, and rows

# The table


def print_summary(data: Dataset) -> Dataset:
    """A line for each column. A number shows its training range, then its mean and σ as scaled."""
    encoder, train = data.encoder, data.split.train
    y = data.y[train]
    rows: list[list[Any]] = [[encoder.target, "target", y.min(), y.max(), "", ""]]
    rows += [[name, f"left out: {why}", "", "", "", ""] for name, why in encoder.left_out.items()]
    for column, (name, places) in zip(encoder.columns, encoder.groups.items(), strict=True):
        first = encoder.features[places[0]]
        scaled = first.scale.apply(data.raw[:, places[0]][train])
        figures = [first.low, first.high, f"{scaled.mean():.2f}", f"{scaled.std():.2f}"]
        shown = [""] * 4 if first.suffix else figures
        rows.append([name, treatment(encoder, column), *shown])
    for note in data.table.notes:
        print(note)
    print_extremes(data)
    if data.choice.grouped_by and not data.request.group_column:
        names = listed(data.choice.grouped_by)
        say(f"Rows that are equal in {names} repeat one target, so they are held out together.")
    print(data.summary())
    stage = "" if data.request.scaling == "none" else "scaled "
    print_table(["column", "treated as", "min", "max", f"{stage}mean", f"{stage}σ"], rows, 1000)
    return data


def print_extremes(data: Dataset) -> None:
    """The target's come first, because they cost whole rows."""
    target = data.encoder.target
    extremes = sorted(data.extremes, key=lambda extreme: extreme.column != target)
    for extreme in extremes[:MOST_EXTREMES]:
        say(extreme.describe(target))
    if len(extremes) > MOST_EXTREMES:
        print(f"There are {len(extremes) - MOST_EXTREMES:,} more.")
    if any(extreme.verdict not in ("flag", "kept") for extreme in extremes):
        print("If such values are real, use --keep-extremes.")


def treatment(encoder: Encoder, column: Column) -> str:
    """A few words on what was done to a column."""
    if isinstance(column, Category) and column.tags:
        return f"list: {len(column.tags.names)} tags"
    if isinstance(column, Category):
        rare = len(column.levels) - column.flagged
        extra = ", by mean target" if column.means else f", {rare} rare" if rare else ""
        if column.words:
            extra += " and words"
        return f"category: {len(column.levels):,} levels{extra}" if column.levels else "text: words"
    if isinstance(column, Date):
        words = ", ".join(["date: trend", *column.cycles])
    else:
        method = encoder.features[encoder.groups[column.name][0]].scale.method
        words = f"{column.kind}: {method}".removesuffix(": none")
    if column.suffixes:
        words += f"; {len(column.suffixes.levels)} suffixes"
    if column.apart:
        words += f"; {len(column.apart)} value(s) flagged"
    return words + ("; blanks filled and flagged" if column.flag_blanks else "")


# A network's training


def print_settings(config: Values, data: Dataset) -> None:
    """Those that a course teaches, and any others that the user typed."""
    elsewhere = {*TAUGHT, *vars(data.request), "recipe", "out", "name", "watch"}
    names = [*TAUGHT, *(name for name in config["typed"] if name not in elsewhere)]
    shared = {name: changes.value(config, name) for name in names if config[name] is not None}
    say(f"Recipe {config['recipe']}: {describe(shared)}")
    for team, plan in config["plans"].items():
        if own := {name: changes.value(plan, name) for name in names if name not in shared}:
            say(f"- team {team}: {describe(own)}")


def print_training(
    outcome: Outcome[Ensemble], data: Dataset, baselines: Iterable[Baseline], interrupted: bool
) -> None:
    """The blend, and its scores beside the baselines'."""
    fit, blend = outcome.fit, outcome.fit.model.blend
    if interrupted:
        print(f"Stopped at step {fit.leader.steps[-1]:,}. The best weights so far are kept.")
    shares = ", ".join(f"{name} {weight:.0%}" for name, weight in fit.weights.items() if weight)
    blended = f" Blend: {shares}." if len(fit.weights) > 1 else ""
    print(f"Trained in {outcome.seconds:.1f} s.{blended}")

    title = f"{fit.model.measure} of {data.encoder.target}"
    if any(held.has_slips for held in outcome.scores.values()):
        title += ", without slips"
    label = "network" if blend.teams else " and ".join(each.name for each in blend.predictors)
    if outcome.model.forecast:
        label += " and history"
    own = {name: held.without_slips.score for name, held in outcome.scores.items()}
    each = {label: own | {"train": fit.train_score}} | {b.name: b.scores for b in baselines}
    rows = [[name, *(own.get(part, np.nan) for part in PARTS)] for name, own in each.items()]
    print_table([title, "training", "validation", "test"], rows, end="")


# A line's coefficients


def print_coefficients(exact: Solution, metrics: Values, log_target: bool) -> None:
    labels = ["(intercept)", *metrics["coefficients"]]
    raw = exact.in_raw_units(metrics["theta"])
    doubt = exact.standard_errors()
    figures = np.column_stack([metrics["descent_theta"], exact.theta, raw, doubt])
    rows = [[label, *(number(v, 8) for v in figures[j])] for j, label in enumerate(labels)]
    print_table(["", "θ by descent", "exact θ", "in raw units", "standard error"], rows, end="")
    print_table(*inference_table(metrics))
    say(f"R² {metrics['r_squared']:.6f}. {caveats(exact, metrics, log_target)}")


def inference_table(metrics: Values) -> Cells:
    kinds = "t_value", "p_value", "confidence_interval", "robust_standard_error"
    figures = [("(intercept)", metrics["intercept"], [metrics[f"intercept_{k}"] for k in kinds])]
    for name, slope in metrics["coefficients"].items():
        figures.append((name, slope, [metrics[f"{kind}s"][name] for kind in kinds]))
    rows = []
    for name, slope, (t, p, (low, high), robust) in figures:
        interval = "-" if np.isnan(low) else f"{number(low)} to {number(high)}"
        chance = "<0.0001" if p < 1e-4 else number(p, 2)
        rows.append([name, slope, number(t, 3), chance, interval, robust])
    return ["", "coefficient", "t", "p", "95% interval", "robust error (HC3)"], rows


def caveats(exact: Solution, metrics: Values, log_target: bool) -> str:
    sentences = []
    if log_target:
        sentences.append(
            f"The coefficients, R² and cost are of the log of {metrics['target']}, so 0.01 is "
            "about 1%. The scores and predictions are in its own units."
        )
    if exact.ridge:
        sentences.append(
            "The coefficients are shrunk by a penalty, so they get no t, p or interval."
        )
    return " ".join(sentences)


# Any run's scores


def print_held_out(outcome: Outcome[Any], data: Dataset, validation: str) -> None:
    """Every held-out score with its doubt, and what was done about the target's range."""
    print_table(*held_out_table(outcome, data, validation))
    for remark in remarks(outcome, data):
        say(remark)
        print()


def held_out_table(outcome: Outcome[Any], data: Dataset, validation: str) -> Cells:
    labels = {"validation": validation, "test": "test"}
    for name, trial in outcome.trials.items():
        labels[name] = f"{'forward in' if name == 'forward' else 'new'} {trial.column}"
    parts = []
    for name, held in scores.reported(outcome, data).items():
        parts.append((labels[name], held))
        if held.has_slips:
            parts.append(("  without slips", held.without_slips))
    rows = [{"held out": label} | _figures(held, outcome.model.measure) for label, held in parts]
    return list(rows[0]), [list(row.values()) for row in rows]


def _figures(held: HeldOut, measure: str) -> dict[str, Any]:
    own = held.figures()
    doubt = " to ".join(number(end, 3) for end in own["score_range"])
    cells = {"rows": f"{own['rows']:,}", measure: own["score"], "95% range": doubt}
    cells |= {name: own[name.lower()] for name in ("RMSE", "MAE") if name != held.aim.name}
    cells["R²"] = "-" if np.isnan(own["r_squared"]) else f"{own['r_squared']:.3f}"
    cells["bias"] = number(own["bias"], 3)
    if held.aim.is_quantile:
        cells["targets at or under it"] = f"{own['share_under']:.1%}"
    return cells


def remarks(outcome: Outcome[Any], data: Dataset) -> Iterator[str]:
    if outcome.model.aim.is_quantile:
        yield f"A prediction is {outcome.model.aim.centre_name} for its row, and not the mean."
    if weight := data.encoder.weight:
        yield f"In the fit and in every score, a row counts by its {weight}."
    if outcome.refitted:
        yield "These scores look forward in time. The saved model was then fitted on all rows."
    if outcome.series and outcome.starts:
        yield (
            f"The forward score is of rows up to {outcome.series.spacing.spell(outcome.furthest)} "
            f"ahead, from {outcome.starts} starting point(s)."
        )
    limits = zip(("below", "above"), outcome.model.limits, strict=True)
    sides = " or ".join(f"{word} {limit:,g}" for word, limit in limits if limit is not None)
    if any(outcome.model.guessed):
        yield f"No prediction goes {sides}; one that would gets a caution. See --target-range."
    elif sides:
        yield f"No prediction or bound goes {sides}. --target-range changes that."


def print_findings(findings: dict[str, str]) -> None:
    print("Diagnosis:" if findings else "Diagnosis: nothing looks wrong.")
    for sentence in findings.values():
        say(f"- {sentence}")
    print()


def what_changed(run: Run, last: Run | None, validation: str) -> str:
    """The changes since the last run, the two scores, and whether their gap is only chance."""
    score = f"{validation} {run.score_name} {number(run.score)}"
    if not last:
        return f"First such run on this table: {score}"
    settings = changes.between(last.config, run.config)
    causes = [f"{name} {old} → {new}" for name, (old, new) in settings.items()]
    if edited := changes.edits(last.config, run.config):
        causes.append(f"edited {listed(edited, 4)}")
    cause = ", ".join(causes) or "No setting changed"
    if run.measure != last.measure:
        return f"{cause}: {score} (the last run was scored by its {last.measure})"
    comparison = changes.compare(run, last)
    if not comparison:
        verdict = "they held out different rows"
    elif comparison.low == comparison.high == 0:
        verdict = "the same predictions"
    elif comparison.is_chance:
        verdict = "within chance"
    else:
        verdict = f"{'better' if comparison.gap < 0 else 'worse'}, beyond chance"
    return f"{cause}: {score}, was {number(last.score)} ({verdict})"
