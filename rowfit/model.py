"""A finished model: the one path from raw rows to predictions with intervals."""

import os
import reprlib
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from rowfit.errors import InputError, require
from rowfit.learn.inputs import Preprocessor
from rowfit.learn.intervals import Intervals, check_coverage
from rowfit.learn.predictors import Blend
from rowfit.prepare.encoder import Encoder
from rowfit.table import Reading, Source, Table, Unread, open_sheet

CHUNK = 4096  # rows at a time


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder  # cells -> the scaled matrix
    preprocessor: Preprocessor  # the scaled matrix -> inputs
    blend: Blend  # inputs -> each member's prediction
    intervals: Intervals

    def predict(self, rows: Any, coverage: float = 0.9) -> pd.DataFrame:
        """The columns prediction, lower and upper, with a DataFrame's own index.

        `rows` is a DataFrame, a file's path, a dict of one row or of columns, or a list of dicts.
        """
        source = _as_source(rows)
        sheet = open_sheet(source, names=self.encoder.expected_names)
        table = self.encoder.read(sheet, Reading(), with_target=False)
        for note in table.notes:
            if isinstance(note, Unread):
                warnings.warn(note, stacklevel=2)
        return pd.DataFrame(
            self.predict_table(table, coverage), index=getattr(source, "index", None)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """TensorFlow's graphs can't be pickled, so a model travels as the files of a run."""
        from rowfit.runs import storage

        return storage.from_files, (storage.as_files(self),)

    def __repr__(self) -> str:
        return f"<rowfit model of {self.encoder.target}, from {len(self.encoder.columns)} columns>"

    def predict_table(
        self, table: Table, coverage: float, progress: bool = False
    ) -> dict[str, np.ndarray]:
        check_coverage(coverage)
        x = self.encoder.transform(table)

        def both(rows: slice) -> np.ndarray:
            centre = self.by_member(x[rows]).mean(axis=0)
            return np.column_stack([centre, self.intervals.half_widths(x[rows], centre, coverage)])

        centre, half = in_chunks(both, len(x), progress).reshape(-1, 2).T
        return {"prediction": centre, "lower": centre - half, "upper": centre + half}

    def predict_scaled(self, x: np.ndarray) -> np.ndarray:
        return in_chunks(lambda rows: self.by_member(x[rows]).mean(axis=0), len(x))

    def by_member(self, x: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """[members, rows], from the scaled matrix. `shown` can hide some of the neighbours."""
        return self.blend.predict(self.preprocessor(x, self.encoder.unscale(x), shown))


def _as_source(rows: Any) -> Source:
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, str | os.PathLike):
        return Path(rows)
    if isinstance(rows, Mapping) and any(map(pd.api.types.is_list_like, rows.values())):
        try:
            return pd.DataFrame(dict(rows))
        except ValueError as error:
            raise InputError(f"These columns don't make a table: {error}") from None
    rows = [rows] if isinstance(rows, Mapping) else rows
    require(
        isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows),
        f"predict takes a DataFrame, a path, a dict or a list of dicts, not {reprlib.repr(rows)}.",
    )
    return pd.DataFrame([dict(row) for row in rows])


def in_chunks(
    function: Callable[[slice], np.ndarray], rows: int, progress: bool = False
) -> np.ndarray:
    """Join `function`'s results for each chunk of rows, using all cores."""
    chunks = [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]
    if len(chunks) <= 1:
        return function(chunks[0]) if chunks else np.empty(0)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        results = pool.map(function, chunks)
        if progress:  # on a terminal, once it has taken a second
            results = tqdm(results, total=len(chunks), delay=1, leave=False, disable=None)
        return np.concatenate(list(results))
