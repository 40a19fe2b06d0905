"""From a file to a Sheet of cells. Start at sheet.py, which calls the other modules in order."""

from rowfit.table.layout.names import name_key
from rowfit.table.layout.sheet import Sheet, read_sheet

__all__ = ["Sheet", "name_key", "read_sheet"]
