"""Asking a table's other rows and columns about some of its rows, before any model is trained."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rowfit.support import host, least_squares
from rowfit.support.lazy import special
from rowfit.support.stats import rank_correlation, ranks, some_of
from rowfit.table import Values

MOST_ROWS, MOST_COLUMNS, MOST_LEVELS = 3000, 30, 12  # of a rough model
CHANCE = 1e-3  # that some column seems to single rows out, though none does


@dataclass(frozen=True)
class RoughModel:
    """A sum of one simple curve for each column. It goes by ranks, so no wild value can tip it."""

    bias: float
    knots: dict[str, np.ndarray]  # a number's sorted values, or a category's commonest levels
    weights: dict[str, np.ndarray]

    @staticmethod
    @host.one_blas_thread()
    def fit(columns: Values, y: np.ndarray, rows: np.ndarray) -> RoughModel:
        rows = some_of(rows, MOST_ROWS)
        knots = {name: _knots(column[rows]) for name, column in columns.items()}
        inputs = {name: _inputs(columns[name][rows], knots[name]) for name in columns}
        centred = y[rows] - y[rows].mean()
        telling = {n: np.max(np.abs(centred @ x) / (x.std(0) + 1e-9)) for n, x in inputs.items()}
        names = sorted(telling, key=lambda name: -telling[name])[:MOST_COLUMNS]
        if not names:
            return RoughModel(y[rows].mean(), {}, {})
        line = least_squares.solve(np.hstack([inputs[name] for name in names]), y[rows], None)
        bias, *slopes = line.in_raw_units()
        ends = np.cumsum([inputs[name].shape[1] for name in names])
        return RoughModel(bias, knots, dict(zip(names, np.split(slopes, ends[:-1]), strict=True)))

    def predict(
        self, columns: Values, rows: np.ndarray, without: Collection[str] = ()
    ) -> np.ndarray:
        total = np.full(len(rows), self.bias)
        for name, weights in self.weights.items():
            if name not in without:
                total += _inputs(columns[name][rows], self.knots[name]) @ weights
        return total


def left_by(columns: Values, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The targets, less what a rough model of `rows` puts down to these columns."""
    if not columns:
        return y
    model = RoughModel.fit(columns, y, rows)
    # Ranks lose a number's tails, so a line through the numbers themselves follows.
    numbers = [np.nan_to_num(columns[n]) for n in model.weights if columns[n].dtype != object]
    x = np.column_stack([model.predict(columns, np.arange(len(y))), *numbers])
    some = some_of(rows)
    line = least_squares.solve(x[some], y[some], None).in_raw_units()
    return y - least_squares.predict(line, x) + y[rows].mean()


def _knots(column: np.ndarray) -> np.ndarray:
    if column.dtype == object:
        return pd.Series(column).value_counts().index[:MOST_LEVELS].to_numpy(object)
    return np.sort(column[~np.isnan(column)])


def _inputs(column: np.ndarray, knots: np.ndarray) -> np.ndarray:
    if column.dtype == object:
        return (pd.Index(knots).get_indexer(column)[:, None] == np.arange(len(knots))).astype(float)
    rank = np.where(np.isnan(column), 0, ranks(column, knots) - 0.5)
    return np.column_stack([rank, np.abs(rank), rank**3])


def agreement(these: np.ndarray, those: np.ndarray) -> float:
    """By how many standard errors the rank correlation lies above 0, after Fisher."""
    if len(these) < 4:
        return 0.0
    correlation = rank_correlation(these, those)
    return float(np.arctanh(np.clip(correlation, -0.999, 0.999)) * np.sqrt(len(these) - 3))


def singled_out(columns: Values, suspects: np.ndarray, others: np.ndarray) -> float:
    """Whether `suspects` gather in levels of some column, or at one of its ends, beyond chance.

    Gives 0 if not. Otherwise, how well that place tells them from the `others`: 1 is perfectly.
    """
    own = some_of(suspects, MOST_ROWS)
    rest = some_of(others, 10 * MOST_ROWS)
    weight = others.sum() / len(rest)  # rows that each of `rest` stands for

    def beyond_chance(places: np.ndarray) -> np.ndarray:
        """The more places a column has, the likelier that one holds the suspects by luck."""
        tests = len(columns) * max(1, places.shape[1])
        places = places[:, places[0] > 0]
        shares = places.sum(axis=0) / (len(own) + len(rest))
        return places[:, special.bdtrc(places[0] - 1, len(own), shares) < CHANCE / tests]

    best = 0.0
    for column in columns.values():
        levels = beyond_chance(_levels(column[own], column[rest]))
        ends = beyond_chance(_ends(column[own], column[rest]))
        hits, strangers = np.column_stack([levels, levels.sum(axis=1), ends])
        found = hits / len(own)
        precision = found * suspects.sum() / (found * suspects.sum() + strangers * weight + 1e-9)
        best = max(best, np.minimum(found, precision).max())
    return float(best)


def _levels(own: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """[2, places]: how many of each side have each level."""
    codes, levels = pd.factorize(np.concatenate([own, rest]), use_na_sentinel=False)
    return np.stack(
        [np.bincount(side, minlength=len(levels)) for side in np.split(codes, [len(own)])]
    )


def _ends(own: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """[2, places]: how many of each side lie at or below, and at or above, each of `own`."""
    places = [np.empty((2, 0), int)]
    for sign in () if own.dtype == object else (1, -1):
        ours = np.sort(sign * own[~np.isnan(own)])
        theirs = np.sort(sign * rest)
        places.append(np.stack([side.searchsorted(ours, "right") for side in (ours, theirs)]))
    return np.hstack(places)
