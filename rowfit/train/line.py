"""From a linear fit to a Model, by way of its leave-one-out errors."""

import numpy as np

from rowfit.errors import require
from rowfit.model.blend import Blend, Line
from rowfit.model.inputs import Preprocessor
from rowfit.model.model import PointModel
from rowfit.prepare import groups
from rowfit.prepare.dataset import Dataset
from rowfit.support import least_squares
from rowfit.support.least_squares import Solution
from rowfit.train import calibration, scoring, trials
from rowfit.train.calibration import OutOfFold
from rowfit.train.outcome import Outcome
from rowfit.train.scoring import Fit
from rowfit.train.training_set import with_guesses


def fitted_target(data: Dataset, log_target: bool) -> np.ndarray:
    if not log_target:
        return data.y
    first = np.argmin(data.y > 0)
    where = f"{data.table.line_word} {data.table.lines[first]}"
    require(
        data.y[first] > 0,
        f"--log-target needs every target above 0, and {where} has {data.y[first]:g}.",
    )
    return np.log(data.y)


def solve(data: Dataset, penalty: float, log_target: bool) -> Solution:
    y = fitted_target(data, log_target)
    return least_squares.solve(data.raw, y, penalty, weights=data.weights)


def fit_and_try(
    data: Dataset, exact: Solution, theta: np.ndarray, penalty: float, log_target: bool
) -> Outcome[Fit]:
    """The model of `theta`. Where the table calls for it, see how later and new rows fare."""

    def fit_again(rows: Dataset, _: Fit | None) -> Fit:
        solution = solve(rows, penalty, log_target)
        return fit(rows, solution, solution.theta, penalty, log_target)

    return trials.run(data, lambda rows: fit(rows, exact, theta, penalty, log_target), fit_again)


def fit(data: Dataset, exact: Solution, theta: np.ndarray, penalty: float, log_target: bool) -> Fit:
    coefficients = exact.in_raw_units(theta)
    y = fitted_target(data, log_target)
    held, clusters = _leave_out(data, y, exact, penalty)
    # If θ is descent's, its distance from the exact fit adds to each error.
    held += least_squares.predict(coefficients - exact.in_raw_units(), data.raw)
    if log_target:  # The exponential of a mean log is too low. Duan's smearing makes up for that.
        ratios = np.exp(y - least_squares.predict(coefficients, data.raw))
        smearing = np.log(np.average(ratios, weights=data.weights))
        coefficients[0] += smearing
        held += smearing
    line = Line("least squares", coefficients[None], log_target)
    point = PointModel(
        encoder=with_guesses(data.encoder, data.table, data.raw),
        preprocessor=Preprocessor(),
        blend=Blend([line], [1.0]),
        limits=calibration.limits(data),
        guessed=calibration.guessed(data),
    )

    def retry(altered: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moved = held[rows] + (altered - data.raw[rows]) @ coefficients[1:]
        return point.limited(line.in_target_units(moved)), altered

    rows = np.arange(len(y))
    prediction = line.in_target_units(held)
    out_of_fold = OutOfFold(
        data.table, data.raw, data.y, data.weights, prediction, data.raw.__getitem__, retry
    )
    model = calibration.calibrate(point, out_of_fold)
    estimate = out_of_fold.estimate(model, rows)
    optimism = scoring.optimism(len(theta), len(y))
    scored = scoring.score(
        model, data, data.split.train, clusters=clusters, estimate=estimate, optimism=optimism
    )
    return Fit(model, out_of_fold, estimate, scored)


def _leave_out(
    data: Dataset, y: np.ndarray, exact: Solution, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's prediction by a fit without it and its copies, or without its group's block.

    And labels for the rows that were left out together.
    """
    if data.groups is not None and data.split.blocks.any():
        held = np.empty(len(y))
        for block in np.unique(data.split.blocks):
            rows = data.split.blocks == block
            others = least_squares.solve(
                data.raw[~rows], y[~rows], penalty, weights=data.weights[~rows]
            )
            held[rows] = least_squares.predict(others.in_raw_units(), data.raw[rows])
        return held, data.groups
    alike = groups.copies({str(j): column for j, column in enumerate(data.raw.T)}, y)
    together = groups.keys({"features": alike, "target": y}, ["features", "target"])
    return y - exact.leave_one_out(data.raw, y, together), together
