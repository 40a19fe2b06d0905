"""Any library's frame as a pandas one. Polars, and most others, hand theirs over through Arrow."""

from typing import Any

import pandas as pd
import pyarrow as pa

from rowfit.errors import InputError
from rowfit.support.files import free_name

# Beside a null, whole numbers would otherwise become floats, and a long ID would lose digits.
NULLABLE = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}
NULLABLE[pa.bool_()] = pd.BooleanDtype()


def is_frame(rows: object) -> bool:
    """A single column has Arrow's interface too, but no columns."""
    return hasattr(type(rows), "__arrow_c_stream__") and hasattr(type(rows), "columns")


def to_pandas(rows: Any) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame):
        return rows
    try:
        # Unless it is asked this way, Polars gives lists of a kind of text that pandas can't take.
        table = pa.table(rows.to_arrow() if hasattr(rows, "to_arrow") else rows)
        frame = _with_signed_codes(table).to_pandas(types_mapper=NULLABLE.get)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Some column can't be read: {error}") from None
    return _with_index_as_columns(frame)


def _with_signed_codes(table: pa.Table) -> pa.Table:
    """Polars numbers its categories without a sign, which older versions of Arrow can't convert."""
    for j, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            signed = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            table = table.set_column(j, field.name, table.column(j).cast(signed))
    return table


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas hides its index in Arrow's tables. A named one is a column, unless it repeats one."""
    index = frame.index
    frame = frame.reset_index(drop=True)
    for level, name in reversed(list(enumerate(index.names))):
        values = pd.Series(index.get_level_values(level))
        is_repeat = name in frame and frame[name].astype(str).equals(values.astype(str))
        if name is not None and not is_repeat:
            frame.insert(0, free_name(name, frame), values)
    return frame


def without_bytes(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, whose names must be strings, with text in place of any bytes."""
    changed = {}
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "OS" and not isinstance(dtype, pd.StringDtype):
            column = frame[name]
            cells = column.cat.categories if dtype == "category" else column.to_numpy()
            if pd.api.types.infer_dtype(cells) in ("bytes", "mixed"):
                changed[name] = column.map(_as_text)
    return pd.DataFrame(dict(frame.items()) | changed) if changed else frame


def _as_text(cell: Any) -> Any:
    """Older writers store text as bytes. Others, such as a hash, are spelled in hexadecimal."""
    if not isinstance(cell, bytes):
        return cell
    text = cell.decode(errors="surrogateescape")
    is_text = "".join(text.split()).isprintable()
    return text if is_text else f"0x{cell.hex()}"
