"""What a run's fits and trials come to."""

from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from rowfit.learn import widening
from rowfit.learn.held_out import HeldOut
from rowfit.model import COVERAGE, Model
from rowfit.prepare.dataset import Dataset
from rowfit.table import Table

TRIED_SHARE = 0.3  # of the rows are the later ones, and of the entities the new ones
CLEARLY_WORSE = 1.15


class Fitted(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def held_out(self) -> HeldOut: ...

    @property
    def estimate(self) -> np.ndarray: ...


F = TypeVar("F", bound=Fitted)


@dataclass(frozen=True)
class Trial:
    column: str  # of the times, or what tells the entities apart
    rows: HeldOut
    usual: HeldOut  # the same model's random holdout

    @property
    def is_clearly_worse(self) -> bool:
        beyond_doubt = self.rows.rmse_range()[0] > self.usual.rmse_range()[1]
        matters = self.rows.rmse > 0.02 * self.rows.y.std()  # Exact fits differ only in rounding.
        return beyond_doubt and matters and self.rows.rmse > CLEARLY_WORSE * self.usual.rmse


@dataclass
class Outcome(Generic[F]):
    model: Model  # the one to save
    fit: F  # the one that was scored
    scores: dict[str, HeldOut] = field(default_factory=dict)  # validation and test, without slips
    slips: dict[str, HeldOut] = field(default_factory=dict)  # for the scores and trials with any
    trials: dict[str, Trial] = field(default_factory=dict)  # forward and new_entity
    failed: list[str] = field(default_factory=list)  # why, for each trial that diverged
    refitted: bool = False  # whether the model to save has learned from all rows
    seconds: float = 0.0

    def as_given(self, name: str, rows: HeldOut) -> HeldOut:
        return rows.joined(self.slips[name]) if name in self.slips else rows

    def score_slips(self, name: str, model: Model, data: Dataset, rows: np.ndarray) -> None:
        if rows.any():
            table = data.slips.table.take(rows)
            self.slips[name] = _scored(model, table, model.predict_table(table, COVERAGE)[0])


def widened(model: Model, **changes: Any) -> Model:
    assert model.widening
    return replace(model, widening=replace(model.widening, **changes))


def score(
    model: Model,
    data: Dataset,
    rows: np.ndarray,
    clusters: np.ndarray | None = None,
    estimate: np.ndarray | None = None,  # for rows that the model knows: from a part that doesn't
) -> HeldOut:
    """Raw rows, through the code that predicts new ones."""
    table, x = data.encode(model.encoder, rows)
    estimate = model.estimate(x, COVERAGE) if estimate is None else estimate
    if clusters is None and data.groups is not None:
        clusters = data.groups[rows]
    return replace(_scored(model, table, model.finish(table, x, estimate)[0]), clusters=clusters)


def _scored(model: Model, table: Table, result: dict[str, np.ndarray]) -> HeldOut:
    bounds = np.stack([result["lower"], result["upper"]])
    return HeldOut(table.values[model.encoder.target], result["prediction"], bounds=bounds)


def relative_errors(model: Model, data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """The errors on `rows` in units of each row's usual error, and a random holdout's mean size."""
    wider: widening.Widening | None = model.widening
    assert wider
    prediction, _, _, sizes = model.estimate(data.encode(model.encoder, rows)[1], COVERAGE)
    return (model.limited(prediction) - data.y[rows]) / wider.unit(sizes), wider.usual
