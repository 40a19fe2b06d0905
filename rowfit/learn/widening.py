"""Widening the interval of a row that is unlike the held-out rows.

Each way of being unlike them has an excess: the further error that it brings, measured on held-out
rows, in units of the row's usual error. Excesses add as independent errors do, in squares.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rowfit.learn.relevance import relevance
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.unfamiliar import Unfamiliar
from rowfit.table import Table

MEAN_TO_SIGMA = np.sqrt(np.pi / 2)  # A mean of absolute errors is steadier than their RMSE.
MOST_ALONE = 30  # columns that are measured one by one. The rest share one measurement.
BUDGET, LEAST_ROWS, MOST_ROWS = 4000, 120, 500  # altered rows in all, and for each column
MOST_CELLS = 150_000  # in one altered copy
ENOUGH_BLANKS = 20

# From altered copies of held-out rows, and those rows' numbers, to their errors and usual sizes.
Retry = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Horizon:
    """For rows that are later than all of training's."""

    column: str | None  # None if the model doesn't read the time, so that any row may be later
    end: float
    squares: list[float]  # excess² = a + b × ahead + c × ahead²
    furthest: float = 1.0  # ahead that was measured. From there on, errors add up as a random walk.

    def excess(self, table: Table) -> np.ndarray:
        if not self.column:
            return np.full(len(table), self.squares[0] ** 0.5)
        ahead = np.nan_to_num(table.values[self.column] - self.end)
        measured = np.polyval(self.squares[::-1], ahead.clip(0, self.furthest))
        return np.sqrt(measured * (ahead > 0) * np.maximum(1, ahead / self.furthest))


@dataclass(frozen=True)
class Twins:
    """For rows whose features are not those of a training row."""

    known: np.ndarray  # the training rows' fingerprints, sorted
    excess: float
    columns: list[str] | None = None  # those that tell entities apart; None: all

    def are_new(self, fingerprints: np.ndarray) -> np.ndarray:
        slack = 1e-10 * (1 + np.abs(fingerprints))
        ends = (self.known.searchsorted(fingerprints + side * slack) for side in (-1, 1))
        return np.equal(*ends)


@dataclass(frozen=True)
class Widening:
    typical: float  # the usual error of the usual row
    usual: float  # the mean size of held-out errors, in `unit`s
    worth: dict[str, float]  # each column's excess when it is unknown
    if_blank: dict[str, float]  # where training had enough real blanks to know better
    of_all: float  # when every column is unknown
    sigmas: dict[str, float]  # of the number columns, in their own units
    furthest: float | None = None  # in σ: where the model stops following a far-out value
    horizon: Horizon | None = None
    twins: Twins | None = None

    def unit(self, sizes: np.ndarray) -> np.ndarray:
        """Some excesses grow with a row's own error, and some don't. This serves for both."""
        return np.hypot(sizes, self.typical)

    def of_cells(self, found: Sequence[Unfamiliar], rows: int) -> np.ndarray:
        """Each row's excess from its blank, new and far-out cells."""
        unknown, share, far = np.zeros((3, rows))
        for cells in found:
            worth = self.worth.get(cells.column, 0.0)
            if cells.past is not None:
                is_time = self.horizon and self.horizon.column == cells.column
                past = np.abs(cells.past.clip(None, 0) if is_time else cells.past)
                far[cells.rows] += (
                    worth * (past / self.sigmas[cells.column]).clip(0, self.furthest)
                ) ** 2
            elif cells.column in self.if_blank:
                unknown[cells.rows] += self.if_blank[cells.column] ** 2
            else:
                unknown[cells.rows] += worth**2
                share[cells.rows] += 1 / len(self.worth)
        # Columns that can stand in for each other are worth more together than one by one.
        together = max(0.0, self.of_all**2 - sum(worth**2 for worth in self.worth.values()))
        most = max(self.of_all, *self.worth.values())
        return np.sqrt(np.minimum(unknown + together * share**2, most**2) + far)


def excess(errors: np.ndarray, usual: float) -> float:
    """The further error in `errors`, beyond a `usual` mean size."""
    return float(np.sqrt(max(0.0, excess_squared(errors, usual))))


def excess_squared(errors: np.ndarray, usual: float) -> float:
    return float(MEAN_TO_SIGMA**2 * (np.mean(np.abs(errors)) ** 2 - usual**2))


def measure(
    encoder: Encoder,
    x: np.ndarray,
    y: np.ndarray,
    errors: np.ndarray,
    sizes: np.ndarray,
    retry: Retry,
) -> Widening:
    """Blank each column of some held-out rows in turn, and see how far their errors grow."""
    typical = float(
        np.median(sizes) + 1e-9 * y.std()
    )  # A blank brings an error to an exact fit too.
    errors, groups = errors / np.hypot(sizes, typical), encoder.groups
    usual = float(np.mean(np.abs(errors)))

    strength = relevance((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300), y)
    ranked = sorted(groups, key=lambda name: -strength[groups[name]].max())
    bundles = [[name] for name in ranked[:MOST_ALONE]] + list(filter(None, [ranked[MOST_ALONE:]]))
    rows = np.arange(min(len(x), np.clip(BUDGET // len(bundles), LEAST_ROWS, MOST_ROWS)))
    rows = rows[: max(LEAST_ROWS // 3, MOST_CELLS // x.shape[1])]
    copies, blank = np.tile(x[rows], (len(bundles) + 2, 1, 1)), encoder.blank_row()
    for copy, bundle in zip(copies, [*bundles, ranked, []], strict=True):
        places = [j for name in bundle for j in groups[name]]
        copy[:, places] = blank[places]
    moved, wider = retry(copies.reshape(-1, x.shape[1]), np.tile(rows, len(copies)))
    *each, all_blank, unaltered = (moved / np.hypot(wider, typical)).reshape(len(copies), -1)
    before = float(np.mean(np.abs(unaltered)))
    worth = {
        name: excess(own, before) / len(bundle) ** 0.5
        for bundle, own in zip(bundles, each, strict=True)
        for name in bundle
    }

    # Where training had enough blanks, real ones say more than made-up ones do.
    real = {f.column: x[:, j] > 0 for j, f in enumerate(encoder.features) if f.role == "blank"}
    if_blank = {
        n: excess(errors[own], usual) for n, own in real.items() if own.sum() >= ENOUGH_BLANKS
    }
    spreads = encoder.unscale(x).std(axis=0)
    sigmas = {name: float(spreads[places[0]]) or 1.0 for name, places in groups.items()}
    return Widening(typical, usual, worth, if_blank, excess(all_blank, before), sigmas)
