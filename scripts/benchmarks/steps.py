"""Time per training step of the two tutorial networks, after compilation."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np

import experiment
import train_dnn
from benchmarks import apart
from rowfit.report.terminal import print_table
from rowfit.train import ensemble, loop


def run() -> None:
    peers: dict[str, tuple[Any, ...]] = {
        "rowfit": (ours,),
        "Keras fit, default": (keras_fit, False, False),
        "Keras fit, XLA and many steps a call": (keras_fit, True, False),
        "Keras fit, the same on cached batches": (keras_fit, True, True),
        "JAX lax.scan": (jax_scan, False),
        "JAX lax.scan, with our tensor layout": (jax_scan, True),
    }
    rows: list[list[Any]] = []
    for name, (function, *options) in peers.items():
        times = [apart(function, recipe, *options) for recipe in ("minibatch", "full-batch")]
        rows += [[name, *times]] if all(times) else []
    for row in rows:
        row += [f"{theirs / mine:.1f}" for theirs, mine in zip(row[1:3], rows[0][1:3], strict=True)]
    print_table(["µs a step", "batch of 100", "all 12,000 rows", "× rowfit", "× rowfit"], rows)


def problem(recipe: str) -> tuple[Any, np.ndarray, np.ndarray, int]:
    variant = experiment.Variant.of({"recipe": recipe}, with_edits=False)
    settings, data = variant.settings, variant.data
    settings = train_dnn.plan_teams(settings, data)["plain"]
    train = data.split.train
    x, y = data.x[train].astype("f"), (data.y[train] / 1000).astype("f")
    return settings, x, y, 960 if settings.batch_size else 200


def best_time(block: Callable[[], object], steps: int) -> float:
    times = []
    for _ in range(6):  # The first one compiles.
        started = time.perf_counter()
        block()
        times.append(time.perf_counter() - started)
    return 1e6 * min(times[1:]) / steps


def ours(recipe: str) -> float:
    """train_dnn.py's own step. Scoring at each pause is left out, as it is for the peers."""

    steps = problem(recipe)[-1]
    repeat = loop.repeat
    times = []

    def timed(*arguments: Any) -> Iterator[loop.Pause]:
        blocks = repeat(*arguments)
        times.append(best_time(lambda: next(blocks), steps))
        yield from blocks

    variant = experiment.Variant.of({"recipe": recipe}, with_edits=False)
    settings, data = variant.settings, variant.data
    plans = train_dnn.plan_teams(replace(settings, steps=7 * steps, pauses=7, jit=True), data)
    with patch.object(loop, "repeat", timed):
        ensemble.fit(train_dnn.fit_team, plans, data)
    return times[0]


def keras_fit(recipe: str, tuned: bool, cached: bool) -> float:
    import keras
    import tensorflow as tf

    settings, x, y, steps = problem(recipe)
    first = None if settings.activation[0] == "none" else settings.activation[0]
    model = keras.Sequential(
        [keras.layers.Dense(10, first), keras.layers.Dense(10), keras.layers.Dense(1)]
    )
    model.compile(
        keras.optimizers.Adam(settings.learning_rate),
        lambda labels, output: keras.ops.sqrt(keras.ops.mean((output - labels) ** 2)),
        **({"jit_compile": True, "steps_per_execution": 40} if tuned else {}),
    )
    size = settings.batch_size or len(x)
    if cached:  # No shuffling and no gathering: the kindest case for Keras.
        batches = tf.data.Dataset.from_tensor_slices((x, y[:, None])).batch(size).cache().repeat()
        options = {"x": batches, "steps_per_epoch": steps, "shuffle": False}
    else:  # one long epoch, so that the time between epochs doesn't count
        rows = np.resize(np.arange(len(x)), steps * size)
        options = {"x": x[rows], "y": y[rows, None], "batch_size": size}
    return best_time(lambda: model.fit(**options, verbose=0), steps)


def jax_scan(recipe: str, rows_last: bool) -> float:
    import jax
    import jax.numpy as jnp

    settings, x, y, steps = problem(recipe)
    rng = np.random.default_rng(0)
    sizes = (x.shape[1], 10, 10, 1)
    weights = [
        (rng.normal(0, 0.1, sizes[i : i + 2]).astype("f"), np.full(sizes[i + 1], 0.1, "f"))
        for i in range(3)
    ]

    def loss(weights: Any, h: Any, labels: Any) -> Any:
        h = h.T if rows_last else h
        for layer, (w, b) in enumerate(weights):
            h = w.T @ h + b[:, None] if rows_last else h @ w + b
            h = jnp.tanh(h) if layer == 0 and settings.activation[0] == "tanh" else h
        return jnp.sqrt(jnp.mean((h.ravel() - labels) ** 2))

    @jax.jit
    def block(weights: Any, x: Any, y: Any, batches: Any) -> Any:
        def adam(state: Any, rows: Any) -> Any:
            weights, mean, power, t = state
            gradient = jax.grad(loss)(weights, *((x[rows], y[rows]) if len(rows) else (x, y)))
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
            power = jax.tree.map(lambda p, g: 0.999 * p + 0.001 * g * g, power, gradient)
            rate = settings.learning_rate * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            weights = jax.tree.map(
                lambda w, m, p: w - rate * m / (jnp.sqrt(p) + 1e-8), weights, mean, power
            )
            return (weights, mean, power, t + 1), None

        zeros = jax.tree.map(jnp.zeros_like, weights)
        return jax.lax.scan(adam, (weights, zeros, zeros, 1.0), batches)

    arguments = jax.device_put(
        (weights, x, y, rng.integers(len(x), size=(steps, settings.batch_size)))
    )
    return best_time(lambda: jax.block_until_ready(block(*arguments)), steps)
