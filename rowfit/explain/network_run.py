"""What a network's run says: its settings, its scores, its diagnosis and its pictures."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import least_squares, runs
from rowfit.assembly import Fit
from rowfit.explain import diagnosis, findings, handover, report, scores
from rowfit.explain.board import SCORES, Board
from rowfit.explain.printing import optional, print_table, say
from rowfit.explain.scores import Values
from rowfit.least_squares import Solution, rmse
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.request import NAMES
from rowfit.text import describe, words
from rowfit.trials import Outcome

SHOWN = ("hidden_units", "activation", "loss", "optimizer", "learning_rate", "steps", "batch_size")


def announce(config: Values, typed: Mapping[str, Any]) -> None:
    """Print the settings that a course teaches, and any others that the user typed."""
    names = [*SHOWN, *(n for n in typed if n not in (*SHOWN, *NAMES, "recipe", "out", "name"))]
    shared = {name: _brief(name, config[name]) for name in names if config[name] is not None}
    say(f"Recipe {config['recipe']}: {describe(shared)}")
    for team, plan in config["plans"].items():
        if own := {name: _brief(name, plan[name]) for name in names if name not in shared}:
            say(f"- team {team}: {describe(own)}")


def _brief(name: str, value: Any) -> Any:
    return value[0] if name == "activation" and len(set(value)) == 1 else value


def baselines(data: Dataset) -> tuple[dict[str, list[float]], Solution]:
    """Training, validation and test RMSE of two simple models, both fitted on the training rows."""
    raw, split = data.encoder.unscale(data.x), data.split
    line = least_squares.solve(raw[split.train], data.y[split.train])
    predictions = {
        "least squares": least_squares.predict(line.in_raw_units(), raw),
        "predicting the mean": data.y[split.train].mean(),
    }
    parts = (split.train, split.validation, split.test)
    scores = {name: [rmse((p - data.y)[rows]) for rows in parts] for name, p in predictions.items()}
    return scores, line


def explain(
    run: Path, log: Board, outcome: Outcome[Fit], data: Dataset, config: Values, metrics: Values
) -> None:
    """The model is saved by now, so nothing here can cost it."""
    with optional("the diagnosis"):
        metrics |= diagnose(outcome, data, config, metrics)
        runs.write_metrics(run, metrics)
    with optional("logging to TensorBoard"):
        _log(log, outcome.fit, config, metrics)
    handover.write(run, log, outcome, data, metrics, _subject(outcome.fit, config, metrics))
    if runs.needs_tensorflow(run):
        say(runs.networks.export_note(run))


def diagnose(outcome: Outcome[Fit], data: Dataset, config: Values, metrics: Values) -> Values:
    """Print the scores beside the baselines, then the findings."""
    fit, (others, line) = outcome.fit, baselines(data)
    test = outcome.scores["test"].rmse if "test" in outcome.scores else np.nan
    ours = [fit.train_rmse, outcome.scores["validation"].rmse, test]
    if metrics["interrupted"]:
        print(f"Stopped at step {fit.leader.steps[-1]:,}. The best weights so far are kept.")
    blend = ", ".join(f"{name} {weight:.0%}" for name, weight in fit.weights.items() if weight)
    print(f"Trained in {outcome.seconds:.1f} s." + f" Blend: {blend}." * (len(fit.weights) > 1))
    header = [f"RMSE of {data.encoder.target}", "training", "validation", "test"]
    if outcome.slips:
        header[0] += ", without slips"
    blended = fit.model.blend
    label = "network" if blended.teams else " and ".join(p.name for p in blended.predictors)
    print_table(
        header, [[name, *rmses] for name, rmses in ({label: ours} | others).items()], end=""
    )
    scores.print_held_out(outcome, data)

    linear, mean = (rmses[1] for rmses in others.values())
    plan, validation = config["plans"][fit.leader.team.name], outcome.scores["validation"]
    found = dict(diagnosis.of_network(fit, validation, plan, mean, linear))
    found |= diagnosis.of_outcome(outcome, data)
    found |= diagnosis.of_table(data, line)
    findings.show(found)
    return {"mean_baseline_rmse": mean, "linear_baseline_rmse": linear, "findings": found}


def _log(log: Board, fit: Fit, config: Values, metrics: Values) -> None:
    last = max(history.steps[-1] for history in fit.histories)
    log.scalars({"rmse": fit.train_rmse}, last, "train")
    log.scalars({"rmse": metrics["validation_rmse"]}, last, "validation")

    plans, row = list(config["plans"].values()), {}
    for name in config.keys() - {"plans", "out", "typed"}:
        values = list(dict.fromkeys(_brief(name, p.get(name, config[name])) for p in plans))
        row[name] = values[0] if len(values) == 1 else " / ".join(map(words, values))
    row |= {"steps": last, "data": metrics["table"]}
    log.columns()
    log.settings(row, {name: metrics[name] for name in SCORES if name in metrics})
    leader = fit.leader
    example = leader.team.arguments(fit.examples.inputs.take(np.arange(1)))
    log.graph(leader.network.__call__, *example)


def _subject(fit: Fit, config: Values, metrics: Values) -> handover.Subject:
    examples = fit.examples
    mean, line = (
        metrics.get("mean_baseline_rmse", examples.y.std()),
        metrics.get("linear_baseline_rmse"),
    )
    lines = {"the mean": mean} | ({} if line is None else {"least squares": line})
    return handover.Subject(
        f"{metrics['table']}, recipe {config['recipe']}",
        "validation",
        dict(zip(("always the mean", "a straight line"), lines.values(), strict=False)),
        partial(
            report.learning_curves,
            histories=fit.histories,
            baselines=lines,
            target=metrics["target"],
        ),
        fit.predict_held_out,
        examples.x,
        examples.y,
        np.flatnonzero(~examples.folds.trains.all(axis=1)),
    )
