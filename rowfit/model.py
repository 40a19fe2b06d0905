"""A finished model: the one path from raw rows to predictions with intervals."""

import os
import reprlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from rowfit import files
from rowfit.errors import Caution, InputError, require
from rowfit.host import in_chunks
from rowfit.learn import shapley
from rowfit.learn.inputs import Drift, Inputs, Preprocessor
from rowfit.learn.intervals import Intervals, check_coverage
from rowfit.learn.predictors import Blend
from rowfit.learn.widening import Widening
from rowfit.prepare import entities, mixing, unfamiliar
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.unfamiliar import Unfamiliar
from rowfit.table import Reading, Source, Table, Unread, open_sheet
from rowfit.table.layout import frames

COVERAGE = 0.9
ROUNDING = 1e-12  # Even an exact fit is off by so much.


@dataclass(frozen=True)
class StoredRows:
    """Which rows of the table the neighbours are."""

    lines: np.ndarray
    line_word: str
    targets: np.ndarray


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder  # cells -> the scaled matrix
    preprocessor: Preprocessor  # the scaled matrix -> inputs
    blend: Blend  # inputs -> each member's prediction
    limits: list[float | None]  # the lowest and highest prediction or bound
    intervals: Intervals | None = None  # These two come from `calibration`.
    widening: Widening | None = None
    drift: Drift | None = None
    background: np.ndarray | None = None  # made-up matrix rows, against which `explain` measures
    stored: StoredRows | None = None
    # For each limit: whether the targets merely happened not to cross it
    guessed: list[bool] = field(default_factory=lambda: [False, False])

    def predict(
        self, rows: Any, coverage: float = COVERAGE, cautions: bool = False
    ) -> pd.DataFrame:
        """The columns prediction, lower and upper, with a DataFrame's own index.

        `rows` is a DataFrame, a file's path, a dict of one row or of columns, or a list of dicts.
        Cells that are blank, new or out of range give a warning; `cautions` adds a column of them.
        """
        table, index = self._read(rows)
        columns, found = self.predict_table(table, coverage)
        if found:
            warnings.warn(unfamiliar.summary(found), Caution, stacklevel=2)
        if cautions:
            columns["caution"] = unfamiliar.cautions(found, len(table))
        return pd.DataFrame(columns, index=index)

    def explain(self, rows: Any) -> pd.DataFrame:
        """A baseline, and each column's contribution. A row sums to its prediction."""
        table, index = self._read(rows)
        return self.explain_table(table).set_axis(range(len(table)) if index is None else index)

    def read(self, rows: Any) -> Table:
        """What `predict` takes, read as training read its own rows."""
        return self._read(rows)[0]

    def _read(self, rows: Any) -> tuple[Table, pd.Index | None]:
        source = _as_source(rows)
        sheet = open_sheet(source, names=self.encoder.expected_names)
        # A frame's 0, 1, 2 go by position, but if they come shuffled, they are still names.
        sheet = sheet.in_order_of(self.encoder.positions or [])
        table = self.encoder.read(sheet, Reading(), with_target=False)
        for note in table.notes:
            if isinstance(note, Unread):
                warnings.warn(note, stacklevel=3)
        return table, getattr(source, "index", None)

    def __reduce__(self) -> tuple[Any, ...]:
        """TensorFlow's graphs can't be pickled, so a model travels as the files of a run."""
        from rowfit.runs import storage

        return storage.from_files, (storage.as_files(self),)

    def __repr__(self) -> str:
        return f"<rowfit model of {self.encoder.target}, from {len(self.encoder.columns)} columns>"

    def predict_table(
        self, table: Table, coverage: float, progress: bool = False
    ) -> tuple[dict[str, np.ndarray], list[Unfamiliar]]:
        """The three columns, and the cells that are unlike training's."""
        check_coverage(coverage)
        x = self.encoder.transform(table)
        return self.finish(table, x, self.estimate(x, coverage, progress), coverage)

    def finish(
        self, table: Table, x: np.ndarray, estimate: np.ndarray, coverage: float = COVERAGE
    ) -> tuple[dict[str, np.ndarray], list[Unfamiliar]]:
        """Widen and limit the rows' `estimate`. Every prediction and every score ends here."""
        unlimited, below, above, sizes = estimate
        found = unfamiliar.find(self.encoder, table)
        if wider := self.widening:
            excess = wider.of_cells(found, len(table))
            if wider.horizon:
                excess = np.hypot(excess, wider.horizon.excess(table))
            if twins := wider.twins:
                is_new = twins.are_new(entities.fingerprints(self.encoder, x, twins.columns))
                excess = np.hypot(excess, twins.excess * is_new)
            further = NormalDist().inv_cdf((1 + coverage) / 2) * excess * wider.unit(sizes)
            below, above = np.hypot(below, further), np.hypot(above, further)
        prediction = self.limited(unlimited)
        below, above = (side + ROUNDING * np.abs(prediction) for side in (below, above))

        # A trend may well cross a guessed limit, so there the interval spans both outcomes.
        falls = (unlimited < prediction) & self.guessed[0]
        rises = (unlimited > prediction) & self.guessed[1]
        lower = np.where(falls, unlimited - below, self.limited(prediction - below))
        upper = np.where(rises, unlimited + above, self.limited(prediction + above))
        if (crosses := falls | rises).any():
            found.append(Unfamiliar(self.encoder.target, "held at its limit", crosses))
        cautions = [cells for cells in found if not cells.is_usual]
        return {"prediction": prediction, "lower": lower, "upper": upper}, cautions

    def explain_table(self, table: Table) -> pd.DataFrame:
        usual = self.encoder.typical_row()[None] if self.background is None else self.background
        x, start = self.encoder.transform(table), self._unlimited(usual).mean()
        shares = shapley.contributions(self._unlimited, self.encoder, x, usual)
        # Where a limit cuts the way short, every share shrinks alike.
        baseline, way = self.limited(start), shares.sum(axis=1, keepdims=True)
        shortened = self.limited(start + way) - baseline
        is_cut = (self.limited(start + way) != start + way) | (baseline != start)
        shares *= np.divide(shortened, way, out=np.ones_like(way), where=is_cut & (way != 0))
        names = list(mixing.originals(self.encoder))
        values = np.column_stack([np.full(len(x), baseline), shares])
        return pd.DataFrame(values, columns=[files.free_name("baseline", names), *names])

    def estimate(self, x: np.ndarray, coverage: float, progress: bool = False) -> np.ndarray:
        """[4, rows]: unlimited predictions, how far their bounds lie off, and usual errors."""

        def chunk(rows: slice) -> np.ndarray:
            each, inputs = self.by_member(x[rows])
            return self.with_offsets(each.mean(axis=0), clues(x[rows], inputs.near), coverage).T

        return in_chunks(chunk, len(x), progress).reshape(-1, 4).T

    def with_offsets(
        self, unlimited: np.ndarray, clues: np.ndarray, coverage: float = COVERAGE
    ) -> np.ndarray:
        """The estimate for rows whose predictions are known already."""
        assert self.intervals
        offsets = self.intervals.offsets(clues, self.limited(unlimited), coverage)
        return np.stack([unlimited, *offsets])

    def predict_scaled(self, x: np.ndarray) -> np.ndarray:
        return self.limited(in_chunks(lambda rows: self._unlimited(x[rows]), len(x)))

    def _unlimited(self, x: np.ndarray) -> np.ndarray:
        return self.by_member(x)[0].mean(axis=0)

    def by_member(
        self, x: np.ndarray, shown: np.ndarray | None = None
    ) -> tuple[np.ndarray, Inputs]:
        """[members, rows], from the scaled matrix. `shown` can hide some of the neighbours."""
        inputs = self.preprocessor(x, self.encoder.unscale(x), shown)
        return self.blend.predict(inputs) + (self.drift(inputs) if self.drift else 0), inputs

    def limited(self, values: np.ndarray) -> np.ndarray:
        low, high = self.limits
        return values if low is None and high is None else np.clip(values, low, high)


def clues(x: np.ndarray, near: np.ndarray | None) -> np.ndarray:
    """What may tell how large a row's error is: its features, and what its neighbours say."""
    return x if near is None else np.column_stack([x, near[:, 0]])


def _as_source(rows: Any) -> Source:
    if frames.is_frame(rows):
        return frames.to_pandas(rows)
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
