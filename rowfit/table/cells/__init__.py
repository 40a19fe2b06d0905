"""From text to numbers, dates and category labels."""

from rowfit.table.cells.common import TEXT, Reading, Unread
from rowfit.table.cells.dates import to_dates
from rowfit.table.cells.forms import Percent
from rowfit.table.cells.kinds import read_column_as, read_columns
from rowfit.table.cells.labels import to_labels, truth_of
from rowfit.table.cells.marks import decimal_mark
from rowfit.table.cells.numbers import is_small, to_numbers, to_suffixes
from rowfit.table.cells.parsing import kind_of
from rowfit.table.cells.units import is_unit

__all__ = [
    "TEXT",
    "Percent",
    "Reading",
    "Unread",
    "decimal_mark",
    "is_small",
    "is_unit",
    "kind_of",
    "read_column_as",
    "read_columns",
    "to_dates",
    "to_labels",
    "to_numbers",
    "to_suffixes",
    "truth_of",
]
