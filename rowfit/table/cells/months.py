"""Dates whose months are named in another language than English."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Any

from rowfit.table.cells.labels import parsable
from rowfit.table.cells.parsing import MONTH, parse_date

# Danish, Dutch, French, German, Italian, Norwegian, Portuguese, Spanish and Swedish
FOREIGN = [
    "januari janvier jänner gennaio janeiro enero",
    "februari février fevrier febbraio fevereiro febrero",
    "marts maart mrt mars märz maerz mrz marzo março",
    "avril aprile abril",
    "maj mei maio maggio mayo",
    "juni juin giugno junho junio",
    "juli juillet luglio julho julio",
    "augustus augusti août aout agosto",
    "septembre settembre setembro septiembre",
    "oktober octobre ottobre outubro octubre",
    "novembre novembro noviembre",
    "décembre decembre dezember dicembre desember dezembro diciembre",
]
ENGLISH = {
    name[:length]: month
    for month, names in zip(MONTH, FOREIGN, strict=True)
    for name in (month, *names.split())
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # June or July
}
WORD = r"[^\W\d_]{3,}"
WEEKDAY = rf"^[^\d\s]+ (?=(den )?\d\d?(er|\.)? (de )?{WORD})"
FILLER = re.compile(rf"{WEEKDAY}|\b(de|del|den|kl|um|à|uhr)\b\.?|(?<=1)(er|o)\b")
NAMED_MONTH = re.compile(rf"([0-3]?\d\W{{1,2}})?({WORD})\W{{1,2}}(?:19|20)?\d\d\b.*")
LEAST_MONTHS = 6  # It takes so many names to tell months from other words, if no cell has a day.
UNKNOWN_LANGUAGE = "their months are in a language that isn't known: write them as 2024-01-31"


def parse_in_any_language(cell: Any) -> tuple[datetime | None, datetime | None]:
    if any(dates := parse_date(cell)):
        return dates
    text = FILLER.sub("", parsable(str(cell)).lower())
    return parse_date(re.sub(WORD, lambda word: ENGLISH.get(word[0], word[0]), text))


def are_named_in(cells: list[Any]) -> bool:
    """Whether most cells are dates, some of them foreign. "Set 12" and "Gen 11" alone are not."""
    texts = [parsable(str(cell)).lower() for cell in cells]
    named = [text for text in texts if ENGLISH.keys() & re.findall(WORD, text)]
    if len(named) <= 0.8 * len(texts) or all(any(parse_date(text)) for text in named):
        return False
    dates = [date for text in named if (date := parse_in_any_language(text)[0])]
    has_days = any(date.day > 1 for date in dates)
    return has_days or len({date.month for date in dates}) >= LEAST_MONTHS


def unknown_example(cells: Collection[Any]) -> str:
    """If most cells are shaped like dates, one with an unknown word where the month would be."""
    matches = (NAMED_MONTH.fullmatch(parsable(str(cell)).lower()) for cell in cells)
    shaped = [match for match in matches if match]
    has_days = any(match[1] for match in shaped)
    has_months = LEAST_MONTHS <= len({match[2] for match in shaped}) <= len(MONTH)
    if len(shaped) <= len(cells) / 2 or not (has_days or has_months):
        return ""
    return next((match[0] for match in shaped if match[2] not in ENGLISH), "")
