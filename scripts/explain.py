"""Explain one row's prediction: what each column adds, and the training rows most like it."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import new_rows
from rowfit import runs
from rowfit.errors import require
from rowfit.explain import shapley
from rowfit.model import unfamiliar
from rowfit.model.model import COVERAGE, Model
from rowfit.report import figures, plots
from rowfit.report.terminal import print_table, say
from rowfit.support import cli, files
from rowfit.support.text import number, signed
from rowfit.table import Table

COMPARED_ROWS = 5


@dataclass(frozen=True)
class Settings(new_rows.Settings):
    data: Path  # new rows, with the columns that training used
    row: int = 1  # which to explain; the first under the header is 1
    run: Path | None = None  # a run's folder; None takes the one that predict.py would
    columns: int = 12  # show this many, and the rest as one


def explain(settings: Settings) -> pd.Series:
    """Returns the baseline and each column's contribution."""
    require(settings.columns > 0, "--columns must be 1 or more.")
    run = new_rows.find_run(settings.data, settings.run, settings)
    sheet, table = new_rows.read(settings.data, run, settings)
    require(0 < settings.row <= len(table), f"--row is from 1 to {len(table):,} for this file.")
    files.protect(picture := settings.out / "explanation.png", settings.data)
    model = runs.load(run.folder)
    table = table.take(slice(settings.row - 1, settings.row))
    result, found = model.predict_table(table, COVERAGE)
    explained = shapley.explain(model, table).iloc[0]

    prediction, lower, upper = (number(values[0]) for values in result.values())
    title = f"Row {settings.row} ({table.line_word} {table.lines[0]}) of {settings.data.name}"
    print(f"\n{title}: {run.target} is predicted as {prediction}.")
    print(f"Its {COVERAGE:.0%} interval is {lower} to {upper}.")
    if found:
        say(f"Trust it less, as it is unlike training's: {unfamiliar.cautions(found, 1)[0]}.")

    typed = sheet.cells.iloc[[settings.row - 1]].astype(object).iloc[0].fillna("").astype(str)
    cells = {ours: typed[theirs] for ours, theirs in model.encoder.match(list(typed.index)).items()}
    baseline = explained.iloc[0]
    steps = largest(explained.iloc[1:], cells, settings.columns)
    rows = [[label, signed(share)] for label, share in steps]
    print_table(
        ["", run.target],
        [["baseline, for a usual row", baseline], *rows, ["prediction", prediction]],
        most=len(rows) + 2,
    )
    print_comparable(model, table, run.table)
    plots.save(figures.waterfall(title, run.target, baseline, steps), picture)
    print(f"Wrote {picture}.")
    return explained


def largest(shares: pd.Series, cells: dict[str, str], most: int) -> list[tuple[str, float]]:
    """The largest contributions, each labelled with its cell as typed, and then the rest as one."""
    shares = shares.sort_values(key=abs, ascending=False)
    labelled = []
    for name, share in shares.iloc[:most].items():
        cell = f" = {plots.short(cells[name] or 'blank', 30)}" if name in cells else ""
        labelled.append((name + cell, share))
    if len(rest := shares.iloc[most:]):
        labelled.append((f"{len(rest):,} other column(s)", rest.sum()))
    return labelled


def print_comparable(model: Model, row: Table, source: str) -> None:
    """The row, and the stored rows nearest to it, if the model has any."""
    encoder = model.encoder
    stored = model.stored
    lookup = model.preprocessor.neighbours
    if not (stored and lookup):
        return
    raw = encoder.transform(row)
    standardized = replace(model.preprocessor, standardize=True, neighbours=None)
    nearest = lookup.nearest(standardized(raw, encoder.scale(raw)).x[0], COMPARED_ROWS)
    columns = [["this row", *map(str, stored.lines[nearest])], ["", *stored.targets[nearest]]]
    for name, cells in stored.cells.items():
        values = np.append(encoder.shown(name, row, raw), cells[nearest])
        columns.append([encoder.column(name).spell(value, 5) for value in values])
    print(f"The most comparable rows of {source}:")
    print_table([stored.line_word, encoder.target, *stored.cells], list(zip(*columns, strict=True)))


if __name__ == "__main__":
    cli.run(explain, Settings, __doc__)
