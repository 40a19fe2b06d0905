"""A quick guess at which columns matter, before any network has been trained."""

import numpy as np


def relevance(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How much each column, or its size, says about the target on its own: at most 1."""
    y = (y - y.mean()) / (y.std() or 1)
    explained = np.zeros(z.shape[1])
    for curve in (z, np.abs(z) * (z.std(axis=0) > 0.6)):  # A flag's size says nothing new.
        explained += (y @ curve / len(y) / (curve.std(axis=0) + 1e-6)) ** 2
    chance = (1 + np.log(z.shape[1])) / len(y)  # The more columns, the luckier the luckiest.
    strength = np.maximum(explained - chance, 0) ** 0.25 + 1e-6
    # A column may matter only together with another, so none starts silent.
    return np.maximum(strength / strength.max(), min(0.2, 10 / z.shape[1]))
