"""Dates that are written as numbers: 20240131, Unix times, and a spreadsheet's day numbers."""

import re

import numpy as np
import pandas as pd

SERIAL = (10_000, 79_999)  # days since 30 December 1899
RECENT = (25_569, 55_000)  # the same, from 1970 to 2050
COMPACT = {
    6: "%Y%m",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
}  # by digits
UNIX = (3e8, 4.2e9)  # seconds, from 1979 to 2103
TICKS = (1, 1e3, 1e6, 1e9)  # in a second
SAYS_TIME = r"(?i)date|time|stamp|epoch|unix|month|period|created|updated|\b(ts|dt|at|day|ym)\b"


def as_dates(numbers: np.ndarray) -> np.ndarray:
    """The moment that each number stands for, going by its size. NaT if there is none."""
    seconds = np.full(len(numbers), np.nan)
    is_serial = (SERIAL[0] <= numbers) & (numbers < SERIAL[1] + 1)
    seconds[is_serial] = ((numbers[is_serial] - 25_569) * 86_400).round()
    for ticks in TICKS:
        is_unix = (UNIX[0] * ticks < numbers) & (numbers < UNIX[1] * ticks)
        seconds[is_unix] = numbers[is_unix] / ticks
    dates = (seconds * 1e6).round().astype("datetime64[us]")
    compacts = _compact(numbers)
    return np.where(np.isnat(compacts), dates, compacts)


def _compact(numbers: np.ndarray) -> np.ndarray:
    dates = np.full(len(numbers), "NaT", "datetime64[us]")
    for digits, date_format in COMPACT.items():
        years = numbers / 10 ** (digits - 4)
        rows = (years >= 1900) & (years < 2100) & (numbers % 1 == 0)
        if rows.any():
            texts = numbers[rows].astype(np.int64).astype(str)
            dates[rows] = pd.to_datetime(texts, format=date_format, errors="coerce").to_numpy()
    return dates


def are_dates(name: str, numbers: np.ndarray) -> bool:
    """20240131 speaks for itself. A Unix time, 202401 or 45322 needs a name that says so."""
    some = numbers[:: 1 + len(numbers) // 1000]
    some = some[some > 0]
    words = re.sub("(?<=[a-z])(?=[A-Z])|_", " ", name)
    if len(some) == 0 or np.median(some) < 190_001:
        is_recent = len(some) and RECENT[0] <= some.min() <= some.max() < RECENT[1]
        return bool(is_recent and re.search(r"(?i)\b(date|day)\b", words))
    if re.search(SAYS_TIME, words):
        return bool(np.isnat(as_dates(some)).mean() < 0.02)
    return bool(
        some.min() > 1e7 and len(np.unique(some)) > 5 and not np.isnat(_compact(some)).any()
    )
