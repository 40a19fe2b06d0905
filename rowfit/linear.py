"""From a linear fit to a Model, by way of its leave-one-out errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rowfit import calibration
from rowfit.learn import least_squares
from rowfit.learn.folds import sample
from rowfit.learn.held_out import HeldOut, optimism
from rowfit.learn.inputs import Preprocessor
from rowfit.learn.least_squares import Solution
from rowfit.learn.member_means import with_guesses
from rowfit.learn.predictors import Blend, Line
from rowfit.model import Model
from rowfit.prepare import split
from rowfit.prepare.dataset import Dataset


@dataclass(frozen=True)
class LinearFit:
    model: Model
    held_out: HeldOut  # every row, by a fit that leaves it out


def assemble(data: Dataset, exact: Solution, theta: np.ndarray, penalty: float) -> LinearFit:
    coefficients = exact.in_raw_units(theta)
    blend = Blend([Line("least squares", coefficients[None])], [1.0])
    encoder = with_guesses(data.encoder, data.table, data.x) if data.table else data.encoder
    model = Model(encoder, Preprocessor(), blend, calibration.target_range(data))
    held, together = _held_out(data, exact, penalty)
    # If θ is descent's, its distance from the exact fit adds to each error.
    held += least_squares.predict(coefficients - exact.in_raw_units(), data.x)

    rows = sample(np.ones(len(held), bool), calibration.MOST_ROWS)
    x, y, some = data.x[rows], data.y[rows], held[rows]

    def predict(altered: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return model.limited(some[places] + (altered - x[places]) @ coefficients[1:]), altered

    calibrated = calibration.calibrate(model, x, y, model.limited(some), x, predict)
    return LinearFit(calibrated, HeldOut(data.y, held, together, optimism(len(theta), len(held))))


def _held_out(data: Dataset, exact: Solution, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's prediction by a fit without it and its copies, or without its group's block."""
    if data.request.group_column and data.table and data.split.blocks.any():
        held = np.empty(len(data.y))
        for rows in (data.split.blocks == block for block in np.unique(data.split.blocks)):
            others = least_squares.solve(data.x[~rows], data.y[~rows], penalty)
            held[rows] = least_squares.predict(others.in_raw_units(), data.x[rows])
        return held, data.table.values[data.request.group_column]
    together = pd.factorize(split.copy_keys(pd.DataFrame(data.x, copy=False), data.y))[0]
    copies = np.bincount(together)[together]
    return data.y - exact.leave_one_out(data.x, data.y, copies), together
