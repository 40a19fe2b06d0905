"""Scoring held-out rows, through the code that predicts new ones, and how sure a score is."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rowfit.model.aim import MAE, RMSE, Aim
from rowfit.model.forecast import Estimate
from rowfit.model.model import Columns, Model
from rowfit.prepare.dataset import NO_ROWS, Dataset
from rowfit.support.lazy import special
from rowfit.support.stats import TINY, ranks, sigma, standard_error
from rowfit.table import Table
from rowfit.train.calibration import OutOfFold

CONFIDENCE = 0.95
STRETCHES = 10
ENOUGH_TEST_ROWS = 100  # to judge a model by them alone
MOST_FREEDOM = 3.5  # for each row: what the absolute values of normal errors have


@dataclass(frozen=True)
class HeldOut:
    # Indexed by the Dataset's rows, with -1 for its slips. The columns are line, target, weight,
    # prediction, lower, upper, has_slip, and cluster, which rows share if their errors go together.
    rows: pd.DataFrame
    aim: Aim = RMSE
    optimism: float = 1.0  # how far the choices that were made on these rows may move their score

    @property
    def y(self) -> np.ndarray:
        return self.rows.target.to_numpy()

    @property
    def prediction(self) -> np.ndarray:
        return self.rows.prediction.to_numpy()

    @property
    def weights(self) -> np.ndarray:
        return self.rows.weight.to_numpy() / self.rows.weight.mean()

    @property
    def errors(self) -> np.ndarray:
        return self.prediction - self.y

    @property
    def rmse(self) -> float:
        return self.by(RMSE)

    @property
    def score(self) -> float:
        return self.by(self.aim)

    def by(self, aim: Aim) -> float:
        return aim.score(self.prediction, self.y, self.weights)

    @property
    def losses(self) -> np.ndarray:
        """Each row's part of the score."""
        return self.weights * self.aim.losses(self.prediction, self.y)

    @property
    def bias(self) -> float:
        return float(np.mean(self.weights * self.errors))

    @property
    def has_slips(self) -> bool:
        return 0 < self.rows.has_slip.sum() < len(self.rows)

    @property
    def without_slips(self) -> HeldOut:
        return replace(self, rows=self.rows[~self.rows.has_slip]) if self.has_slips else self

    def score_range(self, aim: Aim | None = None) -> tuple[float, float]:
        """Where the score of many more such rows would lie. Heavy tails and clusters widen it."""
        aim = aim or self.aim
        losses = self.weights * aim.losses(self.prediction, self.y)
        clusters = pd.factorize(self.rows.cluster)[0]
        sums = np.bincount(clusters, losses / (losses.mean() or 1) - 1)
        # As many squares of independent normal errors as would leave the mean equally unsure.
        freedom = 2 * len(losses) ** 2 / float(sums @ sums + TINY)
        if aim.is_rmse:
            errors = self.errors * np.sqrt(self.weights)
            shared = np.sum(np.bincount(clusters, errors) ** 2) / (losses.sum() or 1)
            freedom = min(freedom, len(losses) / max(1, shared))
        else:
            freedom = min(freedom, MOST_FREEDOM * len(losses))
        tails = np.array([1 - CONFIDENCE, 1 + CONFIDENCE]) / 2
        factors = freedom / special.chdtri(freedom, tails)
        factors = np.sqrt(factors) if aim.is_rmse else factors
        low, high = sorted(self.by(aim) * factors * [1 / self.optimism, self.optimism])
        return float(low), float(high)

    def doubt(self, values: np.ndarray) -> float:
        """The standard error of the mean of one value a row."""
        spread = self.weights * (values - np.mean(self.weights * values))
        return standard_error(spread, pd.factorize(self.rows.cluster)[0])

    def figures(self) -> dict[str, Any]:
        variance = sigma(self.y, self.weights) ** 2
        return {
            "rows": len(self.y),
            "score": self.score,
            "score_range": self.score_range(),
            "rmse": self.rmse,
            "rmse_range": self.score_range(RMSE),
            "mae": self.by(MAE),
            "r_squared": 1 - self.rmse**2 / variance if variance else np.nan,
            "bias": self.bias,
            "bias_error": self.doubt(self.errors),
            "share_under": float(np.mean(self.weights * (self.errors >= 0))),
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
    scored = frame(model, table, columns, np.flatnonzero(rows))
    scored = scored.assign(has_slip=data.has_slip[rows], cluster=clusters)

    if len(table := data.slips.table.take(slips)):
        more = frame(model, table, model.predict_table(table)[0], np.full(len(table), -1))
        alone = clusters.max() + 1 + np.arange(len(table))
        scored = pd.concat([scored, more.assign(has_slip=True, cluster=alone)])
    return HeldOut(scored, model.aim, optimism)


def stretches(times: np.ndarray, count: int = STRETCHES) -> np.ndarray:
    """Errors go together in time, so their clusters are some equally full stretches of it."""
    return (ranks(times) * count).astype(int)


def joined(parts: list[HeldOut]) -> HeldOut:
    """All their rows. No cluster spans two of them."""
    rows = pd.concat([part.rows for part in parts], keys=range(len(parts)))
    clusters = rows.groupby([rows.index.get_level_values(0), "cluster"]).ngroup()
    return replace(parts[0], rows=rows.assign(cluster=clusters).droplevel(0))


def frame(model: Model, table: Table, columns: Columns, index: np.ndarray) -> pd.DataFrame:
    given = {"line": table.lines, "target": table.values[model.encoder.target]}
    return pd.DataFrame(given | {"weight": model.encoder.weights(table)} | columns, index)


def optimism(choices: int, rows: int) -> float:
    """Akaike's allowance, as a factor on the RMSE, for numbers chosen on the same rows."""
    return float(np.sqrt((rows + choices) / max(rows - choices, rows / 2)))
