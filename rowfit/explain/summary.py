"""Telling the user how each column was treated."""

from typing import Any

from rowfit.explain.printing import print_table, say
from rowfit.prepare.columns import Category, Column, Date
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.features import Feature
from rowfit.text import listed

MOST_EXTREMES = 20


def print_summary(data: Dataset) -> Dataset:
    """A line for each column. A number shows its training range, then its mean and σ as scaled."""
    encoder, train = data.encoder, data.split.train
    y = data.y[train]
    rows: list[list[Any]] = [[encoder.target, "target", y.min(), y.max(), "", ""]]
    rows += [[name, f"left out: {why}", "", "", "", ""] for name, why in encoder.left_out.items()]
    for column, places in zip(encoder.columns, encoder.groups.values(), strict=True):
        features = [encoder.features[j] for j in places]
        first, scaled = features[0], data.x[:, places[0]][train]
        figures = [first.low, first.high, f"{scaled.mean():.2f}", f"{scaled.std():.2f}"]
        shown = [""] * 4 if first.suffix else figures
        rows.append([column.name, treatment(column, features), *shown])
    for note in data.table.notes:
        print(note)
    print_extremes(data)
    if data.choice.grouped_by and not data.request.group_column:
        names = listed(data.choice.grouped_by)
        say(f"Rows that are equal in {names} repeat one target, so they are held out together.")
    print(data.summary())
    stage = "" if data.request.scaling == "none" else "scaled "
    print_table(["column", "treated as", "min", "max", f"{stage}mean", f"{stage}σ"], rows, 1000)
    return data


def print_extremes(data: Dataset) -> None:
    """The target's come first, because they cost whole rows."""
    target = data.encoder.target
    extremes = sorted(data.extremes, key=lambda extreme: extreme.column != target)
    for extreme in extremes[:MOST_EXTREMES]:
        say(extreme.describe(target))
    if len(extremes) > MOST_EXTREMES:
        print(f"There are {len(extremes) - MOST_EXTREMES:,} more.")
    if any(extreme.verdict not in ("flag", "kept") for extreme in extremes):
        print("If such values are real, use --keep-extremes.")


def treatment(column: Column, features: list[Feature]) -> str:
    """A few words on what was done to a column."""
    if isinstance(column, Category):
        rare = len(column.levels) - column.flagged
        extra = ", by mean target" if column.means else f", {rare} rare" if rare else ""
        extra += " and words" * bool(column.words)
        return f"category: {len(column.levels):,} levels{extra}" if column.levels else "text: words"
    if isinstance(column, Date):
        words = ", ".join(["date: trend", *column.cycles])
    else:
        words = f"{column.kind}: {features[0].scale.method}".removesuffix(": none")
    if column.suffixes:
        words += f"; {len(column.suffixes.levels)} suffixes"
    if column.apart:
        words += f"; {len(column.apart)} value(s) flagged"
    return words + ("; blanks filled and flagged" if column.flag_blanks else "")
