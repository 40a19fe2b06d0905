"""Opening a scaled table of format 1 or 2. These kept no raw columns, so those are worked out."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv

from rowfit import files, records
from rowfit.errors import InputError, require
from rowfit.prepare import format_1, mixing
from rowfit.prepare.choosing import Choice
from rowfit.prepare.columns import Category, Number, Product, Ratio
from rowfit.prepare.dataset import Dataset, no_slips
from rowfit.prepare.encoder import TAGS, Encoder
from rowfit.prepare.request import Request
from rowfit.prepare.screening import Extreme
from rowfit.prepare.split import PARTS, Split
from rowfit.table import Table, Values

LONGEST_ROW = 1 << 24  # bytes


def load(path: Path, record: dict[str, Any], request: Request, mismatch: str) -> Dataset:
    if record["format_version"] == 1:
        encoder = format_1.encoder(record["scaling"])
    else:
        encoder = records.unpack(record["scaling"], {}, TAGS)
        require(record.get("csv_sha256") == files.sha256(path), mismatch)
    blocks = np.frombuffer(record["blocks"].encode(), np.uint8).astype(int) - ord("a")
    jumps, lines = np.transpose(record.get("lines", [[0, 2]]))  # where lines don't follow on
    places = np.arange(len(blocks))
    lines = places + (lines - jumps)[jumps.searchsorted(places, "right") - 1]
    try:
        rows = pyarrow.csv.read_csv(  # pandas 2 would round the last digit.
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

    x, values = matrix[:, :-1], {encoder.target: matrix[:, -1]}
    values |= {name: _from_matrix(encoder, x, name) for name in encoder.inputs}
    lost = _from_source(encoder, request, lines) if record["format_version"] == 2 else {}
    word = record.get("line_word", f"{path.name} line")
    table = Table(values | lost, encoder.kinds, encoder.readings, [], lines, word)

    names = [column.name for column in encoder.columns]
    derived: dict[str, Number] = {
        c.name: c for c in encoder.columns if isinstance(c, Ratio | Product)
    }
    choice = Choice(encoder.target, names, names, [], [], derived, {}, encoder.positions)
    choice.grouped_by.extend(name for name in lost if name == request.group_column)
    extremes = records.unpack(record.get("extremes", []), {}, {"Extreme": Extreme})
    slips = no_slips(table, split)
    return Dataset(table, choice, split, encoder, x, request, slips, extremes, lacks_labels=True)


def _from_matrix(encoder: Encoder, x: np.ndarray, name: str) -> np.ndarray:
    if name not in encoder.groups:  # It only went into a ratio.
        return np.ones(len(x))
    if not isinstance(column := encoder.column(name), Category):
        return mixing.numbers(encoder, x, name)
    labels = np.full(len(x), [*column.levels, ""][0], object)
    for j in encoder.groups[name]:
        if (suffix := encoder.features[j].suffix) == " (rare)":
            labels[x[:, j] == 1] = column.levels[-1]
        elif suffix.startswith("="):
            labels[x[:, j] == 1] = suffix[1:].replace("(blank)", "")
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
