"""Looking inside a network. It may hold any layer that a student has added."""

from collections.abc import Sequence
from typing import Any

import numpy as np

FLAT = 0.02  # a slope below this passes on almost no gradient
NUDGE = 0.1


def stuck_shares(network: Any, inputs: Sequence[np.ndarray]) -> tuple[float, float]:
    """In the worst dense layer, the share of outputs that are saturated and of units that are dead.

    Both mean a flat activation, through which no gradient passes.
    """
    h = network.input_layer(*inputs)
    saturated = dead = 0.0
    for layer in network.layers[:-1]:
        if any(layer is dense for dense in network.dense_layers):
            z = layer.before_activation(h)
            flat = np.abs(layer.activation(z + NUDGE) - layer.activation(z)) < FLAT * NUDGE
            far_out = layer.activation(np.array([-100, 100], np.float32))
            if np.abs(far_out).max() < 10:
                saturated = max(saturated, flat.mean())  # flat at both ends, as tanh is
            else:
                dead = max(dead, flat.all(axis=2).mean())  # flat on one side, as ReLU is
        h = network.through(layer, h, training=False)
    return float(saturated), float(dead)


def mixes_rows(graph: Any, inputs: Sequence[np.ndarray]) -> bool:
    """Whether two rows get another answer on their own than among all of `inputs`."""
    together = graph(*inputs).numpy()
    apart = graph(*(part[:2] for part in inputs)).numpy()
    return bool(np.abs(together[:, :2] - apart).max() > 1e-3 * np.abs(together).max())
