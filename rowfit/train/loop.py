"""Batching and compiling. Many steps run as one call, and Python looks in between."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rowfit.support import host, watch
from rowfit.support.lazy import tf

Tensor = Any
LONGEST_CALL = 1000  # steps; Ctrl-C and the progress bar wait for a call to end
# Of TensorFlow's passes over a graph. The others double the wait for the first step, for nothing.
PASSES = "constfold", "arithmetic", "dependency"
# Tracing needs Python's lock. If the teams take turns, the first can train while the next traces.
_tracing = threading.Lock()


class Pause(NamedTuple):
    step: int  # how many are done
    costs: np.ndarray  # before each step since the last pause


def repeat(
    step: Callable[..., Tensor],  # takes a batch of each of `rows`, and returns the cost
    rows: tuple[Any, ...],  # arrays, or lists of them, each with the rows first
    ends: Sequence[int],  # the step at which each round ends; as a rule there is one
    batch_size: int = 0,  # 0 takes all rows
    pauses: int = 1,  # in the first round; later ones keep that pace
    rng: np.random.Generator | None = None,  # shuffles the batches
    jit: bool = False,
) -> Iterator[Pause]:
    """Call `step` on one batch after another, and pause now and then."""
    first = tf.nest.flatten(rows)[0]
    per_call = min(-(-ends[0] // pauses), LONGEST_CALL)
    batch_size = batch_size if batch_size < len(first) else 0

    def run_steps(data: Any, batches: Tensor, count: Tensor) -> Tensor:
        def body(i: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
            pick = partial(tf.gather, indices=batches[i]) if batch_size else tf.identity
            return i + 1, costs.write(i, step(*tf.nest.map_structure(pick, data)))

        costs = tf.TensorArray(first.dtype, size=per_call, element_shape=())
        _, costs = tf.while_loop(lambda i, _: i < count, body, (0, costs), parallel_iterations=1)
        return costs.stack()

    data = tf.nest.map_structure(tf.constant, rows)
    arguments = data, tf.TensorSpec((per_call, batch_size), tf.int32), tf.TensorSpec((), tf.int32)
    run = compiled(run_steps, arguments, jit and host.may_compile())
    order = batch_order(len(first), (per_call, batch_size), rng or np.random.default_rng(0))
    for start, end in itertools.pairwise([0, *ends]):
        for done in range(start, end, per_call):
            watch.check()
            count = min(per_call, end - done)
            costs = run(data, tf.constant(next(order)), tf.constant(count))
            yield Pause(done + count, costs.numpy()[:count])


def compiled(
    function: Callable[..., Tensor], arguments: tuple[Any, ...], jit: bool
) -> Callable[..., Tensor]:
    """`function` as a graph for such `arguments`, which with `jit` XLA turns into machine code."""
    traceable = tf.function(function, jit_compile=jit, autograph=False)
    with _tracing:
        graph = traceable.get_concrete_function(*arguments)
    if jit:
        return graph

    # This is what calling the graph does, but with settings that are its own.
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.optimizers.extend(PASSES)
    config.graph_options.rewrite_options.meta_optimizer_iterations = 1
    call = partial(tf.raw_ops.StatefulPartitionedCall, f=graph, Tout=[graph.output_dtypes])
    call = partial(call, config_proto=config.SerializeToString())
    return lambda *given: call(args=[*tf.nest.flatten(given), *graph.captured_inputs])[0]


def batch_order(
    rows: int, shape: tuple[int, int], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Row numbers [steps, batch size], call after call: shuffle, use every row, repeat."""
    queue = np.empty(0, np.int32)
    size = shape[0] * shape[1]
    while True:
        if len(queue) < size:
            epochs = [rng.permutation(rows) for _ in range(-(-(size - len(queue)) // rows))]
            queue = np.concatenate([queue, *epochs], dtype=np.int32)
        yield queue[:size].reshape(shape)
        queue = queue[size:]
