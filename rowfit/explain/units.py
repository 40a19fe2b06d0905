"""Finding rows that would fit like the rest if one of their cells were in another unit."""

import numpy as np

from rowfit.support import least_squares
from rowfit.support.stats import z_scores

TRUSTED, ROUNDS = 0.7, 8  # A line is fitted again and again to this share of best-fitting rows.
NEARLY_STRAY, STRAY = 3, 5  # times the usual error
LEAST_STRAYS, MOST_STRAYS = 6, 0.25  # rows, and a share of all
MEDIAN_TO_SIGMA = 1.48


def find(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, int | None, float] | None:
    """Those rows, their column in `x` (None for the target), and the factor between the units.

    A cell that is k times too large gives an error in proportion to the cell itself.
    """
    # Wrong cells can hold a line away from the right ones, so also start from the central rows.
    remoteness = np.abs(z_scores(x) - np.median(z_scores(x), axis=0)).max(axis=1)
    fits = [_trimmed_fit(x, y, doubt) for doubt in (np.zeros(len(y)), remoteness)]
    errors, slopes = min(fits, key=lambda fit: _usual(fit[0]))
    noise = _usual(errors) + 1e-6 * y.std()
    strays = np.abs(errors) > STRAY * noise
    if not LEAST_STRAYS <= strays.sum() <= MOST_STRAYS * len(y):
        return None
    # A long tail or a bend leaves rows at every distance. Another unit leaves a gap.
    in_the_gap = np.sum(np.abs(errors[~strays]) > NEARLY_STRAY * noise)
    if in_the_gap > strays.sum() / 10 + len(y) / 100:
        return None
    errors, cells = errors[strays, None], np.column_stack([x, y])[strays]
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.median(errors / cells, axis=0)
        left = np.nan_to_num([_usual(own) for own in (errors - shares * cells).T], nan=np.inf)
        place = int(left.argmin())
        factor = 1 / (1 + shares[place] / np.append(slopes, -1)[place])
    is_proportional = left[place] < min(2 * noise, _usual(errors - np.median(errors)) / 2)
    if not (is_proportional and 0 < factor < np.inf):
        return None
    return strays, place if place < x.shape[1] else None, float(factor)


def _trimmed_fit(x: np.ndarray, y: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    for _ in range(ROUNDS):
        rows = doubt <= np.quantile(doubt, TRUSTED)
        line = least_squares.solve(x[rows], y[rows]).in_raw_units()
        errors = y - least_squares.predict(line, x)
        doubt = np.abs(errors)
    return errors, line[1:]


def _usual(errors: np.ndarray) -> float:
    return float(MEDIAN_TO_SIGMA * np.median(np.abs(errors)))
