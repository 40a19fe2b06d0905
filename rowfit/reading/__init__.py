"""From a file to a table of text. Start at table.py, which calls the other modules in order."""

from rowfit.reading.clean import read_for_training
from rowfit.reading.names import name_key
from rowfit.reading.table import Table, read_table

__all__ = ["Table", "name_key", "read_for_training", "read_table"]
