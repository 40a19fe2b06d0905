"""Category labels, and the one spelling of a cell that everything else starts from."""

import math
import re
import unicodedata
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from rowfit.table.cells.common import distinct

BLANK = re.compile(
    r"|[-–—?.]+|n/?a|n\.a\.?|<na>|nat|null|none|nil|missing|\\n|[-+]?(nan|inf|infinity|∞)"
    r"|#(n/a|name\?|(div/0|value|ref|num|null)!)",
    re.IGNORECASE,
)
LONGEST_VALUE = 100  # characters, in a number or a date
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), "True")
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), "False")


def truth_of(label: str) -> str:
    """The label True or False for any usual spelling of those, and otherwise an empty one."""
    return TRUTHS.get(label.lower(), "")


def to_labels(column: pd.Series) -> pd.Series:
    """Category names, spelled the same whether a file or a frame supplied them."""
    codes, cells = distinct(column)
    labels = np.array([label_of(cell) for cell in cells], dtype=object)[codes]
    return pd.Series(labels, column.index, object, column.name, copy=False)


def label_of(cell: Any) -> str:
    if isinstance(cell, str) and cell.isascii() and cell.isalnum() and cell[-1] not in "eE":
        return cell  # It is tidy already, and neither true nor false.
    if isinstance(cell, float | np.floating) and math.isfinite(cell) and cell == int(cell):
        return str(int(cell))
    text = clean(str(cell))
    if isinstance(cell, date):
        return text.removesuffix(" 00:00:00")
    if text.lower() in ("true", "false"):
        return text.capitalize()
    return text.partition(".")[0] if re.fullmatch(r"-?\d+\.0+", text) else text


def clean(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def parsable(text: str) -> str:
    """All that a pattern for numbers or dates may see, so that a long cell can't make one slow."""
    text = clean(text)
    return text if len(text) <= LONGEST_VALUE else ""


def is_blank(cell: Any) -> bool:
    return bool(BLANK.fullmatch(label_of(cell)))
