"""Step 1. Read a table, split it, fit the scaling on the training rows, and write scaled.csv."""

import time
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import command, dataset, outputs, splits
from rowfit.cells import Reading
from rowfit.dataset import Dataset
from rowfit.errors import require
from rowfit.features import fit_encoding, hide_own_targets
from rowfit.reading import name_key, read_table
from rowfit.scaling import parse_method
from rowfit.source import Source, find_column, parse_ratio, read_source
from rowfit.summary import print_summary

HOUSING = Path(__file__).resolve().parent / "data" / "california_housing.csv"


@dataclass(frozen=True)
class TableSettings:
    data: Path = HOUSING  # the table: text with any usual separator, .gz or .xlsx
    target: str | None = None  # the column to predict; None takes the last
    features: tuple[str, ...] = ()  # learn from these columns only
    drop: tuple[str, ...] = ()  # never learn from these columns
    categorical: tuple[str, ...] = ()  # numbers that are really labels, such as postcodes
    ratios: tuple[str, ...] | None = None  # new columns, each NAME=TOP/BOTTOM; None: see below
    encoding: str = "utf-8"  # of the file, such as cp1252, gbk, cp949 or utf-16
    decimal: str | None = None  # the decimal mark, . or , where the file leaves it open
    date_format: str | None = None  # such as %d/%m/%Y, where the file leaves it open
    out: Path = Path("out")  # everything is written under this folder


@dataclass(frozen=True)
class Settings(TableSettings):
    scaling: str = "auto"  # auto, linear, z-score, log, clip[:LOW:HIGH], binary[:THRESHOLD], none
    column_scaling: tuple[str, ...] = ()  # exceptions, each COLUMN=METHOD
    validation_size: float | None = None  # a fraction or row count; None: 0.2, reused in folds
    test_size: float = 0.15  # a fraction or row count, scored once at the end; may be 0
    test_data: Path | None = None  # take the test rows from this file instead
    time_column: str | None = None  # hold out the latest rows instead of random ones
    group_column: str | None = None  # hold out whole groups, such as patients or shops
    split_seed: int = 0  # which rows are held out


HOUSING_RATIO = "rooms_per_person=total_rooms/population"  # what None means for the housing table
# For a script that brings its own table, so that choices made above for yours don't apply to it.
UNCHOSEN: dict[str, Any] = dict(target=None, features=(), drop=(), categorical=(), ratios=None)
UNCHOSEN |= dict(encoding="utf-8", decimal=None, date_format=None)
UNSPLIT: dict[str, Any] = dict(column_scaling=(), validation_size=0, test_size=0, split_seed=0)
UNSPLIT |= dict(test_data=None, time_column=None, group_column=None)
DATA_FIELDS = [field.name for field in fields(Settings) if field.name != "out"]


def normalize(settings: Settings) -> Dataset:
    """Prepare the table and save it for the next steps."""
    for name in ("scaled.csv", "scaled.json"):
        outputs.protect(settings.out / name, settings.data, settings.test_data)
    data = prepare(settings)
    dataset.save(data, settings.out)
    print(f"Wrote {settings.out / 'scaled.csv'} and scaled.json.")
    return data


def prepare(settings: Settings) -> Dataset:
    """Read, split and scale a table in memory."""
    ratios, settings = settings.ratios, check(settings)
    flags = Reading(settings.decimal, settings.date_format)
    source = read_source(
        settings.data,
        settings.encoding,
        flags,
        target=str(settings.target),
        features=settings.features,
        drop=settings.drop,
        categorical=settings.categorical,
        ratios=settings.ratios or (),
        time_column=settings.time_column,
        group_column=settings.group_column,
    )
    started = time.perf_counter()

    part, blocks = split(source, settings)
    train, in_time = part == splits.TRAIN, settings.time_column is not None
    methods = dict(spec.rsplit("=", 1) for spec in settings.column_scaling)
    encoding, left_out = fit_encoding(source, train, settings.scaling, methods)
    x, y = encoding.encode(source.values)[0], source.values[source.target]
    hide_own_targets(encoding, x, source.values, train, blocks, in_time)
    record = {name: getattr(settings, name) for name in DATA_FIELDS} | {"ratios": ratios}
    data = Dataset(x, y, part, blocks, encoding, record, time.perf_counter() - started)

    if settings.test_data:
        data = dataset.add_test_rows(data, settings.test_data, settings.encoding, flags)
    print_summary(data, left_out)
    return data


def split(source: Source, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Line the rows up, and hold out the end of the line. Returns each row's part and block."""
    if settings.time_column:
        order = source.values[settings.time_column]
    elif settings.group_column:
        order = splits.shuffled(source.values[settings.group_column], settings.split_seed)
    else:
        order = splits.shuffled(source.copy_keys(), settings.split_seed)
    validation_size = 0.2 if settings.validation_size is None else settings.validation_size
    test_size = 0 if settings.test_data else settings.test_size
    part = splits.split_rows(order, validation_size, test_size)
    return part, splits.deal_blocks(order, part, in_time=settings.time_column is not None)


def check(settings: Settings) -> Settings:
    """Refuse mistakes before reading the whole file, and spell names as the table does."""
    for size in (settings.validation_size or 0, settings.test_size):
        valid = 0 <= size < 1 or (size >= 1 and float(size).is_integer())
        require(valid, f"A size is a fraction below 1 or a whole number of rows, not {size}.")
    command.at_least(settings, 0, "split_seed")
    both = settings.time_column and settings.group_column
    require(not both, "Split by --time-column or by --group-column, not both.")
    parse_method(settings.scaling)

    path = Path(settings.data).resolve()
    names = list(read_table(Path(settings.data), settings.encoding, head_only=True).cells)
    found: dict[str, Any] = {"target": names[-1], "ratios": settings.ratios or ()}
    for field in ("target", "time_column", "group_column"):
        if (name := getattr(settings, field)) is not None:
            found[field] = find_column(name, names, field)
    if settings.ratios is None and path == HOUSING:
        unwanted = {name_key(name) for name in (found["target"], *settings.drop)}
        if unwanted.isdisjoint(map(name_key, parse_ratio(HOUSING_RATIO, names)[1])):
            found["ratios"] = (HOUSING_RATIO,)
    names += [parse_ratio(spec, names)[0] for spec in found["ratios"]]
    for field in ("features", "drop", "categorical"):
        found[field] = tuple(find_column(name, names, field) for name in getattr(settings, field))
    found["column_scaling"] = ()
    for name, _, method in (spec.rpartition("=") for spec in settings.column_scaling):
        require(name, f"--column-scaling takes COLUMN=METHOD, not {method!r}.")
        parse_method(method)
        name = find_column(name, names, "column_scaling")
        require(name != found["target"], "The target keeps its own units, so it takes no scaling.")
        found["column_scaling"] += (f"{name}={method}",)
    test_data = settings.test_data and Path(settings.test_data).resolve()
    return replace(settings, data=path, test_data=test_data, **found)


def load(settings: Settings, given: Collection[str]) -> Dataset:
    """The table for a later step: scaled.csv, unless a data setting in `given` asks for another."""
    given = set(given).intersection(DATA_FIELDS)
    saved = all((settings.out / name).exists() for name in ("scaled.csv", "scaled.json"))
    if "data" in given or not saved:
        return prepare(settings) if given else normalize(settings)
    record = dataset.read_record(settings.out)
    settings = replace(settings, **{k: v for k, v in record["settings"].items() if k not in given})
    if given:
        return prepare(settings)
    if dataset.source_changed(record):
        print(f"{settings.data} has changed, so it is scaled again.")
        return normalize(settings)
    data = dataset.load(settings.out, record)
    print(f"Using {settings.out / 'scaled.csv'}, made from {data.summary()}")
    return data


if __name__ == "__main__":
    command.run(normalize, Settings, __doc__)
