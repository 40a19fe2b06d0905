"""What suffixes mean. A column's are converted if that is certain, and otherwise kept."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rowfit.table.cells.common import Reading, parsable, words_of


class Suffix(NamedTuple):
    unit: str = ""
    currency: str = ""
    remark: str = ""


type Groups = dict[Suffix, np.ndarray]  # the numbers that were written with each suffix
type ByUnit = dict[str, np.ndarray]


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


def currency_key(currency: str) -> str:
    return CURRENCIES.get(currency.rstrip("."), currency.rstrip("."))


CASE_MATTERS = re.compile(r".?|m[A-ZΩ]\w*|M[gmlL]|[KMGT]b(ps|/s)?|CR")
CURRENCY = r"[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|KRW|INR|CAD|AUD|Rs\.?|kr\.?"
CLOCK = H_MM, H_MM_SS = "h:mm", "h:mm:ss"  # Both are parsed into minutes.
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
ONLY_AMONG_COUNTS = {"m": 1e6, "b": 1e9, "L": 1e5, "CR": 1e7}  # Beside 800k, 1.2m is no length.
SIZES = COUNTS | ONLY_AMONG_COUNTS
SECOND_READING = {"K", "M", "B", "cr", *ONLY_AMONG_COUNTS}  # kelvins, metres, credits and so on
WIDEST_GAP = 300  # the factor between amounts of one size and of the next: 10K, then 400m, is more
FOOTNOTE = re.compile(
    r"[^\W\d_kKmM]|[bdeprsu]{2}|[*†‡§#]+|(\(\w\w?\)|\[\w\w?\]|\[note \d+\])+"
    r"|\W*(est(imated?)?|prov(isional)?|prelim(inary)?|rev(ised)?|approx)\W*"
)
CHANGES_SIGN = re.compile(r"(?i)\W*(cr|dr|db|credit|debit|loss)\W*")
SAYS_DEGREES = r"\b(lat|lon|lng|long)\b|latitud|longitud"
TOP_MARK = 10  # of a scale on which 2- is a little less than 2
LEAST_SHARE = 0.2  # of cells with a unit, for the bare numbers to be in it too
STRAY_SHARE = 0.01  # of a feature's cells. So few don't stop the others from being converted.
FEW_CELLS = 20  # So many distinct cells in doubt are a category.
EMPTY = np.empty(0)


def is_unit(cell: str) -> bool:
    """Whether a cell names a unit, and no amount: kg, m², $, or words in brackets."""
    text = parsable(cell)
    pattern = rf"{CURRENCY}|%|°\w?|[(\[](1,?000s? )?[^\W\d_].*[)\]]"
    is_listed = any(unit_key(text) in family for family in (COUNTS, *MEASURES, *HEMISPHERES))
    return bool(text and (is_listed or re.fullmatch(pattern, text)))


def factor(suffix: Suffix, reading: Reading) -> float:
    """What turns a cell's number into its column's unit. NaN if nothing certainly does."""
    unit, currency, remark = suffix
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


def choose_reading(name: str, groups: Groups, is_target: bool) -> Reading:
    """A reading that `keeps_suffix`, unless the numbers alone say all that the cells do."""
    reading = _converting(name, groups)
    if reading and not reading.keeps_suffix:
        return reading
    if marked := _footnoted(groups):
        simpler = _converting(name, {s: groups[s] for s in groups if s not in marked})
        if simpler and is_target:
            letters = {suffix.unit: 1.0 for suffix in marked if not suffix.remark}
            remarks = sorted({suffix.remark for suffix in marked} - {""})
            return replace(simpler, factors=simpler.factors | letters, remarks=remarks)
    else:
        n_cells = _count(groups)
        most_strays = 1 if is_target else max(1, STRAY_SHARE * n_cells)
        common = {suffix: own for suffix, own in groups.items() if len(own) > most_strays}
        if n_cells >= 10 and n_cells - _count(common) <= most_strays:
            reading = _converting(name, common)
    return reading or Reading(keeps_suffix=True)


def are_labels(groups: Groups, examples: Iterable[str]) -> bool:
    """Whether cells in doubt are better taken whole: codes such as 12B, or a few such as 400m."""
    if all(re.fullmatch(r"\d+[A-Z]*", cell) for cell in examples) and not _mostly_bare(groups):
        return True
    n_distinct = sum(len(np.unique(own)) for own in groups.values())
    n_parts = len(np.unique(np.concatenate([*groups.values()]))) + len(groups)
    return n_distinct <= min(FEW_CELLS, n_parts) and not _mostly_bare(groups)


def _count(groups: Groups | ByUnit) -> int:
    return sum(map(len, groups.values()))


def _mostly_bare(groups: Groups) -> bool:
    return len(groups.get(Suffix(), ())) > _count(groups) / 2


def _converting(name: str, groups: Groups) -> Reading | None:
    """The reading that brings all cells to one unit, if there is a certain one."""
    currencies = {suffix.currency for suffix in groups} - {""}
    currency = min(currencies, default="")
    by_unit = {
        unit: np.concatenate([own for suffix, own in groups.items() if suffix.unit == unit])
        for unit in dict.fromkeys(suffix.unit for suffix in groups)
    }
    if len(currencies) > 1 or _are_marks(by_unit, currency):
        return None
    if not (reading := _in_one_unit(name, by_unit, currency)):
        return None
    remarks = {suffix.remark for suffix in groups}
    reading = replace(reading, currency=currency, remarks=sorted(remarks - {""}))
    return replace(reading, keeps_suffix=len(remarks) > 1)


def _in_one_unit(name: str, by_unit: ByUnit, currency: str) -> Reading | None:
    written = {unit: own for unit, own in by_unit.items() if unit not in SIGNS}
    bare = np.concatenate([by_unit.get(sign, EMPTY) for sign in SIGNS])
    bare = bare[bare != 0]  # Nothing needs no unit.
    if not written or _are_sizes(written, bare, currency):
        factors = {unit: size for unit, size in ONLY_AMONG_COUNTS.items() if unit in written}
        return Reading(unit="", factors=factors)
    commonest = max(written, key=lambda unit: len(written[unit]))
    if len(bare) and not _share_their_unit(bare, written, commonest):
        return None
    if _are_hemispheres(name, written):
        return Reading(unit="°")
    family = next((family for family in MEASURES if written.keys() <= family.keys()), None)
    may_be_months = "m" in written and written.keys() <= {"m", "d", "day", "week"}
    if len(written) > 1 and (family is None or may_be_months):
        return None
    if written.keys() & set(CLOCK) or (family is MINUTES and "min" in written):
        factors = {H_MM: 1 / 60} if _are_minutes_and_seconds(written) else {}
        return Reading(unit="min", factors=factors)
    return Reading(unit=commonest)


def _are_marks(by_unit: ByUnit, currency: str) -> bool:
    """Whether 2- and 2+ are steps of a scale, and not a negative amount and a bound."""
    if currency or not by_unit.keys() & {"+", "-"}:
        return False
    bare, plus, minus = (by_unit.get(sign, EMPTY) for sign in ("", "+", "-"))
    if not len(minus):
        return len(np.intersect1d(bare, plus)) > 1
    is_a_scale = np.isin(np.concatenate([bare, plus, minus]), range(TOP_MARK + 1)).all()
    return bool(is_a_scale or (len(plus) and bare.any()))


def _are_sizes(written: ByUnit, bare: np.ndarray, currency: str) -> bool:
    """A letter with a second reading is a size after money, or where another size leads to it."""
    units = set(written)
    if not units <= SIZES.keys() or ("L" in units and units & set("mMbB")):
        return False
    doubtful = units & SECOND_READING
    if currency:
        doubtful -= {"L", "cr", "CR"} if currency == "₹" and not len(bare) else {"K", "M", "B"}
    numbers = written | {"": bare} if len(bare) else written
    spans = {u: np.quantile(np.abs(own), [0.1, 0.9]) * SIZES[u] for u, own in numbers.items()}

    def leads_to(other: str, unit: str) -> bool:
        starts, ends = zip(spans[other], spans[unit], strict=True)
        is_evidence = other not in doubtful or SIZES[other] != SIZES[unit]
        return bool(is_evidence and max(starts) <= WIDEST_GAP * min(ends))

    return all(any(leads_to(other, unit) for other in spans) for unit in doubtful)


def _share_their_unit(bare: np.ndarray, written: ByUnit, commonest: str) -> bool:
    """Whether bare numbers are in the unit that other cells name."""
    is_listed = any(commonest in family for family in (*MEASURES, *HEMISPHERES))
    is_word = len(commonest) > 1 and not CHANGES_SIGN.fullmatch(commonest)
    share = _count(written) / (_count(written) + len(bare))
    if share < (LEAST_SHARE if len(written) == 1 else 0.5):
        return False
    return commonest == "%" or ((is_listed or is_word) and _alike(written[commonest], bare))


def _are_hemispheres(name: str, written: ByUnit) -> bool:
    """W is west beside a degree sign, under a name that says so, or in decimals beside E."""
    if not any(written.keys() <= family.keys() for family in HEMISPHERES):
        return False
    if any("°" in unit for unit in written) or re.search(SAYS_DEGREES, words_of(name)):
        return True
    numbers = np.concatenate([*written.values()])
    return bool(len(written) > 1 and numbers.max() <= 180 and (numbers % 1).any())


def _are_minutes_and_seconds(written: ByUnit) -> bool:
    """Whether 59:50 is just short of 1:00:00. It would have been parsed as 59 hours."""
    short, long = (written.get(unit, EMPTY) for unit in CLOCK)
    if not len(short) or short.max() >= 60 * 60:
        return False
    return bool(short.max() > 24 * 60 or (len(long) and 60 <= long.min() <= long.max() < 6 * 60))


def _footnoted(groups: Groups) -> Groups:
    """The groups with a footnote's mark, provided that their numbers are like the unmarked ones."""
    marked = {}
    for suffix, own in groups.items():
        mark = suffix.remark or suffix.unit
        unmarked = suffix._replace(remark="") if suffix.remark else suffix._replace(unit="")
        is_footnote = FOOTNOTE.fullmatch(mark) and not CHANGES_SIGN.fullmatch(mark)
        if is_footnote and unmarked in groups and _alike(own, groups[unmarked]):
            marked[suffix] = own
        elif suffix.remark:
            return {}
    return marked if _count(marked) <= (1 - LEAST_SHARE) * _count(groups) else {}


def _alike(these: np.ndarray, those: np.ndarray) -> bool:
    """Whether a typical one of `these` would pass among `those`."""
    low, high = np.quantile(np.abs(those), [0.05, 0.95])
    return bool(low / 3 <= np.median(np.abs(these)) <= 3 * high)
