"""Opening a model that was saved in format 1. It predicts as it did then."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rowfit import least_squares
from rowfit.learn.inputs import Preprocessor, Trend
from rowfit.learn.intervals import half_width, supports
from rowfit.learn.kriging import searched
from rowfit.learn.neighbours import Neighbours
from rowfit.learn.predictors import Blend, Line, Predictor, Team
from rowfit.learn.standardizing import Standardizer
from rowfit.model import Model
from rowfit.prepare.format_1 import encoder
from rowfit.prepare.scaling import Scale


@dataclass(frozen=True)
class Widths:
    """How large a row's error tends to be, from its features and its prediction."""

    centre: np.ndarray  # each of these four has the features, then the prediction
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    coefficients: np.ndarray

    def __call__(self, clues: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        both = np.column_stack([clues[:, : len(self.centre) - 1], prediction])
        inside = np.clip(both, self.low, self.high)
        z = np.clip((inside - self.centre) / self.spread, -3, 3)
        z[:, -1] *= np.sqrt(z.shape[1])
        usual = least_squares.predict(self.coefficients, np.column_stack([z, np.abs(z)]))
        return np.exp(usual) * (1 + (np.abs(both - inside) / self.spread).max(axis=1))


@dataclass(frozen=True)
class SymmetricIntervals:
    """Stands in for `Intervals`."""

    scores: np.ndarray  # sizes of held-out errors, relative to `widths`
    widths: Widths | None

    def offsets(
        self, clues: np.ndarray, prediction: np.ndarray, coverage: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = self.widths(clues, prediction) if self.widths else np.ones(len(prediction))
        half = half_width(self.scores, coverage) * sizes
        return half, half, sizes

    def supports(self, coverage: float) -> bool:
        return supports(len(self.scores), coverage)


def model(record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    def part(name: str, kind: type, **more: Any) -> Any:
        own = {k.split(".")[1]: v for k, v in arrays.items() if k.startswith(f"{name}.")}
        return (
            kind(**{k: v if v.ndim else v.item() for k, v in own.items()}, **more) if own else None
        )

    # The line's coefficients already hold its weight and the shift.
    predictors: list[Predictor] = [Line("least squares", arrays["linear"][None])]
    for share in record["shares"]:
        predictors.append(Team(share["name"], Scale(**share["scale"]), share["uses_neighbours"]))
    blend = Blend(predictors, [1.0, *(share["weight"] for share in record["shares"])])
    preprocessor = Preprocessor(
        part("standardizer", Standardizer),
        record["standardize"],
        part("trend", Trend, limits_lines=False),
        part(
            "neighbours", Neighbours, searched=searched(len(arrays.get("neighbours.targets", ())))
        ),
    )
    intervals: Any = SymmetricIntervals(arrays["scores"], part("widths", Widths))
    return Model(encoder(record["encoding"]), preprocessor, blend, [None, None], intervals)
