"""Dates, in text or as numbers. Cells such as 31/01/2024 settle whether the day comes first."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rowfit.errors import InputError
from rowfit.table.cells.common import (
    LONG_COLUMN,
    TEXT,
    Parsed,
    Reading,
    distinct,
    hour_of,
    is_blank,
    label_of,
    parsable,
    report_unreadable,
)
from rowfit.table.cells.numbers import plain_numbers

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"
USUAL_FORMATS = (None, DAY_FIRST, MONTH_FIRST, YEAR_FIRST)

MONTHS = {  # in Danish, Dutch, French, German, Italian, Norwegian, Portuguese, Spanish and Swedish
    "january": "januari janvier jänner gennaio janeiro enero",
    "february": "februari février fevrier febbraio fevereiro febrero",
    "march": "marts maart mrt mars märz maerz mrz marzo março",
    "april": "avril aprile abril",
    "may": "maj mei maio maggio mayo",
    "june": "juni juin giugno junho junio",
    "july": "juli juillet luglio julho julio",
    "august": "augustus augusti août aout agosto",
    "september": "septembre settembre setembro septiembre",
    "october": "oktober octobre ottobre outubro octubre",
    "november": "novembre novembro noviembre",
    "december": "décembre decembre dezember dicembre desember dezembro diciembre",
}
IN_ENGLISH = {
    name[:length]: month
    for month, names in MONTHS.items()
    for name in (month, *names.split())
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # June or July
}
WORD = r"[^\W\d_]{3,}"
WEEKDAY = rf"^[^\d\s]+ (?=(den )?\d\d?(er|\.)? (de )?{WORD})"
FILLER = re.compile(rf"{WEEKDAY}|\b(de|del|den|kl|um|à|uhr)\b\.?|(?<=1)(er|o)\b")
NAMED_MONTH = re.compile(rf"([0-3]?\d\W{{1,2}})?({WORD})\W{{1,2}}(?:19|20)?\d\d\b.*")
LEAST_MONTHS = 6  # It takes so many names to tell months from other words, if no cell has a day.
UNKNOWN_LANGUAGE = "their months are in a language that isn't known: write them as 2024-01-31"

DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., 年년]+(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/., 月월]+(\d{1,4}))?[.日일月월]?"
    r"(?:[t, ]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|gmt)?([-+]\d\d:?\d*)?)?"
)
VERSION_OR_NUMBER = re.compile(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d|[\d ]+|\d+[.,]\d+")  # 1.2.10
# Other ways to write a date, each with its usual spelling. A quarter stands for its first day.
_FORMS: dict[str, Callable[..., str]] = {
    r"(\d{4})(\d\d)(\d\d)[t _](\d\d):?(\d\d):?(\d\d)?z?": lambda y, m, d, h, mi, s: (
        f"{y}-{m}-{d} {h}:{mi}:{s or '00'}"
    ),
    r"(?:fy ?)?(\d{4})[-/ ]?q([1-4])": lambda year, q: f"q{q} {year}",
    r"q([1-4])[-/ ']*(?:fy ?)?(\d{4}|(?<=\D)\d\d)": lambda q, year: (
        f"1 {[*MONTHS][3 * int(q) - 3]} {year}"
    ),
    r"(\d{4})m(\d\d?)": lambda year, month: f"{year}-{month}-1",
    r"([a-z]{3,9})[-/ ]'?(\d\d)": lambda month, year: f"1 {month} {year}",
}
FORMS = [(re.compile(pattern), spell) for pattern, spell in _FORMS.items()]

LOCAL, IN_UTC, OFFSET, MIXED = "local", "UTC", "offset", "mixed"  # what times say of their zone
ZONE = re.compile(r"(?::\d\d|t\d{4,6})(?:\.\d+)? ?(?:[ap]m)? ?(z|utc|gmt)?([-+]\d\d:?\d*)?$")
TAKEN_FOR_UTC = "Column {!r}: times without an offset are taken to be in UTC."

SERIAL = (10_000, 79_999)  # a spreadsheet's day numbers, since 30 December 1899
SERIAL_1970 = 25_569
UNIX = (3e8, 4.2e9)  # seconds, from 1979 to 2103
TICKS = (1, 1e3, 1e6, 1e9)  # in a second
COMPACT = ("%Y%m", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")


class Meanings(NamedTuple):
    """01/02/2024 has two. Most dates have the same one twice."""

    day_first: datetime | None
    month_first: datetime | None


def parse_date(cell: Any) -> Meanings:
    text = parsable(label_of(cell)).lower()
    for pattern, spell in FORMS:
        if other := pattern.fullmatch(text):
            text = spell(*other.groups(""))
    match = DATE.fullmatch(text)
    if not match or VERSION_OR_NUMBER.fullmatch(text):
        return Meanings(None, None)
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
        return Meanings(_moment(c, b, a, time), _moment(c, a, b, time))
    return Meanings(found, found)


def _moment(year: str, month: str, day: str, time: list[str]) -> datetime | None:
    hour, minute, second, half, offset = time
    if month.isalpha():
        month = next((str(n) for n, name in enumerate(MONTHS, 1) if name.startswith(month)), "")
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # strptime's rule
    with suppress(ValueError, OverflowError):
        clock = f"{hour_of(hour, half):02}:{minute or '00'}:{second or '00'}{offset}"
        return _naive_utc(datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}"))
    return None


def _naive_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def strptime(cell: Any, date_format: str) -> datetime | None:
    try:
        return _naive_utc(datetime.strptime(parsable(label_of(cell)), date_format))
    except (ValueError, re.error) as error:
        if isinstance(error, re.error) or "%" not in date_format or "in format" in str(error):
            message = f"--date-format {date_format!r} is not a format like {DAY_FIRST}"
            raise InputError(message) from None
        return None


def parse_in_any_language(cell: Any) -> Meanings:
    if any(meanings := parse_date(cell)):
        return meanings
    text = FILLER.sub("", parsable(str(cell)).lower())
    return parse_date(re.sub(WORD, lambda word: IN_ENGLISH.get(word[0], word[0]), text))


def have_foreign_months(cells: Collection[Any]) -> bool:
    """Whether most cells are dates, some of them foreign. "Set 12" and "Gen 11" alone are not."""
    texts = [parsable(str(cell)).lower() for cell in cells]
    named = [text for text in texts if IN_ENGLISH.keys() & re.findall(WORD, text)]
    if len(named) <= 0.8 * len(texts) or all(any(parse_date(text)) for text in named):
        return False
    dates = [date for text in named if (date := parse_in_any_language(text).day_first)]
    has_days = any(date.day > 1 for date in dates)
    return has_days or len({date.month for date in dates}) >= LEAST_MONTHS


def unknown_month(cells: Collection[Any]) -> str:
    """If most cells are shaped like dates, one with an unknown word where the month would be."""
    matches = (NAMED_MONTH.fullmatch(parsable(str(cell)).lower()) for cell in cells)
    shaped = [match for match in matches if match]
    has_days = any(match[1] for match in shaped)
    has_months = LEAST_MONTHS <= len({match[2] for match in shaped}) <= len(MONTHS)
    if len(shaped) <= len(cells) / 2 or not (has_days or has_months):
        return ""
    return next((match[0] for match in shaped if match[2] not in IN_ENGLISH), "")


def from_numbers(numbers: np.ndarray) -> np.ndarray:
    """The moment that each number stands for, going by its size. NaT if there is none."""
    seconds = np.full(len(numbers), np.nan)
    is_serial = (SERIAL[0] <= numbers) & (numbers < SERIAL[1] + 1)
    seconds[is_serial] = ((numbers[is_serial] - SERIAL_1970) * 86_400).round()
    for ticks in TICKS:
        is_unix = (UNIX[0] * ticks < numbers) & (numbers < UNIX[1] * ticks)
        seconds[is_unix] = numbers[is_unix] / ticks
    compact = from_digits(numbers)
    return np.where(np.isnat(compact), (seconds * 1e6).round().astype("datetime64[us]"), compact)


def from_digits(numbers: np.ndarray) -> np.ndarray:
    """The moments of numbers such as 20240131."""
    dates = np.full(len(numbers), "NaT", "datetime64[us]")
    for date_format in COMPACT:
        years = numbers / 10 ** len(date_format.removeprefix("%Y"))
        rows = (years >= 1900) & (years < 2100) & (numbers == numbers.round())
        if rows.any():
            texts = numbers[rows].astype(np.int64).astype(str)
            dates[rows] = pd.to_datetime(texts, format=date_format, errors="coerce").to_numpy()
    return dates


def to_dates(column: pd.Series, flags: Reading, trained: Reading) -> tuple[np.ndarray, list[str]]:
    """For new rows: naive UTC, with NaT for blanks."""
    dates, reading, notes = read_dates(column, flags, trained, binding=True)
    zones = {trained.zone, reading.zone}
    if zones == {LOCAL, IN_UTC}:
        notes.append(TAKEN_FOR_UTC.format(column.name))
    elif trained.zone and (zones == {LOCAL, OFFSET} or reading.zone == MIXED != trained.zone):
        problem = "had an offset from UTC, such as +02:00, and some of these have none. Add it"
        if trained.zone == LOCAL:
            problem = "had no offset from UTC, and these have one. Give local times without it"
        raise InputError(f"Column {column.name!r}: training's times {problem}.")
    return dates, notes


def read_dates(column: pd.Series, flags: Reading, usual: Reading, binding: bool = False) -> Parsed:
    """If `usual` is `binding`, it is training's, and no cell may be read against it."""
    # A format of the user's own, such as %y%m%d, is followed to the letter where it fits.
    exact = flags.date_format or (None if usual.date_format in USUAL_FORMATS else usual.date_format)
    if whole := _convert_whole(column, exact):
        return whole
    codes, cells = distinct(column)
    fitted = [strptime(cell, exact) if exact else None for cell in cells]
    parse = parse_date if binding and usual.former_rules else parse_in_any_language
    meanings = [Meanings(f, f) if f else parse(c) for f, c in zip(fitted, cells, strict=True)]
    order = _order_of(flags.date_format)
    notes: list[str] = []
    if not order:
        order, notes = _choose_order(column.name, cells, meanings, usual, binding)
    dates = [both.month_first if order == MONTH_FIRST else both.day_first for both in meanings]
    values = pa.array(dates, pa.timestamp("us")).to_numpy(zero_copy_only=False).copy()

    gaps = np.flatnonzero(np.isnat(values))
    numbers = pd.to_numeric(pd.Series([label_of(cells[i]) for i in gaps]), errors="coerce")
    values[gaps] = from_numbers(numbers.to_numpy(float))
    if len(serials := numbers[numbers.between(*SERIAL)]):
        example = label_of(serials.iloc[0])
        notes.append(f"Column {column.name!r}: {example} is read as a spreadsheet's day number.")

    counts = np.bincount(codes, minlength=len(cells))
    bad = {str(cells[i]): counts[i] for i in gaps if np.isnat(values[i]) and not is_blank(cells[i])}
    advice = UNKNOWN_LANGUAGE if unknown_month(bad) else "--date-format says how they are written"
    n_good = counts[~np.isnat(values)].sum()
    notes += report_unreadable(column.name, bad, n_good, f"dates ({advice})")
    zone = _zone_of([cell for cell, date in zip(cells, dates, strict=True) if date])
    if zone == MIXED:
        notes.append(TAKEN_FOR_UTC.format(column.name))
    date_format = exact if any(fitted) else order or YEAR_FIRST
    return Parsed(values[codes], Reading(date_format=date_format, zone=zone), notes)


def _convert_whole(column: pd.Series, exact_format: str | None) -> Parsed | None:
    """The fast paths: a column of typed dates, of ISO dates, or of numbers that are all dates."""
    if column.dtype.kind == "M":
        moments = pd.DatetimeIndex(column)
        zone = {"None": LOCAL, "UTC": IN_UTC}.get(str(moments.tz), OFFSET)
        dates = pd.to_datetime(moments, utc=True).tz_convert(None).to_numpy()
        return Parsed(dates, Reading(zone=zone if column.notna().any() else ""), [])
    if column.dtype == TEXT and len(column) >= LONG_COLUMN and not exact_format:
        with suppress(pa.ArrowInvalid):
            dates = pa.array(column.array).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            zone = LOCAL if column.notna().any() else ""
            return Parsed(dates, Reading(date_format=YEAR_FIRST, zone=zone), [])
        if (plain := plain_numbers(column, Reading(), None, "")) and not plain.notes:
            column = pd.Series(plain.values)
    if column.dtype.kind in "fiu" and not exact_format:
        dates = from_numbers(column.to_numpy(float, na_value=np.nan))
        if (np.isnat(dates) == column.isna()).all():
            return Parsed(dates, Reading(), [])
    return None


def _zone_of(cells: list[Any]) -> str:
    zones = set()
    for cell in cells:
        match = ZONE.search(parsable(str(cell)).lower())
        name, offset = match.groups("") if match else ("", "")
        zones.add(OFFSET if offset.strip("+-:0") else IN_UTC if name or offset else LOCAL)
    if {LOCAL, OFFSET} <= zones:
        return MIXED
    return next((zone for zone in (OFFSET, IN_UTC, LOCAL) if zone in zones), "")


def _order_of(date_format: str | None) -> str | None:
    if re.match(r"%d\W*%m", date_format or ""):
        return DAY_FIRST
    return MONTH_FIRST if re.match(r"%m\W*%d", date_format or "") else None


def _choose_order(
    name: str, cells: list[Any], meanings: list[Meanings], usual: Reading, binding: bool
) -> tuple[str | None, list[str]]:
    """The order that the cells show, or else the usual one, or else that of month starts."""
    expected = _order_of(usual.date_format)
    differing = {cell: (a, b) for cell, (a, b) in zip(cells, meanings, strict=True) if a != b}
    if not differing:
        return expected, []
    by_day, by_month = zip(*differing.values(), strict=True)
    by_order = {DAY_FIRST: by_day, MONTH_FIRST: by_month}
    orders = [order for order, dates in by_order.items() if all(dates)]
    example = next(iter(differing))
    problem = f"{example!r} could be either" if orders else "it has dates of both kinds"
    reason = ""
    if expected in orders:
        orders = [expected]
    elif len(orders) > 1 and len({day.date() for day, _ in meanings if day}) > 1:
        orders = [order for order in orders if all(date.day == 1 for date in by_order[order])]
        reason = ", as month starts"
    if len(orders) != 1:
        raise InputError(
            f"Column {name!r} doesn't show whether the day or the month comes first: "
            f"{problem}. Say which, as in --date-format {DAY_FIRST} or --date-format {MONTH_FIRST}"
        )
    [order] = orders
    ambiguous = [cell for cell, both in differing.items() if all(both)]
    if binding and expected not in (None, order) and ambiguous:
        raise InputError(
            f"Column {name!r} has dates in another order than training's, so {ambiguous[0]!r} "
            f"could be either. If they are all alike, say so: --date-format {order}"
        )
    first = "day" if order == DAY_FIRST else "month"
    shown = f"{example!r} is {by_order[order][0].date()}"
    return order, [f"Column {name!r}: dates are read {first} first{reason} ({shown})."]
