"""What a run aims at, by its teams' losses."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rowfit.errors import InputError
from rowfit.model.aim import KNOWN, RMSE, Aim, RowLosses
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.scaling import Scale, fit_target_scale
from rowfit.support.lazy import tf


def aim_of(plans: Mapping[str, Any], asked: str | None, data: Dataset, parts: Any) -> Aim:
    """The loss that was asked for, or that all teams have. Their own Huber loss is only a means."""
    losses = {plan.loss for plan in plans.values()}
    if "poisson" in losses and len(negative := np.flatnonzero(data.y < 0)):
        raise InputError(
            f"--loss poisson needs every target to be 0 or more, and {data.table.line_word} "
            f"{data.table.lines[negative[0]]} has {data.y[negative[0]]:g}."
        )
    plan = next(iter(plans.values()))
    if len(losses) > 1 or plan.loss in ("mse", "rmse") or (plan.loss == "huber" and not asked):
        return RMSE
    if plan.loss in KNOWN:
        return Aim(plan.loss, plan.quantile or 0.5)
    train = data.split.train
    scale = fit_target_scale(data.y[train], False, plan.target_unit, data.weights[train])
    return Aim(plan.loss, own=_row_by_row(parts.loss_of(plan.loss, None), scale))


def _row_by_row(loss: Callable[..., Any], scale: Scale) -> RowLosses:
    """A TensorFlow loss as training meets it, and then multiplied back into the target's units."""

    def of(prediction: Any, y: Any) -> Any:
        return tf.reduce_sum(loss(prediction[None], y[None], tf.ones_like(y[None])))

    @tf.function(input_signature=[tf.TensorSpec([2, None])], autograph=False)
    def whole_and_each(both: Any) -> Any:
        each = tf.vectorized_map(lambda row: of(row[:1], row[1:]), tf.transpose(both), warn=False)
        return of(both[0], both[1]), each

    def losses(prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        both = scale.apply(np.stack([prediction, y])).astype(np.float32)
        whole, each = (part.numpy().astype(float) for part in whole_and_each(both))
        # A loss need not be a mean over its rows, as a root mean square isn't. So they share it.
        shares = each / each.mean() if 0 < abs(each.mean()) < np.inf else np.ones(len(y))
        return scale.spread * whole * shares

    return losses
