"""The training loop. XLA compiles a block of steps into one call; Python looks in between."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rowfit.backend import tf

Tensor = Any
LONGEST_BLOCK = 1000  # steps; Ctrl-C and the progress bar wait for a block to end


def train(
    model: Any,  # a tf.Module: model(*inputs) -> [members, rows]
    loss: Callable[..., Tensor],  # loss(prediction, target, weights) -> [members]
    optimizer: Any,
    inputs: Sequence[np.ndarray],  # each with the rows first
    target: np.ndarray,  # [rows]
    *,
    steps: int,
    blocks: int = 1,
    batch_size: int = 0,  # 0 takes all rows
    weights: np.ndarray | None = None,  # [rows, members]: 0 hides a row from a member
    penalty: Callable[[], Tensor] | None = None,
    rng: np.random.Generator | None = None,  # shuffles the batches
    jit: bool = True,
) -> Iterator[tuple[int, np.ndarray]]:
    """Train, pausing after each block to yield the step reached and the loss before each step."""
    variables = model.trainable_variables
    optimizer.build(variables)
    block_size = min(-(-steps // blocks), LONGEST_BLOCK)
    batch_size = batch_size if batch_size < len(target) else 0

    def step(inputs: Sequence[Tensor], target: Tensor, weights: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            prediction = model(*inputs)
            targets = tf.repeat(target[None], prediction.shape[0], axis=0)  # a copy for each member
            total = tf.reduce_sum(loss(prediction, targets, tf.transpose(weights)))
            if penalty:
                total += penalty()
        optimizer.apply(tape.gradient(total, variables), variables)
        return total / prediction.shape[0]

    @tf.function(jit_compile=jit, autograph=False)
    def run_block(data: Any, batches: Tensor, count: Tensor) -> Tensor:
        def body(i: Tensor, losses: Tensor) -> tuple[Tensor, Tensor]:
            pick = (lambda rows: tf.gather(rows, batches[i])) if batch_size else tf.identity
            return i + 1, losses.write(i, step(*tf.nest.map_structure(pick, data)))

        losses = tf.TensorArray(target.dtype, size=block_size, element_shape=())
        _, losses = tf.while_loop(lambda i, _: i < count, body, (0, losses), parallel_iterations=1)
        return losses.stack()

    weights = np.ones((len(target), 1)) if weights is None else weights
    data = tf.nest.map_structure(tf.constant, (list(inputs), target, weights.astype(target.dtype)))
    order = batch_order(len(target), (block_size, batch_size), rng or np.random.default_rng(0))
    for done in range(0, steps, block_size):
        count = min(block_size, steps - done)
        losses = run_block(data, tf.constant(next(order)), tf.constant(count))
        yield done + count, losses.numpy()[:count]


def batch_order(
    rows: int, shape: tuple[int, int], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Row numbers [steps, batch size], block after block: shuffle, use every row, repeat."""
    queue, size = np.empty(0, np.int32), shape[0] * shape[1]
    while True:
        if len(queue) < size:
            epochs = [rng.permutation(rows) for _ in range(-(-(size - len(queue)) // rows))]
            queue = np.concatenate([queue, *epochs], dtype=np.int32)
        yield queue[:size].reshape(shape)
        queue = queue[size:]
