"""Step 1. Read a table, split it, fit the scaling on the training rows, and write scaled.csv."""

import time
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from rowfit.errors import require
from rowfit.prepare import choosing, groups, screening
from rowfit.prepare.dataset import Dataset, with_test_file
from rowfit.prepare.encoder import Encoder
from rowfit.prepare.request import Request
from rowfit.prepare.split import Split
from rowfit.report.summary import print_extremes, print_summary
from rowfit.runs import scaled
from rowfit.support import cli, files
from rowfit.support.settings import AUTO, Base, fill, same, typed
from rowfit.table import name_key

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
    horizon: int = AUTO  # with time_column: score this many days, months or other steps ahead
    group_column: str = AUTO  # hold out whole groups, such as patients or shops
    weight_column: str = AUTO  # how much each row counts, such as its exposure; it is no feature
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
NAMES = [field.name for field in fields(Settings) if field.name != "out"]  # the data settings


def prepare(settings: Settings) -> Dataset:
    """Read, split and scale a table in memory."""
    request = with_defaults(settings).checked()

    # Read the columns to learn from.
    table, choice = choosing.read(request)
    started = time.perf_counter()

    # Split the rows. Those that would give each other away, such as copies, stay together.
    choice = replace(choice, grouped_by=groups.held_out_whole(table, choice, request.group_column))
    split = Split.of(
        groups.together(table, choice),
        request.split_seed,
        request.validation_size,
        request.test_size if request.test_data is None else 0,
        times=table.values.get(request.time_column),
    )

    # Find codes such as -999, and slips.
    screened = screening.screen(table, split.test, request)
    choice = replace(choice, ordinary=screened.ordinary)

    # Scale. Only the training rows have a say: the others must stay as new as tomorrow's rows are.
    train = split.train & screened.fitted(request.target)
    encoder = Encoder.fit(screened.table, train, choice, request)
    if request.test_data is not None:
        table, split = with_test_file(table, split, encoder, request)
        screened = screening.screen(table, split.test, request)
    data = Dataset.of(screened, split, choice, encoder, request)
    return replace(data, seconds=time.perf_counter() - started)


def normalize(settings: Settings) -> Dataset:
    """Prepare the table, and save it for the next steps."""
    is_a_file = isinstance(settings.data, Path | None)
    require(is_a_file, "Only a file is saved; train on a frame as it is.")
    for name in (scaled.CSV, scaled.JSON, scaled.RAW):
        files.protect(settings.out / name, settings.data, settings.test_data)
    data = print_summary(prepare(settings))
    scaled.save(data, settings.out, data.request.record() | {"ratios": settings.ratios})
    print(f"Wrote {settings.out / scaled.CSV}, with {scaled.JSON} and {scaled.RAW}.")
    return data


def with_defaults(settings: Settings) -> Request:
    filled = fill(settings, DEFAULTS)
    unwanted = {name_key(str(name)) for name in (filled.target, *filled.drop)}
    if same(filled.data, HOUSING) and unwanted.isdisjoint(map(name_key, HOUSING_RATIO)):
        filled = fill(settings, {"ratios": "rooms_per_person=" + "/".join(HOUSING_RATIO)}, DEFAULTS)
    return Request(**{name: getattr(filled, name) for name in NAMES})


def load(settings: Settings) -> Dataset:
    """The table for a later step: the saved one, unless a data setting asks for something else."""
    asked = {name: value for name, value in typed(settings).items() if name in NAMES}
    if not scaled.exists(settings.out):
        has_flags = any(not same(value, getattr(Settings, name)) for name, value in asked.items())
        return print_summary(prepare(settings)) if has_flags else normalize(settings)

    made_with = scaled.settings(settings.out)
    if "data" in asked and not same(settings.data, Settings.data, made_with["data"]):
        return print_summary(prepare(settings))  # Another table takes none of the saved settings.

    settings = fill(settings, made_with)
    if any(not same(value, made_with.get(name)) for name, value in asked.items()):
        return print_summary(prepare(settings))  # the saved table's source, with that change
    if scaled.source_changed(settings.out):
        print(f"{settings.data} has changed, so it is scaled again.")
        return normalize(settings)

    data = scaled.load(settings.out, with_defaults(settings))
    print(f"Using {settings.out / scaled.CSV}, made from {data.summary()}")
    print_extremes(data)
    return data


if __name__ == "__main__":
    cli.run(normalize, Settings, __doc__)
