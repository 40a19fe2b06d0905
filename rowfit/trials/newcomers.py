"""Trying a model on entities, such as patients or shops, of which it has seen no row."""

from collections.abc import Callable

import numpy as np

from rowfit.learn import least_squares, widening
from rowfit.learn.widening import Twins
from rowfit.prepare import entities
from rowfit.prepare.dataset import Dataset
from rowfit.trials.outcome import TRIED_SHARE, F, Outcome, Trial, relative_errors, score

CLOSE = 0.4  # of the variance that a line leaves


def try_new_entities(
    outcome: Outcome[F], data: Dataset, quickly: Callable[[np.ndarray], F | None]
) -> None:
    rows = ~data.split.test
    if not (found := entities.find(data, rows)):
        return
    if found.within:  # Twins that differ nearly as much as any rows do give nothing away.
        line = least_squares.solve(data.x[rows], data.y[rows], None)
        if found.within > CLOSE * line.mse(line.theta):
            return
    count = found.labels.max() + 1
    is_new = np.random.default_rng(0).permutation(count) < TRIED_SHARE * count
    new = rows.copy()
    new[rows] = is_new[found.labels]
    if not (fit := quickly(rows & ~new)):
        return
    scored = score(fit.model, data, new, found.labels[new[rows]])
    outcome.trials["new_entity"] = Trial(found.column, scored, fit.held_out.rmse)

    # The trial's own usual error may differ from the saved model's, so go by the errors themselves.
    errors, usual = relative_errors(fit.model, data, new)
    ours, theirs = outcome.model.widening, fit.model.widening
    assert ours and theirs
    doubt = 1 + 1 / np.sqrt(2 * is_new.sum())  # one standard error, for so few entities
    excess = doubt * widening.excess(errors, usual) * theirs.typical / ours.typical
    if found.column:
        outcome.widen(worth=ours.worth | {found.column: excess})
    else:
        encoder = outcome.model.encoder
        known = data.matrix(encoder, data.own_rows if outcome.refitted else rows)
        outcome.widen(twins=Twins(np.unique(entities.fingerprints(encoder, known)), excess))
