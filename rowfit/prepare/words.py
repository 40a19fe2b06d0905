"""What a text's words say about the target: ridge regression on their TF-IDF weights.

Words are hashed, so a model holds none of them.
"""

import base64
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from rowfit.prepare.scaling import Scale, fit_target_scale
from rowfit.support.lazy import sparse
from rowfit.support.stats import rank_correlation

# Thai, Lao, Myanmar, Khmer, Japanese and Chinese have no spaces, so each letter counts as a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
MARKS = "\u0300-\u036f\u0900-\u0dff"  # Vowel signs are part of a word, though Python's \w says no.
WORD = re.compile(rf"[{UNSPACED}]|(?:(?![{UNSPACED}])[^\W_]|[{MARKS}]|(?<=\d)[.,](?=\d))+")
MOST_LETTERS, MOST_TERMS = 5000, 30_000  # of one text, and in the vocabulary
RIDGE, ITERATIONS, FOLDS = 1.0, 30, 5


@dataclass(frozen=True)
class Words:
    # For each known word or pair of words: its hash, its rarity (IDF) and its weight
    terms: str  # three arrays of 32 bits, in base 64
    scale: Scale  # from the sum of weights to the target's units

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        hashes, rarity, weights = np.frombuffer(base64.b64decode(self.terms), "<u4").reshape(3, -1)
        return hashes, rarity.view("<f4"), weights.view("<f4")

    @staticmethod
    def fit(texts: np.ndarray, target: np.ndarray) -> Words:
        hashes, rarity = _vocabulary(pd.unique(texts))
        # The sum has no intercept, so the targets are centred on the rows that have a text.
        worded = target[texts != ""]
        scale = fit_target_scale(worded if len(np.unique(worded)) > 1 else target, log=True, unit=0)
        matrix, rows = _tf_idf(texts, hashes, rarity)
        every_row = np.ones((len(target), 1), bool)
        weights = _ridge(matrix, rows, scale.apply(target), every_row)[:, 0]
        arrays = hashes.astype("<u4"), rarity, weights.astype("<f4")
        packed = b"".join(array.tobytes() for array in arrays)
        return Words(base64.b64encode(packed).decode(), scale)

    def predict(self, texts: np.ndarray) -> np.ndarray:
        """NaN for a text with no known word."""
        hashes, rarity, weights = self.arrays
        matrix, rows = _tf_idf(texts, hashes, rarity)
        return self.scale.undo(_sums(matrix, weights[:, None].astype(float)))[rows, 0]

    def held_out(
        self, texts: np.ndarray, target: np.ndarray, blocks: np.ndarray, learned: np.ndarray
    ) -> np.ndarray:
        """[rows, members]: each from that member's `learned` rows, and never from its own fold."""
        matrix, rows = _tf_idf(texts, *self.arrays[:2])
        fold = blocks % FOLDS
        bent = self.scale.apply(target)
        # For each member: all of its rows, then those outside each fold. Many of these are equal.
        masks = [own & (fold != k) for own in learned.T for k in range(-1, FOLDS)]
        distinct = {mask.tobytes(): mask for mask in masks}
        fits = np.array([list(distinct).index(mask.tobytes()) for mask in masks])
        sums = _sums(matrix, _ridge(matrix, rows, bent, np.column_stack(list(distinct.values()))))
        used = fits[(FOLDS + 1) * np.arange(learned.shape[1]) + learned * (1 + fold[:, None])]
        return self.scale.undo(sums[rows[:, None], used])


def _sums(matrix: Any, weights: np.ndarray) -> np.ndarray:
    """[texts, fits]. One with no known word gets NaN, in training as in a new row."""
    return np.where(np.diff(matrix.indptr)[:, None] > 0, matrix @ weights, np.nan)


def telling(texts: np.ndarray, target: np.ndarray) -> float:
    """How surely the words of some texts predict other texts' targets, in standard errors."""
    codes, distinct = pd.factorize(texts)
    unseen = codes % 3 == 0
    if len(distinct) < 10 or np.ptp(target[~unseen]) == 0:
        return 0.0
    words = Words.fit(texts[~unseen], target[~unseen])
    guesses = words.predict(distinct[::3])
    actual = pd.Series(target[unseen]).groupby(codes[unseen]).mean().to_numpy()
    known = ~np.isnan(guesses)
    if known.sum() < 5 or np.ptp(guesses[known]) < 1e-6 * target.std() or not np.ptp(actual[known]):
        return 0.0
    return float(rank_correlation(guesses[known], actual[known]) * known.sum() ** 0.5)


def _vocabulary(distinct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted hashes of the commonest terms, and their rarities."""
    hashes, counts = np.unique(_all_terms(distinct)[0], return_counts=True)
    shared = (counts > 1).sum()  # A term of one text only says nothing about any other.
    commonest = np.argsort(-counts, kind="stable")[: min(MOST_TERMS, shared)]
    kept = np.sort(commonest)
    rarity = 1 + np.log(len(distinct) / counts[kept])
    return hashes[kept], rarity.astype("<f4")


@lru_cache(maxsize=50_000)
def _terms(text: str) -> tuple[int, ...]:
    words = WORD.findall(text[:MOST_LETTERS].casefold())
    terms = chain(words, map(" ".join, pairwise(words)))
    return tuple({zlib.crc32(term.encode(errors="replace")) for term in terms})


def _all_terms(texts: Sequence[str] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every text's hashes in a row, and which text each is from."""
    each = [_terms(text) for text in texts]
    owners = np.repeat(np.arange(len(each)), [len(terms) for terms in each])
    return np.fromiter(chain.from_iterable(each), np.uint32, len(owners)), owners


def _tf_idf(texts: np.ndarray, hashes: np.ndarray, rarity: np.ndarray) -> tuple[Any, np.ndarray]:
    """A sparse row of length 1 for each distinct text, and each text's row."""
    rows, distinct = pd.factorize(texts)
    found, owners = _all_terms(distinct)
    known = np.isin(found, hashes)
    places = hashes.searchsorted(found[known])
    owners = owners[known]
    values = rarity[places].astype(float)
    values /= np.sqrt(np.bincount(owners, values**2, len(distinct)))[owners]
    return sparse.csr_array((values, (owners, places)), (len(distinct), len(hashes))), rows


def _ridge(matrix: Any, rows: np.ndarray, target: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Weights [terms, fits], with a fit on each column of `masks`: conjugate gradients on all."""
    texts = matrix.shape[0]
    turned = matrix.T.tocsr()
    counts = np.column_stack([np.bincount(rows, mask, texts) for mask in masks.T])
    sums = np.column_stack([np.bincount(rows, mask * target, texts) for mask in masks.T])
    diagonal = turned.power(2) @ counts + RIDGE  # Dividing by it evens out common and rare terms.
    left = turned @ sums
    weights = np.zeros_like(left)
    direction = left / diagonal
    size = (left**2 / diagonal).sum(0)
    for _ in range(ITERATIONS):
        image = turned @ (counts * (matrix @ direction)) + RIDGE * direction
        step = size / ((direction * image).sum(axis=0) + 1e-300)
        weights += step * direction
        left -= step * image
        before = size
        size = (left**2 / diagonal).sum(axis=0)
        direction = left / diagonal + size / (before + 1e-300) * direction
    return weights
