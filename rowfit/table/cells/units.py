"""Units and currencies: which one a column is in, and converting those whose factor is certain."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from rowfit.table.cells.common import Reading
from rowfit.table.cells.labels import clean
from rowfit.table.cells.parsing import CURRENCY


def _family(*groups: tuple[str, float]) -> dict[str, float]:
    return {unit: size for spellings, size in groups for unit in spellings.split("|")}


CLOCK = {2: "h:mm", 3: "h:mm:ss"}  # by their number of parts. Both are parsed into minutes.
# fmt: off
COUNTS = _family(("", 1), ("k|K|thousand", 1e3), ("lakh|lac", 1e5), ("M|mn|million", 1e6),
                 ("cr|crore", 1e7), ("B|bn|billion", 1e9), ("万|萬|만", 1e4), ("億|亿|억", 1e8))
MINUTES = _family(("ms", 1 / 60_000), ("s|sec|second", 1 / 60), ("m|min|minute|h:mm|h:mm:ss", 1),
                  ("h|hr|hour", 60), ("d|day", 1440), ("week", 10_080))
FAMILIES = [
    COUNTS,
    _family(("mm", 0.001), ("cm", 0.01), ("m", 1), ("km", 1000), ("ft", 0.3048),
            ("mi|mile", 1609.344)),
    MINUTES,
    _family(("month|mo", 1), ("year|yr", 12)),
    _family(("kb", 1e3), ("mb", 1e6), ("gb", 1e9), ("tb", 1e12),
            ("kib", 2**10), ("mib", 2**20), ("gib", 2**30), ("tib", 2**40)),
    _family(("mg", 0.001), ("g", 1), ("kg", 1000), ("lb", 453.59237)),
    _family(("ml", 0.001), ("l|L", 1)),
    _family(("m2|sqm", 1), ("ft2|sqf|sqft", 0.09290304), ("sqy", 0.83612736),
            ("acre", 4046.8564224)),
    _family(("km/h|kph|kmph", 1), ("mph", 1.609344), ("m/s", 3.6)),
    _family(("°|N", 1), ("S", -1)),
    _family(("°|E", 1), ("W", -1)),
]
CURRENCIES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "KRW": "₩", "INR": "₹",
              "Rs": "₹"}
# fmt: on
ONLY_AMONG_COUNTS = {"m": 1e6, "b": 1e9, "L": 1e5}  # Beside 800k, 1.2m is not in metres.
ORDINALS = {"st", "nd", "rd", "th"}
LEAST_SHARE = 0.2  # Among bare numbers, a unit that is rarer than this is a stray.


def unit_key(unit: str) -> str:
    """One spelling for Years and year. A single letter's case is its meaning."""
    if len(unit) <= 1:
        return unit
    key = unit.casefold().removeprefix("°") if unit[1:] in "NSEW" else unit.casefold()
    is_plural = len(key) > 2 and key.endswith("s") and "/" not in key
    return key.upper() if len(key) == 1 else key[:-1] if is_plural else key


def is_unit(cell: str) -> bool:
    """Whether a cell names a unit, and no amount: kg, m², $, or words in brackets."""
    text = clean(cell)
    pattern = rf"{CURRENCY}|%|°\w?|[(\[](1,?000s? )?[^\W\d_].*[)\]]"
    is_listed = any(unit_key(text) in family for family in FAMILIES)
    return bool(text and (is_listed or re.fullmatch(pattern, text)))


def currency_key(currency: str) -> str:
    return CURRENCIES.get(currency.rstrip("."), currency.rstrip("."))


def factor(unit: str, currency: str, reading: Reading) -> float:
    """What turns a cell's number into its column's unit. NaN if nothing certainly does."""
    if reading.unit is None:  # Format 1 dropped whatever unit it found.
        return 1.0
    if currency and reading.currency and currency != reading.currency:
        return np.nan
    if unit in reading.factors:
        return reading.factors[unit]
    if unit in ("", reading.unit):
        return 1.0
    if unit == "%" and not reading.unit:
        return 0.01 if reading.small else 1.0
    for family in FAMILIES:
        if unit in family and reading.unit in family:
            return family[unit] / family[reading.unit]
    return np.nan


def choose_unit(sizes: Mapping[str, np.ndarray], is_money: bool) -> tuple[str, dict[str, float]]:
    """A column's unit, and the factors that hold only in this column.

    `sizes` has the numbers that were written with each unit.
    """
    tally = Counter({unit: len(numbers) for unit, numbers in sizes.items() if unit})
    if not tally or tally.keys() & ORDINALS:
        return "", {}
    commonest = tally.most_common(1)[0][0]
    if _are_counts(tally, is_money, has_bare="" in sizes):
        return "", {unit: size for unit, size in ONLY_AMONG_COUNTS.items() if unit in tally}
    if "" in sizes:  # Bare numbers are taken to be in the unit too, if they look it.
        is_rare = tally.total() < LEAST_SHARE * (tally.total() + len(sizes[""]))
        if is_rare or not (commonest == "%" or _alike(sizes[""], sizes[commonest], 10)):
            return "", {}
    family = max(FAMILIES, key=lambda family: sum(tally[unit] for unit in family))
    if commonest not in family:
        return commonest, _other_words(commonest, sizes)
    if "°" in family and len(tally) > 1:
        return "°", {}
    if tally.keys() & CLOCK.values() or (family is MINUTES and "min" in tally):
        return "min", {CLOCK[2]: 1 / 60} if _are_minutes_and_seconds(sizes) else {}
    return commonest, {}


def _are_counts(tally: Counter[str], is_money: bool, has_bare: bool) -> bool:
    counts = [unit for unit in tally if unit in COUNTS]
    # "300 K" in every row is more likely kelvins than thousands.
    is_own_unit = len(tally) == 1 and counts in (["K"], ["M"], ["B"]) and not (is_money or has_bare)
    share = sum(tally[unit] for unit in (*counts, *ONLY_AMONG_COUNTS)) / tally.total()
    return bool(counts) and share > 0.5 and not is_own_unit


def _other_words(commonest: str, sizes: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Two or three words after numbers of one size, like BHK and Bedroom, name the same thing."""
    words = [unit for unit in sizes if len(unit) > 2 and not any(unit in f for f in FAMILIES)]
    if commonest not in words or len(words) > 3:
        return {}
    varied = [word for word in words if word != commonest and np.ptp(sizes[word]) > 0]
    return {word: 1.0 for word in varied if _alike(sizes[word], sizes[commonest], 2.5)}


def _are_minutes_and_seconds(sizes: Mapping[str, np.ndarray]) -> bool:
    """Whether 59:50 is just short of 1:00:00. It would have been parsed as 59 hours."""
    short, long = (sizes.get(CLOCK[parts], np.empty(0)) for parts in (2, 3))
    if not len(short) or short.max() >= 60 * 60:
        return False
    return bool(short.max() > 24 * 60 or (len(long) and 60 <= long.min() <= long.max() < 6 * 60))


def _alike(these: np.ndarray, those: np.ndarray, within: float) -> bool:
    low, high = sorted(np.median(np.abs(numbers)) for numbers in (these, those))
    return bool(high <= within * low)
