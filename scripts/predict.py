"""Predict new rows with a saved run, and write them out with a prediction and an interval."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import new_rows
from rowfit import runs
from rowfit.errors import require
from rowfit.model import intervals, unfamiliar
from rowfit.model.model import Model
from rowfit.report.terminal import say
from rowfit.support import cli, files
from rowfit.support.stats import rmse
from rowfit.support.text import listed, number
from rowfit.table import Table
from rowfit.table.writing import write_csv


@dataclass(frozen=True)
class Settings(new_rows.Settings):
    data: Path  # new rows, with the columns that training used
    output: Path  # a CSV file: the same rows, then prediction, lower, upper and caution
    run: Path | None = None  # a run's folder; None takes the newest that suits the columns
    coverage: float = 0.9  # how often the interval should hold the true value


def predict(settings: Settings) -> dict[str, np.ndarray]:
    """Returns the four new columns."""
    intervals.check_coverage(settings.coverage)
    if files.is_standard_output(settings.output):  # Then the rows must be all that goes there.
        sys.stdout = sys.stderr
    run = new_rows.find_run(settings.data, settings.run, settings)
    check_output(settings, run)
    sheet, table = new_rows.read(settings.data, run, settings)
    model = runs.load(run.folder)
    result, found = model.predict_table(table, settings.coverage, progress=True)
    result["caution"] = unfamiliar.cautions(found, len(table))

    columns = dict(sheet.cells.items())
    for name, column in result.items():
        columns[files.free_name(name, columns)] = column
    with files.whole(settings.output) as scratch:
        write_csv(scratch, columns)
    added = ", ".join(list(columns)[-len(result) :])
    print(f"Wrote {len(table):,} row(s) to {settings.output}, adding {added}.")
    say(unfamiliar.summary(found) if found else "No row is unlike training's.")
    comment(model, table, result, settings.coverage)
    return result


def check_output(settings: Settings, run: runs.Run) -> None:
    is_plain = settings.output.suffix.lower() not in (".xlsx", ".xls", ".gz", ".zip", ".parquet")
    require(is_plain, "--output is written as plain CSV, so name it .csv.")
    tables = settings.data, run.config.get("data"), run.config.get("test_data")
    files.protect(settings.output, *tables, *run.folder.rglob("*"))


def comment(model: Model, table: Table, result: dict[str, np.ndarray], coverage: float) -> None:
    if not model.intervals.supports(coverage):
        print("There were too few held-out rows for this coverage, so it assumes normal errors.")
    if (actual := table.values.get(model.encoder.target)) is None:
        return
    if (known := ~np.isnan(actual)).any():
        error = number(rmse((result["prediction"] - actual)[known]), 5)
        covered = ((result["lower"] <= actual) & (actual <= result["upper"]))[known].mean()
        print(f"On the {known.sum():,} row(s) with a target: RMSE {error}, coverage {covered:.1%}.")
    if not known.all():
        where = f"{table.line_word} {listed(table.lines[~known], 5)}"
        say(
            f"{(~known).sum():,} row(s) could not be scored, as their target is blank, unreadable "
            f'or a code for "missing" ({where}).'
        )


if __name__ == "__main__":
    cli.run(predict, Settings, __doc__)
