"""Numbers that are no amounts: 20240131, Unix times, a spreadsheet's day numbers, and codes."""

import re

import numpy as np
import pandas as pd

from rowfit.table.cells.common import TEXT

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
# These are searched for in a column's name, as lower-case words.
SAYS_TIME = r"date|time|stamp|epoch|unix|month(?!ly)|period|created|updated|\b(ts|dt|at|day|ym)\b"
SAYS_DATE = r"\bdate\b|^day$"
SAYS_POSTCODE = r"\b(zip|post(al)? ?code|zip ?code|postal|pin ?code|plz|cep|fips)( ?code| ?5)?$"
SAYS_CODE = r"code$|\b(sku|no|nr)$"
SAYS_AMOUNT = (
    r"\b(per|to date)\b|(\bby |\w/)(day|month|zip|post)"
    r"|\b(total|sum|count|amount|price|cost|revenue|sales|value|votes|rate)$"
)
LEAST_REPEATS = 4  # rows for each code, on average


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
    words = words_of(name)
    is_amount = re.search(SAYS_AMOUNT, words)
    if len(some) == 0 or np.median(some) < 190_001:
        is_recent = len(some) and RECENT[0] <= some.min() <= some.max() < RECENT[1]
        return bool(is_recent and re.search(SAYS_DATE, words) and not is_amount)
    if re.search(SAYS_TIME, words) and not is_amount:
        return bool(np.isnat(as_dates(some)).mean() < 0.02)
    return bool(
        some.min() > 1e7 and len(np.unique(some)) > 5 and not np.isnat(_compact(some)).any()
    )


def are_codes(column: pd.Series, numbers: np.ndarray) -> bool:
    """Whether whole numbers name things. It takes two signs: the name, zeros in front, repeats."""
    if (numbers[:100] % 1 > 0).any():
        return False
    words = words_of(column.name)
    is_postcode, is_padded = re.search(SAYS_POSTCODE, words), _is_padded(column, numbers)
    if not (is_postcode or is_padded) or re.search(SAYS_AMOUNT, words):
        return False
    if is_padded and (is_postcode or re.search(SAYS_CODE, words)):
        return True
    codes = np.unique(numbers[~np.isnan(numbers)])
    if len(codes) < 2 or len(numbers) < LEAST_REPEATS * len(codes):
        return False
    # Padded amounts that repeat are neighbours, as months are, or else round, as 0930 is.
    are_scattered = np.median(np.diff(codes)) > 2 and (codes % 5 > 0).mean() > 0.5
    return bool(is_postcode or are_scattered)


def _is_padded(column: pd.Series, numbers: np.ndarray) -> bool:
    """Whether all cells have one width, of three digits or more, and the least starts with 0."""
    if column.dtype != TEXT or np.isnan(numbers).all():
        return False
    least, most = (column.array[i].strip() for i in (np.nanargmin(numbers), np.nanargmax(numbers)))
    return len(least) == len(most) > 2 and least.startswith("0") and (least + most).isdecimal()


def words_of(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|[_.-]", " ", str(name)).lower()
