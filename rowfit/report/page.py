"""report.html: a run in plain words, for somebody who didn't make it.

It names a row by its line, and shows none of its cells but the target.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rowfit.explain import scores, weaknesses
from rowfit.explain.importance import Effect
from rowfit.model.model import COVERAGE
from rowfit.prepare.dataset import Dataset
from rowfit.report import figures, markup, over_time, plots, summary
from rowfit.report.markup import Bar, bullets, heading, paragraph, picture, table
from rowfit.support import files
from rowfit.support.stats import TINY, evenly, rmse
from rowfit.support.text import number
from rowfit.train.outcome import Outcome
from rowfit.train.scoring import ENOUGH_TEST_ROWS

SHOWN = 10  # segments, and rows
MOST_ROWS = 60_000  # that are searched for weak segments
MEANINGS = {
    "mse": "an average in which large misses count for more",
    "quantile": "an average in which too low and too high count differently",
    "poisson": "the usual measure for counts and rates",
}


@dataclass(frozen=True)
class Report:
    run: Path
    data: Dataset
    outcome: Outcome[Any]
    validation: str  # what the run calls its held-out rows
    metrics: scores.Values
    baselines: dict[str, float]  # simpler ways to predict, with their scores on those rows
    held: pd.DataFrame
    curves: list[Effect]

    @property
    def target(self) -> str:
        return self.data.encoder.target

    @property
    def measure(self) -> str:
        return self.outcome.model.measure


def write(report: Report, more: Sequence[str] = ()) -> None:
    """`more` are sections that only this kind of run has."""
    sections = _diagnosis, _importance, _effects, _segments, _coverage, _worst_rows
    parts = [paragraph(f"Run {report.run.name}. Rows: {report.data.sizes()}.")]
    parts += [*_scores(report), *over_time.sections(report.outcome, report.data)]
    parts += [part for section in sections for part in section(report)]
    parts += [*more, *_columns(report), *_training(report)]
    text = markup.page(f"Predicting {report.target} from {report.metrics['table']}", parts)
    with files.whole(report.run / "report.html") as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def _for_a_reader(text: str) -> str:
    """Without any further sentence that names a flag, which is for whoever runs the scripts."""
    first, *others = re.split(r"(?<=\.) ", text)
    return " ".join([first, *(own for own in others if not re.search(r"(^|\s)--[a-z]", own))])


def _scores(report: Report) -> Iterator[str]:
    scored = report.outcome.scores["validation"]
    clean = scored.without_slips
    low, high = (number(end, 3) for end in scored.score_range())
    mae = scored.figures()["mae"]
    meaning = MEANINGS.get(scored.aim.loss, "which is what it was trained to keep low")
    yield heading("How good it is")
    yield paragraph(
        f"On {len(scored.y):,} rows that it had not learned from, the model missed {report.target} "
        f"by {number(mae, 3)} on average. Its {report.measure}, {meaning}, was "
        f"{number(scored.score)}. On many more such rows it would be {low} to {high}."
    )
    if slips := len(scored.y) - len(clean.y):
        yield paragraph(f"{slips:,} of those rows have a slip in some cell. Without them:")
    rows: list[list[Any]] = [["this model", clean.score, ""]]
    for name, score in report.baselines.items():
        gain = 1 - clean.score / score if score > 1e-9 * clean.y.std() else 0
        rows.append([name, score, f"{abs(gain):.0%} {'smaller' if gain >= 0 else 'larger'}"])
    yield table(["way of predicting", report.measure, "the model's error is"], rows)
    yield table(*summary.held_out_table(report.outcome, report.data, report.validation))
    yield paragraph(
        "MAE is the average miss. R² is the share of the variation that the model explains. Bias "
        "is how much too high it aims. "
        + " ".join(map(_for_a_reader, summary.remarks(report.outcome, report.data)))
    )


def _diagnosis(report: Report) -> Iterator[str]:
    found = report.metrics.get("findings")
    yield heading("What to watch for")
    if report.metrics.get("interrupted"):
        yield paragraph("Training was stopped before its end.")
    if found:
        yield bullets(map(_for_a_reader, found.values()))
    else:
        yield paragraph("The checks failed to run." if found is None else "Nothing looks wrong.")


def _importance(report: Report) -> Iterator[str]:
    rises = report.metrics["importance"]
    largest = max(*rises.values(), TINY)
    yield heading("Which columns matter")
    yield paragraph(
        f"How far the {report.measure} rises when one column is shuffled. Two columns that say the "
        "same can stand in for each other, and then each seems to matter less. Near copies are "
        "shuffled together."
    )
    rows = [[name, number(rise, 3), Bar(rise / largest)] for name, rise in rises.items()]
    yield table(["column", f"rise in {report.measure}", ""], rows, most=15)


def _effects(report: Report) -> Iterator[str]:
    yield heading("How the prediction moves")
    if not report.curves:
        yield paragraph("There are too few rows to show that.")
        return
    yield paragraph(
        f"How far the predicted {report.target} moves from its average as one column changes and "
        "the others stay. A curve adds up small changes to real rows, so it stays where the data "
        "is; the closer its dots, the more rows. It shows what the model does, which need not be "
        "what causes what."
    )
    names = ", ".join(curve.name for curve in report.curves)
    figure = figures.effects(report.curves, report.data.encoder)
    yield picture(plots.as_png(figure, "report.html"), f"The predicted {report.target} by {names}")


def _segments(report: Report) -> Iterator[str]:
    fitted = report.held[~report.held.has_slip]
    held = evenly(fitted, MOST_ROWS)
    which = "all" if len(held) == len(fitted) else f"a sample of {len(held):,}"
    of_mean = not report.outcome.model.aim.is_quantile
    found = weaknesses.segments(held, report.data, report.metrics["importance"], of_mean)
    overall = number(rmse(held.prediction - held.target, held.weight))
    yield heading("Where it is weak")
    if not found:
        yield paragraph("No level or range of a column has a larger error or bias than by chance.")
        return
    yield paragraph(
        "These groups of held-out rows have a larger error, or lean further to one side, than "
        f"chance explains. Over {which} held-out rows the RMSE is {overall}."
    )
    biased = sorted((s for s in found if s.is_biased), key=lambda s: -abs(s.bias))[: SHOWN // 2]
    rows = []
    for s in sorted(list(dict.fromkeys(biased + found))[:SHOWN], key=found.index):
        faults = {"larger errors": s.is_worse, "too high" if s.bias > 0 else "too low": s.is_biased}
        fault = ", ".join(words for words, is_so in faults.items() if is_so)
        rows.append([s.label, f"{s.rows:,}", s.rmse, number(s.bias, 3), fault])
    yield table(["group", "rows", "RMSE", "bias", "fault"], rows)


def _coverage(report: Report) -> Iterator[str]:
    held, trials = report.held, dict(report.outcome.trials)
    tested = held[held.part == "test"]
    is_forecast = report.data.request.time_column and "forward" in trials
    if is_forecast:
        held = trials.pop("forward").held_out.rows
    is_fair = len(tested) >= ENOUGH_TEST_ROWS
    text = f"A prediction's interval should hold the true value {COVERAGE:.0%} of the time. "
    if is_fair:
        text += "This is its coverage on the test rows, in fifths from the lowest prediction up."
    else:
        text += (
            "This is its coverage in fifths from the lowest prediction up. There are few or no "
            "test rows, so it counts the rows that set the intervals, which flatters them."
        )
    if is_forecast:
        text += " These are later rows, with the intervals that a forecast gets."
    if trials:
        kinds = {"forward": "later rows", "new_entity": "new entities"}
        text += f" Any {' or '.join(kinds[name] for name in trials)} get wider ones if need be."
    yield heading("How far to trust the intervals")
    yield paragraph(text)
    rows = [
        [f"{number(low, 3)} to {number(high, 3)}", f"{count:,}", f"{share:.0%}", width]
        for low, high, count, share, width in weaknesses.coverage_by_fifth(
            tested if is_fair else held
        )
    ]
    yield table([f"predicted {report.target}", "rows", "coverage", "average width"], rows)


def _worst_rows(report: Report) -> Iterator[str]:
    held, data = report.held, report.data
    misses = (held.prediction - held.target).abs().to_numpy()
    worst = held.iloc[np.argsort(-misses, kind="stable")[:SHOWN]]
    where = {"test": " of the test file"} if data.request.test_data is not None else {}
    yield heading("The worst rows")
    yield paragraph(
        "Look these up: a large miss is often a slip in the table. held_out.csv has all."
    )
    rows = [
        [
            f"{row.line}{where.get(row.part, '')}",
            row.target,
            row.prediction,
            f"{number(row.lower)} to {number(row.upper)}",
        ]
        for row in worst.itertuples()
    ]
    yield table([data.table.line_word, report.target, "prediction", "interval"], rows)


def coefficients(metrics: scores.Values, target: str, caveats: str) -> list[str]:
    words = (
        f"Each is the change in {target} for one more unit of its column, with the others held "
        f"fixed. A small p means that chance alone would rarely give one so far from 0. {caveats}"
    )
    return [heading("The coefficients"), paragraph(words), table(*summary.inference_table(metrics))]


def _columns(report: Report) -> Iterator[str]:
    encoder = report.data.encoder
    blanked = Counter[str]()
    for extreme in report.data.extremes:
        if extreme.verdict not in ("flag", "kept"):
            blanked[extreme.column] += extreme.count
    rows = [[encoder.target, "the target"]]
    rows += [[column.name, summary.treatment(encoder, column)] for column in encoder.columns]
    rows += [[name, f"left out: {why}"] for name, why in encoder.left_out.items()]
    for row in (row for row in rows if blanked[row[0]]):
        row[1] += f"; {blanked[row[0]]:,} code(s) or slip(s) not learned from"
    yield heading("How each column was read")
    yield table(["column", "treated as"], rows)


def _training(report: Report) -> Iterator[str]:
    if (path := report.run / "report.png").exists():
        yield heading("The training")
        yield picture(path.read_bytes(), "Learning curves, predictions, residuals and importance")
