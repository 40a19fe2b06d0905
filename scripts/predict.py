"""Predict new rows with a saved run, and write them out with a prediction and an interval."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import new_rows
from rowfit import runs
from rowfit.errors import require
from rowfit.explain import staleness
from rowfit.model import intervals, unfamiliar
from rowfit.model.model import Model
from rowfit.prepare.columns import Category
from rowfit.report.terminal import say
from rowfit.support import cli, files
from rowfit.support.text import listed, number, signed
from rowfit.table import Table
from rowfit.table.writing import write_csv
from rowfit.train.scoring import HeldOut

MOST_SHIFTS = 5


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
    if not model.intervals.supports(settings.coverage):
        print("There were too few held-out rows for this coverage, so it assumes normal errors.")
    if model.encoder.target in table.values:
        comment(model, run, table, result)
    return result


def check_output(settings: Settings, run: runs.Run) -> None:
    is_plain = settings.output.suffix.lower() not in (".xlsx", ".xls", ".gz", ".zip", ".parquet")
    require(is_plain, "--output is written as plain CSV, so name it .csv.")
    tables = settings.data, run.config.get("data"), run.config.get("test_data")
    files.protect(settings.output, *tables, *run.folder.rglob("*"))


def comment(model: Model, run: runs.Run, table: Table, result: dict[str, np.ndarray]) -> None:
    known = ~np.isnan(table.values[model.encoder.target])
    if known.any():
        new = staleness.scored(model, table, result)
        has_weights = model.encoder.weight in table.values
        scores = ", ".join(
            f"{'weighted ' if has_weights else ''}{name} {number(score, 5)}"
            for name, score in {"RMSE": new.rmse, new.aim.name: new.score}.items()
        )
        covered = new.rows.target.between(new.rows.lower, new.rows.upper).mean()
        print(f"On the {known.sum():,} row(s) with a target: {scores}, coverage {covered:.1%}.")
        if model.encoder.weight and not has_weights:
            say(f"To compare that with the run's scores, the rows need {model.encoder.weight!r}.")
        else:
            say_whether_stale(new, staleness.judge(model, table, new, run.metrics))
        if len(table) >= staleness.LEAST_ROWS and model.spreads:
            say_what_shifted(model, staleness.shifts(model, table))
    if not known.all():
        where = f"{table.line_word} {listed(table.lines[~known], 5)}"
        say(
            f"{(~known).sum():,} row(s) could not be scored, as their target is blank, unreadable "
            f'or a code for "missing" ({where}).'
        )


def say_whether_stale(new: HeldOut, verdict: staleness.Verdict | None) -> None:
    if not verdict:
        print("That is too little to tell whether the model has gone stale.")
        return
    expect = "what the run led you to expect"
    say(
        f"The error is {'above' if verdict.is_worse else 'within'} {expect}: {new.aim.name} "
        f"{number(new.score)}, against its {verdict.part.replace('_', '-')} score of "
        f"{number(verdict.expected)}."
    )
    say(
        f"The bias is {'outside' if verdict.is_biased else 'within'} {expect}: predictions are "
        f"{number(abs(new.bias), 3)} too {'high' if new.bias > 0 else 'low'} on average, where "
        f"its own bias was {signed(verdict.expected_bias, 3)}."
    )
    if verdict.is_worse or verdict.is_biased:
        print("The model may have gone stale. Train it again, with recent rows.")


def say_what_shifted(model: Model, shifts: list[staleness.Shift]) -> None:
    print("These columns have shifted most:" if shifts else "No column has shifted beyond chance.")
    for shift in shifts[:MOST_SHIFTS]:
        column = model.encoder.column(shift.column)
        before, now = shift.medians
        words = f"- {shift.column}: its distribution is {shift.moved:.0%} apart from training's"
        if not isinstance(column, Category) and before is not None and now is not None:
            words += f", with a median of {column.spell(now)} for {column.spell(before)}"
        say(f"{words}.")


if __name__ == "__main__":
    cli.run(predict, Settings, __doc__)
