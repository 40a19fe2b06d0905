"""Which columns matter, and how the prediction moves with each, by altering held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from rowfit.model.aim import RMSE, Aim
from rowfit.prepare import mixing
from rowfit.prepare.columns import Category, Date
from rowfit.prepare.encoder import Encoder
from rowfit.support.stats import sample
from rowfit.train.calibration import OutOfFold

MOST_SHUFFLES, KEPT_BUNDLES = 40, 8
SHUFFLED_IN_ALL, FEWEST_SHUFFLED, MOST_SHUFFLED = 12_000, 200, 1000  # rows: in all, and a column
MOST_CELLS = 150_000  # in each altered copy
ALIKE = 0.99  # a correlation
MOST_EFFECTS, EFFECT_ROWS = 6, 800
MOST_POINTS, MOST_LEVELS, LEAST_ROWS = 21, 8, 5
TAIL = 0.02  # of the rows lie beyond each end of a curve
Moved = Callable[[np.ndarray, np.ndarray], np.ndarray]


def importance(encoder: Encoder, held: OutOfFold, aim: Aim = RMSE) -> dict[str, float]:
    """How far the score rises when one of the table's columns is shuffled."""
    rng = np.random.default_rng(0)
    names = list(mixing.originals(encoder))
    count = SHUFFLED_IN_ALL // min(len(names), MOST_SHUFFLES)
    count = np.clip(count, FEWEST_SHUFFLED, MOST_SHUFFLED)
    count = min(count, max(FEWEST_SHUFFLED // 5, MOST_CELLS // held.raw.shape[1]))
    places = np.resize(rng.permutation(len(held.y)), count)
    raw = held.raw[places]
    score = partial(aim.score, y=held.y[places], weights=held.weights[places])
    usual = score(held.retry(raw, places)[0])

    def rises(bundles: list[list[str]]) -> np.ndarray:
        copies = [mixing.swap(encoder, raw, rng.permutation(raw), bundle) for bundle in bundles]
        predictions, _ = held.retry(np.concatenate(copies), np.tile(places, len(bundles)))
        return np.array([score(own) - usual for own in predictions.reshape(len(bundles), -1)])

    while len(names) > MOST_SHUFFLES:  # A wide table is narrowed down in bundles first.
        bundles = [names[start::MOST_SHUFFLES] for start in range(MOST_SHUFFLES)]
        best = np.argsort(-rises(bundles))[:KEPT_BUNDLES]
        names = [name for place in best for name in bundles[place]]

    # Numbers that say the same are shuffled together, as their slopes may be huge and cancel out.
    numbers = [name for name in names if not isinstance(encoder.column(name), Category)]
    firsts = pd.DataFrame({name: raw[:, encoder.groups[name][0]] for name in numbers})
    alike = {name: list(own.index[own.abs() > ALIKE]) for name, own in firsts.corr().items()}
    bundles = [[name, *alike.get(name, [])] for name in names]
    each = zip(names, rises(bundles).tolist(), strict=True)
    return dict(sorted(each, key=lambda item: -item[1]))


@dataclass(frozen=True)
class Effect:
    name: str
    at: np.ndarray  # numbers or levels
    change: np.ndarray  # in the prediction, from its average
    levels: int = 0  # how many the column has, if it is shown by them


def effects(encoder: Encoder, held: OutOfFold, names: Iterable[str]) -> list[Effect]:
    """Of the first few of `names` that have enough rows to show."""
    count = min(EFFECT_ROWS, MOST_CELLS // held.raw.shape[1])
    places = sample(np.ones(len(held.y), bool), count)
    raw = held.raw[places]
    table = held.table.take(places)

    def moved(name: str, own: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """The predictions for rows `own`, with this column taken from rows `donors`."""
        altered = mixing.swap(encoder, raw[own], raw[donors], [name])
        kept = _short_cycles(encoder, name)
        altered[:, kept] = raw[own][:, kept]
        return held.retry(altered, places[own])[0]

    found = []
    for name in list(names)[:MOST_EFFECTS]:
        column = encoder.column(name)
        values = encoder.shown(name, table, raw)
        levels = 0
        if isinstance(column, Category) and column.has_flags:
            levels = len(column.levels)
            labels = np.array([column.spell(code) for code in values], object)
            at, change = _by_level(labels, partial(moved, name))
        else:
            at, change = _accumulated(values, partial(moved, name))
        if len(at) > 1:
            found.append(Effect(name, at, change, levels))
    return found


def _short_cycles(encoder: Encoder, name: str) -> list[int]:
    """A date's weekly and daily cycles, which would only make a curve over the years jagged."""
    if not isinstance(encoder.column(name), Date):
        return []
    short = ("of week)", "(weekend)", "of day)")
    return [j for j in encoder.groups[name] if encoder.features[j].suffix.endswith(short)]


def _accumulated(values: np.ndarray, moved: Moved) -> tuple[np.ndarray, np.ndarray]:
    """Apley and Zhu's accumulated local effects: each row moves only across its own bin."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    shares = np.linspace(TAIL, 1 - TAIL, min(MOST_POINTS, len(order) // LEAST_ROWS))
    donors = order[(shares * len(order)).astype(int)]
    edges, firsts = np.unique(values[donors], return_index=True)
    if len(edges) < 2:
        return np.empty(0), np.empty(0)
    donors = donors[firsts]
    own = np.flatnonzero((edges[0] <= values) & (values <= edges[-1]))
    bins = np.maximum(edges.searchsorted(values[own]), 1)
    steps = moved(own, donors[bins]) - moved(own, donors[bins - 1])
    curve = np.cumsum(np.bincount(bins, steps) / np.maximum(np.bincount(bins), 1))
    return edges, curve - np.interp(values[own], edges, curve).mean()


def _by_level(labels: np.ndarray, moved: Moved) -> tuple[np.ndarray, np.ndarray]:
    """How much higher each common level's own rows are predicted than with other rows' levels."""
    every = np.arange(len(labels))
    gains = moved(every, every) - moved(every, np.roll(every, 1))
    levels = pd.Series(gains).groupby(labels).agg(["size", "mean"])
    common = levels[levels["size"] >= LEAST_ROWS].nlargest(MOST_LEVELS, "size").sort_values("mean")
    return common.index.to_numpy(object), common["mean"].to_numpy()
