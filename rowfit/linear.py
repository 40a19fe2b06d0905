"""From a linear fit to a Model, by way of its leave-one-out errors."""

from dataclasses import dataclass, replace

import numpy as np

from rowfit import calibration, least_squares
from rowfit.errors import require
from rowfit.learn.folds import sample
from rowfit.learn.held_out import HeldOut, optimism
from rowfit.learn.inputs import Preprocessor
from rowfit.learn.member_means import with_guesses
from rowfit.learn.predictors import Blend, Line
from rowfit.least_squares import Solution
from rowfit.model import Model
from rowfit.prepare import groups
from rowfit.prepare.dataset import Dataset


@dataclass(frozen=True)
class LinearFit:
    model: Model
    held_out: HeldOut  # every row, by a fit that leaves it out
    estimate: np.ndarray  # the same rows, as `Model.estimate` gives them


def as_fitted(data: Dataset, log_target: bool) -> Dataset:
    """The table with the target that the line is fitted to."""
    if not log_target:
        return data
    first = np.argmin(data.y > 0)
    where = f"{data.table.line_word} {data.table.lines[first]}"
    require(
        data.y[first] > 0,
        f"--log-target needs every target above 0, and {where} has {data.y[first]:g}.",
    )
    values = data.table.values | {data.encoder.target: np.log(data.y)}
    return replace(data, table=replace(data.table, values=values))


def assemble(
    data: Dataset, exact: Solution, theta: np.ndarray, penalty: float, log_target: bool
) -> LinearFit:
    coefficients, fitted = exact.in_raw_units(theta), as_fitted(data, log_target)
    held, together = _held_out(fitted, exact, penalty)
    # If θ is descent's, its distance from the exact fit adds to each error.
    held += least_squares.predict(coefficients - exact.in_raw_units(), data.x)
    if log_target:  # The exponential of a mean log is too low. Duan's smearing makes up for that.
        errors = fitted.y - least_squares.predict(coefficients, data.x)
        smearing = np.log(np.mean(np.exp(errors)))
        coefficients[0], held = coefficients[0] + smearing, held + smearing
    line = Line("least squares", coefficients[None], log_target)
    encoder = with_guesses(data.encoder, data.table, data.x)
    limits = calibration.target_range(data)
    guessed = calibration.guessed(data, limits)
    model = Model(encoder, Preprocessor(), Blend([line], [1.0]), limits, guessed=guessed)

    rows = sample(np.ones(len(held), bool), calibration.MOST_ROWS)
    x, y, some = data.x[rows], data.y[rows], held[rows]

    def predict(altered: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moved = some[places] + (altered - x[places]) @ coefficients[1:]
        return model.limited(line.in_target_units(moved)), altered

    prediction = line.in_target_units(held)
    model = calibration.calibrate(model, x, y, model.limited(prediction[rows]), x, predict)
    if not log_target:  # For a straight line, the mean row stands exactly for all rows.
        model = replace(model, background=exact.mean[None])
    flattery = optimism(len(theta), len(held))
    scored = HeldOut(data.y, model.limited(prediction), together, flattery)
    return LinearFit(model, scored, calibration.estimate(model, prediction, data.x))


def _held_out(data: Dataset, exact: Solution, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's prediction by a fit without it and its copies, or without its group's block."""
    if data.groups is not None and data.split.blocks.any():
        held = np.empty(len(data.y))
        for rows in (data.split.blocks == block for block in np.unique(data.split.blocks)):
            others = least_squares.solve(data.x[~rows], data.y[~rows], penalty)
            held[rows] = least_squares.predict(others.in_raw_units(), data.x[rows])
        return held, data.groups
    alike = groups.copies({str(j): column for j, column in enumerate(data.x.T)}, data.y)
    together = groups.keys({"features": alike, "target": data.y}, ["features", "target"])
    copies = np.bincount(together)[together]
    return data.y - exact.leave_one_out(data.x, data.y, copies), together
