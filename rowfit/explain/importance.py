"""Which columns matter: how far the error rises when one is shuffled."""

from collections.abc import Callable

import numpy as np

from rowfit.learn.least_squares import rmse
from rowfit.prepare.encoder import Encoder

MOST_SHUFFLES, KEPT_BUNDLES = 40, 8
MOST_CELLS, LEAST_ROWS = 150_000, 40  # in each shuffled copy


def importance(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],  # (matrix, its row numbers)
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    encoder: Encoder,
) -> dict[str, float]:
    """How far the RMSE on `rows` rises when one of the table's columns is shuffled."""
    groups, rng, names = encoder.groups(), np.random.default_rng(0), list(encoder.groups())
    count = np.clip(12_000 // min(len(names), MOST_SHUFFLES), 200, 1000)
    count = min(count, max(LEAST_ROWS, MOST_CELLS // x.shape[1]))
    rows = np.resize(rng.permutation(rows), count)
    usual = rmse(predict(x[rows], rows) - y[rows])

    def rises(bundles: list[list[str]]) -> np.ndarray:
        copies = np.tile(x[rows], (len(bundles), 1, 1))
        for copy, bundle in zip(copies, bundles, strict=True):
            own = [j for name in bundle for j in groups[name]]
            copy[:, own] = rng.permutation(copy[:, own])
        predictions = predict(copies.reshape(-1, x.shape[1]), np.tile(rows, len(bundles)))
        return np.array([rmse(p - y[rows]) - usual for p in predictions.reshape(len(bundles), -1)])

    while len(names) > MOST_SHUFFLES:  # A wide table is narrowed down in bundles first.
        bundles = [names[start::MOST_SHUFFLES] for start in range(MOST_SHUFFLES)]
        names = [
            name for best in np.argsort(-rises(bundles))[:KEPT_BUNDLES] for name in bundles[best]
        ]
    each = zip(names, rises([[name] for name in names]).tolist(), strict=True)
    return dict(sorted(each, key=lambda item: -item[1]))
