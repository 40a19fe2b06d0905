"""Step 1. Read a table, split it, fit the scaling on the training rows, and write scaled.csv."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rowfit import cli, files
from rowfit.errors import require
from rowfit.explain.summary import print_extremes, print_summary
from rowfit.prepare import choosing, dataset, groups, saved, screening, split
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.request import NAMES, Request
from rowfit.settings import AUTO, Base, fill, same, typed
from rowfit.table import Table, name_key

HOUSING = Path(__file__).resolve().parent / "data" / "california_housing.csv"


# Put a value in place of AUTO, here or as a flag, and it is used. The rest come from DEFAULTS.
@dataclass(frozen=True)
class TableSettings(Base):
    data: Path = AUTO  # the table: CSV or other text, a workbook, Parquet, .gz or .zip
    target: str = AUTO  # the column to predict; AUTO takes the last
    features: tuple[str, ...] = AUTO  # learn from these columns only
    drop: tuple[str, ...] = AUTO  # never learn from these columns
    categorical: tuple[str, ...] = AUTO  # numbers that are really labels, such as postcodes
    text: tuple[str, ...] = AUTO  # use the words of these columns; most such are found anyway
    ratios: tuple[str, ...] = AUTO  # new columns, each NAME=TOP/BOTTOM
    products: tuple[str, ...] = AUTO  # new columns, each NAME=ONE*OTHER, such as a square
    missing: tuple[str, ...] = AUTO  # codes that stand for a blank; ones like -999 are found anyway
    keep_extremes: bool = AUTO  # take even -999 and absurd values at face value
    sheet: str = AUTO  # of a workbook; AUTO takes the first visible table
    encoding: str = AUTO  # of the file, such as cp1252, gbk, cp949 or utf-16
    decimal: str = AUTO  # the decimal mark, . or , where the file leaves it open
    date_format: str = AUTO  # such as %d/%m/%Y, where the file leaves it open
    time_column: str = AUTO  # score on the latest rows instead of random ones, then learn them too
    group_column: str = AUTO  # hold out whole groups, such as patients or shops
    target_range: tuple[float, ...] = AUTO  # LOW HIGH for predictions, or no values for no limits
    out: Path = Path("out")  # everything is written under this folder


@dataclass(frozen=True)
class Settings(TableSettings):
    scaling: str = AUTO  # auto, linear, z-score, log, clip[:LOW:HIGH], binary[:THRESHOLD], none
    column_scaling: tuple[str, ...] = AUTO  # exceptions, each COLUMN=METHOD
    validation_size: float = AUTO  # a fraction or row count to set aside; AUTO reuses them in folds
    test_size: float = AUTO  # a fraction or row count, scored once at the end; may be 0
    test_data: Path = AUTO  # take the test rows from this file instead
    split_seed: int = AUTO  # which rows are held out


DEFAULTS: dict[str, Any] = dict(
    data=HOUSING, encoding="utf-8", scaling="auto", test_size=0.15, split_seed=0
)
DEFAULTS |= dict(features=(), drop=(), categorical=(), ratios=(), column_scaling=())
DEFAULTS |= dict(text=(), products=(), missing=(), keep_extremes=False)
HOUSING_RATIO = ("total_rooms", "population")  # The housing table gets this ratio as a column.


def normalize(settings: Settings) -> Dataset:
    """Prepare the table and save it for the next steps."""
    require(
        isinstance(settings.data, Path | None), "Only a file is saved; train on a frame as it is."
    )
    for name in (saved.CSV, saved.JSON, saved.RAW):
        files.protect(settings.out / name, settings.data, settings.test_data)
    data = print_summary(prepare(settings))
    saved.save(data, settings.out, data.request.record() | {"ratios": settings.ratios})
    print(f"Wrote {settings.out / saved.CSV}, with {saved.JSON} and {saved.RAW}.")
    return data


def prepare(settings: Settings) -> Dataset:
    """Read, split and scale a table in memory."""
    request = Request.of(with_defaults(settings)).checked()
    table, choice = choosing.read(request)
    started = time.perf_counter()

    choice = replace(choice, grouped_by=grouped_by(table, choice, request))
    rows = split_rows(table, choice, request)
    screened = screening.screen(table, rows.test, request)  # codes such as -999, and slips
    choice = replace(choice, ordinary=screened.ordinary)

    # Only the training rows set the scales. The others must stay as new as tomorrow's rows are.
    train = rows.train & screened.fitted(request.target)
    encoder = Encoder.fit(screened.table, train, choice, request.scaling, request.column_scaling)
    if request.test_data is not None:
        table, rows = dataset.with_test_rows(table, rows, encoder, request)
        screened = screening.screen(table, rows.test, request)
    data = Dataset.of_screened(screened, choice, rows, encoder, request)
    return replace(data, seconds=time.perf_counter() - started)


def grouped_by(table: Table, choice: choosing.Choice, request: Request) -> list[str]:
    """Rows that would give each other away are held out together."""
    if request.group_column:
        return [request.group_column]
    return groups.of_a_join(choice.compared(table), table.values[request.target])


def split_rows(table: Table, choice: choosing.Choice, request: Request) -> split.Split:
    """Line the rows up, and hold out the end of the line."""
    shuffled = split.shuffled(groups.together(table, choice), request.split_seed)
    order = table.values[request.time_column] if request.time_column else shuffled

    validation = (
        split.VALIDATION_SIZE if request.validation_size is None else request.validation_size
    )
    test = request.test_size if request.test_data is None else 0
    part = split.split_rows(order, validation, test)
    return split.Split(part, split.deal_blocks(shuffled, part))


def with_defaults(settings: Settings) -> dict[str, Any]:
    filled = fill(settings, DEFAULTS)
    unwanted = {name_key(str(name)) for name in (filled.target, *filled.drop)}
    if same(filled.data, HOUSING) and unwanted.isdisjoint(map(name_key, HOUSING_RATIO)):
        filled = fill(settings, {"ratios": "rooms_per_person=" + "/".join(HOUSING_RATIO)}, DEFAULTS)
    return vars(filled)


def load(settings: Settings) -> Dataset:
    """The table for a later step: scaled.csv, unless a data setting asks for something else."""
    asked = {name: value for name, value in typed(settings).items() if name in NAMES}
    if not saved.exists(settings.out):
        edited_here = all(same(v, getattr(Settings, name)) for name, v in asked.items())
        return normalize(settings) if edited_here else print_summary(prepare(settings))
    made_with = saved.settings(settings.out)
    if "data" in asked and not same(settings.data, Settings.data, made_with["data"]):
        return print_summary(prepare(settings))
    settings = fill(settings, made_with)
    if not all(same(value, made_with.get(name)) for name, value in asked.items()):
        return print_summary(prepare(settings))
    if saved.source_changed(settings.out):
        print(f"{settings.data} has changed, so it is scaled again.")
        return normalize(settings)
    data = saved.load(settings.out, Request.of(with_defaults(settings)))
    print(f"Using {settings.out / saved.CSV}, made from {data.summary()}")
    print_extremes(data)
    return data


if __name__ == "__main__":
    cli.run(normalize, Settings, __doc__)
