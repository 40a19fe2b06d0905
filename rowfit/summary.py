"""Telling the user how each column was treated."""

from typing import Any

from rowfit.columns import Column
from rowfit.dataset import Dataset
from rowfit.encoding import Feature
from rowfit.tables import print_table


def print_summary(data: Dataset, left_out: dict[str, str]) -> None:
    """A line for each column. A number shows its training range, then its mean and σ as scaled."""
    y, groups, train = data.y[data.train], data.encoding.groups(), data.train
    rows: list[list[Any]] = [[data.encoding.target, "target", y.min(), y.max(), "", ""]]
    rows += [[name, f"left out: {why}", "", "", "", ""] for name, why in left_out.items()]
    for column in data.encoding.columns:
        features = [data.encoding.features[j] for j in groups[column.name]]
        first, scaled = features[0], data.x[:, groups[column.name][0]][train]
        figures = [first.low, first.high, f"{scaled.mean():.2f}", f"{scaled.std():.2f}"]
        shown = [""] * 4 if first.part else figures
        rows.append([column.name, treatment(column, features), *shown])
    print(data.summary())
    stage = "" if data.settings["scaling"] == "none" else "scaled "
    print_table(["column", "treated as", "min", "max", f"{stage}mean", f"{stage}σ"], rows, 1000)


def treatment(column: Column, features: list[Feature]) -> str:
    """A few words on what was done to a column."""
    if column.kind == "category":
        rare = len(column.levels) - column.flagged
        extra = ", by mean target" if column.means else f", {rare} rare" if rare else ""
        return f"category: {len(column.levels):,} levels{extra}"
    if column.kind == "date":
        cycles = [c for c in column.parts if any(c in feature.part for feature in features)]
        words = ", ".join(["date: trend", *cycles])
    else:
        words = f"{column.kind}: {features[0].scale.method}".removesuffix(": none")
    return words + ("; blanks filled and flagged" if column.flag_blanks else "")
