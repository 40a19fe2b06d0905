"""Units and currencies: their spellings, and the factors that are certain."""

import re

import numpy as np

from rowfit.table.cells.common import Reading
from rowfit.table.cells.labels import parsable
from rowfit.table.cells.parsing import CURRENCY


def _family(*groups: tuple[str, float]) -> dict[str, float]:
    return {unit: size for spellings, size in groups for unit in spellings.split("|")}


def _metric(unit: str, prefixes: str) -> dict[str, float]:
    sizes = {"m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
    return {unit_key(unit): 1} | {unit_key(prefix + unit): sizes[prefix] for prefix in prefixes}


def unit_key(unit: str) -> str:
    """One spelling for Years and year. The case stays where it is the meaning, as in mW."""
    if CASE_MATTERS.fullmatch(unit):
        return unit
    key = unit.casefold()
    is_plural = len(key) > 2 and key.endswith("s") and "/" not in key
    return key[:-1] if is_plural else key


CASE_MATTERS = re.compile(r".?|m[A-ZΩ]\w*|M[gmlL]|[KMGT]b(ps|/s)?|CR")
CLOCK = {2: "h:mm", 3: "h:mm:ss"}  # by their number of parts. Both are parsed into minutes.
SIGNS = {"": 1, "+": 1, "-": -1}  # after a number
# fmt: off
COUNTS = _family(("", 1), ("k|K|thousand", 1e3), ("lakh|lac", 1e5), ("M|mn|million", 1e6),
                 ("cr|crore", 1e7), ("B|bn|billion", 1e9), ("万|萬|만", 1e4), ("億|亿|억", 1e8))
MINUTES = _family(("ms", 1 / 60_000), ("s|sec|second", 1 / 60), ("m|min|minute|h:mm|h:mm:ss", 1),
                  ("h|hr|hour", 60), ("d|day", 1440), ("week", 10_080))
HEMISPHERES = [_family(("°|N|°n", 1), ("S|°s", -1)), _family(("°|E|°e", 1), ("W|°w", -1))]
MEASURES = [
    _family(("mm", 0.001), ("cm", 0.01), ("m|meter|metre", 1), ("km|kilometer|kilometre", 1000),
            ("in|inch|inche", 0.0254), ("ft|foot|feet", 0.3048), ("yd|yard", 0.9144),
            ("mi|mile", 1609.344)),
    MINUTES,
    _family(("d|day", 1 / 30.4375), ("wk|week", 7 / 30.4375), ("month|mo", 1), ("year|yr", 12)),
    _family(("kb", 1e3), ("mb", 1e6), ("gb", 1e9), ("tb", 1e12),
            ("kib", 2**10), ("mib", 2**20), ("gib", 2**30), ("tib", 2**40)),
    _family(("Kb", 1e3), ("Mb", 1e6), ("Gb", 1e9), ("Tb", 1e12)),
    _family(("kbp|Kbps", 1e3), ("Mbps", 1e6), ("Gbps", 1e9)),
    _family(("μg|mcg", 1e-6), ("mg", 0.001), ("g|gram", 1), ("kg|kilogram", 1000), ("t|tonne", 1e6),
            ("oz", 28.349523125), ("lb", 453.59237)),
    _family(("ml|mL", 0.001), ("cl", 0.01), ("dl", 0.1), ("l|L|liter|litre", 1), ("m3", 1000)),
    _family(("m2|sqm|sqmt|sqmeter|sqmetre", 1), ("ft2|sqf|sqft|sqfeet", 0.09290304),
            ("sqy|sqyd|sqyard", 0.83612736), ("acre", 4046.8564224), ("ha|hectare", 1e4),
            ("km2|sqkm", 1e6), ("mi2|sqmi|sqmile", 2_589_988.110336)),
    _family(("km/h|kph|kmph", 1), ("mph", 1.609344), ("m/s", 3.6)),
    _metric("Pa", "mkMG") | _family(("hpa|mbar", 100), ("bar", 1e5), ("psi", 6894.757293168)),
    _metric("W", "mkMG"), _metric("Wh", "mkMGT"), _metric("J", "mkMG"), _metric("Hz", "mkMG"),
    _metric("V", "mk"), _metric("A", "mk"), _metric("Ah", "m"),
]
CURRENCIES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "KRW": "₩", "INR": "₹",
              "Rs": "₹"}
FORMER_FAMILIES = [  # All that runs of format 2 convert. To them, any other unit is a blank.
    {*COUNTS}, {*MINUTES}, *map(set, HEMISPHERES),
    *(set(units.split()) for units in (
        "mm cm m km ft mi mile", "month mo year yr", "kb mb gb tb kib mib gib tib", "mg g kg lb",
        "ml l L", "m2 sqm ft2 sqf sqft sqy acre", "km/h kph kmph mph m/s")),
]
# fmt: on


def is_unit(cell: str) -> bool:
    """Whether a cell names a unit, and no amount: kg, m², $, or words in brackets."""
    text = parsable(cell)
    pattern = rf"{CURRENCY}|%|°\w?|[(\[](1,?000s? )?[^\W\d_].*[)\]]"
    is_listed = any(unit_key(text) in family for family in (COUNTS, *MEASURES, *HEMISPHERES))
    return bool(text and (is_listed or re.fullmatch(pattern, text)))


def currency_key(currency: str) -> str:
    return CURRENCIES.get(currency.rstrip("."), currency.rstrip("."))


def factor(unit: str, currency: str, remark: str, reading: Reading) -> float:
    """What turns a cell's number into its column's unit. NaN if nothing certainly does."""
    if remark and not reading.keeps_suffix and remark not in reading.remarks:
        return np.nan
    if reading.unit is None:  # The suffix is kept as a label, or it was dropped, as in format 1.
        return 1.0 if reading.keeps_suffix else SIGNS.get(unit, 1)
    if currency and reading.currency and currency != reading.currency:
        return np.nan
    if unit in reading.factors:
        return reading.factors[unit]
    if unit in SIGNS or unit == reading.unit:
        return SIGNS.get(unit, 1)
    if unit == "%" and not reading.unit:
        return 0.01 if reading.small else 1.0
    pair = {unit, reading.unit}
    if reading.former_rules and not any(pair <= family for family in FORMER_FAMILIES):
        return np.nan
    in_degrees = reading.unit == "°" or reading.former_rules
    for family in (COUNTS, *MEASURES, *(HEMISPHERES if in_degrees else ())):
        if pair <= family.keys():
            return family[unit] / family[reading.unit]
    return np.nan
