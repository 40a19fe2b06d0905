"""Predict new rows with a saved run, and write them out with a prediction and an interval."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from rowfit import command, intervals, outputs, runs
from rowfit.cells import Reading
from rowfit.encoding import Values
from rowfit.errors import require
from rowfit.least_squares import rmse
from rowfit.model import Model
from rowfit.reading import read_table
from rowfit.tables import number


@dataclass(frozen=True)
class Settings:
    data: Path  # new rows, with the columns that training used
    output: Path  # a CSV file: the same rows, then prediction, lower and upper
    run: Path | None = None  # a run's folder; None takes the newest that suits the columns
    coverage: float = 0.9  # how often the interval should hold the true value
    encoding: str = "utf-8"  # of the file, such as cp1252, gbk, cp949 or utf-16
    decimal: str | None = None  # the decimal mark, . or , where the file leaves it open
    date_format: str | None = None  # such as %d/%m/%Y, where the file leaves it open
    out: Path = Path("out")  # where to look for runs


def predict(settings: Settings) -> dict[str, np.ndarray]:
    """Returns the three new columns."""
    intervals.check_coverage(settings.coverage)
    flags = Reading(settings.decimal, settings.date_format)
    run = settings.run or runs.newest_for(settings.out, settings.data, settings.encoding)
    encoding = runs.encoding_of(run)
    introduce(run)
    check_output(settings, run)

    table = read_table(settings.data, settings.encoding, names=encoding.expected_names)
    values, notes = encoding.read(table.cells, flags, table.separator)
    if encoding.positions and table.has_header:
        notes.append("The model was trained without a header, so columns are matched by position.")
    for note in table.notes + notes:
        print(note)
    x, outside = encoding.encode(values)
    model = Model.load(run)
    result = model.predict_with_interval(x, settings.coverage, progress=True)

    columns = dict(table.cells.items())
    for name, column in result.items():
        columns[outputs.free_name(name, columns)] = column
    with outputs.whole(settings.output) as scratch:
        outputs.write_csv(scratch, columns)
    print(f"Wrote {len(x):,} row(s) to {settings.output}, adding {', '.join(list(columns)[-3:])}.")
    print(f"{outside.sum():,} row(s) lie outside what training saw, in a number or a category.")
    comment(model, values, result, settings.coverage)
    return result


def introduce(run: Path) -> None:
    metrics = outputs.read_json(run / "metrics.json")
    score = "validation_rmse" if "validation_rmse" in metrics else "leave_one_out_rmse"
    print(f"Run {run} predicts {metrics['target']}.")
    print(f"It learned from {metrics['table']}, with a held-out RMSE of {number(metrics[score])}.")


def check_output(settings: Settings, run: Path) -> None:
    is_plain = settings.output.suffix.lower() not in (".xlsx", ".xls", ".gz")
    require(is_plain, "--output is written as plain CSV, so name it .csv.")
    config = outputs.read_json(run / "config.json")
    inputs = settings.data, config["data"], config.get("test_data"), *run.rglob("*")
    outputs.protect(settings.output, *inputs)


def comment(model: Model, values: Values, result: dict[str, np.ndarray], coverage: float) -> None:
    encoding = model.encoding
    numbers = [values[name] for name in encoding.inputs if encoding.kinds[name] != "category"]
    if blanks := sum(np.isnan(column).sum() for column in numbers):
        print(f"{blanks:,} blank cell(s) were filled with the usual value from training.")
    if not intervals.supports(model.scores, coverage):
        print(f"With only {len(model.scores)} held-out rows, the interval assumes normal errors.")
    actual = values.get(encoding.target, np.empty(0))
    if (known := ~np.isnan(actual)).any():
        error = number(rmse((result["prediction"] - actual)[known]), 5)
        covered = ((result["lower"] <= actual) & (actual <= result["upper"]))[known].mean()
        print(f"On the {known.sum():,} row(s) with a target: RMSE {error}, coverage {covered:.1%}.")


if __name__ == "__main__":
    command.run(predict, Settings, __doc__)
