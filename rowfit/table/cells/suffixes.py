"""What a column's suffixes mean. They are converted if that is certain, and otherwise kept."""

import re
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from rowfit.table.cells.common import Reading
from rowfit.table.cells.stamps import words_of
from rowfit.table.cells.units import CLOCK, COUNTS, HEMISPHERES, MEASURES, MINUTES, SIGNS


class Suffix(NamedTuple):
    unit: str
    currency: str
    remark: str


Groups: TypeAlias = dict[Suffix, np.ndarray]  # the numbers that were written with each suffix
ByUnit: TypeAlias = dict[str, np.ndarray]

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
FEW_CELLS, MOST_SUFFIXES = 20, 50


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


def are_labels(groups: Groups, examples: list[str]) -> bool:
    """Whether cells in doubt are better taken whole: codes such as 12B, or a few such as 400m."""
    if all(re.fullmatch(r"\d+[A-Z]*", cell) for cell in examples) and not _mostly_bare(groups):
        return True
    n_distinct = sum(len(np.unique(own)) for own in groups.values())
    n_parts = len(np.unique(np.concatenate([*groups.values()]))) + len(groups)
    return n_distinct <= min(FEW_CELLS, n_parts) and not _mostly_bare(groups)


def _count(groups: Groups | ByUnit) -> int:
    return sum(map(len, groups.values()))


def _mostly_bare(groups: Groups) -> bool:
    return len(groups.get(Suffix("", "", ""), ())) > _count(groups) / 2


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
    bare = np.concatenate([by_unit.get(sign, np.empty(0)) for sign in SIGNS])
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
    if written.keys() & CLOCK.values() or (family is MINUTES and "min" in written):
        factors = {CLOCK[2]: 1 / 60} if _are_minutes_and_seconds(written) else {}
        return Reading(unit="min", factors=factors)
    return Reading(unit=commonest)


def _are_marks(by_unit: ByUnit, currency: str) -> bool:
    """Whether 2- and 2+ are steps of a scale, and not a negative amount and a bound."""
    if currency or not by_unit.keys() & {"+", "-"}:
        return False
    bare, plus, minus = (by_unit.get(sign, np.empty(0)) for sign in ("", "+", "-"))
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
    short, long = (written.get(CLOCK[parts], np.empty(0)) for parts in (2, 3))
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
