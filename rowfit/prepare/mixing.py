"""Asking "what if": raw rows that have some columns from one row, and the rest from another."""

import numpy as np

from rowfit.prepare.columns import Column, Number, Product, Ratio
from rowfit.prepare.encoder import Encoder


def originals(encoder: Encoder) -> dict[str, list[int]]:
    """The columns that can change on their own, each with its places in the matrix."""
    following = {column.name for column in _followers(encoder)}
    return {name: places for name, places in encoder.groups.items() if name not in following}


def mix(encoder: Encoder, own: np.ndarray, other: np.ndarray, keeps: np.ndarray) -> np.ndarray:
    """`own`, but with `other`'s values where `keeps` [rows or 1, originals] is false."""
    groups = encoder.groups
    order = {name: k for k, name in enumerate(originals(encoder))}
    mixed = np.where(keeps[:, [order.get(f.column, 0) for f in encoder.features]], own, other)
    derive(encoder, mixed)
    for column in _followers(encoder):  # If its sources come from one row, so does it.
        kept = keeps[:, [order[name] for name in column.sources]]
        places = groups[column.name]
        alike = [kept.all(axis=1, keepdims=True), ~kept.any(axis=1, keepdims=True)]
        mixed[:, places] = np.select(alike, [own[:, places], other[:, places]], mixed[:, places])
    return mixed


def swap(encoder: Encoder, own: np.ndarray, other: np.ndarray, names: list[str]) -> np.ndarray:
    """`own`, but with `other`'s values in the named columns."""
    swapped = set(names)
    return mix(encoder, own, other, np.array([[n not in swapped for n in originals(encoder)]]))


def blanked(encoder: Encoder, raw: np.ndarray, names: list[str]) -> np.ndarray:
    """`raw`, but with the named columns unknown."""
    places = [j for name in names for j in encoder.groups[name]]
    altered = raw.copy()
    altered[:, places] = encoder.blank_row()[places]
    return altered


def derive(encoder: Encoder, raw: np.ndarray) -> None:
    """Work the ratios and products out again."""
    for column in _followers(encoder):
        values = {name: known_numbers(encoder, raw, name) for name in column.sources}
        encoder.fill_in(raw, column, values)


def known_numbers(encoder: Encoder, raw: np.ndarray, name: str) -> np.ndarray:
    """A number's feature, with NaN where it only stands in for a blank or a flagged value."""
    column = encoder.column(name)
    places = encoder.groups[name]
    assert isinstance(column, Number)
    suffixes = {" (blank)", *map(column.label, column.apart)}
    flags = [j for j in places if encoder.features[j].suffix in suffixes]
    return np.where((raw[:, flags] > 0.5).any(axis=1), np.nan, raw[:, places[0]])


def _followers(encoder: Encoder) -> list[Column]:
    """The ratios and products whose sources are all in the matrix."""
    derived: list[Column] = [c for c in encoder.columns if isinstance(c, Ratio | Product)]
    known = {f.column for f in encoder.features if f.role == "value"} if derived else set()
    return [column for column in derived if known.issuperset(column.sources)]
