"""One cell's number, and what is written around it. "1,234" has two values, and both are given."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from math import isnan, nan
from typing import Any, NamedTuple

from rowfit.table.cells.common import hour_of, parsable
from rowfit.table.cells.units import CURRENCY, H_MM, H_MM_SS, MINUTES, currency_key, unit_key

NUMBER = re.compile(
    rf"(?P<before>[-+( ]*)(?P<currency>{CURRENCY})?(?P<between>[-+( ]*)"
    r"(?P<digits>[.,]?[0-9]+(?:[.,' ][0-9]+)*\.?)(?P<exponent>[eE][-+]?[0-9]+)?(?P<closing>\)?)"
    # A capital that touches the digits makes a code (2Story, 3B), unless all are capitals (8GB).
    rf"(?P<unit> ?(?:{CURRENCY}|%)|(?: |(?![A-Z](?![A-Z])))(?:°|[^\W\d_]){{1,8}}[23]?(?:/\w+)?)?"
    r"(?P<after> ?[-)]?)"
)
SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
DIGITS = [  # With a decimal point, then with a decimal comma. Groups of two are Indian lakhs.
    re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d\d\d?)*[{group}' ]\d{{3}})(?:[{mark}](\d*))?")
    for mark, group in (".,", ",.")
]
ZERO = re.compile(rf"({CURRENCY}) ?-|- ?({CURRENCY})")  # as accountants write it
SIGN_LAST = re.compile(r"([^-+(]*\d) ?([-+−–])")
SUPERSCRIPT = re.compile(r"(?<=\d)[¹²³⁴-⁹]")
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
WIDEST_RANGE = 100  # Ends that are further apart than this factor are a code, like 12-34567.


class Amount(NamedTuple):
    point: float  # its value if the decimal mark is a point; NaN if it can't be
    comma: float  # and if it is a comma
    unit: str = ""
    currency: str = ""
    remark: str = ""  # whatever follows those, such as "(est.)"


@dataclass(frozen=True)
class Percent:
    """A workbook's number that is shown with a percent sign."""

    value: float

    def __str__(self) -> str:
        return f"{self.value:.15g}%"


def parse_amount(cell: Any) -> Amount | None:
    """A number in any of the known forms. Only its column can say what its suffix means."""
    if isinstance(cell, Percent):
        return Amount(cell.value, cell.value, "%")
    if isinstance(cell, timedelta):
        return _minutes(cell.total_seconds() / 60)
    text = str(cell)
    is_ordinary = not isinstance(cell, str) or (text.isascii() and text[-1:].isdigit())
    if is_ordinary and (number := parse_number(cell)):
        return number
    text = parsable(SUPERSCRIPT.sub(r"[\g<0>]", text))  # Cleaning would make ¹ one more digit.
    whole = _in_any_form(text)
    if whole and not (whole.currency and "/" in whole.unit):  # The k of $1.2k/month is a size.
        return whole
    for pattern in REMARKS:
        if (match := pattern.fullmatch(text)) and (amount := _in_any_form(match[1])):
            return amount._replace(remark=match[2].strip().casefold())
    return whole


def former_amount(cell: Any) -> Amount | None:
    """What a cell meant in formats 1 and 2. Their runs learned from that, right or wrong."""
    if not isinstance(cell, str):
        return parse_amount(cell)
    text = parsable(cell)
    for pattern, meaning in FORMER_MEANINGS.items():
        text = re.sub(pattern, meaning, text)
    amount = _in_any_form(text)
    if amount and re.fullmatch("°[nsew]", amount.unit):
        return amount._replace(unit=amount.unit[1].upper())
    if amount and len(amount.unit) > 1 and not amount.unit.islower():  # mW and MW were one unit.
        return amount._replace(unit=unit_key(amount.unit.casefold()))
    return amount


def parse_number(cell: Any) -> Amount | None:
    """A single number, with at most a sign, a currency and a short unit."""
    if not isinstance(cell, str):
        with suppress(TypeError, ValueError, OverflowError):
            return Amount(float(cell), float(cell))
        return None
    text = parsable(cell).replace("−", "-").replace("–", "-").replace("’", "'")
    if not (match := NUMBER.fullmatch(text)):
        zero = ZERO.fullmatch(text)
        return Amount(0.0, 0.0, currency=currency_key(zero[1] or zero[2])) if zero else None
    before, currency, between, digits, exponent, closing, unit, after = match.groups("")
    sign = SIGNS.get((before + between + closing + after).replace(" ", ""))
    point, comma = (_value(pattern.fullmatch(digits), sign, exponent) for pattern in DIGITS)
    if isnan(point) and isnan(comma):
        return None
    if not unit:
        return Amount(point, comma, currency=currency_key(currency))
    unit = unit.strip()
    if not currency and re.fullmatch(CURRENCY, unit):
        return Amount(point, comma, currency=currency_key(unit))
    if currency and unit in ("m", "b"):
        unit = unit.upper()  # after money, not metres
    return Amount(point, comma, unit_key(unit), currency_key(currency))


def _value(digits: re.Match[str] | None, sign: str | None, exponent: str) -> float:
    if digits is None or sign is None:
        return nan
    whole = re.sub("[^0-9]", "", digits[1])
    return float(f"{sign}{whole}.{digits[2] or 0}{exponent}")


def _in_any_form(text: str) -> Amount | None:
    if text.endswith(("-", "+", "−", "–")) and (match := SIGN_LAST.fullmatch(text)):
        sign = "+" if match[2] == "+" else "-"
        if signed := _with_unit(match[1], sign):
            return signed
    if (number := parse_number(text)) and number.unit not in ("am", "pm"):
        return number
    for pattern, meaning in FORMS:
        if (match := pattern.fullmatch(text)) and (amount := meaning(*match.groups(""))):
            return amount
    return None


def _with_unit(number: str, unit: str) -> Amount | None:
    amount = parse_number(number)
    return amount._replace(unit=unit_key(unit.strip())) if amount and not amount.unit else None


def _range(first: str, last: str) -> Amount | None:
    low = _in_any_form(first.strip())
    high = _in_any_form(last.strip())
    if not low or not high or high.unit == "-":
        return None
    if low.unit not in ("", high.unit) and {low.unit, high.unit} != {"k", "K"}:
        return None
    point = _midpoint(low.point, high.point)
    comma = _midpoint(low.comma, high.comma)
    if isnan(point) and isnan(comma):
        return None
    return Amount(point, comma, high.unit, low.currency or high.currency)


def _midpoint(low: float, high: float) -> float:
    is_range = low <= high and high > 0 and (low <= 1 or high <= WIDEST_RANGE * low)
    return (low + high) / 2 if is_range else nan


def _minutes(value: float, unit: str = "min") -> Amount:
    return Amount(value, value, unit)


def _duration(text: str) -> Amount | None:
    parts = [(float(n), unit_key(u.lower())) for n, u in re.findall(r"([\d.]+) ?([A-Za-z]+)", text)]
    if not all(unit in MINUTES for _, unit in parts):
        return None
    return _minutes(sum(count * MINUTES[unit] for count, unit in parts))


def _clock(days: str, hours: str, minutes: str, seconds: str, half: str) -> Amount:
    whole_hours = 24 * int(days or 0) + hour_of(hours, half)
    value = 60 * whole_hours + float(minutes or 0) + float(seconds or 0) / 60
    return _minutes(value, H_MM_SS if seconds or half or days else H_MM)


def _degrees(degrees: str, minutes: str, seconds: str, side: str) -> Amount | None:
    if not (whole := parse_number(degrees)):
        return None
    fraction = float(minutes or 0) / 60 + float(seconds or 0) / 3600
    sign = -1 if side in "SW" else 1
    return Amount(sign * (whole.point + fraction), sign * (whole.comma + fraction), "°")


_N = r"\d+(?:\.\d+)?"
_FORMS: dict[str, Callable[..., Amount | None]] = {
    # $313K, 118W, 5 kilometres
    r"(.*\d)([A-Z]| [^\W\d_]{9,})": _with_unit,
    # 1,200 sq. ft.
    r"(?i)(.*\d) ?sq(?:uare)?\.? ?([a-z]+)\.?": lambda number, of: _with_unit(number, f"sq{of}"),
    # <1, over 65, ~20
    r"(?i)(?:[<>]=?|[≤≥~≈]|under|over|up to|less than|more than) ?(\S?\d.*)": _in_any_form,
    # 10+ years, 65 or more
    r"(?i)(.*\d\w*)(?:\+(?! ?\d)| or more| or less| and over)(.*)": (
        lambda bound, unit: _in_any_form(bound + unit)
    ),
    # 470 - 570, $50k-$60k, 3 to 5 years
    r"(\D?(?!0\d)\d[\d.,]* ?[^\d\s-]{0,4}) ?(?:[-–~]|to) ?(\D?(?!0\d)\d[\d.,]*\D*)": _range,
    # 6h 36m, 1 hr 5 min, PT1H30M
    rf"(?:PT)?((?:{_N} ?[A-Za-z]{{1,7}},? ?){{2,4}}|(?<=PT){_N}[HMS])": _duration,
    # 1:33:33, 07:28, 7:28 pm, 2 days 01:30:00
    r"(?i)(?:(\d+) days?,? )?(\d{1,3})(?::([0-5]\d(?:\.\d+)?)|(?= ?[ap]\.?m))"
    r"(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?": _clock,
    # 41.3° N, 41°24'12"N
    rf"([\d.,]+) ?°? ?(?:({_N})['′] ?)?(?:({_N})(?:\"|′′|'') ?)?([NSEW])": _degrees,
    # N 41.3°
    r"([NSEW]) ?(\d+[.,]\d+|\d+(?=°))°?": lambda side, degrees: _degrees(degrees, "", "", side),
}
FORMS = [(re.compile(pattern), meaning) for pattern, meaning in _FORMS.items()]
