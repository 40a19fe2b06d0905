"""What one cell can mean. "1,234" and "01/02/2024" have two meanings, and both are returned."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from rowfit.table.cells.labels import is_blank, label_of, parsable

CURRENCY = r"[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|KRW|INR|CAD|AUD|Rs\.?|kr\.?"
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
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., 年년]+(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/., 月월]+(\d{1,4}))?[.日일月월]?"
    r"(?:[t, ]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|gmt)?([-+]\d\d:?\d*)?)?"
)
MONTHS = "january february march april may june july august september october november december"
MONTH = MONTHS.split()
# Other ways to write a date, each with its usual spelling. A quarter stands for its first day.
DATE_FORMS: dict[str, Callable[..., str]] = {
    r"(\d{4})(\d\d)(\d\d)[t _](\d\d):?(\d\d):?(\d\d)?z?": lambda y, m, d, h, mi, s: (
        f"{y}-{m}-{d} {h}:{mi}:{s or '00'}"
    ),
    r"(?:fy ?)?(\d{4})[-/ ]?q([1-4])": lambda year, q: f"{year}-{3 * int(q) - 2}-1",
    r"q([1-4])[-/ ']*(?:fy ?)?(\d{4}|(?<=\D)\d\d)": lambda q, year: (
        f"1 {MONTH[3 * int(q) - 3]} {year}"
    ),
    r"(\d{4})m(\d\d?)": lambda year, month: f"{year}-{month}-1",
    r"([a-z]{3,9})[-/ ]'?(\d\d)": lambda month, year: f"1 {month} {year}",
}


def kind_of(cell: Any) -> str:
    """What one cell looks like on its own: "blank", "number", "date" or "word"."""
    if is_blank(cell):
        return "blank"
    if parse_number(cell)[:2] != (None, None):
        return "number"
    return "date" if any(parse_date(cell)) else "word"


def parse_number(cell: Any) -> tuple[float | None, float | None, str | None]:
    """A cell's value with a decimal point, its value with a decimal comma, and its unit."""
    if not isinstance(cell, str):
        with suppress(TypeError, ValueError, OverflowError):
            return float(cell), float(cell), ""
        return None, None, None
    text = parsable(cell).replace("−", "-").replace("–", "-").replace("’", "'")
    match = NUMBER.fullmatch(text)
    if not match:
        zero = re.fullmatch(rf"({CURRENCY}) ?-|- ?({CURRENCY})", text)  # as accountants write it
        return (0.0, 0.0, zero[1] or zero[2]) if zero else (None, None, None)
    before, currency, between, digits, exponent, closing, unit, after = match.groups("")
    sign = SIGNS.get((before + between + closing + after).replace(" ", ""))
    point, comma = (_value(pattern.fullmatch(digits), sign, exponent) for pattern in DIGITS)
    if point is None and comma is None:
        return None, None, None
    return point, comma, currency + unit.strip()


def _value(digits: re.Match[str] | None, sign: str | None, exponent: str) -> float | None:
    if digits is None or sign is None:
        return None
    whole, fraction = re.sub("[^0-9]", "", digits[1]), digits[2] or "0"
    return float(f"{sign}{whole}.{fraction}{exponent}")


def parse_date(cell: Any) -> tuple[datetime | None, datetime | None]:
    """A cell's date if the day comes first, and if the month does."""
    text = parsable(label_of(cell)).lower()
    for pattern, spell in DATE_FORMS.items():
        if other := re.fullmatch(pattern, text):
            text = spell(*other.groups())
    match = DATE.fullmatch(text)
    if not match or re.fullmatch(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d|[\d ]+|\d+[.,]\d+", text):
        return None, None  # 1.2.10 is a version
    a, b, c, *time = match.groups("")
    year_first = len(a) == 4 and a.isdigit()
    if not c:  # a month of a year
        year, month = (a, b) if year_first else (b, a)
        found = _moment(year, month, "1", time) if "1800" < year.zfill(4) < "2200" else None
    elif year_first:
        found = _moment(a, b, c, time)
    elif a.isalpha():
        found = _moment(c, a, b, time)
    elif b.isalpha():
        found = _moment(c, b, a, time)
    else:
        return _moment(c, b, a, time), _moment(c, a, b, time)
    return found, found


def _moment(year: str, month: str, day: str, time: list[str]) -> datetime | None:
    hour, minute, second, half, offset = time
    if month.isalpha():
        found = [i for i, name in enumerate(MONTH, 1) if name.startswith(month)]
        month = str(found[0]) if found else ""
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # strptime's rule
    with suppress(ValueError, OverflowError):
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
        stamp = f"{year}-{month:0>2}-{day:0>2}T{hours:02}:{minute or '00'}:{second or '00'}"
        return naive_utc(datetime.fromisoformat(stamp + offset))
    return None


def naive_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
