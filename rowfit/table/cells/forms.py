"""The ways in which people write an amount, other than as a plain number with a unit."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from rowfit.table.cells.labels import parsable
from rowfit.table.cells.parsing import CURRENCY, parse_number
from rowfit.table.cells.units import CLOCK, MINUTES, currency_key, unit_key


class Amount(NamedTuple):
    point: float | None  # its value if the decimal mark is a point
    comma: float | None  # and if it is a comma
    unit: str = ""
    currency: str = ""
    remark: str = ""  # whatever follows those, such as "(est.)"


@dataclass(frozen=True)
class Percent:
    """A workbook's number that is shown with a percent sign."""

    value: float

    def __str__(self) -> str:
        return f"{self.value:.15g}%"


NOTHING = Amount(None, None)
WIDEST_RANGE = 100  # Ends that are further apart than this factor are a code, like 12-34567.
SUPERSCRIPT = re.compile(r"(?<=\d)[¹²³⁴-⁹]")
SIGN_LAST = re.compile(r"([^-+(]*\d) ?([-+−–])")
REMARKS = [  # Each parts an amount from what follows it.
    re.compile(r"(.*?\d.*?) ?([(\[].*[)\]]|[*†‡§#]+)"),  # $53K (est.), 41.3*
    re.compile(r"(.*?\d(?: \W)?[^\s\d]*?)([ /][^\W\d_]\D*[23]?)"),  # $25 per hour, 900 €/m²
    re.compile(r"([\d.,]+)(\+\d+|['′\"][ \d.\"'′]*)"),  # 38+4, 5'11"
    re.compile(r"(\d+ ?[a-z]+),? ?(\d+ ?[a-z]+)"),  # 11 st 4 lb
]
FORMER_MEANINGS = {
    r"(?<=\d)\+(?= ?\d)": "",  # 38+4 was 384.
    r"(?i)(?<=sq)(?:\. ?| )([a-z])[a-z]*\.?$": r"\1",  # Square miles were square metres.
    r"(?<=\d)([NSEW])$": r"° \1",  # 118W was 118° west.
    r".*\d([AC-JLN-Z]| [^\W\d_]{9,}| ?(?i:square ).*| \+)$": "",  # These were words.
}


def parse_amount(cell: Any, former_rules: bool = False) -> Amount:
    """A cell's number, and what is written around it. Only its column can say what that means."""
    if isinstance(cell, Percent):
        return Amount(cell.value, cell.value, "%")
    if isinstance(cell, timedelta):
        return _exactly(cell.total_seconds() / 60, "min")
    text = str(cell)
    is_ordinary = not isinstance(cell, str) or (text.isascii() and text[-1:].isdigit())
    if is_ordinary and (number := _plain(cell)) != NOTHING:
        return number
    if not text.isascii():  # Cleaning would make a digit of a footnote's number.
        text = SUPERSCRIPT.sub(r"[\g<0>]", text)
    text = parsable(text)
    whole = _amount(text)
    is_a_price_per = whole.currency and "/" in whole.unit  # The k of $1.2k/month is a size.
    if whole != NOTHING and (former_rules or not is_a_price_per):
        return whole
    for pattern in () if former_rules else REMARKS:
        if (match := pattern.fullmatch(text)) and (amount := _amount(match[1])) != NOTHING:
            return amount._replace(remark=match[2].strip().casefold())
    return whole


def former_amount(cell: Any) -> Amount:
    """What a cell meant in formats 1 and 2. Their runs learned from that, right or wrong."""
    if isinstance(cell, str):
        cell = parsable(cell)
        for pattern, meaning in FORMER_MEANINGS.items():
            cell = re.sub(pattern, meaning, cell)
    amount = parse_amount(cell, former_rules=True)
    unit = amount.unit
    if re.fullmatch("°[nsew]", unit):
        return amount._replace(unit=unit[1].upper())
    has_capitals = len(unit) > 1 and not unit.islower()
    return amount._replace(unit=unit_key(unit.casefold())) if has_capitals else amount


def _amount(text: str) -> Amount:
    text = text.strip()
    if text.endswith(("-", "+", "−", "–")) and (match := SIGN_LAST.fullmatch(text)):
        signed = _with_unit(match[1], "+" if match[2] == "+" else "-")
        if signed != NOTHING:
            return signed
    if (plain := _plain(text)) != NOTHING and plain.unit not in ("am", "pm"):
        return plain
    for pattern, meaning in FORMS:
        if (match := pattern.fullmatch(text)) and (found := meaning(*match.groups(""))) != NOTHING:
            return found
    return NOTHING


def _with_unit(number: str, unit: str) -> Amount:
    amount = _plain(number)
    if amount == NOTHING or amount.unit:
        return NOTHING
    return amount._replace(unit=unit_key(unit.strip()))


def _plain(cell: Any) -> Amount:
    point, comma, marks = parse_number(cell)
    if not marks:
        return Amount(point, comma)
    signs = re.fullmatch(rf"({CURRENCY})?(.*)", marks)
    currency, unit = signs.groups("") if signs else ("", marks)
    if currency.isalpha() and unit and not re.match(r"\W*" + currency, str(cell)):
        currency, unit = "", marks  # a word that only starts like a currency
    if currency and unit in ("m", "b"):
        unit = unit.upper()  # after money, not metres
    return Amount(point, comma, unit_key(unit), currency_key(currency))


def _exactly(value: float, unit: str) -> Amount:
    return Amount(value, value, unit)


def _midpoint(first: str, last: str) -> Amount:
    low, high = _amount(first), _amount(last)
    if low.unit not in ("", high.unit) and {low.unit, high.unit} != {"k", "K"}:
        return NOTHING
    if high.unit == "-":
        return NOTHING
    point, comma = (
        (a + b) / 2
        if a is not None and b and a <= b <= WIDEST_RANGE * max(a, b * (a <= 1))
        else None
        for a, b in zip(low[:2], high[:2], strict=True)
    )
    return (
        Amount(point, comma, high.unit, low.currency or high.currency)
        if point or comma
        else NOTHING
    )


def _duration(text: str) -> Amount:
    parts = [(float(n), unit_key(u.lower())) for n, u in re.findall(r"([\d.]+) ?([A-Za-z]+)", text)]
    if not all(unit in MINUTES for _, unit in parts):
        return NOTHING
    return _exactly(sum(count * MINUTES[unit] for count, unit in parts), "min")


def _clock(days: str, hours: str, minutes: str, seconds: str, half: str) -> Amount:
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    value = 60 * (24 * int(days or 0) + hour) + float(minutes or 0) + float(seconds or 0) / 60
    return _exactly(value, CLOCK[3] if seconds or half or days else CLOCK[2])


def _degrees(whole: str, minutes: str, seconds: str, side: str) -> Amount:
    fraction, sign = (
        float(minutes or 0) / 60 + float(seconds or 0) / 3600,
        -1 if side in "SW" else 1,
    )
    point, comma = (None if v is None else sign * (v + fraction) for v in parse_number(whole)[:2])
    return Amount(point, comma, "°")


_N = r"\d+(?:\.\d+)?"
_FORMS: dict[str, Callable[..., Amount]] = {
    # $313K, 118W, 5 kilometres
    r"(.*\d)([A-Z]| [^\W\d_]{9,})": _with_unit,
    # 1,200 sq. ft.
    r"(?i)(.*\d) ?sq(?:uare)?\.? ?([a-z]+)\.?": lambda number, of: _with_unit(number, f"sq{of}"),
    # <1, over 65, ~20
    r"(?i)(?:[<>]=?|[≤≥~≈]|under|over|up to|less than|more than) ?(\S?\d.*)": _amount,
    # 10+ years, 65 or more
    r"(?i)(.*\d\w*)(?:\+(?! ?\d)| or more| or less| and over)(.*)": lambda a, b: _amount(a + b),
    # 470 - 570, $50k-$60k, 3 to 5 years
    r"(\D?(?!0\d)\d[\d.,]* ?[^\d\s-]{0,4}) ?(?:[-–~]|to) ?(\D?(?!0\d)\d[\d.,]*\D*)": _midpoint,
    # 6h 36m, 1 hr 5 min, PT1H30M
    rf"(?:PT)?((?:{_N} ?[A-Za-z]{{1,7}},? ?){{2,4}}|(?<=PT){_N}[HMS])": _duration,
    # 1:33:33, 07:28, 7:28 pm, 2 days 01:30:00
    r"(?i)(?:(\d+) days?,? )?(\d{1,3})(?::([0-5]\d(?:\.\d+)?)|(?= ?[ap]\.?m))"
    r"(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?": _clock,
    # 41.3° N, 41°24'12"N
    rf"([\d.,]+) ?°? ?(?:({_N})['′] ?)?(?:({_N})(?:\"|′′|'') ?)?([NSEW])": _degrees,
    # N 41.3°
    r"([NSEW]) ?(\d+[.,]\d+|\d+(?=°))°?": lambda side, whole: _degrees(whole, "", "", side),
}
FORMS = [(re.compile(pattern), meaning) for pattern, meaning in _FORMS.items()]
