"""normalize.py's settings, once they all have values: checked, and spelled as the table spells."""

import difflib
from collections.abc import Collection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from rowfit.errors import InputError, require
from rowfit.prepare.columns import Number, Product, Ratio
from rowfit.prepare.scaling import parse_method
from rowfit.support.text import listed
from rowfit.table import Reading, Sheet, Source, name_key, open_sheet


class Request(SimpleNamespace):
    """It has each setting that normalize.py declares, but `out`."""

    @property
    def flags(self) -> Reading:
        return Reading(self.decimal, self.date_format, [str(code) for code in self.missing])

    @property
    def table_name(self) -> str:
        return self.data.name if isinstance(self.data, Path) else "a DataFrame"

    def record(self) -> dict[str, Any]:
        """The settings to save or show. A DataFrame has no path."""
        sources = {name: getattr(self, name) for name in ("data", "test_data")}
        return vars(self) | {k: v if isinstance(v, Path) else None for k, v in sources.items()}

    def open(self, source: Source, **options: Any) -> Sheet:
        sheet = self.sheet if source is self.data else None
        return open_sheet(source, self.encoding, sheet, **options)

    def derived(self, names: Collection[str]) -> dict[str, Number]:
        """The ratios and products, for a table with these columns."""
        ratios = (_parse_formula(spec, names, "ratios", "TOP/BOTTOM") for spec in self.ratios)
        products = (_parse_formula(spec, names, "products", "ONE*OTHER") for spec in self.products)
        columns: list[Number] = [Ratio(name, False, *pair) for name, pair in ratios]
        columns += [Product(name, False, factors) for name, factors in products]
        by_name = {column.name: column for column in columns}
        require(len(by_name) == len(columns), "Each ratio and product needs a name of its own.")
        return by_name

    def but(self, **changes: Any) -> Request:
        return Request(**vars(self) | changes)

    def checked(self) -> Request:
        """Refuse mistakes before the whole file is read."""
        _check_values(self)
        names = list(self.open(self.data, head_only=True).cells)
        paths = {name: v.resolve() for name, v in vars(self).items() if isinstance(v, Path)}
        return self.but(**_spell_columns(self, names), **paths)


def _check_values(request: Request) -> None:
    for size in (request.validation_size or 0, request.test_size):
        valid = 0 <= size < 1 or (size >= 1 and float(size).is_integer())
        require(valid, f"A size is a fraction below 1 or a whole number of rows, not {size}.")
    require(request.split_seed >= 0, "--split-seed must be 0 or more.")
    both = request.time_column and request.group_column
    require(not both, "Split by --time-column or by --group-column, not both.")
    if request.horizon is not None:
        require(request.time_column, "--horizon counts steps in time, so it needs --time-column.")
        require(request.horizon >= 1, "--horizon must be 1 or more.")
    parse_method(request.scaling)
    limits = request.target_range or (0, 1)
    require(len(limits) == 2 and limits[0] < limits[1], "--target-range takes LOW and HIGH.")


def _spell_columns(request: Request, names: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {"target": names[-1], "time_column": None, "group_column": None}
    found["weight_column"] = None
    for setting in found:
        if (name := getattr(request, setting)) not in (None, ""):
            found[setting] = find_column(name, names, setting)
    names = [*names, *request.derived(names)]
    for setting in ("features", "drop", "categorical", "text"):
        found[setting] = tuple(find_column(n, names, setting) for n in getattr(request, setting))
    found["column_scaling"] = ()
    for name, _, method in (spec.rpartition("=") for spec in request.column_scaling):
        require(name, f"--column-scaling takes COLUMN=METHOD, not {method!r}.")
        parse_method(method)
        name = find_column(name, names, "column_scaling")
        require(name != found["target"], "The target keeps its own units, so it takes no scaling.")
        found["column_scaling"] += (f"{name}={method}",)
    return found


def find_column(label: object, names: Collection[str], setting: str) -> str:
    """The table's own spelling of a column that the user named in `setting`."""
    name = str(label)
    matches = [name] if name in names else [n for n in names if name_key(n) == name_key(name)]
    if len(matches) == 1:
        return matches[0]
    flag = setting.replace("_", "-")
    close = difflib.get_close_matches(name, list(names), 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are: {listed(names, 30)}"
    raise InputError(f"--{flag} names {name!r}, which is not a column. {hint}")


def _parse_formula(
    spec: str, names: Collection[str], setting: str, form: str
) -> tuple[str, list[str]]:
    """Split "name=top/bottom" or "name=a*b*c". These are only names: nothing is evaluated."""
    sign = "/" if "/" in form else "*"
    name, _, formula = spec.partition("=")
    name = name.strip()
    require(name and sign in formula, f"--{setting} takes NAME={form}, not {spec!r}.")
    require(name not in names, f"The {setting[:-1]} {name!r} needs a name that no column has.")
    # A column's name may itself hold the sign, as in "speed (m/s)".
    ways = [formula.split(sign)] if sign == "*" else []
    ways += [[formula[:i], formula[i + 1 :]] for i, letter in enumerate(formula) if letter == sign]
    parts = min(ways, key=lambda parts: np.mean([part.strip() not in names for part in parts]))
    return name, [find_column(part.strip(), names, setting) for part in parts]
