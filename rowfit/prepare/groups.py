"""Finding rows that belong together: copies, and the rows of one patient, shop or harvest.

A group shows as columns that repeat together. It matters if its rows' errors agree, because then
a model can know it by heart, and score far better on it than on a new one.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from rowfit.prepare.choosing import ID, Choice
from rowfit.prepare.evidence import RoughModel
from rowfit.support.stats import some_of
from rowfit.table import Table, Values

LEAST_GROUPS = 10
LEAST_REPEATED = 0.2  # of the rows have a mate
MOST_ROWS, MOST_COLUMNS, MOST_PAIRS = 30_000, 24, 2000  # that are searched
TOGETHER = 0.5  # how much of the way from chance to always a column must agree, to join a key
LEANING = 0.02  # the same for its first few columns, as two patients may well share an age
AGREEING = 0.5  # the correlation between the errors of two rows of a group
NEARLY_CONSTANT = 0.9  # the chance that any two rows agree, in a column that shows nothing
PILE = 10  # times the usual number of copies. So many equal rows are a common case.


def keys(columns: Values, names: list[str]) -> np.ndarray:
    """Labels from 0 up, shared by the rows that are equal in the named columns."""
    frame = pd.DataFrame({name: columns[name] for name in names}, copy=False)
    return pd.factorize(pd.util.hash_pandas_object(frame, index=False).to_numpy())[0]


def together(table: Table, choice: Choice) -> np.ndarray:
    """Labels that are equal for the rows that a split must not part."""
    if choice.grouped_by:
        return keys(table.values, choice.grouped_by)
    return copies(choice.compared(table), table.values[choice.target])


def copies(columns: Values, target: np.ndarray) -> np.ndarray:
    """Labels that are equal for rows that may be copies of each other.

    They go by the features alone. If rows were grouped by their targets too, finding a row's twin
    in another block would tell a model that their targets differ.
    """
    labels = keys(columns, list(columns))
    alone = np.arange(len(target))
    if labels.max() == len(labels) - 1:
        return alone
    exact = keys({"features": labels, "target": target}, ["features", "target"])
    # A blank may hide a difference, so rows with one must share their target too.
    labels = np.where(_blanks(columns).any(axis=0), len(labels) + exact, labels)
    distinct = exact.max() + 1
    sizes = np.bincount(labels)
    # Where a few settings are measured again and again, equal rows are honest repeats.
    if distinct < 20 or distinct > 1.5 * np.count_nonzero(sizes):
        return alone
    is_a_pile = sizes > max(PILE * np.median(sizes[sizes > 0]), len(labels) / 100)
    return np.where(is_a_pile[labels], -1 - alone, labels)


def _blanks(columns: Values) -> np.ndarray:
    return np.array([c == "" if c.dtype == object else np.isnan(c) for c in columns.values()])


def held_out_whole(table: Table, choice: Choice, group_column: str | None) -> list[str]:
    """The group column, or else any that tell apart sets of rows which a join repeated."""
    if group_column:
        return [group_column]
    columns = choice.compared(table)
    target = table.values[choice.target]
    if len(pd.unique(target[:MOST_ROWS])) > (1 - LEAST_REPEATED / 2) * len(target[:MOST_ROWS]):
        return []
    names = _search(columns, target, _are_copies)
    return [] if is_named(columns, names) else names  # Tomorrow's rows may have the same names.


def of_entities(columns: Values, target: np.ndarray) -> list[str]:
    """The columns that tell apart groups which a model could know by heart, if there are such."""
    ids = [n for n in columns if is_named(columns, [n]) and re.fullmatch(ID, n)]
    labels = {name: pd.factorize(columns[name])[0] for name in ids}
    if ids := [name for name in ids if _are_groups(labels[name])]:
        return [max(ids, key=lambda name: labels[name].max())]
    return _search(columns, target, lambda *_: True)


def is_named(columns: Values, names: list[str]) -> bool:
    """Whether one category tells the groups apart, so that a new one shows as a new level."""
    return len(names) == 1 and columns[names[0]].dtype == object


def _search(
    columns: Values, target: np.ndarray, is_wanted: Callable[[np.ndarray, np.ndarray], bool]
) -> list[str]:
    codes = {n: pd.factorize(c[:MOST_ROWS], use_na_sentinel=False)[0] for n, c in columns.items()}
    # Copies are split together anyway, and would make every column seem to repeat with the rest.
    whole_rows = keys(codes | {"": target[:MOST_ROWS]}, [*codes, ""])
    firsts = np.unique(whole_rows, return_index=True)[1]
    codes = {name: own[firsts] for name, own in codes.items()}
    columns = {name: c[firsts] for name, c in columns.items()}
    target = target[firsts]

    for names in _keys_to_try(codes):
        labels = keys(codes, names)
        if not (_are_groups(labels) and is_wanted(labels, target)):
            continue
        namers = [
            n for n in names if is_named(columns, [n]) and codes[n].max() > 0.9 * labels.max()
        ]
        others = {name: column for name, column in columns.items() if name not in namers}
        are_known = ~_blanks({name: columns[name] for name in names}).all(axis=0)
        if are_known.mean() > 0.9 and _errors_agree(others, target, labels):
            return namers[:1] or names
    return []


def _are_groups(labels: np.ndarray) -> bool:
    sizes = np.bincount(labels)
    repeated = sizes[(sizes > 1) & (sizes < len(labels) / 2)]  # Half the rows are no one entity.
    return len(repeated) >= LEAST_GROUPS and int(repeated.sum()) >= LEAST_REPEATED * len(labels)


def _mates(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some pairs of rows that have one label, at random."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    places = some_of(labels[order[1:]] == labels[order[:-1]], MOST_PAIRS)
    return order[places], order[places + 1]


def _keys_to_try(codes: dict[str, np.ndarray]) -> Iterator[list[str]]:
    """Sets of columns that repeat together, and single ones whose rows came in runs."""
    chance = {name: np.sum((np.bincount(own) / len(own)) ** 2) for name, own in codes.items()}
    repeating = [
        n for n, own in codes.items() if chance[n] < NEARLY_CONSTANT and own.max() < 0.9 * len(own)
    ]
    repeating = sorted(repeating, key=chance.__getitem__)[:MOST_COLUMNS]

    def beyond_chance(names: list[str]) -> dict[str, float]:
        """Cohen's kappa for each other column, between rows that are equal in these."""
        one, other = _mates(keys(codes, names) if len(names) > 1 else codes[names[0]])
        return {
            name: (np.mean(codes[name][one] == codes[name][other]) - chance[name])
            / (1 - chance[name])
            for name in repeating
            if name not in names and len(one) >= LEAST_GROUPS
        }

    tried: set[str] = set()
    for start in repeating[: MOST_COLUMNS // 4]:
        if start in tried:
            continue
        names = [start]
        kappas = beyond_chance([start])
        is_sure = False
        while kappas and (best := max(kappas.values())) > (TOGETHER if is_sure else LEANING):
            is_sure |= best > TOGETHER
            names += [name for name in kappas if kappas[name] >= min(best, 0.99)]
            kappas = beyond_chance(names) if is_sure or len(names) < 5 else {}
        if is_sure:
            # The first may have repeated by chance, and only led to the others.
            if len(names) > 2 and beyond_chance(names[1:]).get(start, 1) < TOGETHER:
                names = names[1:]
            tried.update(names)
            yield names
        elif _come_in_runs(codes[start]):
            yield [start]
    if codes:  # Whole rows may repeat, each time with another target.
        yield list(codes)


def _come_in_runs(labels: np.ndarray) -> bool:
    """Whether most rows that could follow one of their group do."""
    return bool(np.sum(labels[1:] == labels[:-1]) > 0.8 * (len(labels) - labels.max() - 1))


def _errors_agree(columns: Values, target: np.ndarray, labels: np.ndarray) -> bool:
    """Each half of the groups is predicted from the other, so that no model knows them by heart."""
    y = pd.Series(target).rank().to_numpy()
    errors = np.empty(len(target))
    for half in (labels % 2 == 0, labels % 2 == 1):
        model = RoughModel.fit(columns, y, ~half)
        errors[half] = y[half] - model.predict(columns, np.flatnonzero(half))
    one, other = _mates(labels)
    apart = np.mean((errors[one] - errors[other]) ** 2) / 2
    return bool(apart < (1 - AGREEING) * np.mean(errors[one] ** 2))


def _are_copies(labels: np.ndarray, target: np.ndarray) -> bool:
    """Whether each group has one target, and its rows can't have been drawn one by one.

    Rows that were drawn from a price list repeat their prices too, and so will tomorrow's.
    """
    one, other = _mates(labels)
    sizes = np.bincount(labels)
    has_own_target = len(np.unique(target)) > len(sizes) / 4
    came_together = _come_in_runs(labels) or sizes.var() < (sizes.mean() - 1) / 3
    return bool(np.mean(target[one] == target[other]) > 0.95 and has_own_target and came_together)
