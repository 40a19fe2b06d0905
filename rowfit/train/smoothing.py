"""How each series stands at a step: its level, slope and season, by means that forget the old."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rowfit.model.forecast import Recent
from rowfit.prepare.series import Series
from rowfit.support.stats import TINY

MEMORIES = (0.3, 3.0, 30.0)  # half-lives of the levels, in steps
SEASON_MEMORY = 2.0  # in turns of the season
LEAST_STEPS, LEAST_TURNS = 400, 10  # that are looked back on
OFFSET = 0.2  # of a series' mean, so that a 0 has a log
FAR_OFFSET = 20  # times a series' largest size. So far from 0, a factor acts as a sum would.


@dataclass(frozen=True)
class Past:
    """A table's rows by series and step. Each array is [rows]."""

    shape: Series
    series: np.ndarray
    steps: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    network: np.ndarray  # its prediction, by a part of it that never saw the row

    def grid(self, values: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        """Means and weights [series, steps] up to `start`, from the beginning of some season."""
        season = self.shape.season
        first = max(0, start - max(LEAST_STEPS, LEAST_TURNS * season)) // season * season
        rows = (first <= self.steps) & (self.steps < start) & (self.weights > 0)
        shape = len(self.shape.labels), start - first
        cells = self.series[rows] * shape[1] + self.steps[rows] - first
        weights, sums = (
            np.bincount(cells, self.weights[rows] * own, shape[0] * shape[1]).reshape(shape)
            for own in (1, values[rows])
        )
        return sums / np.where(weights > 0, weights, np.nan), weights

    def recent(self, start: int) -> Recent:
        """From the rows before step `start`."""
        y, weights = self.grid(self.y, start)
        errors, _ = self.grid(self.y - self.network, start)
        season = self.shape.season
        phases = np.arange(y.shape[1]) % season
        age = np.arange(y.shape[1])[::-1] * 1.0
        idle = np.where(weights > 0, age, np.inf).min(axis=1)
        since = np.maximum(age - idle[:, None], 0)

        def mean(values: np.ndarray, memory: float) -> np.ndarray:
            return _mean(values, weights * 0.5 ** (since / memory), axis=1)[:, None]

        sizes = np.nan_to_num(np.abs(y))
        offsets = OFFSET * mean(sizes, np.inf)
        if (y < 0).any():
            offsets = FAR_OFFSET * sizes.max(axis=1, keepdims=True)
        offsets = offsets + (offsets == 0)
        factors = np.exp(_season(np.log(y + offsets), season))
        plain = (y + offsets) / factors[:, phases] - offsets

        memory = max(2, season / 2)
        younger = mean(age, memory) - age
        slopes = mean(younger * (plain - mean(plain, memory)), memory) / (
            mean(younger**2, memory) + 1e-9
        )

        by_phase = _season(errors, season)
        moves = np.abs(y - pd.DataFrame(y.T).ffill().shift().to_numpy().T)
        moves = _mean(moves, ~np.isnan(moves), axis=1)
        return Recent(
            start=start,
            idle=np.where(np.isinf(idle), np.nan, idle),
            levels=np.hstack([mean(plain, own) for own in MEMORIES]),
            ages=np.hstack([mean(age, own) for own in MEMORIES]),
            slopes=slopes[:, 0],
            factors=factors,
            offsets=offsets[:, 0],
            errors=by_phase + mean(errors - by_phase[:, phases], max(4, season)),
            moves=np.where(moves > 0, moves, np.median(moves[moves > 0]) if moves.any() else 1),
        )

    def last_season(self, start: int, rows: np.ndarray) -> np.ndarray:
        """The seasonal rule: each series repeats its latest value for that part of the season."""
        y, _ = self.grid(self.y, start)
        latest = pd.DataFrame(y.T).ffill().iloc[-1].fillna(self.y[self.steps < start].mean())
        by_phase = pd.DataFrame(y.T).groupby(np.arange(y.shape[1]) % self.shape.season).last()
        by_phase = by_phase.reindex(range(self.shape.season)).fillna(latest).to_numpy()
        return by_phase[self.steps[rows] % self.shape.season, self.series[rows]]


def _mean(values: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
    """0 where nothing has a weight."""
    return np.where(weights > 0, values * weights, 0).sum(axis) / (weights.sum(axis) + TINY)


def _season(grid: np.ndarray, season: int) -> np.ndarray:
    """[series, season]: how far each phase lies from the moving average around it."""
    count, steps = grid.shape
    if not 1 < season < steps:
        return np.zeros((count, season))
    average = pd.DataFrame(grid.T).rolling(season, season // 2 + 1, center=True).mean()
    if season % 2 == 0:  # Then a window has no middle step, but two of them do.
        average = (average + average.shift(-1).fillna(average)) / 2
    padding = [(0, 0), (0, -steps % season)]
    gaps = np.pad(grid - average.to_numpy().T, padding, constant_values=np.nan)
    gaps = gaps.reshape(count, -1, season)
    weights = ~np.isnan(gaps) * 0.5 ** (np.arange(gaps.shape[1])[::-1, None] / SEASON_MEMORY)
    own = _mean(gaps, weights, axis=1)

    # Few turns give a noisy shape. It is pulled towards the one that all series share, or to none.
    turns = np.maximum(weights.sum(axis=1) ** 2 / ((weights**2).sum(axis=1) + TINY), 1)
    spread = _mean((gaps - own[:, None]) ** 2, weights, axis=1)
    noise = spread.sum(1, keepdims=True) / ((1 - 1 / turns).sum(1, keepdims=True) + 1e-9) / turns
    shared = np.zeros_like(own)
    if count > 2:
        usual = np.mean(own / (own.std(axis=1, keepdims=True) + TINY), axis=0)
        shared = np.outer(own @ usual / (usual @ usual + TINY), usual)
    signal = np.mean((own - shared) ** 2 - noise, axis=1, keepdims=True).clip(0)
    shape = shared + (own - shared) * signal / (signal + noise + TINY)
    return shape - shape.mean(axis=1, keepdims=True)
