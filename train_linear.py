"""Step 4. Linear regression by gradient descent, checked against the exact solution."""

from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import normalize
from rowfit import command, diagnosis, findings, intervals, least_squares, runs
from rowfit.dataset import Dataset
from rowfit.errors import Diverged
from rowfit.least_squares import Solution, rmse
from rowfit.model import Model
from rowfit.tables import number, print_table

SACRAMENTO = normalize.HOUSING.with_name("sacramento_homes.csv")


@dataclass(frozen=True)
class Settings(normalize.TableSettings):
    data: Path = SACRAMENTO  # all of its rows are fitted
    target: str | None = None  # the column to predict; None takes the last
    epochs: int = 400  # steps of gradient descent, each on all rows
    learning_rate: float | None = None  # None: 0.3, or less where the cost curves too sharply
    l2: float = 0.0  # λ: the cost is mean squared error + λ × mean(θ²), without the bias
    use_descent: bool = False  # report and save descent's θ, not the exact one
    seed: int = 0  # for the first θ
    jit: bool = True  # compile with XLA; switch off for Apple's Metal plug-in


EXAMPLE_HOUSE = (2104, 3)  # square feet and bedrooms, priced at the end for the default table


def train(settings: Settings) -> Path:
    """Load, solve, descend, report and save. Returns the run's folder."""
    data = load(settings)
    exact = least_squares.solve(data.x, data.y, settings.l2)
    if settings.learning_rate is None:
        settings = replace(settings, learning_rate=min(0.3, 1 / exact.largest_curvature()))

    import improving  # TensorFlow takes seconds to load, so it waits until the table has been read.
    from rowfit import board

    run = runs.create(settings.out / "runs", "linear", asdict(settings))
    with board.Board(run) as log:
        path, costs = descend(exact, settings)
        log.curve("cost J", costs)
        check_descent(path, exact, settings)

        theta = path[-1] if settings.use_descent else exact.theta
        errors = exact.leave_one_out(data.x, data.y)
        if settings.use_descent:  # Its distance from the exact fit adds to each error.
            errors += least_squares.predict(exact.in_raw_units(exact.theta - theta), data.x)
        model = Model(data.encoding, exact.in_raw_units(theta), intervals.thin(np.abs(errors)))
        metrics = summarize(data, exact, theta, path[-1], errors, settings)
        runs.finish(run, model, metrics)

        log.graph(improving.Linear(theta).__call__, exact.condensed[:, :-1])
        log.settings(asdict(settings), {k: metrics[k] for k in ("cost", "leave_one_out_rmse")})
        draw(run, data, model, errors, costs, exact.cost(exact.theta))
        log.picture(run / "report.png")
    print(f"Saved {run}, with cost.png and report.png. {board.invitation(run.parent)}")
    return run


def load(settings: Settings) -> Dataset:
    """All rows, in their own units. The solver z-scores them."""
    command.at_least(settings, 1, "epochs")
    command.at_least(settings, 0, "learning_rate", "l2", "seed")
    if settings.data != normalize.Settings.data:  # Edits in normalize.py are about another table.
        given = {"target", *command.changed(settings)}
        settings = command.override(settings, normalize.UNCHOSEN, given, "This script")
    table = {field.name: getattr(settings, field.name) for field in fields(normalize.TableSettings)}
    return normalize.prepare(normalize.Settings(**table | normalize.UNSPLIT, scaling="none"))


def descend(
    problem: Solution, settings: Settings, pauses: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Batch gradient descent. Returns θ at the start and at each pause, and each epoch's cost."""
    import improving
    from rowfit import loop

    # These few rows have the same mean squared error as the whole table, whatever θ is.
    rows = problem.condensed * np.sqrt(len(problem.condensed) / problem.rows)
    path = [np.random.default_rng(settings.seed).uniform(-0.5, 0.5, len(problem.theta))]
    model, costs = improving.Linear(path[0]), []
    for _, block in loop.train(
        model,
        improving.mse,
        improving.make_optimizer("sgd", settings.learning_rate),
        [rows[:, :-1]],
        rows[:, -1],
        steps=settings.epochs,
        blocks=pauses,
        penalty=partial(model.penalty, settings.l2),
        jit=settings.jit,
    ):
        path.append(model.theta.numpy())
        costs.append(block)
    return np.array(path), np.concatenate(costs)


def check_descent(path: np.ndarray, problem: Solution, settings: Settings) -> None:
    first, last = problem.cost(path[0]), problem.cost(path[-1])
    if not last <= first * (1 + 1e-9):
        raise Diverged(
            f"Gradient descent diverged: the cost went from {first:.3g} to {last:.3g}. The "
            f"learning rate, {settings.learning_rate:g}, must stay below "
            f"{2 / problem.largest_curvature():.3g} for this table. Leave --learning-rate out, and "
            "a safe one is chosen."
        )


def summarize(
    data: Dataset,
    exact: Solution,
    theta: np.ndarray,
    descended: np.ndarray,
    errors: np.ndarray,
    settings: Settings,
) -> dict[str, Any]:
    """Print the results and the diagnosis, and return what goes into metrics.json."""
    names = [feature.name for feature in data.encoding.features]
    raw, doubt = exact.in_raw_units(theta), exact.standard_errors()
    figures = np.column_stack([descended, exact.theta, raw, doubt])
    labels = ["(intercept)", *names]
    rows = [[label, *(number(v, 8) for v in figures[j])] for j, label in enumerate(labels)]
    print_table(["", "θ by descent", "exact θ", "in raw units", "standard error"], rows)
    print(f"R² {exact.r_squared(theta):.6f}, leave-one-out RMSE {number(rmse(errors), 6)}.")
    if Path(settings.data).resolve() == SACRAMENTO and names == ["sqft", "beds"]:
        price = least_squares.predict(raw, np.array(EXAMPLE_HOUSE))
        print("A house of {:,} sq ft with {} bedrooms: ${:,.2f}".format(*EXAMPLE_HOUSE, price))
    print()
    found = dict(diagnosis.of_line(data, exact, descended, errors, settings.epochs))
    found |= diagnosis.of_table(data, exact)
    findings.show(found)
    return {
        "table": Path(settings.data).name,
        "target": data.encoding.target,
        "theta": theta,
        "descent_theta": descended,
        "intercept": raw[0],
        "coefficients": dict(zip(names, raw[1:], strict=True)),
        "intercept_standard_error": doubt[0],
        "standard_errors": dict(zip(names, doubt[1:], strict=True)),
        "cost": exact.cost(theta),
        "learning_rate": settings.learning_rate,
        "r_squared": exact.r_squared(theta),
        "leave_one_out_rmse": rmse(errors),
        "findings": found,
    }


def draw(
    run: Path, data: Dataset, model: Model, errors: np.ndarray, costs: np.ndarray, lowest: float
) -> None:
    from rowfit import plots, report

    target, baselines = data.encoding.target, {"the mean": data.y.var(), "exact solution": lowest}
    curve = partial(report.cost_curve, costs=costs, baselines=baselines, target=target)
    figure = plots.figure(7, 4.5, layout="constrained")
    curve(figure.subplots())
    plots.save(figure, run / "cost.png")
    rows = np.arange(len(data.y))
    rises = report.importance(
        lambda x, _: model.predict_scaled(x), data.x, data.y, rows, data.encoding
    )
    title = f"{Path(data.settings['data']).name}, linear regression"
    report.draw(run / "report.png", title, target, curve, data.y, data.y - errors, rises)


if __name__ == "__main__":
    command.run(train, Settings, __doc__)
