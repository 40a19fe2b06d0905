"""Opening an encoder that was saved in format 1."""

from collections.abc import Mapping
from typing import Any

from rowfit.prepare.columns import Category, Column, Date, Number, Ratio
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.features import Feature
from rowfit.prepare.scaling import Scale
from rowfit.table import Reading

ROLES = {"": "value", " (trend)": "value", " (mean target)": "mean", " (blank)": "blank"}


def encoder(saved: Mapping[str, Any]) -> Encoder:
    return Encoder(
        saved["target"],
        [_column(**column) for column in saved["columns"]],
        [_feature(**feature) for feature in saved["features"]],
        saved["kinds"],
        {name: Reading(**reading) for name, reading in saved["readings"].items()},
        saved["positions"],
        left_out={},
    )


def _column(name: str, kind: str, parts: list[str], flag_blanks: bool, **levels: Any) -> Column:
    if kind == "category":
        return Category(name, **levels)
    if kind == "date":
        return Date(name, flag_blanks, parts)
    return Ratio(name, flag_blanks, *parts) if kind == "ratio" else Number(name, flag_blanks)


def _feature(part: str, is_flag: bool, scale: dict[str, Any], **others: Any) -> Feature:
    role = ROLES.get(part, "flag" if is_flag else "cycle")
    return Feature(suffix=part, role=role, scale=Scale(**scale), **others)
