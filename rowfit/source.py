"""Reading the table to train on, and deciding which of its columns to use."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from rowfit import splits
from rowfit.cells import Reading, read_columns
from rowfit.columns import is_near_unique
from rowfit.encoding import Values, as_values
from rowfit.errors import InputError, require
from rowfit.reading import name_key, read_for_training, read_table

MIN_ROWS = 3
ROW_NUMBER = (
    r"(?i)unnamed[_: ]+\d+|index|idx|no\.|#|row"
    r"|(row|record|serial|sr?)[ _.]*(id|no|num|number|names?|index)\.?"
)
ID = r"(?i:(.*[\W_])?(id|uuid|guid|identifier)|id[\W_].*)|.*[a-z]I[Dd]"


@dataclass(frozen=True)
class Source:
    values: Values  # of every column that was read, for the rows that have a target
    kinds: dict[str, str]  # of the same columns: number, date or category
    target: str
    candidates: list[str]  # the columns and ratios to learn from, if they turn out to vary
    insisted: set[str]  # those that the user asked for by name
    ratios: dict[str, list[str]]
    left_out: dict[str, str]  # with the reason
    readings: dict[str, Reading]
    positions: list[str] | None  # every column in order, if the table has no header

    def copy_keys(self) -> np.ndarray:
        """Rows are copies even if a reference number or a remark differs."""
        names = [n for name in self.candidates for n in self.ratios.get(name, [name])]
        compared = {
            name: self.values[name]
            for name in names
            if self.kinds[name] != "category" or not is_near_unique(self.values[name])
        }
        target = self.values[self.target]
        return splits.copy_keys(pd.DataFrame(compared or {"": target}, copy=False), target)


def read_source(
    path: Path,
    encoding: str,
    flags: Reading,
    *,
    target: str,
    features: Sequence[str],
    drop: Sequence[str],
    categorical: Sequence[str],
    ratios: Sequence[str],
    time_column: str | None,
    group_column: str | None,
) -> Source:
    require(target not in features, f"The target {target!r} can't also be one of --features.")
    require(target not in (time_column, group_column), "A split by the target would not be fair.")
    needs_text = categorical or group_column or flags != Reading()
    table = read_table(path, encoding) if needs_text else read_for_training(path, encoding)
    names = list(table.cells)
    formulas = dict(parse_ratio(spec, names) for spec in ratios)
    insisted, as_text = {*features, *categorical}, {*categorical, *filter(None, [group_column])}

    candidates, left_out = [], {}
    for name in [*names, *formulas]:
        free = name not in (*formulas, *insisted, target, time_column)
        role = identifier_role(name, table.cells[name]) if free else None
        if name == target:
            continue
        if name in drop or (features and name not in features):
            left_out[name] = "as asked"
        elif name == group_column and name not in insisted:
            left_out[name] = "it names the groups"
        elif role == "identifier":
            left_out[name] = "an identifier"
        else:
            candidates.append(name)
            as_text |= {name} if role == "category" else set()

    formulas = {name: parts for name, parts in formulas.items() if name in candidates}
    needed = {target, time_column, group_column, *candidates, *chain(*formulas.values())}
    used = [name for name in names if name in needed]
    frame, readings, notes = read_columns(
        replace(table, cells=table.cells[used]), flags, as_text.intersection(used)
    )
    for note in table.notes + notes:
        print(note)
    kinds = {n: {"f": "number", "M": "date"}.get(frame[n].dtype.kind, "category") for n in used}
    values = {name: as_values(frame[name]) for name in used}
    for name, parts in formulas.items():
        require(target not in parts, f"The ratio {name!r} would give the target away.")
        require({kinds[p] for p in parts} == {"number"}, f"The ratio {name!r} needs two numbers.")
    require(
        kinds[target] == "number",
        f"The target {target!r} holds {'dates' if kinds[target] == 'date' else 'text'}, and "
        "regression predicts a number. Name another column with --target.",
    )
    values = _usable_rows(values, target)
    if time_column:
        complete = kinds[time_column] != "category" and not np.isnan(values[time_column]).any()
        require(complete, f"--time-column {time_column!r} needs a date or number in every row.")
    positions = None if table.has_header else names
    return Source(
        values, kinds, target, candidates, insisted, formulas, left_out, readings, positions
    )


def _usable_rows(values: Values, target: str) -> Values:
    known = ~np.isnan(values[target])
    require(
        known.sum() >= MIN_ROWS,
        f"Only {known.sum()} row(s) have a value for the target {target!r}: too few to learn from.",
    )
    if not known.all():
        print(f"Left out {(~known).sum():,} row(s) with no {target}.")
        values = {name: column[known] for name, column in values.items()}
    return values


def identifier_role(name: str, cells: pd.Series) -> str | None:
    """A row number or ID is an "identifier"; an ID that recurs, like a shop's, a "category"."""
    is_row_number, is_id = re.fullmatch(ROW_NUMBER, name), re.fullmatch(ID, name)
    if (
        not (is_row_number or is_id)
        or not cells.astype(str).dropna().str.fullmatch(r"\s*[\d,]*(\.0+)?\s*").all()
    ):
        return None
    names_a_thing = is_id and name.lower() != "id" and not is_near_unique(cells)
    return "category" if names_a_thing else "identifier"


def find_column(name: str, names: Collection[str], setting: str) -> str:
    """The table's own spelling of a column that the user named in `setting`."""
    matches = [name] if name in names else [n for n in names if name_key(n) == name_key(name)]
    if len(matches) == 1:
        return matches[0]
    flag = setting.replace("_", "-")
    close = difflib.get_close_matches(name, list(names), 1)
    listed = ", ".join(list(names)[:30]) + (", ..." if len(names) > 30 else "")
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are: {listed}"
    raise InputError(f"--{flag} names {name!r}, which is not a column. {hint}")


def parse_ratio(spec: str, names: Collection[str]) -> tuple[str, list[str]]:
    """Split "name=top/bottom". A column's name may itself hold a slash, as in "speed (m/s)"."""
    name, _, formula = spec.partition("=")
    require(name and "/" in formula, f"--ratios takes NAME=TOP/BOTTOM, not {spec!r}.")
    require(name not in names, f"The ratio {name!r} needs a name that no column has.")
    pairs = [(formula[: m.start()], formula[m.end() :]) for m in re.finditer("/", formula)]
    pair = max(pairs, key=lambda pair: sum(part.strip() in names for part in pair))
    return name, [find_column(part.strip(), names, "ratios") for part in pair]
