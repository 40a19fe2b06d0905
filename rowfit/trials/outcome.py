"""What a run's fits and trials come to."""

from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from rowfit.learn import widening
from rowfit.learn.held_out import HeldOut
from rowfit.model import COVERAGE, Model
from rowfit.prepare.dataset import Dataset

TRIED_SHARE = 0.3  # of the rows are the later ones, and of the entities the new ones
CLEARLY_WORSE = 1.15


class Fitted(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def held_out(self) -> HeldOut: ...


F = TypeVar("F", bound=Fitted)


@dataclass(frozen=True)
class Trial:
    column: str | None  # of the times or of the entities
    rows: HeldOut
    usual_rmse: float  # of the same model, on a random holdout

    @property
    def is_clearly_worse(self) -> bool:
        beyond_doubt = self.rows.rmse_range()[0] > self.usual_rmse
        matters = self.rows.rmse > 0.02 * self.rows.y.std()  # Exact fits differ only in rounding.
        return beyond_doubt and matters and self.rows.rmse > CLEARLY_WORSE * self.usual_rmse


@dataclass
class Outcome(Generic[F]):
    model: Model  # the one to save
    fit: F  # the one that was scored
    scores: dict[str, HeldOut]  # validation and test
    trials: dict[str, Trial] = field(default_factory=dict)  # forward and new_entity
    refitted: bool = False  # whether the model to save has learned from all rows
    seconds: float = 0.0

    def widen(self, **changes: Any) -> None:
        assert self.model.widening
        self.model = replace(self.model, widening=replace(self.model.widening, **changes))


def score(
    model: Model, data: Dataset, rows: np.ndarray, clusters: np.ndarray | None = None
) -> HeldOut:
    if clusters is None and data.request.group_column and data.table:
        clusters = data.table.values[data.request.group_column][rows]
    prediction, below, above, _ = model.estimate(data.matrix(model.encoder, rows), COVERAGE)
    bounds = model.limited(prediction + np.stack([-below, above]))
    return HeldOut(data.y[rows], prediction, clusters, bounds=bounds)


def relative_errors(model: Model, data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """The errors on `rows` in units of each row's usual error, and a random holdout's mean size."""
    wider: widening.Widening | None = model.widening
    assert wider
    prediction, _, _, sizes = model.estimate(data.matrix(model.encoder, rows), COVERAGE)
    return (prediction - data.y[rows]) / wider.unit(sizes), wider.usual
