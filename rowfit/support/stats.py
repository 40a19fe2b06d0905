"""The small sums that many rooms need: errors, samples, z-scores, ranks and bins."""

from typing import Any

import numpy as np

SAMPLE = 20_000  # rows: enough for a quantile, a curve or a picture
TINY = 1e-300  # keeps a divisor off zero


def rmse(errors: np.ndarray, weights: np.ndarray | None = None) -> float:
    return float(np.sqrt(np.average(errors**2, weights=weights))) if len(errors) else float("nan")


def sigma(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    return rmse(values - np.average(values, weights=weights), weights)


def standard_error(deviations: np.ndarray, clusters: np.ndarray) -> float:
    """Of a mean, from each row's deviation from it. Rows with one label, from 0 up, go together."""
    sums = np.bincount(clusters, deviations)
    return float(np.sqrt(sums @ sums * len(sums) / max(1, len(sums) - 1)) / len(deviations))


def evenly(rows: Any, most: int = SAMPLE) -> Any:
    """At most `most` of these rows, evenly spaced."""
    return rows[:: -(-len(rows) // most) or 1]


def some_of(mask: np.ndarray, most: int = SAMPLE) -> np.ndarray:
    """The numbers of at most `most` rows where `mask` is true, evenly spaced."""
    return evenly(np.flatnonzero(mask), most)


def sample(mask: np.ndarray, most: int = SAMPLE) -> np.ndarray:
    """The same in random order, and the same ones every time."""
    return np.random.default_rng(0).permutation(np.flatnonzero(mask))[:most]


def rows_of(matrix: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """matrix[mask], but stored column by column, which makes sums over a column quicker."""
    return np.compress(mask, matrix.T, axis=1).T


def z_scores(values: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Each column less its mean, over its σ. With `like`, the mean and σ are of those rows."""
    like = values if like is None else like
    return (values - like.mean(axis=0)) / (like.std(axis=0) + TINY)


def ranks(values: np.ndarray, ordered: np.ndarray | None = None) -> np.ndarray:
    """Where each value stands among `ordered`, or else among its fellows: from 0 to 1."""
    ordered = np.sort(values) if ordered is None else ordered
    places = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return places / (2 * len(ordered) or 1)


def rank_correlation(these: np.ndarray, those: np.ndarray) -> float:
    """Spearman's, and 0 for a constant. scipy.stats would take a second to load."""
    return float(np.mean(z_scores(ranks(these)) * z_scores(ranks(those))))


def skew(values: np.ndarray) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return float((squares * centred).mean() / (squares.mean() ** 1.5 or 1.0))


def bin_edges(values: np.ndarray, bins: int, method: Any = "linear") -> np.ndarray:
    """The edges of equally full bins, both ends included. Ties make them fewer."""
    return np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method=method))


def bin_rows(values: np.ndarray, bins: int) -> list[np.ndarray]:
    """The rows of each of some equally full bins, from the lowest values up."""
    return np.array_split(np.argsort(values, kind="stable"), np.clip(bins, 1, len(values)))


def soft_clip(values: np.ndarray, limit: float) -> np.ndarray:
    """Leaves small values as they are, and bends large ones towards ±limit."""
    return values / np.sqrt(1 + (values / limit) ** 2)


def support(x: np.ndarray) -> np.ndarray:
    """How many rows each column's variation rests on: five, if it is 0 in all but five."""
    squares = (x - x.mean(axis=0)) ** 2
    squares /= squares.max(axis=0) + TINY
    return squares.sum(axis=0) ** 2 / ((squares**2).sum(axis=0) + TINY)


def relevance(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How much each standardized column, or its size, says about `y` on its own: at most 1."""
    y = z_scores(y)
    is_number = z.std(axis=0) > 0.6  # A flag's size says nothing new.
    explained = np.zeros(z.shape[1])
    for curve in (z, np.abs(z) * is_number):
        explained += (y @ curve / len(y) / (curve.std(axis=0) + 1e-6)) ** 2
    chance = (1 + np.log(z.shape[1])) / len(y)  # The more columns, the luckier the luckiest.
    strength = np.maximum(explained - chance, 0) ** 0.25 + 1e-6
    # A column may matter only together with another, so none starts silent.
    return np.maximum(strength / strength.max(), min(0.2, 10 / z.shape[1]))
