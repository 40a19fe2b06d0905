"""The decimal mark. Cells that make sense with only one mark settle the others."""

from collections.abc import Mapping

import pandas as pd

from rowfit.errors import InputError
from rowfit.table.cells.common import TEXT, Reading, contains, sample_of
from rowfit.table.cells.forms import parse_amount
from rowfit.table.cells.labels import BLANK


def decimal_mark(columns: Mapping[str, pd.Series]) -> str | None:
    """The decimal mark that most of a file's number columns show, or None if they don't tell."""
    marks = [shown_mark(column) for column in columns.values() if column.dtype == TEXT]
    return leader(marks.count(".") - marks.count(","))


def shown_mark(column: pd.Series) -> str | None:
    if contains(column, ".") or contains(column, ","):
        for size in (4, 500):  # The first look nearly always settles it.
            sample = {cell for cell in sample_of(column, size) if not BLANK.fullmatch(cell.strip())}
            pairs = [parse_amount(cell)[:2] for cell in sample]
            if pairs.count((None, None)) > len(pairs) / 2:
                break
            if lead := sum((comma is None) - (point is None) for point, comma in pairs):
                return leader(lead)
    return None


def leader(points_less_commas: int) -> str | None:
    return None if points_less_commas == 0 else "." if points_less_commas > 0 else ","


def in_training(
    column: pd.Series, ambiguous: list[str], shown: str | None, usual: str | None, separator: str
) -> tuple[str, list[str]]:
    """The mark that the column shows, or else the file's `usual` one, or else convention's."""
    example = ambiguous[0].strip()
    with_comma = any("," in cell for cell in ambiguous)
    if shown:
        return shown, []
    if usual is None and (separator == ";" or (with_comma and separator not in ",")):
        raise _ambiguous(column, example)
    if not with_comma and usual != "," and separator != ";":
        return ".", []
    point, comma, *_ = parse_amount(example)
    value = comma if usual == "," else point
    note = f"Column {column.name!r}: {example!r} is read as {value:g} (--decimal changes it)."
    return usual or ".", [note]


def as_trained(
    column: pd.Series, ambiguous: list[str], shown: str | None, trained: Reading, separator: str
) -> tuple[str, list[str]]:
    """Training's mark. Other cells can cast doubt on it, but never change what a cell means."""
    if separator and trained.separator not in ("", separator):  # Another program wrote this file.
        mark, notes = in_training(column, ambiguous, shown, None, separator)
        if shown or trained.decimal in (None, mark):
            return mark, notes
    elif shown and not trained.decimal and separator not in ",":
        return shown, []
    else:
        mark, notes = in_training(column, ambiguous, None, trained.decimal, separator)
        if shown in (None, mark):
            return mark, notes
    raise _ambiguous(
        column, ambiguous[0].strip(), ", and these rows aren't written like training's"
    )


def _ambiguous(column: pd.Series, example: str, why: str = "") -> InputError:
    return InputError(
        f"Column {column.name!r} is ambiguous: {example!r} could hold a decimal mark or a "
        f"thousands separator{why}. Name the decimal mark with --decimal . or --decimal ,"
    )
