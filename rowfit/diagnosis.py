"""Why a run went wrong. Each finding is one sentence with its evidence, then what to change."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from rowfit import command
from rowfit.dataset import Dataset
from rowfit.least_squares import Solution, rmse
from rowfit.tables import number

if TYPE_CHECKING:
    from rowfit.blending import Fit

Findings = Iterator[tuple[str, str]]  # (a short name, the sentence)


def show(findings: dict[str, str]) -> None:
    print("Diagnosis:" if findings else "Diagnosis: nothing looks wrong.")
    for sentence in findings.values():
        command.say(f"- {sentence}")
    print()


def of_table(data: Dataset, line: Solution) -> Findings:
    """`line` is least squares on the training rows."""
    rows = np.flatnonzero(data.train)
    rows = rows[:: 1 + len(rows) // 20_000]
    x, y, features = data.x[rows], data.y[rows], data.encoding.features

    # Ranks catch a rescaled or logged copy of the target, as well as a plain one.
    likeness = (
        [abs(_correlation(_ranks(column), _ranks(y))) for column in x.T] if len(y) > 20 else [0]
    )
    if max(likeness) > 0.995 and len(data.encoding.columns) > 1:
        name = features[int(np.argmax(likeness))].column
        yield (
            "leak",
            (
                f"The column {name!r} gives the target away: their rank correlation is "
                f"{max(likeness):.4f}. Unless it is known before the target is, use "
                f"--drop {command.quote(name)}."
            ),
        )
    r_squared = line.r_squared(line.theta)
    if r_squared > 0.999 and line.rows > 2 * len(features) + 2:
        main = [
            features[j].column
            for j in np.argsort(-np.abs(line.theta[1:]))[:3]
            if abs(line.theta[1 + j]) > 0.01 * y.std()
        ]
        yield (
            "exact",
            (
                f"Least squares fits the target almost exactly (R² = {r_squared:.5f}), mostly from "
                f"{', '.join(map(repr, dict.fromkeys(main)))}. If the target was computed from such "
                "columns, leave them out with --drop."
            ),
        )
    if cap := find_cap(data.y[data.train]):
        yield (
            "capped",
            (
                f"The target looks capped at {number(cap[0], 6)}: {cap[1]:.1%} of the training rows have "
                "exactly that value, so the model can't learn what lies beyond it. No setting cures "
                "this; get the uncapped values, or read predictions near the cap as a bound."
            ),
        )
    yield from _shift(data, rows)


def find_cap(values: np.ndarray) -> tuple[float, float] | None:
    """A pile of rows at the largest value, far higher than at the next ones: (value, share)."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > 20 and counts[-1] >= max(5, len(values) / 100, 5 * counts[-11:-1].mean()):
        return distinct[-1], counts[-1] / len(values)
    return None


def _shift(data: Dataset, train: np.ndarray) -> Findings:
    """Kolmogorov-Smirnov: the widest gap between two cumulative distributions."""
    columns = {data.encoding.target: data.y}
    for j, feature in enumerate(data.encoding.features):
        if feature.column != data.settings["time_column"] and feature.part != " (mean target)":
            columns[feature.name] = data.x[:, j]
    gaps = []
    for part, mask in (("validation", data.validation), ("test", data.test)):
        held = np.flatnonzero(mask)[:: 1 + mask.sum() // 5000]
        chance = np.sqrt(np.log(2e4 * len(columns)) / 2 * (1 / len(train) + 1 / max(1, len(held))))
        for name, values in columns.items() if len(held) else ():
            ours, theirs = np.sort(values[train]), np.sort(values[held])
            gap = max(
                np.abs(
                    ours.searchsorted(theirs, side) / len(ours)
                    - theirs.searchsorted(theirs, side) / len(theirs)
                ).max()
                for side in ("left", "right")
            )
            gaps += [(gap, part, name)] if gap > max(0.2, chance) else []
    if gaps:
        gap, part, name = max(gaps)
        yield (
            "shift",
            (
                f"The {part} rows differ from the training rows, most in {name!r} (their distributions "
                f"are {gap:.0%} apart). If new rows will differ like this, trust the {part} score; if "
                "not, split at random, without --time-column, --group-column or --test-data."
            ),
        )


def of_scores(score: float, mean: float, line: float | None) -> Findings:
    if score > 0.98 * mean:
        yield (
            "mean",
            (
                f"The model is no better than predicting the mean: its held-out RMSE is {number(score)} "
                f"against {number(mean)}. If nothing else here explains it, the columns say little "
                "about the target: check --target and --features."
            ),
        )
    elif line is not None and score > 0.99 * line:
        yield (
            "linear",
            (
                f"The network is no better than least squares: its validation RMSE is {number(score)} "
                f"against {number(line)}. With --recipe default and a nonlinear --activation it may "
                "do better; if those are set, the table is close to linear, so use train_linear.py."
            ),
        )


def of_line(
    data: Dataset, exact: Solution, descended: np.ndarray, errors: np.ndarray, settings: Any
) -> Findings:
    """`errors` are the leave-one-out errors, and `settings` are train_linear.py's."""
    names = [
        f.name for f, tied in zip(data.encoding.features, exact.collinear(), strict=True) if tied
    ]
    if len(exact.theta) > exact.rows:
        yield (
            "wide",
            (
                f"There are more coefficients ({len(exact.theta)}) than rows ({exact.rows}), so many "
                "fits are equally exact, and this is the one with the smallest θ. Judge it by its "
                "leave-one-out RMSE, and try a larger --l2."
            ),
        )
    elif names:
        yield (
            "collinear",
            (
                f"These columns are collinear: {', '.join(names[:12])}{', ...' * (len(names) > 12)}. Some "
                "can be computed from the others, so the data can't say how to share their effect. The "
                "predictions are still right, and this is the fit with the smallest θ. To read the "
                "coefficients one by one, --drop the redundant columns."
            ),
        )
    yield from of_scores(rmse(errors), data.y.std() * exact.rows / (exact.rows - 1), None)
    gap = np.abs(descended - exact.theta).max() / data.y.std()
    if gap > 0.01:
        effect = (
            ""
            if settings.use_descent
            else " The saved coefficients are the exact ones all the same."
        )
        yield (
            "improving",
            (
                f"Gradient descent was still improving when it stopped: its θ is up to {gap:.2g} of the "
                f"target's σ from the exact one. Use --epochs {10 * settings.epochs}.{effect}"
            ),
        )


def of_network(fit: "Fit", settings: Any, mean: float, line: float) -> Findings:
    """`settings` are train_dnn.py's; `mean` and `line` are the baselines' validation RMSE."""
    folds, team = fit.folds, fit.leader
    y, rate = folds.y[folds.is_validation], settings.learning_rate
    share = fit.validation.std() / (y.std() or 1)
    if share < 0.1:
        yield (
            "constant",
            (
                f"The predictions are nearly constant: their spread is {share:.1%} of the target's. "
                "Either the columns say nothing, or training is stuck: try --target-unit 0, or "
                f"--learning-rate {rate / 10:g}."
            ),
        )
    yield from of_scores(fit.validation_rmse, mean, line)

    rows = folds.watched[:: 1 + len(folds.watched) // 1000]
    x, target = team.inputs[0][rows], team.scale.apply(folds.y[rows])
    sizes = np.sqrt((x.astype(float) ** 2).mean(axis=0))
    if not settings.standardize and not 0.01 < sizes.max() < 20:
        yield (
            "inputs",
            (
                f"The inputs are badly scaled: their typical sizes run from {number(sizes.min(), 2)} to "
                f"{number(sizes.max(), 2)}, and a network expects about 1. Use --scaling auto."
            ),
        )
    size = np.sqrt(np.mean(target**2))
    if size > 10 or target.std() < 0.01:
        yield (
            "target",
            (
                f"The target is badly scaled: the network must reach values near {number(size, 3)} from "
                "weights made for values near 1, which can hold it at the mean for many steps. Use "
                "--target-unit 0 to standardize it."
            ),
        )
    saturated, dead = team.network.stuck_shares(*(part[rows] for part in team.inputs))
    if saturated > 0.35:
        yield (
            "saturated",
            (
                f"Units are saturated: {saturated:.0%} of a layer's outputs sit where the activation is "
                "flat, so they barely learn. Scale the inputs and the target (--scaling auto "
                f"--target-unit 0), or lower --learning-rate to {rate / 10:g}."
            ),
        )
    if dead > 0.5:
        yield (
            "dead",
            (
                f"Units are dead: {dead:.0%} of a layer's units are off for every row, and can't recover. "
                f"Lower --learning-rate to {rate / 10:g}."
            ),
        )
    yield from _of_curves(fit, settings)


def _of_curves(fit: "Fit", settings: Any) -> Findings:
    team = fit.leader
    curve, best = np.array(team.validation_rmse), int(np.argmin(team.validation_rmse))
    # Keeping the best weights repairs a mild case, so then only a severe one is worth a word.
    rise = min(t.validation_rmse[-1] / min(t.validation_rmse) for t in fit.teams)
    if rise > (1.25 if settings.keep_best else 1.1) and team.train_rmse[-1] < team.train_rmse[best]:
        kept = (
            "The best weights were kept, but a shorter run may do better"
            if settings.keep_best
            else "Stop earlier"
        )
        yield (
            "overfit",
            (
                f"The network overfitted: after step {team.steps[best]:,} its held-out RMSE rose from "
                f"{number(curve[best])} to {number(curve[-1])}, while its training RMSE fell to "
                f"{number(team.train_rmse[-1])}. {kept}: use --steps {max(1, team.steps[best] // 2)}, "
                "or raise --weight-decay."
            ),
        )
    # A falling learning rate flattens the end of any curve, so look further back.
    since = int(len(curve) * (0.75 if settings.schedule == "constant" else 0.5)) - 1
    gain = 1 - curve[-1] / curve[: max(since, 0) + 1].min()
    worth_it = curve[-1] > 0.1 * fit.folds.y.std()  # A noiseless table improves for ever.
    if gain > 0.1 and worth_it and curve[-1] < 1.01 * curve[best]:
        yield (
            "improving",
            (
                f"The network was still improving when it stopped: its held-out RMSE fell by {gain:.0%} "
                f"after step {team.steps[max(since, 0)]:,}. Use --steps {10 * team.steps[-1]}."
            ),
        )


def _ranks(values: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes]


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.mean((a - a.mean()) * (b - b.mean())) / (a.std() * b.std() or 1))
