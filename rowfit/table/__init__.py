"""From a file or a DataFrame to a Table of typed columns.

`layout` finds a file's cells, `cells` finds what they mean, and `table` puts the two together.
"""

from rowfit.table.cells.common import Reading, Unread, truth_of
from rowfit.table.cells.numbers import is_small
from rowfit.table.layout.header import name_key
from rowfit.table.layout.sheet import Sheet, Source, open_sheet
from rowfit.table.table import Table, Values, suffix_key

__all__ = ["Reading", "Sheet", "Source", "Table", "Unread", "Values"]
__all__ += ["is_small", "name_key", "open_sheet", "suffix_key", "truth_of"]
