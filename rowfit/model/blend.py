"""What the blend weighs. Each predicts [members, rows] in the target's own units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rowfit.model.inputs import Inputs
from rowfit.prepare.scaling import Scale

VECTOR = 16  # rows that the CPU works on at once
LARGEST_LOG = 300  # The square of its exponential is still a number.


@dataclass(frozen=True)
class Line:
    name: str
    coefficients: np.ndarray  # [members or 1, 1 + features]: the intercept, then the slopes
    of_log: bool = False  # whether it gives the log of the target
    largest_log: float = LARGEST_LOG

    def predict(self, inputs: Inputs) -> np.ndarray:
        intercepts = self.coefficients[:, :1]
        slopes = self.coefficients[:, 1:]
        each = intercepts + slopes @ inputs.raw.T
        if inputs.by_mean and inputs.means is not None:
            each = each + (inputs.means * slopes[:, inputs.by_mean.places]).sum(axis=2).T
        return self.in_target_units(each)

    def in_target_units(self, values: np.ndarray) -> np.ndarray:
        return np.exp(values.clip(-LARGEST_LOG, self.largest_log)) if self.of_log else values


@dataclass(frozen=True)
class Team:
    """One network with its members."""

    name: str
    scale: Scale  # between the target's units and the network's output
    uses_neighbours: bool
    # A traced TensorFlow function, which runs without the code that built it. It has files of
    # its own in a run's folder.
    graph: Any = field(default=None, metadata={"saved": False})

    def arguments(self, inputs: Inputs) -> list[Any]:
        return inputs.arguments(self.uses_neighbours)

    def predict(self, inputs: Inputs) -> np.ndarray:
        # Rows left over from a whole vector would be rounded differently, so there are none.
        rows = len(inputs.x)
        arguments = self.arguments(inputs)
        if rows % VECTOR:
            whole = np.resize(np.arange(rows), rows + -rows % VECTOR)
            arguments = [part[whole] for part in arguments]
        output = np.asarray(self.graph(*arguments), dtype=float)[:, :rows]
        return self.scale.undo(output) + inputs.beyond


Predictor = Line | Team


@dataclass(frozen=True)
class Blend:
    """prediction = shift + a weighted sum of predictors. A linear run has only its Line."""

    predictors: list[Predictor]
    weights: list[float]
    shift: float = 0.0

    @property
    def teams(self) -> list[Team]:
        return [predictor for predictor in self.predictors if isinstance(predictor, Team)]

    @property
    def is_straight(self) -> bool:
        return all(isinstance(each, Line) and not each.of_log for each in self.predictors)

    def predict(self, inputs: Inputs) -> np.ndarray:
        total = np.full((1, len(inputs.x)), self.shift)
        for weight, predictor in zip(self.weights, self.predictors, strict=True):
            total = total + weight * predictor.predict(inputs)
        return total
