"""A finished model: the one path from raw rows to predictions with intervals."""

import os
import reprlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rowfit.errors import Caution, InputError, require
from rowfit.model import unfamiliar
from rowfit.model.aim import RMSE, Aim
from rowfit.model.blend import Blend
from rowfit.model.forecast import Estimate, Forecast
from rowfit.model.inputs import Drift, Preprocessor
from rowfit.model.intervals import Intervals, check_coverage, covariates
from rowfit.model.neighbours import StoredRows
from rowfit.model.spread import Spread
from rowfit.model.unfamiliar import Unfamiliar, Widening
from rowfit.prepare.encoder import Encoder
from rowfit.support.host import in_chunks
from rowfit.table import Reading, Source, Table, Unread, open_sheet
from rowfit.table.layout import frames

COVERAGE = 0.9
ROUNDING = 1e-12  # Even an exact fit is off by so much.
Columns = dict[str, np.ndarray]  # prediction, lower and upper


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PointModel:
    """It gives one number a row. Its held-out errors then give a Model its intervals."""

    encoder: Encoder  # cells -> the raw matrix
    preprocessor: Preprocessor  # the raw matrix -> inputs
    blend: Blend  # inputs -> each member's prediction
    limits: list[float | None]  # the lowest and highest prediction or bound
    # For each limit: whether the targets merely happened not to cross it
    guessed: list[bool] = field(default_factory=lambda: [False, False])
    drift: Drift | None = None
    aim: Aim = RMSE

    @property
    def measure(self) -> str:
        """The name of its score."""
        return f"weighted {self.aim.name}" if self.encoder.weight else self.aim.name

    def by_member(
        self, raw: np.ndarray, shown: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predictions [members, rows], and the rows' covariates. `shown` can hide neighbours."""
        x = self.encoder.scale(raw)
        inputs = self.preprocessor(raw, x, shown)
        each = self.blend.predict(inputs)
        if self.drift:
            each = each + self.drift(inputs)
        return each, covariates(x, inputs.near)

    def unlimited(self, raw: np.ndarray) -> np.ndarray:
        return self.by_member(raw)[0].mean(axis=0)

    def limited(self, values: np.ndarray) -> np.ndarray:
        low, high = self.limits
        return values if low is None and high is None else np.clip(values, low, high)

    def __repr__(self) -> str:
        return f"<rowfit model of {self.encoder.target}, from {len(self.encoder.columns)} columns>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(PointModel):
    intervals: Intervals
    widening: Widening
    background: np.ndarray  # made-up raw rows, against which a prediction is explained
    stored: StoredRows | None = None  # if it has neighbours
    forecast: Forecast | None = None  # if it follows series
    spreads: dict[str, Spread] = field(default_factory=dict)  # of training's columns

    def predict(
        self, rows: Any, coverage: float = COVERAGE, cautions: bool = False
    ) -> pd.DataFrame:
        """The columns prediction, lower and upper, with a DataFrame's own index.

        `rows` is a DataFrame, a file's path, a dict of one row or of columns, or a list of dicts.
        Cells that are blank, new or out of range give a warning; `cautions` adds a column of them.
        """
        table, index = self.read(rows)
        columns, found = self.predict_table(table, coverage)
        if found:
            warnings.warn(unfamiliar.summary(found), Caution, stacklevel=2)
        if cautions:
            columns["caution"] = unfamiliar.cautions(found, len(table))
        return pd.DataFrame(columns, index=index)

    def read(self, rows: Any) -> tuple[Table, pd.Index | None]:
        """What `predict` takes, read as training read its own rows. And a frame's index."""
        source = _as_source(rows)
        sheet = open_sheet(source, names=self.encoder.expected_names)
        # A frame's 0, 1, 2 go by position, but if they come shuffled, they are still names.
        sheet = sheet.in_order_of(self.encoder.positions or [])
        table = self.encoder.read(sheet, Reading(), with_target=False)
        for note in table.notes:
            if isinstance(note, Unread):
                warnings.warn(note, stacklevel=3)
        return table, getattr(source, "index", None)

    def predict_table(
        self, table: Table, coverage: float = COVERAGE, progress: bool = False
    ) -> tuple[Columns, list[Unfamiliar]]:
        """The three columns, and the cells that are unlike training's."""
        check_coverage(coverage)
        raw = self.encoder.transform(table)
        return self.finish(table, raw, self.estimate(raw, coverage, progress), coverage)

    def estimate(
        self, raw: np.ndarray, coverage: float = COVERAGE, progress: bool = False
    ) -> Estimate:
        def of_chunk(rows: slice) -> np.ndarray:
            each, known = self.by_member(raw[rows])
            return self.with_offsets(each.mean(axis=0), known, coverage)

        return Estimate(*in_chunks(of_chunk, len(raw), progress).reshape(-1, 4).T)

    def with_offsets(
        self, prediction: np.ndarray, covariates: np.ndarray, coverage: float = COVERAGE
    ) -> np.ndarray:
        """[rows, the fields of an Estimate], for rows whose predictions are known already."""
        offsets = self.intervals.offsets(covariates, self.limited(prediction), coverage)
        return np.column_stack([prediction, *offsets])

    def finish(
        self, table: Table, raw: np.ndarray, estimate: Estimate, coverage: float = COVERAGE
    ) -> tuple[Columns, list[Unfamiliar]]:
        """Add any history, then widen and limit. Every prediction and every score ends here."""
        found = unfamiliar.find(self.encoder, table)
        followed = np.zeros(len(table), bool)
        if self.forecast:
            estimate, followed = self.forecast.follow(table, estimate, coverage)
        excess = self.widening.excess(self.encoder, table, raw, found, followed)
        further = self.widening.half_width(excess, estimate.size, coverage)
        unlimited = estimate.prediction
        prediction = self.limited(unlimited)
        below = np.hypot(estimate.below, further) + ROUNDING * np.abs(prediction)
        above = np.hypot(estimate.above, further) + ROUNDING * np.abs(prediction)

        # A trend may well cross a guessed limit, so there the interval spans both outcomes.
        falls = (unlimited < prediction) & self.guessed[0]
        rises = (unlimited > prediction) & self.guessed[1]
        lower = np.where(falls, unlimited - below, self.limited(prediction - below))
        upper = np.where(rises, unlimited + above, self.limited(prediction + above))
        if (falls | rises).any():
            found.append(Unfamiliar(self.encoder.target, "held at its limit", falls | rises))
        if self.widening.horizon:
            found += self.widening.horizon.new_seasons(table)
        cautions = [cells for cells in found if not cells.is_usual]
        return {"prediction": prediction, "lower": lower, "upper": upper}, cautions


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
