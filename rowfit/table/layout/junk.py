"""Leaving out empty rows, repeats of the header, and lines of comment."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

COMMENT = r"(?i)^(#( |$|[a-z]+ )|```|(sources?|notes?) ?:)"


def drop_junk_rows(
    table: pa.Table, lines: np.ndarray, header: list[str], notes: list[str]
) -> tuple[pa.Table, np.ndarray]:
    empty = [""] * len(header)
    comment = COMMENT if len(header) > 1 else r"^(```|#$)"
    for what, wanted in (("empty", empty), ("repeated header", header), ("comment", empty)):
        if what == "comment":
            junk = pc.match_substring_regex(table.column(0), comment)
        else:
            junk = equals(table.column(0), wanted[0])
        for column, text in zip(table.columns[1:], wanted[1:], strict=True):
            if not pc.any(junk).as_py():  # In a clean file the first column is enough to tell.
                break
            junk = pc.and_(junk, equals(column, text))
        if n_junk := pc.sum(junk).as_py():
            notes.append(f"Left out {n_junk:,} {what} row(s).")
            table, lines = table.filter(pc.invert(junk)), lines[~junk.to_numpy()]
    return table, lines


def equals(column: pa.ChunkedArray, text: str) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim(column, " \t\xa0\ufeff\x1a"), text)
