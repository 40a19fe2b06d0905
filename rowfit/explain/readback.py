"""From the matrix back to what a reader knows: levels, dates, and numbers in their own units."""

import numpy as np

from rowfit.prepare.columns import Category, Date, TimeOfDay
from rowfit.prepare.encoder import Encoder
from rowfit.text import number


def levels(encoder: Encoder, x: np.ndarray, name: str) -> np.ndarray | None:
    """Each row's level, for a category with flags. Those without a flag are "(rare)"."""
    column = encoder.column(name)
    places = [j for j in encoder.groups[name] if encoder.features[j].role == "flag"]
    if not (isinstance(column, Category) and places):
        return None
    flags, labels = x[:, places], np.array([encoder.features[j].suffix[1:] for j in places], object)
    unflagged = np.where(flags.any(axis=1), "(new)", column.levels[0] or "(blank)")
    return np.where(flags.max(axis=1) == 1, labels[flags.argmax(axis=1)], unflagged)


def measure(encoder: Encoder, name: str) -> str:
    """What `mixing.numbers` gives for a column."""
    column = encoder.column(name)
    if isinstance(column, Category):
        source = "its words suggest" if column.words else "is usual for its level"
        return f"{name}: the {encoder.target} that {source}"
    reading = encoder.readings.get(name)
    unit = (
        "" if not reading or reading.daily else f"{reading.currency} {reading.unit or ''}".strip()
    )
    return f"{name} ({unit})" if unit else name


def spell(encoder: Encoder, name: str, value: float, digits: int = 4) -> str:
    """One of those numbers."""
    column = encoder.column(name)
    if np.isnan(value):
        return "blank"
    if isinstance(column, Date):
        return str(np.datetime64(int(np.floor(value + 1e-2)), "D"))
    if isinstance(column, TimeOfDay):
        return "{:02}:{:02}".format(*divmod(round(value), 60))
    text = number(value, digits)
    text = text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
    return text if abs(value) >= 10_000 else text.replace(",", "")  # It may be a year.
