"""Why a run went wrong: the checks. Their words are in findings.py."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from rowfit.explain import layers, units
from rowfit.explain.findings import LINEAR_CURES, Finding, finding, sentence
from rowfit.prepare.columns import Date, Number
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.evidence import singled_out
from rowfit.support import least_squares
from rowfit.support.least_squares import Solution
from rowfit.support.stats import evenly, ranks, rmse, some_of, z_scores
from rowfit.support.text import listed, number, quote
from rowfit.train.ensemble import Ensemble
from rowfit.train.history import History
from rowfit.train.outcome import Outcome
from rowfit.train.scoring import Fit, HeldOut

APART, APART_BEYOND_DOUBT = 2.0, 1.2  # the ratio of the validation and test scores
USUAL_RATE = 0.01
POOR = 1.02  # times the line's score
UNSTEADY = 0.02  # the usual change in the score from one pause to the next
MOSTLY_DEAD = 0.75  # of a layer. With fewer dead units, a lower rate may well do harm.
SURE = 3.0  # standard errors
EXACT = 0.999  # R²
MOST_ROWS, MOST_NUMBERS = 10_000, 100  # that are searched for products and for other units
DOMINANT = 0.9  # one row's share of the loss


def of_network(
    outcome: Outcome[Ensemble], data: Dataset, exact: Solution, mean: float, line: float
) -> dict[str, str]:
    """`exact` is least squares on the training rows. `mean` and `line` are validation scores."""
    of_training = _of_training(outcome.fit, outcome.scores["validation"].without_slips, mean, line)
    return _worded(outcome, of_training, _of_scores(outcome, data), of_table(data, exact))


def of_line(
    outcome: Outcome[Any],
    data: Dataset,
    exact: Solution,
    descended: np.ndarray,  # descent's θ
    epochs: int,
    mean: float,  # the leave-one-out RMSE of the mean
) -> dict[str, str]:
    of_descent = _of_descent(outcome, data, exact, descended, epochs, mean)
    return _worded(outcome, of_descent, _of_scores(outcome, data), of_table(data, exact))


def _worded(outcome: Outcome[Any], *found: Iterator[Finding]) -> dict[str, str]:
    return {kind: sentence(kind, evidence, outcome.model.aim) for kind, evidence in chain(*found)}


def _against_one_number(fit: Fit, held: HeldOut, mean: float) -> Iterator[Finding]:
    """Where most of a target is chance, as with claims, a small gain can still be a sure one."""
    if held.score <= 0.98 * mean:
        return
    every, aim = fit.out_of_fold, held.aim
    centre = np.full(len(every.y), aim.centre(every.y, every.weights))
    gains = every.weights * (aim.losses(centre, every.y) - aim.losses(every.prediction, every.y))
    is_sure = gains.mean() > SURE * gains.std() / len(gains) ** 0.5
    if not (is_sure and held.rows.cluster.nunique() > len(held.y) / 2):  # Clusters are fewer rows.
        yield finding("mean", score=number(held.score), baseline=number(mean))


def _of_training(fit: Ensemble, held: HeldOut, mean: float, line: float) -> Iterator[Finding]:
    """A poor score has many signs, whose cures may clash. So only its likeliest cause is named."""
    team = fit.leader
    inputs = team.team.arguments(fit.training.inputs.take(evenly(team.watched, 1000)))
    if layers.mixes_rows(team.team.graph, inputs):
        yield finding("mixing")
    causes = chain(
        _of_layers(team, inputs, min(team.validation_score) < max(line, mean / 2)),
        _of_overfitting(fit, min(mean, line)),
        _of_progress(team, held.score, mean, line),
        _against_one_number(fit, held, mean),
        _against_the_line(fit, held.score, line),
    )
    yield from islice(causes, 1)


def _of_layers(team: History, inputs: list[np.ndarray], has_learned: bool) -> Iterator[Finding]:
    plan = team.plan
    gentler = team.plan.learning_rate / 10
    sizes = np.sqrt(np.mean(inputs[0].astype(float) ** 2, axis=0))
    if not plan.standardize and not 0.01 < sizes.max() < 20:
        yield finding("inputs", low=number(sizes.min(), 2), high=number(sizes.max(), 2))
    saturated, dead = layers.stuck_shares(team.network, inputs)
    if saturated > 0.2:
        cure = "--target-unit 0" if _target_size(team) else f"--learning-rate {gentler:g}"
        yield finding("saturated", share=saturated, cure=cure)
    is_pruned = plan.weight_decay and has_learned  # Decay switches spare units off.
    if dead > MOSTLY_DEAD and not is_pruned:
        yield finding("dead", share=dead, rate=gentler)


def _target_size(team: History, largest: float = 10) -> float | None:
    """What the network must output, if that is far from 1."""
    target = team.team.scale.apply(team.training.y[team.watched])
    is_bad = team.plan.target_unit and (rmse(target) > largest or target.std() < 0.01)
    return rmse(target) if is_bad else None


def _of_overfitting(fit: Ensemble, baseline: float) -> Iterator[Finding]:
    team, plan = fit.leader, fit.leader.plan
    best = int(np.argmin(team.validation_score))
    # Keeping the best weights repairs a mild case, so then only a severe one is worth a word.
    limit = 1.25 if plan.keep_best else 1.1
    rose = all(t.validation_score[-1] > limit * min(t.validation_score) for t in fit.histories)
    # It can also be over before the first pause, and then there are no good weights to keep.
    at_once = all(
        t.train_score[0] < 0.7 * baseline < 0.7 * min(t.validation_score) for t in fit.histories
    )
    is_all_noise = baseline > 0.98 * _flat_score(team) and fit.held_out.score < 1.02 * baseline
    if (at_once or (rose and team.train_score[-1] < team.train_score[best])) and not is_all_noise:
        yield finding(
            "overfit",
            step=team.steps[best],
            best=number(team.validation_score[best]),
            last=number(team.validation_score[-1]),
            training=number(team.train_score[-1]),
            kept="The best weights were kept, but less may do better. " if plan.keep_best else "",
            steps=max(1, team.steps[best] // 2),
        )


def _flat_score(team: History) -> float:
    """Of one number for all the rows that the team watched."""
    training, rows = team.training, team.watched
    return training.aim.flat_score(training.y[rows], training.weights[rows])


def _of_progress(team: History, score: float, mean: float, line: float) -> Iterator[Finding]:
    """Whether the steps were too short, too long or too few."""
    plan, flat = team.plan, _flat_score(team)
    fitted = np.array(team.train_score)
    curve = np.array(team.validation_score)
    is_poor = score > POOR * line and not plan.least_squares  # A blend loses to it only by chance.
    if is_poor and (size := _target_size(team, largest=1000)):
        yield finding("target", size=number(size, 3))
    moves = np.diff(fitted) / fitted[1:]
    jump = np.median(np.abs(moves[len(moves) // 2 :])) if len(moves) else 0
    if set(plan.activation) == {"none"} and score < 1.1 * line and jump < UNSTEADY:
        return  # It has got about as far as a straight line can.

    could_do_better = line < 0.9 * mean or score > POOR * mean
    barely_learned = fitted[-1] > 0.95 * flat and could_do_better
    if barely_learned and (moves <= 0).mean() > 0.9:
        cure = f"--steps {10 * team.steps[-1]}"
        if plan.learning_rate < USUAL_RATE / 2:
            cure = f"--learning-rate {USUAL_RATE}, or {cure}"
        yield finding("stalled", score=number(fitted[-1]), baseline=number(line), cure=cure)

    # A falling learning rate flattens the end of any curve, so then look further back.
    since = max(0, int(len(curve) * (0.75 if plan.schedule == "constant" else 0.6)) - 1)
    gain = 1 - curve[-1] / (curve[: since + 1].min() or 1)
    worth_it = curve[-1] > 0.1 * flat  # A noiseless table improves for ever.
    _, middle, last = np.array_split(curve, 3)
    is_falling = len(last) and last.mean() < (1 - max(0.01, 2 * jump)) * middle.mean()
    if (gain > 0.1 and worth_it and curve[-1] < 1.01 * curve.min()) or (is_poor and is_falling):
        measure = team.training.aim.name
        evidence = f"the held-out {measure} was still falling at step {team.steps[-1]:,}"
        yield finding("improving", evidence=evidence, what="steps", more=10 * team.steps[-1])
    if is_poor and jump > UNSTEADY:
        yield finding("unsteady", jump=jump, rate=plan.learning_rate / 10)


def _against_the_line(fit: Ensemble, score: float, line: float) -> Iterator[Finding]:
    """Nothing went wrong in training, but the network may still have gained nothing."""
    is_a_line = fit.weights.get("ridge regression", 0) > 0.8
    if score > 0.99 * line or (is_a_line and score > 0.9 * line):  # Its history may do better.
        plan = fit.leader.plan
        kind = "blended" if plan.least_squares else "plain"
        if plan.least_squares and not fit.model.aim.is_rmse:
            kind = "aimed"
        if set(plan.activation) == {"none"}:
            kind = "no activation"
        yield finding("linear", score=number(score), baseline=number(line), cure=LINEAR_CURES[kind])


def _of_descent(
    outcome: Outcome[Any],
    data: Dataset,
    exact: Solution,
    descended: np.ndarray,
    epochs: int,
    mean: float,
) -> Iterator[Finding]:
    tied = [data.encoder.features[j].name for j in np.flatnonzero(exact.collinear())]
    if len(exact.theta) > exact.rows:
        yield finding("wide", count=len(exact.theta), rows=exact.rows)
    elif tied:
        yield finding("collinear", names=listed(tied, 12))
    yield from _against_one_number(outcome.fit, outcome.scores["validation"].without_slips, mean)
    flat = np.append(exact.theta[0], 0 * exact.theta[1:])
    reached, best, spread = np.sqrt([exact.mse(theta) for theta in (descended, exact.theta, flat)])
    if reached > 1.01 * best + 0.001 * spread:
        evidence = f"descent's RMSE is {number(reached)}, and the exact solution's {number(best)}"
        yield finding("improving", evidence=evidence, what="epochs", more=10 * epochs)


def _of_scores(outcome: Outcome[Any], data: Dataset) -> Iterator[Finding]:
    """Whether the held-out scores agree with each other."""
    parts = {name: held.without_slips for name, held in outcome.scores.items()}
    validation = parts["validation"]
    test = parts.get("test")
    forward = outcome.trials.get("forward") if data.request.time_column else None
    is_explained = forward and forward.is_clearly_worse  # The test rows lie further ahead.
    if test and not is_explained and validation.rmse + test.rmse > 1e-6 * data.y.std():
        lower, higher = sorted((validation, test), key=lambda part: part.score)
        beyond_doubt = lower.score_range()[1] < higher.score_range()[0]
        if higher.score > (APART_BEYOND_DOUBT if beyond_doubt else APART) * lower.score:
            worst = higher.losses.max() / higher.losses.sum()
            scores = {"validation": number(validation.score), "test": number(test.score)}
            yield finding("apart", **scores, rows=len(higher.y), worst=worst)
    for part in parts.values():
        losses = part.losses
        if len(losses) >= 50 and losses.max() > DOMINANT * losses.sum() > 1e-9 * part.y.var():
            row = losses.argmax()
            share = losses.max() / losses.sum()
            actual = f"{part.y[row]:.10g}"
            predicted = number(part.prediction[row])
            yield finding("dominant", share=share, actual=actual, predicted=predicted)
    for name, trial in outcome.trials.items():
        if trial.is_clearly_worse:
            tried = trial.held_out.without_slips
            usual = trial.usual.without_slips
            figures = {"score": number(tried.score), "usual": number(usual.score)}
            bias = number(tried.bias, 3)
            yield finding(name, column=trial.column, bias=bias, **figures)
    if outcome.failed:
        yield finding("untried", reason=outcome.failed[0])


def of_table(data: Dataset, line: Solution) -> Iterator[Finding]:
    """`line` is least squares on the training rows."""
    rows = some_of(data.split.train)
    y = data.y[rows]
    features = data.encoder.features

    if len(y) > 20 and len(data.encoder.columns) > 1:
        # Ranks catch a rescaled or logged copy of the target, as well as a plain one.
        of_target = z_scores(ranks(y))
        likeness = np.abs([np.mean(z_scores(ranks(own)) * of_target) for own in data.raw[rows].T])
        dates = {column.name for column in data.encoder.columns if isinstance(column, Date)}
        # Steady growth is no leak, and nor is a patient whose earlier rows tell the next.
        likeness[[f.column in dates or f.role == "mean" for f in features]] = 0
        if likeness.max() > 0.995:
            name = features[likeness.argmax()].column
            yield finding("leak", name=name, likeness=likeness.max(), quoted=quote(name))
    yield from _exact_in_logs(data, rows)
    yield from _exact([feature.column for feature in features], line, "the target")
    yield from _in_another_unit(data)
    yield from _of_extremes(data)
    if cap := find_cap(data.y[data.split.train]):
        yield finding("capped", cap=number(cap[0], 6), share=cap[1])
    yield from _shift(data, rows)


def _exact(names: list[str], line: Solution, target: str) -> Iterator[Finding]:
    r_squared = line.r_squared(line.theta)
    effects = np.abs(line.theta[1:])
    if r_squared > EXACT and line.rows > 2 * len(line.theta):
        main = [names[j] for j in np.argsort(-effects)[:3] if effects[j] > effects.max() / 100]
        named = ", ".join(map(repr, dict.fromkeys(main)))
        yield finding("exact", target=target, r_squared=r_squared, names=named)


def _exact_in_logs(data: Dataset, rows: np.ndarray) -> Iterator[Finding]:
    """A product or ratio of columns is a sum of their logs."""
    values = data.table.take(rows).values
    y = data.y[rows]
    columns = [c for c in data.encoder.columns if type(c) is Number][:MOST_NUMBERS]
    numbers = pd.DataFrame({column.name: column.read(values) for column in columns}, range(len(y)))
    numbers = numbers.loc[:, (numbers > 0).mean() > 0.9]
    usable = (numbers > 0).all(axis=1).to_numpy() & (y > 0)
    if usable.mean() > 0.5 and numbers.shape[1] > 1 and np.ptp(y[usable]):
        line = least_squares.solve(np.log(numbers.to_numpy()[usable]), np.log(y[usable]))
        yield from _exact(list(numbers), line, "the target's log to the columns' logs")


def _of_extremes(data: Dataset) -> Iterator[Finding]:
    """The report shows these, so they quote no cell but a target."""
    target = data.encoder.target
    own = [extreme for extreme in data.extremes if extreme.column == target]
    if lost := [extreme for extreme in own if extreme.verdict != "kept"]:
        count = sum(extreme.count for extreme in lost)
        yield finding("extremes", count=count, value=lost[0].value, where=lost[0].where)
    if kept := [extreme for extreme in own if extreme.verdict == "kept"]:
        yield finding("doubtful", count=kept[0].count, value=kept[0].value, where=kept[0].where)
    for cells in data.extremes:
        if cells.column != target and cells.factor:
            about = {"count": cells.count, "name": cells.column, "where": cells.where}
            done = "Those cells count as blank."
            yield finding("unit", factor=number(cells.factor, 2), done=done, **about)


def _in_another_unit(data: Dataset) -> Iterator[Finding]:
    """Rows that no gap sets apart, as when some weights are in pounds and the rest in kilograms."""
    rows = np.flatnonzero(~data.split.test)[:MOST_ROWS]
    if data.raw.shape[1] > min(MOST_NUMBERS, len(rows) / 10):
        return
    if not (found := units.find(data.raw[rows], data.y[rows])):
        return
    strays, place, factor = found
    name = data.encoder.target if place is None else data.encoder.features[place].column
    others = {n: data.table.values[n][rows] for n in data.encoder.inputs if n != name}
    if singled_out(others, strays, ~strays) < 0.5:  # Otherwise a column says which rows differ.
        where = f"{data.table.line_word} {listed(data.table.lines[rows][strays], 5)}"
        about = {"count": strays.sum(), "name": name, "where": where}
        yield finding("unit", factor=number(factor, 2), done="They are kept as they are.", **about)


def find_cap(values: np.ndarray) -> tuple[float, float] | None:
    """A pile of rows at the largest value, far higher than at the next ones: (value, share)."""
    at_top = values == values.max()
    if at_top.sum() < max(5, len(values) / 100):
        return None
    counts = np.unique(values, return_counts=True)[1]
    is_cap = len(counts) > 20 and counts[-1] >= 5 * counts[-11:-1].mean()
    return (values.max(), at_top.mean()) if is_cap else None


def _shift(data: Dataset, train: np.ndarray) -> Iterator[Finding]:
    columns = {data.encoder.target: data.y}
    for j, feature in enumerate(data.encoder.features):
        if feature.column != data.request.time_column and feature.role != "mean":
            columns[feature.name] = data.raw[:, j]
    is_random = not (data.request.time_column or data.request.group_column)
    least = 0.5 if data.request.group_column else 0.2  # Groups always differ a bit.
    gaps = []
    for part, mask in (("validation", data.split.validation), ("test", data.split.test)):
        is_another_file = part == "test" and data.request.test_data is not None
        if mask.any() and (is_another_file or not is_random):  # Random rows differ only by chance.
            held = some_of(mask, 5000)
            gap, name = max((_gap(v[train], v[held]), name) for name, v in columns.items())
            # Chance alone gives some column a gap this wide in one run in ten thousand.
            chance = np.sqrt(np.log(2e4 * len(columns)) / 2 * (1 / len(train) + 1 / len(held)))
            if gap > max(least, chance):
                gaps.append((gap, part, name))
    if gaps:
        gap, part, name = max(gaps)
        yield finding("shift", gap=gap, part=part, name=name)


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    """Kolmogorov and Smirnov's statistic, without the second that scipy.stats takes to load."""
    both = np.sort(np.concatenate([a, b]))
    shares = [np.sort(own).searchsorted(both, "right") / len(own) for own in (a, b)]
    return float(np.abs(shares[0] - shares[1]).max())
