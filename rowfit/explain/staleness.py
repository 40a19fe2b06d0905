"""Whether a model has gone stale: new rows beside what its run led one to expect."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rowfit.model import spread
from rowfit.model.aim import KNOWN, RMSE
from rowfit.model.model import Columns, Model
from rowfit.support.lazy import special
from rowfit.support.stats import TINY, evenly
from rowfit.table import Table
from rowfit.train import scoring
from rowfit.train.scoring import ENOUGH_TEST_ROWS, HeldOut

LEAST_ROWS = 10
WORSE, BIASED = 1.1, 0.1  # times the run's score, and times its RMSE
STANDARD_ERRORS = 2.8  # As with two 95% ranges that don't overlap.
CHANCE, MOVED = 0.01, 0.1  # that any column is named though none has shifted; a share of the rows


@dataclass(frozen=True)
class Verdict:
    part: str  # the run's rows that are the yardstick
    expected: float
    expected_bias: float
    is_worse: bool  # These two mean: beyond chance, and by enough to matter.
    is_biased: bool


@dataclass(frozen=True)
class Shift:
    column: str
    moved: float  # the share of the rows that would have to move to another of its bins
    medians: tuple[float | None, float | None]  # in training, and now


def scored(model: Model, table: Table, columns: Columns) -> HeldOut:
    """The rows that have a target. A loss of the user's own isn't saved, so then RMSE judges."""
    rows = scoring.frame(model, table, columns, np.arange(len(table)))
    rows = rows.assign(has_slip=False, cluster=rows.index)[rows.target.notna()]
    if not (rows.weight >= 0).all() or not rows.weight.any():
        rows["weight"] = 1.0
    if (times := _later_times(model, table)) is not None and len(np.unique(times[rows.index])) > 1:
        rows["cluster"] = scoring.stretches(times[rows.index])
    return HeldOut(rows, model.aim if model.aim.loss in KNOWN else RMSE)


def _later_times(model: Model, table: Table) -> np.ndarray | None:
    """The rows' times, if most are later than all of training's."""
    horizon = model.widening.horizon
    if not (horizon and horizon.column):
        return None
    times = table.values[horizon.column]
    return times if np.mean(times > horizon.end) > 0.5 else None


def judge(model: Model, table: Table, new: HeldOut, metrics: dict[str, Any]) -> Verdict | None:
    """None if the rows are too few, or if the run recorded no range."""
    parts = ["validation", "leave_one_out"]
    if metrics.get("test_rows", 0) >= ENOUGH_TEST_ROWS:
        parts.insert(0, "test")
    if _later_times(model, table) is not None:
        parts.insert(0, "forward")
    part = next((part for part in parts if f"{part}_rmse_range" in metrics), None)
    if not part or len(new.y) < LEAST_ROWS:
        return None

    def figure(name: str, otherwise: Any = None) -> Any:
        return metrics.get(f"{part}_without_slips_{name}", metrics.get(f"{part}_{name}", otherwise))

    kind = "rmse" if new.aim.is_rmse else "score"
    expected, highest = figure(kind), figure(f"{kind}_range")[1]
    rounding = 1e-6 * np.abs(new.y).mean()  # Exact fits differ only in that.
    is_worse = new.score_range()[0] > highest and new.score > WORSE * expected + rounding
    doubt = np.hypot(
        new.doubt(new.errors), figure("bias_error", figure("rmse") / figure("rows") ** 0.5)
    )
    # A run that had a bias of its own doesn't make a smaller one a surprise.
    low, high = sorted([figure("bias"), figure("bias") if new.aim.is_quantile else 0])
    gap = abs(new.bias - np.clip(new.bias, low, high))
    is_biased = gap > max(STANDARD_ERRORS * doubt, BIASED * figure("rmse"), rounding)
    return Verdict(part, expected, figure("bias"), bool(is_worse), bool(is_biased))


def shifts(model: Model, table: Table) -> list[Shift]:
    """The columns that are spread otherwise than in training, the most shifted first."""
    table = table.take(evenly(np.arange(len(table))))
    raw = model.encoder.transform(table)
    found = []
    for name, before in model.spreads.items():
        values = model.encoder.shown(name, table, raw)
        counts = np.array([before.counts, spread.count(values, before.edges)])
        counts = counts[:, counts.any(axis=0)]
        even = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        chance = special.chdtrc(counts.shape[1] - 1, np.sum((counts - even) ** 2 / (even + TINY)))
        shares = counts / counts.sum(axis=1, keepdims=True)
        moved = float(np.abs(shares[0] - shares[1]).sum() / 2)
        if moved > MOVED and chance < CHANCE / len(model.spreads):
            found.append(Shift(name, moved, (before.median, spread.Spread.of(values).median)))
    return sorted(found, key=lambda shift: -shift.moved)
