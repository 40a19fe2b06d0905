"""Columns of dates. Cells such as 31/01/2024 settle whether the day or the month comes first."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rowfit.errors import InputError
from rowfit.table.cells import months, stamps
from rowfit.table.cells.common import TEXT, Reading, distinct, report_unreadable
from rowfit.table.cells.labels import is_blank, label_of, parsable
from rowfit.table.cells.parsing import naive_utc, parse_date

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"
USUAL = (None, DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
LOCAL, UTC, OFFSET, MIXED = "local", "UTC", "offset", "mixed"  # what times say of their zone
ZONE = re.compile(r"(?::\d\d|t\d{4,6})(?:\.\d+)? ?(?:[ap]m)? ?(z|utc|gmt)?([-+]\d\d:?\d*)?$")


def to_dates(column: pd.Series, flags: Reading, trained: Reading) -> tuple[pd.Series, list[str]]:
    """Read a column that is known to hold dates, as naive UTC with NaT for blanks."""
    dates, reading, notes = read_dates(column, flags, trained, binding=True)
    zones = {trained.zone, reading.zone}
    if zones == {LOCAL, UTC}:
        notes.append(f"Column {column.name!r}: times without an offset are taken to be in UTC.")
    elif trained.zone and (zones == {LOCAL, OFFSET} or reading.zone == MIXED != trained.zone):
        problem = "had an offset from UTC, such as +02:00, and some of these have none. Add it"
        if trained.zone == LOCAL:
            problem = "had no offset from UTC, and these have one. Give local times without it"
        raise InputError(f"Column {column.name!r}: training's times {problem}.")
    return dates, notes


def read_dates(
    column: pd.Series, flags: Reading, usual: Reading, binding: bool = False
) -> tuple[pd.Series, Reading, list[str]]:
    """If `usual` is `binding`, it is training's, and no cell may be read against it."""
    if column.dtype.kind == "M":
        moments = pd.to_datetime(column, utc=True).dt.tz_convert(None)
        zone = {"None": LOCAL, "UTC": UTC}.get(str(column.dt.tz), OFFSET)
        return moments, Reading(zone=zone if moments.notna().any() else ""), []
    if column.dtype == TEXT and len(column) >= 1000 and not flags.date_format:
        with suppress(pa.ArrowInvalid):  # The fast path: Arrow converts ISO dates whole.
            moments = pa.array(column.array).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            reading = Reading(date_format=YEAR_FIRST, zone=LOCAL if column.notna().any() else "")
            return pd.Series(moments, column.index, name=column.name), reading, []
    if column.dtype.kind in "fiu" and not flags.date_format and usual.date_format in USUAL:
        moments = stamps.as_dates(column.to_numpy(float, na_value=np.nan))
        if (np.isnat(moments) == column.isna()).all():
            return pd.Series(moments, column.index, name=column.name), Reading(), []
    codes, cells = distinct(column)
    # A format of the user's own, such as %y%m%d, is followed to the letter where it fits.
    custom = usual.date_format not in USUAL
    exact = flags.date_format or (usual.date_format if custom else None)
    fitted = [strptime(cell, exact) if exact else None for cell in cells]
    parse = parse_date if binding and usual.former_rules else months.parse_in_any_language
    pairs = [(fit, fit) if fit else parse(c) for fit, c in zip(fitted, cells, strict=True)]
    order, notes = _order_of(flags.date_format), list[str]()
    if not order:
        expected = _order_of(usual.date_format)
        order, notes = _day_or_month_first(column, cells, pairs, expected)
        open_to_both = (
            cell for cell, (a, b) in zip(cells, pairs, strict=True) if a and b and a != b
        )
        if binding and expected and order != expected and (cell := next(open_to_both, None)):
            raise InputError(
                f"Column {column.name!r} has dates in another order than training's, so {cell!r} "
                f"could be either. If they are all alike, say so: --date-format {order}"
            )
    dates = [by_month if order == MONTH_FIRST else by_day for by_day, by_month in pairs]
    values = pa.array(dates, pa.timestamp("us")).to_numpy(zero_copy_only=False).copy()
    gaps = np.flatnonzero(np.isnat(values))
    numbers = pd.to_numeric(pd.Series([label_of(cells[i]) for i in gaps]), errors="coerce")
    values[gaps] = stamps.as_dates(numbers.to_numpy(float))
    if len(serials := numbers[numbers.between(*stamps.SERIAL)]):
        example = label_of(serials.iloc[0])
        notes.append(f"Column {column.name!r}: {example} is read as a spreadsheet's day number.")

    counts = np.bincount(codes, minlength=len(cells))
    bad = {str(cells[i]): counts[i] for i in gaps if np.isnat(values[i]) and not is_blank(cells[i])}
    what = "dates (--date-format says how they are written)"
    if months.unknown_example(bad):
        what = f"dates ({months.UNKNOWN_LANGUAGE})"
    notes += report_unreadable(column.name, bad, (~np.isnat(values))[codes].sum(), what)
    zone = _zone_of([cell for cell, date in zip(cells, dates, strict=True) if date])
    if zone == MIXED:
        notes.append(f"Column {column.name!r}: times without an offset are taken to be in UTC.")
    reading = Reading(date_format=exact if any(fitted) else order or YEAR_FIRST, zone=zone)
    return pd.Series(values[codes], column.index, name=column.name), reading, notes


def _zone_of(cells: list[Any]) -> str:
    zones = set()
    for cell in cells:
        match = ZONE.search(parsable(str(cell)).lower())
        name, offset = match.groups("") if match else ("", "")
        zones.add(OFFSET if offset.strip("+-:0") else UTC if name or offset else LOCAL)
    if {LOCAL, OFFSET} <= zones:
        return MIXED
    return next((zone for zone in (OFFSET, UTC, LOCAL) if zone in zones), "")


def _order_of(date_format: str | None) -> str | None:
    if re.match(r"%d\W*%m", date_format or ""):
        return DAY_FIRST
    return MONTH_FIRST if re.match(r"%m\W*%d", date_format or "") else None


def _day_or_month_first(
    column: pd.Series, cells: list[Any], pairs: list[Any], order: str | None
) -> tuple[str | None, list[str]]:
    """The order that the cells show, or else the usual `order`, or else that of month starts."""
    differing = [(cell, a, b) for cell, (a, b) in zip(cells, pairs, strict=True) if a != b]
    if not differing:
        return order, []
    examples, by_day, by_month = zip(*differing, strict=True)
    reason, problem = "", f"{examples[0]!r} could be either"
    if all(by_day) != all(by_month):
        order = DAY_FIRST if all(by_day) else MONTH_FIRST
    elif not all(by_day):
        order, problem = None, "it has dates of both kinds"
    elif not order and len({day.date() for day, _ in pairs if day}) > 1:
        for candidate, dates in ((DAY_FIRST, by_day), (MONTH_FIRST, by_month)):
            if all(found.day == 1 for found in dates):
                order, reason = candidate, ", as month starts"
    if not order:
        raise InputError(
            f"Column {column.name!r} doesn't show whether the day or the month comes first: "
            f"{problem}. Say which, as in --date-format {DAY_FIRST} or --date-format {MONTH_FIRST}"
        )
    first, found = ("day", by_day[0]) if order == DAY_FIRST else ("month", by_month[0])
    example = f"{examples[0]!r} is {found.date()}"
    return order, [f"Column {column.name!r}: dates are read {first} first{reason} ({example})."]


def strptime(cell: Any, date_format: str) -> datetime | None:
    try:
        return naive_utc(datetime.strptime(parsable(label_of(cell)), date_format))
    except (ValueError, re.error) as error:
        if isinstance(error, re.error) or "%" not in date_format or "in format" in str(error):
            message = f"--date-format {date_format!r} is not a format like {DAY_FIRST}"
            raise InputError(message) from None
        return None
