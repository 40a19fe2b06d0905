"""From text to numbers, dates and category labels."""

from rowfit.table.cells.common import TEXT, Reading, Unread
from rowfit.table.cells.dates import to_dates
from rowfit.table.cells.kinds import read_columns
from rowfit.table.cells.labels import to_labels
from rowfit.table.cells.numbers import decimal_mark, to_numbers
from rowfit.table.cells.parsing import kind_of

__all__ = [
    "TEXT",
    "Reading",
    "Unread",
    "decimal_mark",
    "kind_of",
    "read_columns",
    "to_dates",
    "to_labels",
    "to_numbers",
]
