"""Scoring held-out rows, through the code that predicts new ones, and how sure a score is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rowfit.model.model import Columns, Estimate, Model
from rowfit.prepare.dataset import NO_ROWS, Dataset
from rowfit.support.lazy import special
from rowfit.support.stats import TINY, rmse
from rowfit.table import Table
from rowfit.train.calibration import OutOfFold

CONFIDENCE = 0.95


@dataclass(frozen=True)
class HeldOut:
    # Indexed by the Dataset's rows, with -1 for its slips. The columns are line, target,
    # prediction, lower, upper, has_slip, and cluster, which rows share if their errors go together.
    rows: pd.DataFrame
    optimism: float = 1.0  # how far the choices that were made on these rows may move their score

    @property
    def y(self) -> np.ndarray:
        return self.rows.target.to_numpy()

    @property
    def prediction(self) -> np.ndarray:
        return self.rows.prediction.to_numpy()

    @property
    def errors(self) -> np.ndarray:
        return self.prediction - self.y

    @property
    def rmse(self) -> float:
        return rmse(self.errors)

    @property
    def has_slips(self) -> bool:
        return 0 < self.rows.has_slip.sum() < len(self.rows)

    @property
    def without_slips(self) -> "HeldOut":
        return HeldOut(self.rows[~self.rows.has_slip], self.optimism) if self.has_slips else self

    def rmse_range(self) -> tuple[float, float]:
        """Where the RMSE of many more such rows would lie. Heavy tails and clusters widen it."""
        squares = self.errors**2
        clusters = pd.factorize(self.rows.cluster)[0]
        sums = np.bincount(clusters, squares / (squares.mean() or 1) - 1)
        shared = np.sum(np.bincount(clusters, self.errors) ** 2) / (squares.sum() or 1)
        # As many independent normal errors as would leave the mean square equally unsure.
        freedom = min(len(squares) / max(1, shared), 2 * len(squares) ** 2 / (sums @ sums + TINY))
        tails = np.array([1 - CONFIDENCE, 1 + CONFIDENCE]) / 2
        low, high = self.rmse * np.sqrt(freedom / special.chdtri(freedom, tails))
        return float(low / self.optimism), float(high * self.optimism)

    def figures(self) -> dict[str, Any]:
        variance = self.y.var()
        return {
            "rows": len(self.y),
            "rmse": self.rmse,
            "rmse_range": self.rmse_range(),
            "mae": float(np.abs(self.errors).mean()),
            "r_squared": 1 - self.rmse**2 / variance if variance else np.nan,
            "bias": float(self.errors.mean()),
        }


@dataclass(frozen=True)
class Fit:
    """A model, and what it made of the rows that it held out."""

    model: Model
    out_of_fold: OutOfFold
    estimate: Estimate  # of the validation rows. A line has none, and holds out each row in turn.
    held_out: HeldOut  # the same rows, scored


def score(
    model: Model,
    data: Dataset,
    rows: np.ndarray,
    slips: np.ndarray = NO_ROWS,  # which of `data.slips` belong with them
    clusters: np.ndarray | None = None,
    estimate: Estimate | None = None,  # for rows that the model knows: from a part that doesn't
    optimism: float = 1.0,
) -> HeldOut:
    table, raw = data.encode(model.encoder, rows)
    columns, _ = model.finish(table, raw, estimate or model.estimate(raw))
    if clusters is None:
        clusters = np.arange(len(table)) if data.groups is None else data.groups[rows]
    scored = _frame(model, table, columns, np.flatnonzero(rows))
    scored = scored.assign(has_slip=data.has_slip[rows], cluster=clusters)

    if len(table := data.slips.table.take(slips)):
        more = _frame(model, table, model.predict_table(table)[0], np.full(len(table), -1))
        alone = clusters.max() + 1 + np.arange(len(table))
        scored = pd.concat([scored, more.assign(has_slip=True, cluster=alone)])
    return HeldOut(scored, optimism)


def _frame(model: Model, table: Table, columns: Columns, index: np.ndarray) -> pd.DataFrame:
    given = {"line": table.lines, "target": table.values[model.encoder.target]}
    return pd.DataFrame(given | columns, index)


def optimism(choices: int, rows: int) -> float:
    """Akaike's allowance, as a factor on the RMSE, for numbers chosen on the same rows."""
    return float(np.sqrt((rows + choices) / max(rows - choices, rows / 2)))
