"""Asking "what if": matrix rows that have some columns from one row, and the rest from another."""

import numpy as np

from rowfit.prepare.columns import Column, Number, Product, Ratio
from rowfit.prepare.encoder import Encoder


def originals(encoder: Encoder) -> dict[str, list[int]]:
    """The columns that can change on their own, each with its places in the matrix."""
    following = {column.name for column in _followers(encoder)}
    return {name: places for name, places in encoder.groups.items() if name not in following}


def mix(encoder: Encoder, own: np.ndarray, other: np.ndarray, keeps: np.ndarray) -> np.ndarray:
    """`own`, but with `other`'s values where `keeps` [rows or 1, originals] is false."""
    groups, order = encoder.groups, {name: k for k, name in enumerate(originals(encoder))}
    mixed = np.where(keeps[:, [order.get(f.column, 0) for f in encoder.features]], own, other)
    derive(encoder, mixed)
    for column in _followers(encoder):  # If its sources come from one row, so does it.
        kept, places = keeps[:, [order[name] for name in column.sources]], groups[column.name]
        alike = [kept.all(axis=1, keepdims=True), ~kept.any(axis=1, keepdims=True)]
        mixed[:, places] = np.select(alike, [own[:, places], other[:, places]], mixed[:, places])
    return mixed


def swap(encoder: Encoder, own: np.ndarray, other: np.ndarray, names: list[str]) -> np.ndarray:
    """`own`, but with `other`'s values in the named columns."""
    swapped = set(names)
    return mix(encoder, own, other, np.array([[n not in swapped for n in originals(encoder)]]))


def derive(encoder: Encoder, x: np.ndarray) -> None:
    """Work the ratios and products in `x` out again."""
    for column in _followers(encoder):
        values = {name: numbers(encoder, x, name) for name in column.sources}
        encoder.fill_in(x, column, encoder.groups[column.name], values)


def numbers(encoder: Encoder, x: np.ndarray, name: str) -> np.ndarray:
    """A column in its own units, with NaN for a blank. A text is the target that it suggests."""
    by_role = {encoder.features[j].role: j for j in encoder.groups[name]}
    j = by_role.get("value", by_role.get("mean"))
    values = np.zeros(len(x)) if j is None else encoder.features[j].scale.undo(x[:, j])
    column = encoder.column(name)
    flags = {encoder.features[j].suffix: x[:, j] == 1 for j in encoder.groups[name]}
    if isinstance(column, Number):
        for value in column.apart:
            values = np.where(flags.get(column.label(value), False), value, values)
    return np.where(x[:, by_role["blank"]] > 0.5, np.nan, values) if "blank" in by_role else values


def _followers(encoder: Encoder) -> list[Column]:
    """The ratios and products whose sources are all in the matrix."""
    derived: list[Column] = [c for c in encoder.columns if isinstance(c, Ratio | Product)]
    known = {f.column for f in encoder.features if f.role == "value"} if derived else set()
    return [column for column in derived if known.issuperset(column.sources)]
