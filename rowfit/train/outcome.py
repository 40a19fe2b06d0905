"""What a run's fits and trials come to, and what the trials share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rowfit.model.model import Model
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.series import Series
from rowfit.train.scoring import Fit, HeldOut, score

FitOn = Callable[[np.ndarray], Fit | None]  # fits some rows, unless it is stopped or they won't do

CLEARLY_WORSE = 1.15  # times another score


@dataclass(frozen=True)
class Trial:
    column: str  # of the times, or what tells the entities apart
    held_out: HeldOut
    usual: HeldOut  # the same model's random holdout

    @property
    def is_clearly_worse(self) -> bool:
        tried, usual = self.held_out.without_slips, self.usual.without_slips
        beyond_doubt = tried.score_range()[0] > usual.score_range()[1]
        matters = tried.rmse > 0.02 * tried.y.std()  # Exact fits differ only in rounding.
        return beyond_doubt and matters and tried.score > CLEARLY_WORSE * usual.score


@dataclass
class Outcome[F: Fit]:
    """What a run's fits and trials come to."""

    model: Model  # the one to save
    fit: F  # the one that was scored
    scores: dict[str, HeldOut] = field(default_factory=dict)  # validation and test
    trials: dict[str, Trial] = field(default_factory=dict)  # forward and new_entity
    failed: list[str] = field(default_factory=list)  # why, for each trial that diverged
    refitted: bool = False  # whether the model to save has learned from all rows
    series: Series | None = None  # with --time-column
    starts: int = 0  # how many starting points the forward score is from, with --horizon
    furthest: int = 0  # and how many steps ahead it looks
    seconds: float = 0.0


def score_part(model: Model, data: Dataset, part: int, **options: Any) -> HeldOut:
    return score(model, data, data.split.part == part, data.slips.split.part == part, **options)


def widened(model: Model, **changes: Any) -> Model:
    return replace(model, widening=replace(model.widening, **changes))


def relative_errors(model: Model, data: Dataset, rows: np.ndarray) -> np.ndarray:
    """The errors on `rows`, in units of each row's usual error."""
    estimate = model.estimate(data.encode(model.encoder, rows)[1])
    return (model.limited(estimate.prediction) - data.y[rows]) / model.widening.unit(estimate.size)
