"""Opening models and scaled tables of formats 1 and 2. The models predict as they did then.

Those formats kept some rows only as scaled numbers, so this is the one place that unscales any.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv

from rowfit.errors import InputError, require
from rowfit.model.blend import Blend, Line, Predictor, Team
from rowfit.model.inputs import LIMIT, Preprocessor, Standardizer, Trend
from rowfit.model.intervals import half_width, supports
from rowfit.model.model import Model
from rowfit.model.neighbours import SHOWN_COLUMNS, Neighbours, StoredRows, searched
from rowfit.model.unfamiliar import Entities, Widening
from rowfit.prepare import mixing
from rowfit.prepare.choosing import Choice
from rowfit.prepare.columns import Category, Column, Date, Number, Product, Ratio
from rowfit.prepare.dataset import NO_ROWS, Dataset, Rows
from rowfit.prepare.encoder import Encoder, Feature
from rowfit.prepare.request import Request
from rowfit.prepare.scaling import Scale
from rowfit.prepare.split import PARTS, Split
from rowfit.runs import records
from rowfit.support import files, least_squares
from rowfit.table import Reading, Table, Values

ROLES = {"": "value", " (trend)": "value", " (mean target)": "mean", " (blank)": "blank"}
LONGEST_ROW = 1 << 24  # bytes

# Models of format 1


def encoder_1(saved: Mapping[str, Any]) -> Encoder:
    return Encoder(
        saved["target"],
        [_column(**column) for column in saved["columns"]],
        [_feature(**feature) for feature in saved["features"]],
        saved["kinds"],
        {name: Reading(**reading) for name, reading in saved["readings"].items()},
        saved["positions"],
        left_out={},
    )


def _column(name: str, kind: str, parts: list[str], flag_blanks: bool, **levels: Any) -> Column:
    if kind == "category":
        return Category(name, **levels)
    if kind == "date":
        return Date(name, flag_blanks, parts)
    return Ratio(name, flag_blanks, *parts) if kind == "ratio" else Number(name, flag_blanks)


def _feature(part: str, is_flag: bool, scale: dict[str, Any], **others: Any) -> Feature:
    role = ROLES.get(part, "flag" if is_flag else "cycle")
    return Feature(suffix=part, role=role, scale=Scale(**scale), **others)


@dataclass(frozen=True)
class Widths:
    """How large a row's error tends to be, from its features and its prediction."""

    centre: np.ndarray  # each of these four has the features, then the prediction
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    coefficients: np.ndarray

    def __call__(self, covariates: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        both = np.column_stack([covariates[:, : len(self.centre) - 1], prediction])
        inside = np.clip(both, self.low, self.high)
        z = np.clip((inside - self.centre) / self.spread, -3, 3)
        z[:, -1] *= np.sqrt(z.shape[1])
        usual = least_squares.predict(self.coefficients, np.column_stack([z, np.abs(z)]))
        return np.exp(usual) * (1 + (np.abs(both - inside) / self.spread).max(axis=1))


@dataclass(frozen=True)
class SymmetricIntervals:
    """Stands in for `Intervals`."""

    scores: np.ndarray  # sizes of held-out errors, relative to `widths`
    widths: Widths | None

    def offsets(
        self, covariates: np.ndarray, prediction: np.ndarray, coverage: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = self.widths(covariates, prediction) if self.widths else np.ones(len(prediction))
        half = half_width(self.scores, coverage) * sizes
        return half, half, sizes

    def supports(self, coverage: float) -> bool:
        return supports(len(self.scores), coverage)


def model_1(record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    def part(name: str, kind: type, **more: Any) -> Any:
        own = {k.split(".")[1]: v for k, v in arrays.items() if k.startswith(f"{name}.")}
        return (
            kind(**{k: v if v.ndim else v.item() for k, v in own.items()}, **more) if own else None
        )

    # The line's coefficients already hold its weight and the shift.
    predictors: list[Predictor] = [Line("least squares", arrays["linear"][None])]
    for share in record["shares"]:
        predictors.append(Team(share["name"], Scale(**share["scale"]), share["uses_neighbours"]))
    blend = Blend(predictors, [1.0, *(share["weight"] for share in record["shares"])])
    preprocessor = Preprocessor(
        part("standardizer", Standardizer),
        record["standardize"],
        part("trend", Trend, limits_lines=False),
        part(
            "neighbours", Neighbours, searched=searched(len(arrays.get("neighbours.targets", ())))
        ),
    )
    intervals: Any = SymmetricIntervals(arrays["scores"], part("widths", Widths))
    encoder = encoder_1(record["encoding"])
    costs_nothing = dict.fromkeys(encoder.groups, 0.0)  # It didn't widen for unfamiliar cells.
    medians = encoder.blank_row() * [feature.role != "blank" for feature in encoder.features]
    return Model(
        encoder=encoder,
        preprocessor=preprocessor,
        blend=blend,
        limits=[None, None],
        intervals=intervals,
        widening=Widening(0.0, 0.0, costs_nothing, {}, 0.0, dict.fromkeys(encoder.groups, 1.0)),
        background=medians[None],
    )


# Models of format 2


def model_2(record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    def widening(worth: dict[str, float], twins: Entities | None, **others: Any) -> Widening:
        return Widening(if_unknown=worth, entities=twins, **others)

    model = records.unpack(record, arrays, records.TAGS | {"Widening": widening, "Twins": Entities})
    background = _unscaled(model.encoder, model.background)
    return replace(model, background=background, stored=model.stored and _with_cells(model))


def _with_cells(model: Any) -> StoredRows:
    """The stored rows' cells, for the columns that the neighbours' points hold whole."""
    encoder = model.encoder
    lookup = model.preprocessor.neighbours
    standardizer = model.preprocessor.standardizer
    x = np.zeros((len(lookup.points), len(encoder.features)))
    for j, z in zip(lookup.columns, (lookup.points / lookup.weights).T.astype(float), strict=True):
        if j < x.shape[1]:
            unclipped = z / np.sqrt(np.maximum(1 - (z / LIMIT) ** 2, 1e-12))
            x[:, j] = (unclipped * standardizer.spread[j] + standardizer.centre[j]).round(6)
    raw = _unscaled(encoder, x)
    stored = model.stored
    names = [
        n for n in lookup.leading_columns(encoder) if {*encoder.groups[n]} <= {*lookup.columns}
    ]
    cells = {}
    for name in names[:SHOWN_COLUMNS]:
        column = encoder.column(name)
        cells[name] = _cells(encoder, raw, name)
        if isinstance(column, Category):
            cells[name] = np.minimum(column.codes(cells), column.flagged).astype(float)
    return replace(stored, cells=cells)


def _unscaled(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    return np.column_stack([f.scale.undo(x[:, j]) for j, f in enumerate(encoder.features)])


# Scaled tables of both


def table(path: Path, record: dict[str, Any], request: Request, mismatch: str) -> Dataset:
    if record["format_version"] == 1:
        encoder = encoder_1(record["scaling"])
    else:
        encoder = records.unpack(record["scaling"], {})
        require(record.get("csv_sha256") == files.sha256(path), mismatch)
    blocks = np.frombuffer(record["blocks"].encode(), np.uint8).astype(int) - ord("a")
    jumps, lines = np.transpose(record.get("lines", [[0, 2]]))  # where lines don't follow on
    places = np.arange(len(blocks))
    lines = places + (lines - jumps)[jumps.searchsorted(places, "right") - 1]
    try:
        rows = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(block_size=LONGEST_ROW),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
        ).to_pandas()
        matrix = rows.iloc[:, :-1].to_numpy(float)
    except ValueError:
        raise InputError(mismatch) from None
    split = Split(pd.Index(PARTS).get_indexer(rows.iloc[:, -1]), blocks)
    fits = matrix.shape == (len(blocks), len(encoder.features) + 1)
    require(fits and np.isfinite(matrix).all() and (split.part >= 0).all(), mismatch)

    raw = _unscaled(encoder, matrix[:, :-1])
    values = {name: _cells(encoder, raw, name) for name in encoder.inputs}
    values[encoder.target] = matrix[:, -1]
    lost = _from_source(encoder, request, lines) if record["format_version"] == 2 else {}
    word = record.get("line_word", f"{path.name} line")
    table = Table(values | lost, encoder.kinds, encoder.readings, [], lines, word)

    names = [column.name for column in encoder.columns]
    derived: dict[str, Number] = {
        c.name: c for c in encoder.columns if isinstance(c, Ratio | Product)
    }
    choice = Choice(encoder.target, names, names, [], [], derived, {}, encoder.positions)
    choice.grouped_by.extend(name for name in lost if name == request.group_column)
    extremes = records.unpack(record.get("extremes", []), {})
    slips = Rows(table, split).take(NO_ROWS)
    is_whole = bool(lost) and not derived  # A ratio's sources may have been clipped or left out.
    return Dataset(
        table, split, choice, encoder, raw, request, slips, extremes, lacks_labels=not is_whole
    )


def _cells(encoder: Encoder, raw: np.ndarray, name: str) -> np.ndarray:
    if name not in encoder.groups:  # It only went into a ratio.
        return np.ones(len(raw))
    if not isinstance(column := encoder.column(name), Category):
        return mixing.known_numbers(encoder, raw, name)
    labels = np.full(len(raw), [*column.levels, ""][0], object)
    for j in encoder.groups[name]:
        if (suffix := encoder.features[j].suffix) == " (rare)":
            labels[raw[:, j] > 0.99] = column.levels[-1]
        elif suffix.startswith("="):
            labels[raw[:, j] > 0.99] = suffix[1:].replace("(blank)", "")
    return labels


def _from_source(encoder: Encoder, request: Request, lines: np.ndarray) -> Values:
    """The times, the groups and the categories, if the source is still there."""
    wanted = {n for n, kind in encoder.kinds.items() if kind == "category"}
    wanted |= set(filter(None, [request.group_column]))
    with suppress(InputError, KeyError):
        sheet = request.open(request.data)
        sheet.cells.drop(columns=set(sheet.cells) - wanted - {request.time_column}, inplace=True)
        table = Table.infer(sheet, request.flags, as_text=wanted)
        rows = pd.Index(table.lines).get_indexer(pd.Index(lines))
        if request.test_data is None and (rows >= 0).all():
            return table.take(rows).values
    return {}
