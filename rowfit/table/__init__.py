"""From a file or a DataFrame to a Table of typed columns.

`layout` finds a file's cells, `cells` finds what they mean, and `table` puts the two together.
"""

from rowfit.table.cells import Reading, Unread, is_small, truth_of
from rowfit.table.layout import Sheet, name_key
from rowfit.table.table import Source, Table, Values, open_sheet, suffix_key

__all__ = ["Reading", "Sheet", "Source", "Table", "Unread", "Values"]
__all__ += ["is_small", "name_key", "open_sheet", "suffix_key", "truth_of"]
