"""The short cut for a large file of plain numbers, which pandas reads faster than we can."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rowfit.table.layout.sheet import Sheet, read_sheet

LARGE_BYTES = 32_000_000


def read_for_training(path: Path, encoding: str, sheet: str | None = None) -> Sheet:
    """Like read_sheet, but the cells may be floats. Any doubt sends the file the careful way."""
    is_large = path.is_file() and path.stat().st_size > LARGE_BYTES
    if (
        is_large
        and not sheet
        and encoding == "utf-8"
        and path.suffix.lower() in (".csv", ".tsv", ".txt")
    ):
        head = read_sheet(path, head_only=True)
        is_plain = head.separator in (",", "\t") and len(head.notes) == (
            0 if head.has_header else 1
        )
        if is_plain and (numbers := _as_numbers(path, head)) is not None:
            return replace(head, cells=numbers, lines=head.lines[0] + np.arange(len(numbers)))
    return read_sheet(path, encoding, sheet)


def _as_numbers(path: Path, head: Sheet) -> pd.DataFrame | None:
    try:
        np.array(head.cells[:5].to_numpy(), dtype=float)  # Don't start on a file with text.
        with warnings.catch_warnings(action="error"):  # Pandas only warns of some uneven rows.
            numbers = pd.read_csv(
                path,
                sep=head.separator,
                header=0 if head.has_header else None,
                names=list(head.cells),
                index_col=False,
                skip_blank_lines=False,  # Or the rows would lose their line numbers.
                dtype=float,
            )
    except (ValueError, Warning):
        return None
    might_be_short = numbers.iloc[:, -1].isna().any()
    columns = (numbers[name].to_numpy() for name in numbers.columns[:5])
    might_be_a_total = any(np.isclose(2 * c[-1], np.nansum(c), rtol=1e-3, atol=0) for c in columns)
    return None if might_be_short or might_be_a_total or numbers.iloc[-1].isna().any() else numbers
