"""Opening a file: unpacking it, decoding it, and refusing one that is too large or no table."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from rowfit.errors import InputError, require
from rowfit.support.text import listed

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 10_000
HEAD_CHARACTERS, HEAD_LINES = 1 << 20, 200  # The layout is decided from this much of the file.
BATCH_BYTES, MOST_BATCHES = 100_000_000, 1000  # in which a Parquet file is measured
TIGHTEST = 1032  # Deflate packs no more bytes than this into one.
TOO_LARGE = f"is over the limit of {MAX_BYTES / 1e9:g} GB (after decompression)."
TOO_WIDE = f"is over the limit of {MAX_COLUMNS:,} columns."
NOT_A_TABLE = "is {}, not a table. Save its rows as CSV, .xlsx or Parquet."
NOT_AN_ENCODING = (
    "is not text in the {} encoding. If it is a text table, name its encoding, as in --encoding "
    "cp1252 (Western), gbk (Chinese), cp949 (Korean) or utf-16, or save it again as CSV UTF-8."
)
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
TABLES = (".csv", ".tsv", ".parquet", *WORKBOOKS)
BINARY = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"SQLite format", b"\x93NUMPY")
JSON = r"""\s*(\{\s*["'}]|\[\s*[\[{\n]|\[["\d-][^\]\n]*(\]\s*\Z|\]\n\[|\Z))"""
MARKUP = r"(?is)\s*<(\?xml|!doctype|html|[a-z!].*</)"


@contextmanager
def unpacked(path: Path, head_only: bool) -> Iterator[tuple[IO[bytes], str]]:
    """The table's bytes, and their kind: text, workbook or parquet."""
    require(not path.is_dir(), "is a folder, not a file.")
    require(path.stat().st_size <= MAX_BYTES, TOO_LARGE)
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        name = path.name
        if file.peek(2).startswith(b"\x1f\x8b"):
            _check_gzip_size(path, head_only)
            file = stack.enter_context(gzip.GzipFile(fileobj=file))
        elif file.peek(4).startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(file))
            require(sum(member.file_size for member in archive.infolist()) <= MAX_BYTES, TOO_LARGE)
            if "xl/workbook.xml" in archive.namelist():
                name = ".xlsx"
            else:
                name = _only_table(archive)
                file = stack.enter_context(archive.open(name))
        if name.lower().endswith(WORKBOOKS):
            yield file, "workbook"
        else:
            require(not file.peek(16).startswith(BINARY), NOT_A_TABLE.format("a binary file"))
            yield file, "parquet" if file.peek(16).startswith(b"PAR1\x15") else "text"


def _check_gzip_size(path: Path, head_only: bool) -> None:
    most = TIGHTEST * path.stat().st_size
    if most <= MAX_BYTES:
        return
    with path.open("rb") as file:  # It ends with its last member's size, modulo 4 GiB.
        file.seek(-4, io.SEEK_END)
        if MAX_BYTES < int.from_bytes(file.read(), "little") <= most:
            raise InputError(f"{TOO_LARGE} If it should be smaller, the .gz is incomplete.")
    if not head_only:  # That can't prove it small. Unpacking it can, and keeps nothing.
        with gzip.open(path) as stream:
            require(stream.seek(MAX_BYTES + 1) <= MAX_BYTES, TOO_LARGE)


def _only_table(archive: zipfile.ZipFile) -> str:
    """A read-me and an operating system's hidden files may lie beside it."""
    files = [name for name in archive.namelist() if not name.endswith("/")]
    files = [name for name in files if not PurePosixPath(name).name.startswith(".")]
    tables = [name for name in files if name.lower().endswith(TABLES)] or files
    if len(tables) != 1:
        raise InputError(f"is a zip of {len(tables)} files, not of one table: {listed(tables)}.")
    is_locked = archive.getinfo(tables[0]).flag_bits & 1
    require(not is_locked, "is locked with a password. Unpack it first.")
    return tables[0]


def read_text(file: IO[bytes], encoding: str) -> Iterator[str]:
    """The file in pieces of whole lines, with every kind of line end made a newline."""
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise InputError(f"can't be read: {encoding!r} is not a known --encoding.") from None
    head = text.read(HEAD_CHARACTERS) + text.readline(64 * HEAD_CHARACTERS)
    head = head.removeprefix("\ufeff")
    is_utf_16 = head.count("\0") > len(head) / 4  # Without a BOM, that is also valid UTF-8.
    require(not is_utf_16, NOT_AN_ENCODING.format(encoding))
    start = head[:4096]
    require(not re.match(JSON, start), NOT_A_TABLE.format("JSON"))
    require(not re.match(MARKUP, start), NOT_A_TABLE.format("HTML or XML"))
    n_controls = len(re.findall(r"[\x01-\x08\x0e-\x19]", start))
    require(n_controls <= max(2, len(start) / 50), NOT_A_TABLE.format("a binary file"))
    yield head
    while piece := text.read(4 * HEAD_CHARACTERS):
        yield piece + text.readline(64 * HEAD_CHARACTERS)


def read_parquet(file: IO[bytes], head_only: bool) -> pa.Table:
    try:
        # Spark's timestamps may lie beyond the year 2262, where nanoseconds end.
        source = parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
        metadata = source.metadata
        require(metadata.num_columns <= MAX_COLUMNS, TOO_WIDE)
        groups = map(metadata.row_group, range(source.num_row_groups))
        stated = sum(group.total_byte_size for group in groups)
        as_text = (
            2 * metadata.num_rows * metadata.num_columns
        )  # a digit and a separator for each cell
        require(max(stated, as_text) <= MAX_BYTES, TOO_LARGE)
        if head_only:
            return source.schema_arrow.empty_table()
        _check_parquet_size(source, stated)
        return source.read()
    except MemoryError:  # Arrow's is also an ArrowException, but says nothing of the file.
        raise
    except pa.ArrowException, OSError:
        raise InputError("is a damaged or incomplete Parquet file.") from None


def _check_parquet_size(source: parquet.ParquetFile, stated: int) -> None:
    """The stated size counts a repeated cell once. So unpack the text in batches, and keep none."""
    names = [field.name for field in source.schema_arrow if not pa.types.is_primitive(field.type)]
    safe_rows = BATCH_BYTES // max(stated, 1)  # even if one cell is the whole file
    batch_rows = max(1, safe_rows, source.metadata.num_rows // MOST_BATCHES)
    size = 0
    for batch in source.iter_batches(batch_rows, columns=names, use_threads=False):
        for column in batch.columns:
            is_coded = pa.types.is_dictionary(column.type)
            size += (column.dictionary_decode() if is_coded else column).nbytes
        require(size <= MAX_BYTES, TOO_LARGE)
