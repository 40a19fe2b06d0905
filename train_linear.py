"""Step 4. Linear regression by gradient descent, checked against the exact solution."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import normalize
from rowfit.errors import Diverged
from rowfit.explain import scores
from rowfit.prepare.dataset import Dataset
from rowfit.report import run as report
from rowfit.report import summary
from rowfit.support import cli
from rowfit.support.lazy import tf
from rowfit.support.least_squares import Solution
from rowfit.support.settings import AUTO, at_least, fill, same, typed, unedited
from rowfit.train import line, loop

SACRAMENTO = normalize.HOUSING.with_name("sacramento_homes.csv")


@dataclass(frozen=True)
class Settings(normalize.TableSettings, inherit_edits=False):
    data: Path = SACRAMENTO  # all of its rows are fitted
    target: str = AUTO  # the column to predict; AUTO takes the last
    epochs: int = 400  # steps of gradient descent, each on all rows
    learning_rate: float = AUTO  # α; AUTO is 0.3, or less where the cost curves too sharply
    l2: float = 0.0  # λ: the cost is mean squared error + λ × mean(θ²), without the bias
    log_target: bool = False  # fit the log of the target, so that effects multiply
    use_descent: bool = False  # report and save descent's θ, not the exact one
    seed: int = 0  # for the first θ
    jit: bool = False  # compile with XLA, which pays from some thousands of epochs
    name: str = ""  # a word for the run's folder, in place of what was changed
    watch: bool = False  # stay alive, and run again whenever one of the five scripts is saved


EXAMPLE_HOUSE = (2104, 3)  # square feet and bedrooms, priced at the end for the default table
LARGE = 200_000  # cells


def cost(x: Any, y: Any, theta: Any, l2: float) -> Any:
    errors = tf.linalg.matvec(x, theta) - y  # [rows] - [rows]; a column here would broadcast
    return tf.reduce_mean(errors**2) + l2 * tf.reduce_mean(theta[1:] ** 2)


def descend(
    x: np.ndarray, y: np.ndarray, settings: Settings, pauses: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Batch gradient descent. Returns θ at the start and at each pause, and each epoch's cost."""
    theta = tf.Variable(np.random.default_rng(settings.seed).uniform(-0.5, 0.5, x.shape[1]))

    def step(x: Any, y: Any) -> Any:
        with tf.GradientTape() as tape:
            j = cost(x, y, theta, settings.l2)
        theta.assign_sub(settings.learning_rate * tape.gradient(j, theta))  # θ -= α · gradient
        return j

    path, costs = [theta.numpy()], []
    for pause in loop.repeat(step, (x, y), [settings.epochs], pauses=pauses, jit=settings.jit):
        path.append(theta.numpy())
        costs.append(pause.costs)
    return np.array(path), np.concatenate(costs)


def design_matrix(raw: np.ndarray, y: np.ndarray, exact: Solution) -> tuple[np.ndarray, np.ndarray]:
    """The rows that descent works on, and their targets."""
    if raw.size > LARGE:
        # These few rows have the same mean squared error as the whole table, whatever θ is.
        rows = exact.condensed * np.sqrt(len(exact.condensed) / exact.rows)
        return rows[:, :-1], rows[:, -1]
    # On z-scores the cost is a round bowl, so one learning rate suits every column.
    # The column of ones gives θ[0] something to multiply: it is the bias.
    x = np.column_stack([np.ones(len(raw)), (raw - exact.mean) / exact.std])
    root = np.sqrt(exact.weights)  # A row times this has its squared error times its weight.
    return root[:, None] * x, root * y


def train(settings: Settings) -> Path:
    """Load, solve exactly, descend, save and explain. Returns the run's folder."""
    data = load(settings)
    target = line.fitted_target(data, settings.log_target)
    exact = line.solve(data, settings.l2, settings.log_target)
    asked = list(typed(settings))
    safe_rate = min(0.3, 1 / exact.largest_curvature())
    settings = fill(settings, {"learning_rate": safe_rate})

    config = vars(settings) | data.request.record() | {"typed": asked}
    run = report.start("linear", config, data, __file__)
    x, y = design_matrix(data.raw, target, exact)
    path, costs = descend(x, y, settings)
    run.log.descent(costs)
    run.log.graph(lambda x, theta: cost(x, y, theta, settings.l2), x, path[-1])
    check_descent(path, exact, settings)

    theta = path[-1] if settings.use_descent else exact.theta
    outcome = line.fit_and_try(data, exact, theta, settings.l2, settings.log_target)
    metrics = scores.of_line(outcome, data, target, exact, theta)
    metrics |= {"descent_theta": path[-1], "learning_rate": settings.learning_rate}
    finished = report.save(run, outcome, metrics)

    summary.print_coefficients(exact, metrics, settings.log_target)
    if same(settings.data, SACRAMENTO) and list(metrics["coefficients"]) == ["sqft", "beds"]:
        [price] = outcome.model.unlimited(np.array([EXAMPLE_HOUSE], float))
        print("A house of {:,} sq ft with {} bedrooms: ${:,.2f}".format(*EXAMPLE_HOUSE, price))
    report.of_line(finished, exact, costs)
    return run.folder


def load(settings: Settings) -> Dataset:
    """All rows, in their own units."""
    at_least(settings, 1, "epochs")
    at_least(settings, 0, "learning_rate", "l2", "seed")
    edits = typed(normalize.TableSettings())
    if same(settings.data, edits.get("data", normalize.HOUSING)):
        settings = fill(settings, edits)  # Edits in normalize.py are about its own table only.
    table = {name: getattr(settings, name) for name in vars(normalize.TableSettings())}
    whole = unedited(normalize.Settings, **table, scaling="none", validation_size=0, test_size=0)
    return summary.print_summary(normalize.prepare(whole))


def check_descent(path: np.ndarray, exact: Solution, settings: Settings) -> None:
    first, last = exact.cost(path[0]), exact.cost(path[-1])
    if not last <= first * (1 + 1e-9):
        raise Diverged(
            f"Gradient descent diverged: the cost went from {first:.3g} to {last:.3g}. The "
            f"learning rate, {settings.learning_rate:g}, must stay below "
            f"{2 / exact.largest_curvature():.3g} for this table. Leave --learning-rate out, and "
            "a safe one is chosen."
        )


if __name__ == "__main__":
    cli.run(train, Settings, __doc__)
