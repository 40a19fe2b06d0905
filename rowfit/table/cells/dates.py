"""Columns of dates. Cells such as 31/01/2024 settle whether the day or the month comes first."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rowfit.errors import InputError
from rowfit.table.cells.common import TEXT, Reading, distinct, report_unreadable
from rowfit.table.cells.labels import is_blank, label_of
from rowfit.table.cells.parsing import naive_utc, parse_date

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"


def to_dates(column: pd.Series, flags: Reading, trained: Reading) -> tuple[pd.Series, list[str]]:
    """Read a column that is known to hold dates, as naive UTC with NaT for blanks."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert(None), []
    if isinstance(column.dtype, np.dtypes.DateTime64DType):
        return column, []
    dates, _, notes = read_dates(column, flags, trained)
    return dates, notes


def read_dates(
    column: pd.Series, flags: Reading, usual: Reading
) -> tuple[pd.Series, Reading, list[str]]:
    if column.dtype == TEXT and len(column) >= 1000 and not flags.date_format:
        with suppress(pa.ArrowInvalid):  # The fast path: Arrow converts ISO dates whole.
            stamps = pa.array(column.array).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            return pd.Series(stamps, column.index, name=column.name), Reading(None, YEAR_FIRST), []
    codes, cells = distinct(column)
    # A format of the user's own, such as %y%m%d, is followed to the letter where it fits.
    custom = usual.date_format not in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
    exact = flags.date_format or (usual.date_format if custom else None)
    fitted = [strptime(cell, exact) if exact else None for cell in cells]
    pairs = [(fit, fit) if fit else parse_date(c) for fit, c in zip(fitted, cells, strict=True)]
    order, notes = _order_of(flags.date_format), list[str]()
    if not order:
        order, notes = _day_or_month_first(column, cells, pairs, _order_of(usual.date_format))
    dates = [by_month if order == MONTH_FIRST else by_day for by_day, by_month in pairs]
    if serial := _fill_in_day_numbers(dates, cells):
        notes.append(f"Column {column.name!r}: {serial} is read as a spreadsheet's day number.")

    values = pa.array(dates, pa.timestamp("us")).to_numpy(zero_copy_only=False)
    counts, what = np.bincount(codes), "dates (--date-format says how they are written)"
    bad = {str(cells[i]): n for i, n in enumerate(counts) if not (dates[i] or is_blank(cells[i]))}
    notes += report_unreadable(column, bad, (~np.isnat(values))[codes].sum(), what)
    reading = Reading(date_format=exact if any(fitted) else order or YEAR_FIRST)
    return pd.Series(values[codes], column.index, name=column.name), reading, notes


def _fill_in_day_numbers(dates: list[datetime | None], cells: list[Any]) -> str | None:
    """Read 45322 and 20240131 where `dates` has gaps. Returns an example of the first sort."""
    serial = None
    for i, cell in enumerate(cells):
        text = "" if dates[i] else label_of(cell)
        if re.fullmatch(r"[1-7]\d{4}(\.\d+)?", text):
            dates[i] = datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86400))
            serial = text
        elif len(text) == 8:
            dates[i] = strptime(text, "%Y%m%d")
    return serial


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
        return naive_utc(datetime.strptime(label_of(cell), date_format))
    except (ValueError, re.error) as error:
        if isinstance(error, re.error) or "%" not in date_format or "in format" in str(error):
            message = f"--date-format {date_format!r} is not a format like {DAY_FIRST}"
            raise InputError(message) from None
        return None
