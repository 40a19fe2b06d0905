"""From bytes to text, refusing what is no table."""

import io
import re
from collections.abc import Iterator
from typing import IO

from rowfit.errors import InputError

HEAD_CHARACTERS, HEAD_LINES = 1 << 20, 200  # The layout is decided from this much of the file.
NOT_AN_ENCODING = (
    "is not text in the {} encoding. If it is a text table, name its encoding, as in --encoding "
    "cp1252 (Western), gbk (Chinese), cp949 (Korean) or utf-16, or save it again as CSV UTF-8."
)
NOT_A_TABLE = "is {}, not a table. Save its rows as CSV, .xlsx or Parquet."
JSON = r"""\s*(\{\s*["'}]|\[\s*[\[{\n]|\[["\d-][^\]\n]*(\]\s*\Z|\]\n\[|\Z))"""
MARKUP = r"(?is)\s*<(\?xml|!doctype|html|[a-z!].*</)"


def read_text(file: IO[bytes], encoding: str) -> Iterator[str]:
    """The file in pieces of whole lines, with every kind of line end made a newline."""
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise InputError(f"can't be read: {encoding!r} is not a known --encoding.") from None
    head = text.read(HEAD_CHARACTERS) + text.readline(64 * HEAD_CHARACTERS)
    head = head.removeprefix("\ufeff")
    if head.count("\0") > len(head) / 4:  # UTF-16 without a BOM is also valid UTF-8.
        raise InputError(NOT_AN_ENCODING.format(encoding))
    _refuse_other_formats(head[:4096])
    yield head
    while piece := text.read(4 * HEAD_CHARACTERS):
        yield piece + text.readline(64 * HEAD_CHARACTERS)


def _refuse_other_formats(start: str) -> None:
    if re.match(JSON, start):
        raise InputError(NOT_A_TABLE.format("JSON"))
    if re.match(MARKUP, start):
        raise InputError(NOT_A_TABLE.format("HTML or XML"))
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > max(2, len(start) / 50):
        raise InputError(NOT_A_TABLE.format("a binary file"))
