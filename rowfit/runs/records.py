"""Frozen dataclasses as JSON and plain arrays, and back. Nothing is pickled."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from rowfit.model import (
    aim,
    blend,
    forecast,
    inputs,
    intervals,
    model,
    neighbours,
    spread,
    unfamiliar,
)
from rowfit.prepare import choosing, columns, encoder, scaling, screening, series, tags, words
from rowfit.table import Reading

# The tags are part of the stored format, so they stay when a class gets another name.
TAGS: dict[str, type] = {"Reading": Reading, "Choice": choosing.Choice}
TAGS |= {"Extreme": screening.Extreme, "Encoder": encoder.Encoder, "Feature": encoder.Feature}
TAGS |= {"Scale": scaling.Scale, "Words": words.Words, "Ordinary": columns.Ordinary}
TAGS |= {"Category": columns.Category, "Number": columns.Number, "Ratio": columns.Ratio}
TAGS |= {"Product": columns.Product, "Date": columns.Date, "TimeOfDay": columns.TimeOfDay}
TAGS |= {"Model": model.Model, "Blend": blend.Blend, "Line": blend.Line, "Team": blend.Team}
TAGS |= {"Preprocessor": inputs.Preprocessor, "Standardizer": inputs.Standardizer}
TAGS |= {"Trend": inputs.Trend, "Means": inputs.Means, "Differences": inputs.Differences}
TAGS |= {"Drift": inputs.Drift, "Neighbours": neighbours.Neighbours}
TAGS |= {"StoredRows": neighbours.StoredRows, "Intervals": intervals.Intervals}
TAGS |= {"Sizes": intervals.Sizes, "Widening": unfamiliar.Widening, "Horizon": unfamiliar.Horizon}
TAGS |= {"Entities": unfamiliar.Entities, "Aim": aim.Aim, "Spread": spread.Spread}
TAGS |= {"Forecast": forecast.Forecast, "Recent": forecast.Recent, "Mix": forecast.Mix}
TAGS |= {"Series": series.Series, "Spacing": series.Spacing, "Tags": tags.Tags}


def pack(value: Any, arrays: dict[str, np.ndarray], path: str = "") -> Any:
    """`value` for JSON, each dataclass under its tag. Its arrays go into `arrays`."""
    tag_of = {kind: tag for tag, kind in TAGS.items()}

    def record(value: Any, path: str) -> Any:
        if is_dataclass(value):
            saved = [field.name for field in fields(value) if field.metadata.get("saved", True)]
            content = {name: record(getattr(value, name), f"{path}.{name}") for name in saved}
            tag = next(tag_of[kind] for kind in type(value).__mro__ if kind in tag_of)
            return {"type": tag} | content
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"type": "array", "name": path}
        if isinstance(value, dict):  # as pairs, because a user's column may be called "type"
            return {"type": "dict", "items": record(list(value.items()), path)}
        if isinstance(value, list | tuple):
            return [record(item, f"{path}.{i}") for i, item in enumerate(value)]
        return value

    return record(value, path)


def unpack(record: Any, arrays: Mapping[str, np.ndarray], tags: Mapping[str, Any] = TAGS) -> Any:
    """The reverse of `pack`. It makes no object whose class has no tag."""
    makers: dict[str, Any] = dict(tags)
    makers |= {"array": lambda name: arrays[name], "dict": lambda items: dict(items)}

    def rebuild(value: Any) -> Any:
        if isinstance(value, dict):
            content = {name: rebuild(item) for name, item in value.items() if name != "type"}
            return makers[value["type"]](**content)
        return [rebuild(item) for item in value] if isinstance(value, list) else value

    return rebuild(record)
