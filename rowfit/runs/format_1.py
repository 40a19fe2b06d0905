"""Opening a model that was saved in format 1. It predicts as it did then."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rowfit.learn.inputs import Preprocessor, Trend
from rowfit.learn.intervals import Intervals, Widths
from rowfit.learn.neighbours import Neighbours
from rowfit.learn.predictors import Blend, Line, Predictor, Team
from rowfit.learn.standardizing import Standardizer
from rowfit.model import Model
from rowfit.prepare.format_1 import encoder
from rowfit.prepare.scaling import Scale


def model(record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    def part(name: str, kind: type) -> Any:
        own = {k.split(".")[1]: v for k, v in arrays.items() if k.startswith(f"{name}.")}
        return kind(**{k: v if v.ndim else v.item() for k, v in own.items()}) if own else None

    # The line's coefficients already hold its weight and the shift.
    predictors: list[Predictor] = [Line("least squares", arrays["linear"][None])]
    for share in record["shares"]:
        predictors.append(Team(share["name"], Scale(**share["scale"]), share["uses_neighbours"]))
    blend = Blend(predictors, [1.0, *(share["weight"] for share in record["shares"])])
    preprocessor = Preprocessor(
        part("standardizer", Standardizer),
        record["standardize"],
        part("trend", Trend),
        part("neighbours", Neighbours),
    )
    intervals = Intervals(arrays["scores"], part("widths", Widths))
    return Model(encoder(record["encoding"]), preprocessor, blend, intervals)
