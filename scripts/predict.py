"""Predict new rows with a saved run, and write them out with a prediction and an interval."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from rowfit import cli, files, runs
from rowfit.errors import require
from rowfit.explain.printing import say
from rowfit.learn import intervals
from rowfit.learn.least_squares import rmse
from rowfit.model import Model
from rowfit.prepare import unfamiliar
from rowfit.table import Reading, Table, open_sheet
from rowfit.table.writing import write_csv
from rowfit.text import number


@dataclass(frozen=True)
class Settings:
    data: Path  # new rows, with the columns that training used
    output: Path  # a CSV file: the same rows, then prediction, lower, upper and caution
    run: Path | None = None  # a run's folder; None takes the newest that suits the columns
    coverage: float = 0.9  # how often the interval should hold the true value
    missing: tuple[str, ...] = ()  # codes that stand for a blank, besides those of training
    sheet: str | None = None  # of a workbook; None takes the first visible table
    encoding: str = "utf-8"  # of the file, such as cp1252, gbk, cp949 or utf-16
    decimal: str | None = None  # the decimal mark, . or , where the file leaves it open
    date_format: str | None = None  # such as %d/%m/%Y, where the file leaves it open
    out: Path = Path("out")  # where to look for runs


def predict(settings: Settings) -> dict[str, np.ndarray]:
    """Returns the four new columns."""
    intervals.check_coverage(settings.coverage)
    if files.is_standard_output(settings.output):  # Then the rows must be all that goes there.
        sys.stdout = sys.stderr
    flags = Reading(settings.decimal, settings.date_format, list(settings.missing))
    read = partial(open_sheet, settings.data, settings.encoding, settings.sheet)
    run, notes = settings.run, list[str]()
    if not run:
        run, notes = runs.newest_for(settings.out, lambda names: read(head_only=True, names=names))
    encoder = runs.encoder_of(run)
    introduce(run)
    check_output(settings, run)

    sheet = read(names=encoder.expected_names)
    table = encoder.read(sheet, flags)
    if encoder.positions and sheet.has_header:
        notes.append("The model was trained without a header, so columns are matched by position.")
    for note in notes + table.notes:
        print(note)
    model = runs.load(run)
    result, found = model.predict_table(table, settings.coverage, progress=True)
    result["caution"] = unfamiliar.cautions(found, len(table))

    columns = dict(sheet.cells.items())
    for name, column in result.items():
        columns[files.free_name(name, columns)] = column
    with files.whole(settings.output) as scratch:
        write_csv(scratch, columns)
    added = ", ".join(list(columns)[-len(result) :])
    print(f"Wrote {len(table):,} row(s) to {settings.output}, adding {added}.")
    say(unfamiliar.summary(found) if found else "No cell is blank, new or out of range.")
    comment(model, table, result, settings.coverage)
    return result


def introduce(run: Path) -> None:
    metrics = files.read_json(run / "metrics.json")
    with files.unless_damaged(run / "metrics.json"):
        score = metrics["validation_rmse" if "validation_rmse" in metrics else "leave_one_out_rmse"]
        target, source = (
            metrics["target"],
            f"{metrics['table']}, with a held-out RMSE of {number(score)}",
        )
    print(f"Run {run} predicts {target}.")
    print(f"It learned from {source}.")


def check_output(settings: Settings, run: Path) -> None:
    is_plain = settings.output.suffix.lower() not in (".xlsx", ".xls", ".gz", ".zip", ".parquet")
    require(is_plain, "--output is written as plain CSV, so name it .csv.")
    config = files.read_json(run / "config.json")
    inputs = settings.data, config.get("data"), config.get("test_data"), *run.rglob("*")
    files.protect(settings.output, *inputs)


def comment(model: Model, table: Table, result: dict[str, np.ndarray], coverage: float) -> None:
    if model.intervals and not model.intervals.supports(coverage):
        print("There were too few held-out rows for this coverage, so it assumes normal errors.")
    actual = table.values.get(model.encoder.target, np.empty(0))
    if (known := ~np.isnan(actual)).any():
        error = number(rmse((result["prediction"] - actual)[known]), 5)
        covered = ((result["lower"] <= actual) & (actual <= result["upper"]))[known].mean()
        print(f"On the {known.sum():,} row(s) with a target: RMSE {error}, coverage {covered:.1%}.")


if __name__ == "__main__":
    cli.run(predict, Settings, __doc__)
