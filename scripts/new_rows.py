"""What predict.py and explain.py share: finding the run, and reading new rows as it would."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rowfit import runs
from rowfit.support.text import number
from rowfit.table import Reading, Sheet, Table, open_sheet


@dataclass(frozen=True, kw_only=True)
class Settings:
    missing: tuple[str, ...] = ()  # codes that stand for a blank, besides those of training
    sheet: str | None = None  # of a workbook; None takes the first visible table
    encoding: str = "utf-8"  # of the file, such as cp1252, gbk, cp949 or utf-16
    decimal: str | None = None  # the decimal mark, . or , where the file leaves it open
    date_format: str | None = None  # such as %d/%m/%Y, where the file leaves it open
    out: Path = Path("out")  # where to look for runs


def find_run(path: Path, folder: Path | None, settings: Settings) -> runs.Run:
    """The run in `folder`, or else the one that suits the table at `path`. It says which."""
    head = partial(open_sheet, path, settings.encoding, settings.sheet, head_only=True)
    notes: list[str] = []
    if not folder:
        folder, notes = runs.newest_for(settings.out, lambda names: head(names=names))
    run = runs.Run.at(folder)
    print(f"Run {folder} predicts {run.target}.")
    print(f"It learned from {run.table}, with a held-out {run.score_name} of {number(run.score)}.")
    for note in notes:
        print(note)
    return run


def read(path: Path, run: runs.Run, settings: Settings) -> tuple[Sheet, Table]:
    """The rows as typed, and as the run reads them."""
    encoder = runs.encoder_of(run.folder)
    sheet = open_sheet(path, settings.encoding, settings.sheet, names=encoder.expected_names)
    flags = Reading(settings.decimal, settings.date_format, list(settings.missing))
    table = encoder.read(sheet, flags)
    if encoder.positions and sheet.has_header:
        print("The model was trained without a header, so columns are matched by position.")
    for note in table.notes:
        print(note)
    return sheet, table
