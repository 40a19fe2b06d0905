"""From text to numbers, dates and category labels.

"1,234" and "01/02/2024" each have two meanings, so a cell is parsed both ways. Cells that make
sense only one way are the evidence that settles the others.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rowfit.errors import InputError

if TYPE_CHECKING:
    from rowfit.reading import Table

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
BLANK = re.compile(
    r"|[-–—?.]+|n/?a|n\.a\.?|<na>|nat|null|none|nil|missing|\\n|[-+]?(nan|inf|infinity|∞)"
    r"|#(n/a|name\?|(div/0|value|ref|num|null)!)",
    re.IGNORECASE,
)
CURRENCY = r"[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|KRW|INR|CAD|AUD|Rs\.?|kr\.?"
NUMBER = re.compile(
    rf"(?P<before>[-+( ]*)(?P<currency>{CURRENCY})?(?P<between>[-+( ]*)"
    r"(?P<digits>[.,]?[0-9]+(?:[.,' ][0-9]+)*\.?)(?P<exponent>[eE][-+]?[0-9]+)?(?P<closing>\)?)"
    # A capital that touches the digits makes a code (2Story, 3B), unless all are capitals (8GB).
    rf"(?P<unit> ?(?:{CURRENCY}|%)|(?: |(?![A-Z](?![A-Z])))(?:°|[^\W\d_]){{1,8}}[23]?(?:/\w+)?)?"
    r"(?P<after> ?[-)]?)"
)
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
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"


@dataclass(frozen=True)
class Reading:
    """How to read ambiguous cells: as the user's flags say, or as training read a column."""

    decimal: str | None = None  # "." or ","
    date_format: str | None = None  # for strptime

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is either . or , and not {self.decimal!r}.")


def read_columns(
    table: "Table", flags: Reading, as_text: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, Reading], list[str]]:
    """Decide each column's kind. Returns the typed frame, how each was read, and notes."""
    usual = Reading(flags.decimal or decimal_mark(table.cells.drop(columns=list(as_text))))
    columns = [column for _, column in table.cells.items()]

    def attempt(column: pd.Series) -> tuple[Any, Reading, list[str]] | None:
        if column.name in as_text:
            return to_labels(column), Reading(), []
        with suppress(InputError):
            return _read_column(column, flags, usual, table.separator)
        return None

    with ThreadPoolExecutor(4 if len(table.cells) > 50_000 else 1) as pool:  # Arrow frees the GIL.
        attempts = zip(table.cells, pool.map(attempt, columns), strict=True)
        results = {name: result for name, result in attempts if result}
    # A second chance: another date column may have shown whether days or months come first.
    orders = {reading.date_format for _, reading, _ in results.values()} & {DAY_FIRST, MONTH_FIRST}
    usual = Reading(usual.decimal, orders.pop() if len(orders) == 1 else None)
    for name in [name for name in table.cells if name not in results]:
        results[name] = _read_column(table.cells[name], flags, usual, table.separator)

    frame = pd.DataFrame({name: results[name][0] for name in table.cells}, copy=False)
    notes = ["Numbers are read with a decimal comma."] if usual.decimal == "," else []
    notes += [note for name in frame for note in results[name][2]]
    return frame, {name: results[name][1] for name in frame}, notes


def _read_column(
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[Any, Reading, list[str]]:
    if flags.date_format:  # Dates such as 20240131 would otherwise pass for numbers.
        sample = [cell for cell in _sample(column, 200) if kind_of(cell) != "blank"]
        if sample and all(_strptime(cell, flags.date_format) for cell in sample):
            return _dates(column, flags, usual)
    if plain := _plain_numbers(column, flags, usual, separator):
        return plain
    tally = Counter(_sample(column[column.str.strip() != ""], 2000))
    cells, counts = list(tally), np.array(list(tally.values()), dtype=int)
    kinds = np.array([kind_of(cell) for cell in cells], dtype=str)
    if len(cells) < 2 and all(kinds == "blank"):
        return np.full(len(column), np.nan), Reading(), []
    kind = "date" if counts[kinds == "date"].sum() > counts[kinds == "number"].sum() else "number"
    good = kinds == kind
    if kind == "number":
        good &= _same_unit([_parse_number(cell)[2] for cell in cells], counts)[0]
    stray = ~good & (kinds != "blank")
    n_good, n_stray = counts[good].sum(), counts[stray].sum()
    # One word that stands for "unknown" can be frequent without making the column categories.
    placeholder = stray.sum() <= 2 and good.sum() > 20
    if n_good > n_stray and (n_stray <= max(1, n_good / 4) or placeholder):
        if kind == "date":
            return _dates(column, flags, usual)
        return _numbers(column, flags, usual, separator)
    share = counts[kinds == kind].sum() / max(1, n_good + n_stray)
    if share < 0.2:
        return to_labels(column), Reading(), []
    note = (
        f"Column {column.name!r} is read as text: only {n_good / (n_good + n_stray):.0%} of it is "
        f"{kind}s of one kind, and the rest is like {cells[stray.argmax()][:40]!r}."
    )
    return to_labels(column), Reading(), [note]


def kind_of(cell: Any) -> str:
    """What one cell looks like on its own: "blank", "number", "date" or "word"."""
    if BLANK.fullmatch(_label(cell)):
        return "blank"
    if _parse_number(cell)[:2] != (None, None):
        return "number"
    return "date" if any(_parse_date(cell)) else "word"


# Numbers


def to_numbers(
    column: pd.Series, flags: Reading, trained: Reading, separator: str = ","
) -> tuple[np.ndarray, list[str]]:
    """Read a column that is known to hold numbers, as float64 with NaN for blanks."""
    if column.dtype.kind in "fiub":
        values = np.asarray(column.array.to_numpy(dtype=float, na_value=np.nan))
        return np.where(np.isfinite(values), values, np.nan), []
    plain = _plain_numbers(column, flags, trained, separator)
    values, _, notes = plain or _numbers(column, flags, trained, separator)
    return values, notes


def decimal_mark(cells: pd.DataFrame) -> str | None:
    """The decimal mark that most of a file's number columns show, or None if they don't tell."""
    marks = [_shown_mark(column) for _, column in cells.items() if column.dtype == TEXT]
    return _leader(marks.count(".") - marks.count(","))


def _shown_mark(column: pd.Series) -> str | None:
    if _contains(column, ".") or _contains(column, ","):
        for size in (4, 500):  # The first look nearly always settles it.
            sample = {cell for cell in _sample(column, size) if not BLANK.fullmatch(cell.strip())}
            pairs = [_parse_number(cell)[:2] for cell in sample]
            if pairs.count((None, None)) > len(pairs) / 2:
                break
            if lead := sum((comma is None) - (point is None) for point, comma in pairs):
                return _leader(lead)
    return None


def _leader(points_less_commas: int) -> str | None:
    return None if points_less_commas == 0 else "." if points_less_commas > 0 else ","


def _plain_numbers(
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[np.ndarray, Reading, list[str]] | None:
    """The fast path, for a column of bare numbers that leaves no doubt: Arrow converts it whole."""
    if column.dtype != TEXT:
        return None
    text, notes = pa.array(column.array), []
    marks = [mark for mark in ".," if _contains(column, mark)]
    mark = marks[0] if marks else None
    doubt = mark == "," or (mark and (usual.decimal == "," or separator == ";"))
    if len(marks) > 1 or (mark and flags.decimal not in (None, mark)):
        return None
    if doubt and _shown_mark(column) != mark:
        return None
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:  # A few blanks or words shouldn't send a long column the slow way.
        if len(column) < 1000 or kind_of(column.array[len(column) // 2]) in ("word", "date"):
            return None
        text = pc.ascii_trim_whitespace(text)
        bare = pc.match_substring_regex(text, r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$").fill_null(False)
        rest = column[~bare.to_numpy(zero_copy_only=False)].value_counts()
        if len(rest) > 100 or "number" in map(kind_of, rest.index):
            return None
        words = {cell: count for cell, count in rest.items() if kind_of(cell) != "blank"}
        if sum(words.values()) > pc.sum(bare).as_py() / 4 or rest.sum() == len(column):
            return None
        notes = _unreadable(column, words, pc.sum(bare).as_py(), "numbers")
        numbers = pc.if_else(bare, text, None).cast(pa.float64())
    values = np.require(numbers.to_numpy(zero_copy_only=False), requirements="W")
    values[np.isinf(values)] = np.nan
    return values, Reading(mark), notes


def _numbers(
    column: pd.Series, flags: Reading, usual: Reading, separator: str
) -> tuple[np.ndarray, Reading, list[str]]:
    codes, cells = _distinct(column)
    points, commas, units = zip(*map(_parse_number, cells), strict=True)
    point, comma = np.array(points, dtype=float), np.array(commas, dtype=float)
    shown = _leader(np.isnan(comma).sum() - np.isnan(point).sum())
    mark, notes = flags.decimal or shown or usual.decimal, []
    ambiguous = (point < comma) | (point > comma)  # false where either is NaN
    if ambiguous.any() and not (flags.decimal or shown):
        example = cells[ambiguous.argmax()].strip()
        with_comma = any("," in cells[i] for i in np.flatnonzero(ambiguous))
        if mark is None and (separator == ";" or (with_comma and separator != ",")):
            raise InputError(
                f"Column {column.name!r} is ambiguous: {example!r} could hold a decimal mark or a "
                "thousands separator. Name the decimal mark with --decimal . or --decimal ,"
            )
        mark = mark or "."
        if with_comma or mark == "," or separator == ";":
            value = (comma if mark == "," else point)[ambiguous.argmax()]
            notes.append(
                f"Column {column.name!r}: {example!r} is read as {value:g} (--decimal changes it)."
            )
    values, other = (comma, point) if mark == "," else (point, comma)
    if not flags.decimal:  # A cell with only one meaning keeps it, whatever its neighbours show.
        values = np.where(np.isnan(values), other, values)
    counts = np.bincount(codes, minlength=len(cells))
    same, unit = _same_unit(units, counts)
    values = np.where(same & np.isfinite(values), values, np.nan)
    if unit:
        notes.append(f"Column {column.name!r}: numbers are read without their {unit!r}.")
    what = f"numbers with --decimal {flags.decimal!r}" if flags.decimal else "numbers"
    notes += _unreadable(column, *_tally(cells, counts, np.isnan(values)), what)
    return values[codes], Reading(mark if shown or ambiguous.any() else None), notes


def _parse_number(cell: Any) -> tuple[float | None, float | None, str | None]:
    """A cell's value with a decimal point, its value with a decimal comma, and its unit."""
    if not isinstance(cell, str):
        with suppress(TypeError, ValueError, OverflowError):
            return float(cell), float(cell), ""
        return None, None, None
    text = _clean(cell).replace("−", "-").replace("–", "-").replace("’", "'")
    match = NUMBER.fullmatch(text)
    if not match:
        zero = re.fullmatch(rf"({CURRENCY}) ?-|- ?({CURRENCY})", text)  # as accountants write it
        return (0.0, 0.0, zero[1] or zero[2]) if zero else (None, None, None)
    before, currency, between, digits, exponent, closing, unit, after = match.groups("")
    sign = (before + between + closing + after).replace(" ", "")
    if sign not in ("", "+", "-", "()"):
        return None, None, None
    minus = "-" if sign in ("-", "()") else ""
    point, comma = (
        float(f"{minus}{re.sub('[^0-9]', '', parts[1])}.{parts[2] or 0}{exponent}")
        if (parts := pattern.fullmatch(digits))
        else None
        for pattern in DIGITS
    )
    return point, comma, None if point is None and comma is None else currency + unit.strip()


def _same_unit(units: Collection[str | None], counts: np.ndarray) -> tuple[np.ndarray, str]:
    """Which cells are bare numbers or carry the column's unit, and that unit."""
    tally: Counter[str] = Counter()
    for unit, count in zip(units, counts.tolist(), strict=True):
        if unit is not None:
            tally[unit] += count
    bare = tally.pop("", 0)
    unit, count = tally.most_common(1)[0] if tally else ("", 0)
    # An odd "$12" among bare numbers is 12, but an odd "12k" is not, nor is "5 kg" among "3 lb".
    if not re.fullmatch(f"{CURRENCY}|%", unit) and count < 0.9 * (bare + tally.total()):
        unit = ""
    return np.array([each in ("", unit) for each in units]), unit


# Dates


def to_dates(column: pd.Series, flags: Reading, trained: Reading) -> tuple[pd.Series, list[str]]:
    """Read a column that is known to hold dates, as naive UTC with NaT for blanks."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert(None), []
    if isinstance(column.dtype, np.dtypes.DateTime64DType):
        return column, []
    dates, _, notes = _dates(column, flags, trained)
    return dates, notes


def _dates(
    column: pd.Series, flags: Reading, usual: Reading
) -> tuple[pd.Series, Reading, list[str]]:
    if column.dtype == TEXT and len(column) >= 1000 and not flags.date_format:
        with suppress(pa.ArrowInvalid):  # The fast path: Arrow converts ISO dates whole.
            stamps = pa.array(column.array).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            return pd.Series(stamps, column.index, name=column.name), Reading(None, YEAR_FIRST), []
    codes, cells = _distinct(column)
    # A format of the user's own, such as %y%m%d, is followed to the letter where it fits.
    custom = usual.date_format not in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
    exact = flags.date_format or (usual.date_format if custom else None)
    fitted = [_strptime(cell, exact) if exact else None for cell in cells]
    pairs = [(fit, fit) if fit else _parse_date(c) for fit, c in zip(fitted, cells, strict=True)]
    order, notes = _day_or_month_first(column, cells, pairs, flags, usual)
    dates = [pair[order == MONTH_FIRST] for pair in pairs]
    note = ""
    for i in [i for i, found in enumerate(dates) if not found]:
        if re.fullmatch(r"[1-7]\d{4}(\.\d+)?", serial := _label(cells[i])):
            dates[i] = datetime(1899, 12, 30) + timedelta(seconds=round(float(serial) * 86400))
            note = f"Column {column.name!r}: {serial} is read as a spreadsheet's day number."
        elif len(serial) == 8:
            dates[i] = _strptime(serial, "%Y%m%d")
    notes += [note] if note else []
    values = pa.array(dates, pa.timestamp("us")).to_numpy(zero_copy_only=False)
    tally = _tally(cells, np.bincount(codes, minlength=len(cells)), np.isnat(values))
    notes += _unreadable(column, *tally, "dates (--date-format says how they are written)")
    reading = Reading(date_format=exact if any(fitted) else order or YEAR_FIRST)
    return pd.Series(values[codes], column.index, name=column.name), reading, notes


def _day_or_month_first(
    column: pd.Series, cells: list[Any], pairs: list[Any], flags: Reading, usual: Reading
) -> tuple[str | None, list[str]]:
    def order_of(date_format: str | None) -> str | None:
        start = re.match(r"%(d\W*%m|m\W*%d)", date_format or "")
        return {"d": DAY_FIRST, "m": MONTH_FIRST}[start[1][0]] if start else None

    if order := order_of(flags.date_format):
        return order, []
    differing = [
        (cell, *pair) for cell, pair in zip(cells, pairs, strict=True) if pair[0] != pair[1]
    ]
    if not differing:
        return order_of(usual.date_format), []
    examples, by_day, by_month = zip(*differing, strict=True)
    reason = ""
    if all(by_day) != all(by_month):
        order = DAY_FIRST if all(by_day) else MONTH_FIRST
    elif all(by_day) and not (order := order_of(usual.date_format)):
        for candidate, dates in ((DAY_FIRST, by_day), (MONTH_FIRST, by_month)):
            days = {pair[0].date() for pair in pairs if pair[0]}
            if len(days) > 1 and all(found.day == 1 for found in dates):
                order, reason = candidate, ", as month starts"
    if not order:
        problem = (
            f"{examples[0]!r} could be either" if all(by_day) else "it has dates of both kinds"
        )
        raise InputError(
            f"Column {column.name!r} doesn't show whether the day or the month comes first: "
            f"{problem}. Say which, as in --date-format {DAY_FIRST} or --date-format {MONTH_FIRST}"
        )
    first, found = ("day", by_day[0]) if order == DAY_FIRST else ("month", by_month[0])
    return order, [
        f"Column {column.name!r}: dates are read {first} first{reason} "
        f"({examples[0]!r} is {found.date()})."
    ]


def _parse_date(cell: Any) -> tuple[datetime | None, datetime | None]:
    """A cell's date if the day comes first, and if the month does."""
    text = _label(cell).lower()
    match = DATE.fullmatch(text)
    if not match or re.fullmatch(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d|[\d ]+|\d+[.,]\d+", text):
        return None, None  # 1.2.10 is a version
    a, b, c, hour, minute, second, half, offset = match.groups("")

    def build(year: str, month: str, day: str) -> datetime | None:
        if month.isalpha():
            found = [i for i, name in enumerate(MONTHS.split(), 1) if name.startswith(month)]
            month = str(found[0]) if found else ""
        if len(year) == 2:
            year = ("19" if year >= "69" else "20") + year  # strptime's rule
        with suppress(ValueError, OverflowError):
            hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
            stamp = f"{year}-{month:0>2}-{day:0>2}T{hours:02}:{minute or '00'}:{second or '00'}"
            return _naive(datetime.fromisoformat(stamp + offset))
        return None

    if not c:  # a month of a year
        found = build(a, b, "1") if len(a) == 4 and a.isdigit() else None
        found = found or (build(b, a, "1") if len(b) == 4 else None)
        found = found if found and 1800 < found.year < 2200 else None
    elif len(a) == 4 and a.isdigit():
        found = build(a, b, c)
    elif a.isalpha() or b.isalpha():
        found = build(c, a, b) if a.isalpha() else build(c, b, a)
    else:
        return build(c, b, a), build(c, a, b)
    return found, found


def _strptime(cell: Any, date_format: str) -> datetime | None:
    try:
        return _naive(datetime.strptime(_label(cell), date_format))
    except (ValueError, re.error) as error:
        if isinstance(error, re.error) or "%" not in date_format or "in format" in str(error):
            message = f"--date-format {date_format!r} is not a format like {DAY_FIRST}"
            raise InputError(message) from None
        return None


def _naive(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


# Labels


def to_labels(column: pd.Series) -> pd.Series:
    """Category names, spelled the same whether a file or a frame supplied them."""
    codes, cells = _distinct(column)
    labels = pa.array([_label(cell) for cell in cells], pa.large_string()).take(codes)
    return pd.Series(TEXT.__from_arrow__(labels), column.index, name=column.name, copy=False)


def _label(cell: Any) -> str:
    if isinstance(cell, float | np.floating) and math.isfinite(cell) and cell == int(cell):
        return str(int(cell))
    text = _clean(str(cell))
    if isinstance(cell, date):
        return text.removesuffix(" 00:00:00")
    if text.lower() in ("true", "false"):
        return text.capitalize()
    return text.partition(".")[0] if re.fullmatch(r"-?\d+\.0+", text) else text


def _clean(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


# Shared by all kinds


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of the distinct cells, so that each is parsed only once."""
    if len(column) == 1:
        cell = column.array[0]
        return np.zeros(1, dtype=int), ["" if pd.isna(cell) else cell]
    codes, uniques = column.array.factorize()
    cells = [*(uniques.tolist() if column.dtype == TEXT else uniques), ""]
    return codes % len(cells), cells  # A missing value's code is -1, which becomes the "".


def _sample(column: pd.Series, size: int) -> list[str]:
    step = max(1, len(column) // size)
    if len(column) > 100_000:  # Arrow would copy the whole column to take rows from it.
        return [column.array[i] for i in range(0, len(column), step)]
    return column.array[::step].tolist()


def _contains(column: pd.Series, character: str) -> bool:
    """Search the bytes behind a text column, which is far quicker than looking cell by cell."""
    text = pa.array(column.array)
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    if len(column) < 100:
        return any(character in cell for cell in text.drop_null().to_pylist())
    return any(character.encode() in bytes(chunk.buffers()[2] or b"") for chunk in chunks)


def _tally(cells: list[Any], counts: np.ndarray, missing: np.ndarray) -> tuple[dict[str, int], int]:
    """How often each cell occurs that held something but gave no value, and how many gave one."""
    bad = [i for i in np.flatnonzero(missing) if not BLANK.fullmatch(_label(cells[i]))]
    return {str(cells[i]): counts[i] for i in bad}, counts[~missing].sum()


def _unreadable(column: pd.Series, bad: dict[str, int], n_good: int, what: str) -> list[str]:
    if not bad:
        return []
    n_bad = sum(bad.values())
    found = f"{n_bad:,} of {n_bad + n_good:,} cells, like {next(iter(bad))[:40]!r}"
    if n_bad > n_good and n_bad + n_good > 3:
        raise InputError(f"Column {column.name!r} should hold {what}, but {found}, do not.")
    return [f"Column {column.name!r}: left blank {found}, that can't be read as {what}."]
