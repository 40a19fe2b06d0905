"""From text to numbers, dates and category labels."""

from rowfit.cells.columns import read_columns
from rowfit.cells.common import TEXT, Reading
from rowfit.cells.dates import to_dates
from rowfit.cells.labels import to_labels
from rowfit.cells.numbers import decimal_mark, to_numbers
from rowfit.cells.parsing import kind_of

__all__ = [
    "TEXT",
    "Reading",
    "decimal_mark",
    "kind_of",
    "read_columns",
    "to_dates",
    "to_labels",
    "to_numbers",
]
