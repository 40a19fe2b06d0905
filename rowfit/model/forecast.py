"""For later rows of a known series: a weighted sum of the network and the series' own history.

The history is a handful of views, each a level, a slope and a season, as in Holt and Winters'
method. How much each counts depends on how far ahead the row lies.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rowfit.model.intervals import half_width
from rowfit.prepare.series import Series
from rowfit.table import Table

DAMPING = 0.98  # of a slope is left after each step
NETWORK_VIEWS = 2  # The first is the network, and the second that plus its recent errors.


class Estimate(NamedTuple):
    """What a model makes of some rows, before its limits and any widening. Each is [rows]."""

    prediction: np.ndarray
    below: np.ndarray  # how far the bounds lie from it
    above: np.ndarray
    size: np.ndarray  # of its usual error


@dataclass(frozen=True)
class Recent:
    """How each series stood at some step. Each array has the series first."""

    start: int  # the first step that it has not seen
    idle: np.ndarray  # steps since its last row; NaN if it has had none lately
    levels: np.ndarray  # [series, memories]: its recent mean, from a short memory to a long one
    ages: np.ndarray  # [series, memories]: the mean age of the rows in that
    slopes: np.ndarray
    factors: np.ndarray  # [series, season]: they multiply the target plus its offset
    offsets: np.ndarray
    errors: np.ndarray  # [series, season]: how much too low the network has been
    moves: np.ndarray  # its usual change from one row to the next

    def ahead(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Steps since each row's series was last seen. NaN unless it is a known one's later row."""
        is_followed = (series >= 0) & (steps >= self.start)
        return np.where(is_followed, steps - self.start + 1 + self.idle[series], np.nan)

    def views(self, series: np.ndarray, steps: np.ndarray, network: np.ndarray) -> np.ndarray:
        """[rows, views]"""
        phases = steps % self.factors.shape[1]
        onward = DAMPING * (1 - DAMPING ** (steps - self.start + 1)) / (1 - DAMPING)
        flat = self.levels[series]
        sloping = flat + self.slopes[series, None] * (self.ages[series] + onward[:, None])
        offsets = self.offsets[series, None]
        own = (np.hstack([flat, sloping]) + offsets) * self.factors[series, phases, None] - offsets
        return np.column_stack([network, network + self.errors[series, phases], own])


@dataclass(frozen=True)
class Mix:
    """What errors on later rows have taught."""

    knots: np.ndarray  # steps ahead
    weights: np.ndarray  # [knots, views]
    powers: np.ndarray  # An error's size is a product of powers of `causes`.
    scores: np.ndarray  # absolute errors over their sizes, sorted
    shift: float = 0.0  # in sizes, from the mean to what the run aims at

    def weights_at(self, ahead: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [np.interp(np.log(ahead), np.log(self.knots), own) for own in self.weights.T]
        )

    def sizes(self, ahead: np.ndarray, usual: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Past the furthest that was tried, errors add up as a random walk does."""
        tried = np.minimum(ahead, self.knots[-1])
        return np.exp(causes(tried, usual, moves) @ self.powers) * np.sqrt(ahead / tried)


def causes(ahead: np.ndarray, usual: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Their logs. `usual` is the size of the network's error on a random row like this."""
    return np.log(np.column_stack([np.full(len(ahead), np.e), ahead, usual, moves]))


@dataclass(frozen=True)
class Forecast:
    series: Series
    recent: Recent
    mix: Mix
    least: float | None = None  # of the network's prediction, so that a rate stays above 0

    def follow(
        self, table: Table, network: Estimate, coverage: float
    ) -> tuple[Estimate, np.ndarray]:
        """The estimate with the history in it, and the rows that have one."""
        series, steps = self.series.of_rows(table.values)
        ahead = self.recent.ahead(series, steps)
        rows = ~np.isnan(ahead)
        series, steps, ahead = series[rows], steps[rows], ahead[rows]

        views = self.recent.views(series, steps, network.prediction[rows])
        mean = np.sum(views * self.mix.weights_at(ahead), axis=1)
        if self.least:
            mean = np.maximum(mean, self.least * network.prediction[rows])
        sizes = self.mix.sizes(ahead, network.size[rows], self.recent.moves[series])
        half, shift = half_width(self.mix.scores, coverage), self.mix.shift

        result = Estimate(*np.array(network))
        result.prediction[rows] = mean + shift * sizes
        result.below[rows] = max(0, half + shift) * sizes
        result.above[rows] = max(0, half - shift) * sizes
        return result, rows
