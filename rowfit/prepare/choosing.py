"""Reading the table to train on, and deciding which of its columns to use."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rowfit.errors import InputError, require
from rowfit.prepare.columns import Number, Ordinary, is_near_unique
from rowfit.prepare.request import Request
from rowfit.table import Sheet, Table, Unread, Values, suffix_key

MIN_ROWS = 3
ROW_NUMBER = (
    r"(?i)unnamed[_: ]+\d+|index|idx|no\.|#|row"
    r"|(row|record|serial|sr?)[ _.]*(id|no|num|number|names?|index)\.?"
)
ID = r"(?i:(.*[\W_])?(id|uuid|guid|identifier)|id[\W_].*)|.*[a-z]I[Dd]"


@dataclass(frozen=True)
class Choice:
    """Which of a table's columns to learn from."""

    target: str
    candidates: list[str]  # the columns that are used if they turn out to vary
    insisted: list[str]  # those that the user asked for by name
    as_text: list[str]  # those that are labels even if they look like numbers
    texts: list[str]  # those whose words are used, whatever they seem to tell
    derived: dict[str, Number]  # the ratios and products
    left_out: dict[str, str]  # with the reason
    positions: list[str] | None  # every column in order, if the table has no header
    grouped_by: list[str] = field(default_factory=list)  # Rows equal in these are held out whole.
    ordinary: dict[str, Ordinary] = field(default_factory=dict)  # where some values stand apart

    def sources(self, name: str) -> list[str]:
        return self.derived[name].sources if name in self.derived else [name]

    def values(self, table: Table, name: str) -> Values:
        """What a column is made of: its sources, and any suffixes that it keeps."""
        keys = [*self.sources(name), suffix_key(name)]
        return {key: table.values[key] for key in keys if key in table.values}

    def compared(self, table: Table) -> Values:
        """The columns that make two rows the same. A reference number or a remark may differ."""
        columns = {
            key: values
            for name in self.candidates
            for key, values in self.values(table, name).items()
            if values.dtype != object or not is_near_unique(values)
        }
        return columns or {"": table.values[self.target]}


def read(request: Request) -> tuple[Table, Choice]:
    """The columns that are needed, for the rows that have a target."""
    sheet = request.open(request.data)
    choice = choose(sheet, request)
    needed = {request.target, request.time_column, request.group_column, request.weight_column}
    needed.update(*map(choice.sources, choice.candidates))
    used = [name for name in sheet.cells if name in needed]
    sheet = replace(sheet, cells=sheet.cells[used])
    table = Table.infer(sheet, request.flags, choice.as_text, request.target)
    _check_kinds(table, choice)
    table = _with_a_target(table, request.target)
    if request.weight_column:
        table = with_a_weight(table, request.weight_column)
    if request.time_column:
        _check_times(table, request.time_column)
    return table, choice


def choose(sheet: Sheet, request: Request) -> Choice:
    target = request.target
    features = request.features
    names = list(sheet.cells)
    require(target not in features, f"The target {target!r} can't also be one of --features.")
    splitters = (request.time_column, request.group_column)
    require(target not in splitters, "A split by the target would not be fair.")
    derived = request.derived(names)
    insisted = {*features, *request.categorical, *request.text}
    require(
        request.weight_column not in (target, *insisted, *filter(None, splitters)),
        f"--weight-column {request.weight_column!r} can't have a second role. Copy the column.",
    )
    as_text = {*request.categorical, *request.text, *filter(None, [request.group_column])}

    candidates = []
    left_out = {}
    for name in [*names, *derived]:
        if name == target:
            continue
        is_free = name not in derived and name not in insisted and name != request.time_column
        role = identifier_role(name, sheet.cells) if is_free else None
        if name == request.weight_column:
            left_out[name] = "it weighs the rows"
        elif name in request.drop or (features and name not in features):
            left_out[name] = "as asked"
        elif name == request.group_column and name not in insisted:
            left_out[name] = "it names the groups"
        elif role == "identifier":
            left_out[name] = "an identifier"
        else:
            candidates.append(name)
            as_text |= {name} if role == "category" else set()
    derived = {name: column for name, column in derived.items() if name in candidates}
    positions = None if sheet.has_header else names
    named = sorted(insisted), sorted(as_text), list(request.text)
    return Choice(target, candidates, *named, derived, left_out, positions)


def identifier_role(name: str, cells: pd.DataFrame) -> str | None:
    """A row number or ID is an "identifier"; an ID that recurs, like a shop's, a "category"."""
    is_row_number = re.fullmatch(ROW_NUMBER, name)
    is_id = re.fullmatch(ID, name)
    if not (is_row_number or is_id):
        return None
    if not cells[name].astype(str).dropna().str.fullmatch(r"\s*[\d,]*(\.0+)?\s*").all():
        return None
    # A bare "id" also repeats where files were joined end to end, so it must repeat more.
    recurs = len(cells) >= 4 * cells[name].nunique() or name.lower() != "id"
    names_a_thing = is_id and recurs and not is_near_unique(cells[name])
    return "category" if names_a_thing else "identifier"


def _check_kinds(table: Table, choice: Choice) -> None:
    for name, column in choice.derived.items():
        parts = column.sources
        it = f"The {column.kind} {name!r}"
        require(choice.target not in parts, f"{it} would give the target away.")
        are_numbers = all(table.kinds[part] == "number" for part in parts)
        require(are_numbers, f"{it} needs two numbers.")
    kind = table.kinds[choice.target]
    why = "".join(f" {note}" for note in table.notes if repr(choice.target) in note)
    require(
        kind == "number",
        f"The target {choice.target!r} holds {'dates' if kind == 'date' else 'text'}, and "
        f"regression predicts a number. Name another column with --target.{why}",
    )


def _check_times(table: Table, name: str) -> None:
    values = table.values[name]
    needs = f"--time-column {name!r} needs a date or number in every row"
    if table.kinds[name] == "category":
        cell = next((cell for cell in values if cell), "")
        raise InputError(
            f"{needs}, and {cell[:40]!r} can't be read as one. Say how its dates are written with "
            "--date-format, such as --date-format %d.%m.%y"
        )
    if len(blank := table.lines[np.isnan(values)]):
        why = [note for note in table.notes if isinstance(note, Unread) and repr(name) in note]
        raise InputError(
            f"{needs}, and {table.line_word} {blank[0]} has none. {' '.join(why)}".strip()
        )


def _with_a_target(table: Table, target: str) -> Table:
    known = ~np.isnan(table.values[target])
    require(
        known.sum() >= MIN_ROWS,
        f"Only {known.sum()} row(s) have a value for the target {target!r}: too few to learn from.",
    )
    if known.all():
        return table
    note = f"Left out {(~known).sum():,} row(s) with no {target}."
    return replace(table.take(known), notes=[*table.notes, note])


def with_a_weight(table: Table, name: str) -> Table:
    """A row that weighs 0 has no say in anything, so it goes."""
    weights = table.values[name]
    needs = f"The weights in {name!r} must be numbers, 0 or more"
    require(table.kinds[name] == "number", f"{needs}, and they are not numbers.")
    if len(bad := np.flatnonzero(~(weights >= 0))):
        what = "is blank or unreadable" if np.isnan(weights[bad[0]]) else "is negative"
        raise InputError(f"{needs}, and that of {table.line_word} {table.lines[bad[0]]} {what}.")
    require(weights.any(), f"Every weight in {name!r} is zero.")
    if weights.all():
        return table
    note = f"Left out {(weights == 0).sum():,} row(s) whose {name} is 0."
    return replace(table.take(weights > 0), notes=[*table.notes, note])
