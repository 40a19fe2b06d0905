"""Cells that list a few tags each, such as "pool, gym". Each common tag gets a flag."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from rowfit.support.stats import evenly

SEPARATORS = ";|,\n/+"  # The first that works is taken. Spaces part words, which stay hashed.
WRAPPING = " \t\r\n[](){}\"'"  # as in ['pool', 'gym']
MOST_TAGS, MOST_CELLS, MOST_LETTERS = 64, 3000, 1000  # The last two are searched.
LEAST_ROWS = 5  # that have a tag
COVERED = 0.9  # of all that the cells list are common tags. Free text has too many words for that.
SAME_LENGTH = 0.8  # of the cells at most. Otherwise it is a code, such as from/to, with an order.
COMBINED = 1.5  # distinct cells for each tag. With fewer, a flag for each cell says as much.


@dataclass(frozen=True)
class Tags:
    separator: str
    names: list[str]  # commonest first

    @staticmethod
    def find(cells: np.ndarray) -> Tags | None:
        rows = pd.Series(evenly(cells, MOST_CELLS)).value_counts().sort_index()
        for separator in SEPARATORS:
            each = [_split(cell[:MOST_LETTERS], separator) for cell in rows.index]
            lengths = np.bincount([len(own) for own in each if own], minlength=2)
            if lengths.max() > SAME_LENGTH * lengths.sum() or not lengths.any():
                continue
            spread = Counter(chain.from_iterable(each))  # over distinct cells
            counts = Counter[str]()
            for own, count in zip(each, rows, strict=True):
                counts.update(dict.fromkeys(own, count))
            common = counts.most_common(MOST_TAGS)
            names = [name for name, count in common if count >= LEAST_ROWS and spread[name] > 1]
            covered = sum(spread[name] for name in names) / spread.total()
            if covered >= COVERED and len(each) >= COMBINED * len(names):
                return Tags(separator, names)
        return None

    def flags(self, cells: np.ndarray) -> np.ndarray:
        """[rows, tags]. NaN for a cell that lists something, but no known tag."""
        rows, distinct = pd.factorize(cells)
        places = {name: place for place, name in enumerate(self.names)}
        flags = np.zeros((len(distinct), len(places)), np.float32)
        for own, cell in zip(flags, distinct, strict=True):
            listed = _split(cell, self.separator)
            own[[places[name] for name in listed if name in places]] = 1
            if listed and not own.any():
                own[:] = np.nan
        return flags[rows]


def _split(cell: str, separator: str) -> list[str]:
    parts = (part.strip(WRAPPING) for part in cell.casefold().split(separator))
    return list(dict.fromkeys(filter(None, parts)))
