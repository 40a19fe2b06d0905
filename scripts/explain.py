"""Explain one row's prediction: what each column adds, and the training rows most like it."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import new_rows
from rowfit import cli, files, runs
from rowfit.errors import require
from rowfit.explain.printing import print_table, say
from rowfit.model import COVERAGE
from rowfit.prepare import unfamiliar
from rowfit.text import number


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
    model, table = runs.load(run.folder), table.take(slice(settings.row - 1, settings.row))
    result, found = model.predict_table(table, COVERAGE)
    explained = model.explain_table(table).iloc[0]
    from rowfit.explain import one_row, plots  # Matplotlib is slow to load, so it waits.

    prediction, lower, upper = (number(values[0]) for values in result.values())
    title = f"Row {settings.row} ({table.line_word} {table.lines[0]}) of {settings.data.name}"
    print(f"\n{title}: {run.target} is predicted as {prediction}.")
    print(f"Its {COVERAGE:.0%} interval is {lower} to {upper}.")
    if found:
        say(f"Trust it less, as it is unlike training's: {unfamiliar.cautions(found, 1)[0]}.")

    typed = sheet.cells.iloc[[settings.row - 1]].astype(object).iloc[0].fillna("").astype(str)
    cells = {ours: typed[theirs] for ours, theirs in model.encoder.match(list(typed.index)).items()}
    baseline, steps = explained.iloc[0], one_row.steps(explained.iloc[1:], cells, settings.columns)
    rows = [[label, one_row.signed(share)] for label, share in steps]
    print_table(
        ["", run.target],
        [["baseline, for a usual row", baseline], *rows, ["prediction", prediction]],
        most=len(rows) + 2,
    )
    if comparable := one_row.comparable(model, model.encoder.transform(table)):
        print(f"The most comparable rows of {run.table}:")
        print_table(*comparable)
    plots.save(one_row.draw(title, run.target, baseline, steps), picture)
    print(f"Wrote {picture}.")
    return explained


if __name__ == "__main__":
    cli.run(explain, Settings, __doc__)
