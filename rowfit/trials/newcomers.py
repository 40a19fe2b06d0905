"""Trying a model on entities, such as patients or shops, of which it has seen no row."""

from collections.abc import Callable

import numpy as np

from rowfit.learn import widening
from rowfit.learn.widening import Twins
from rowfit.prepare import entities, groups
from rowfit.prepare.dataset import Dataset
from rowfit.text import listed
from rowfit.trials.outcome import TRIED_SHARE, F, Outcome, Trial, relative_errors, score, widened


def try_new_entities(
    outcome: Outcome[F], data: Dataset, quickly: Callable[[np.ndarray], F | None]
) -> None:
    if data.groups is not None:  # Then every score is for new ones already.
        return
    rows, encoder = ~data.split.test, outcome.model.encoder
    # A day's rows go together too, but later days have a trial of their own.
    names = [n for n in encoder.inputs if n in encoder.groups and n != entities.time_column(data)]
    columns = {name: data.table.values[name][rows] for name in names}
    if not (names := groups.of_entities(columns, data.y[rows])):
        return
    labels = groups.keys(columns, names)
    count = labels.max() + 1
    is_new = np.random.default_rng(0).permutation(count) < TRIED_SHARE * count
    new = rows.copy()
    new[rows] = is_new[labels]
    if not (fit := quickly(rows & ~new)):
        return
    scored = score(fit.model, data, new, labels[new[rows]])
    is_named = groups.is_named(columns, names)
    label = names[0] if is_named else f"set of {listed(names, 4)}"
    outcome.trials["new_entity"] = Trial(label, scored, fit.held_out)

    # The trial's own usual error may differ from the saved model's, so go by the errors themselves.
    errors, usual = relative_errors(fit.model, data, new)
    ours, theirs = outcome.model.widening, fit.model.widening
    assert ours and theirs
    doubt = 1 + 1 / np.sqrt(2 * is_new.sum())  # one standard error, for so few entities
    excess = doubt * widening.excess(errors, usual) * theirs.typical / ours.typical
    if is_named:
        outcome.model = widened(outcome.model, worth=ours.worth | {names[0]: excess})
    else:
        known = data.encode(encoder, data.own_rows if outcome.refitted else rows)[1]
        twins = Twins(np.unique(entities.fingerprints(encoder, known, names)), excess, names)
        outcome.model = widened(outcome.model, twins=twins)
