"""Which columns matter: how far the error rises when one is shuffled."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from rowfit.least_squares import rmse
from rowfit.prepare import mixing
from rowfit.prepare.encoder import Encoder

MOST_SHUFFLES, KEPT_BUNDLES = 40, 8
MOST_CELLS, LEAST_ROWS = 150_000, 40  # in each shuffled copy
TWINS = 0.99  # a correlation
Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (altered rows, their row numbers)


def importance(
    predict: Predict,
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    encoder: Encoder,
) -> dict[str, float]:
    """How far the RMSE on `rows` rises when one of the table's columns is shuffled."""
    rng, names = np.random.default_rng(0), list(mixing.originals(encoder))
    count = np.clip(12_000 // min(len(names), MOST_SHUFFLES), 200, 1000)
    count = min(count, max(LEAST_ROWS, MOST_CELLS // x.shape[1]))
    rows = np.resize(rng.permutation(rows), count)
    own = x[rows]
    usual = rmse(predict(own, rows) - y[rows])

    def rises(bundles: list[list[str]]) -> np.ndarray:
        copies = [mixing.swap(encoder, own, rng.permutation(own), bundle) for bundle in bundles]
        predictions = predict(np.concatenate(copies), np.tile(rows, len(bundles)))
        return np.array([rmse(p - y[rows]) - usual for p in predictions.reshape(len(bundles), -1)])

    while len(names) > MOST_SHUFFLES:  # A wide table is narrowed down in bundles first.
        bundles = [names[start::MOST_SHUFFLES] for start in range(MOST_SHUFFLES)]
        names = [
            name for best in np.argsort(-rises(bundles))[:KEPT_BUNDLES] for name in bundles[best]
        ]
    # Columns that say the same are shuffled together, as their slopes may be huge and cancel out.
    numbers = pd.DataFrame({name: mixing.numbers(encoder, own, name) for name in names})
    are_twins = numbers.corr().abs() > TWINS
    bundles = [[name, *are_twins.index[are_twins[name]]] for name in names]
    each = zip(names, rises(bundles).tolist(), strict=True)
    return dict(sorted(each, key=lambda item: -item[1]))
