"""From a file to text, refusing what is too large or is no table."""

import gzip
import io
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

from rowfit.errors import InputError

MAX_BYTES = 2_000_000_000
HEAD_CHARACTERS, HEAD_LINES = 1 << 20, 200  # The layout is decided from this much of the file.
TOO_LARGE = f"is over the limit of {MAX_BYTES / 1e9:g} GB (after decompression)."
NOT_AN_ENCODING = (
    "is not text in the {} encoding. If it is a text table, name its encoding, as in --encoding "
    "cp1252 (Western), gbk (Chinese), cp949 (Korean) or utf-16, or save it again as CSV UTF-8."
)
NOT_A_TABLE = "is {}, not a table. Save its rows as CSV or .xlsx."
BINARY = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"PAR1\x15", b"SQLite format", b"\x93NUMPY")
JSON = r"""\s*(\{\s*["'}]|\[\s*[\[{\n]|\[["\d-][^\]\n]*(\]\s*\Z|\]\n\[|\Z))"""
MARKUP = r"(?is)\s*<(\?xml|!doctype|html|[a-z!].*</)"


def read_text(path: Path, encoding: str) -> Generator[str, None, None]:
    """The file in pieces of whole lines, with every kind of line end made a newline."""
    with path.open("rb") as file:
        start = file.peek(16)[:16]
        if start.startswith(b"PK\x03\x04"):
            raise InputError("is a zip archive. Unpack it, or name it .xlsx if it is a workbook.")
        if start.startswith(BINARY):
            raise InputError(NOT_A_TABLE.format("a binary file"))
        stream: Any = file
        if start.startswith(b"\x1f\x8b"):
            _check_gzip_size(path)
            stream = gzip.GzipFile(fileobj=file)
        try:
            text = io.TextIOWrapper(stream, encoding)
        except LookupError:
            raise InputError(f"can't be read: {encoding!r} is not a known --encoding.") from None
        head = text.read(HEAD_CHARACTERS) + text.readline(64 * HEAD_CHARACTERS)
        head = head.removeprefix("\ufeff")
        if head.count("\0") > len(head) / 4:  # UTF-16 without a BOM is also valid UTF-8.
            raise InputError(NOT_AN_ENCODING.format(encoding))
        _refuse_other_formats(head[:4096])
        yield head
        while piece := text.read(4 * HEAD_CHARACTERS):
            if stream is not file and stream.tell() > MAX_BYTES:
                raise InputError(TOO_LARGE)
            yield piece + text.readline(64 * HEAD_CHARACTERS)


def _check_gzip_size(path: Path) -> None:
    """A .gz ends with its unpacked size modulo 4 GiB, which can prove it large but never small."""
    most = 1032 * path.stat().st_size  # Deflate packs no tighter, so a larger figure is damage.
    if most > MAX_BYTES:
        with path.open("rb") as file:
            file.seek(-4, io.SEEK_END)
            if MAX_BYTES < int.from_bytes(file.read(), "little") <= most:
                raise InputError(f"{TOO_LARGE} If it should be smaller, the .gz is incomplete.")


def _refuse_other_formats(start: str) -> None:
    if re.match(JSON, start):
        raise InputError(NOT_A_TABLE.format("JSON"))
    if re.match(MARKUP, start):
        raise InputError(NOT_A_TABLE.format("HTML or XML"))
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > max(2, len(start) / 50):
        raise InputError(NOT_A_TABLE.format("a binary file"))
