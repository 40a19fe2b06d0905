"""To train, import TensorFlow and Keras from here, so that they are set up before they start."""

import logging
import traceback

from rowfit.errors import require
from rowfit.support import host

LANES = 4  # teams that can train at the same time
TUNING = host.unless_set(
    # Our matrices are so small that sharing one product between cores costs more than it saves.
    # The cores are put to work on whole networks instead, one each.
    TF_NUM_INTRAOP_THREADS="1",
    # That one thread runs all compiled code, so each lane needs its own.
    TF_OVERRIDE_GLOBAL_THREADPOOL="true",
    # The first two save a third of the time to compile, and the last most of its memory maps.
    XLA_FLAGS="--xla_backend_extra_options="
    "xla_cpu_disable_new_fusion_emitters,xla_cpu_disable_loop_unrolling "
    "--xla_cpu_parallel_codegen_split_count=1",
)

with host.environment(KERAS_BACKEND="tensorflow", **TUNING):
    tf = host.import_tensorflow(LANES)
    import keras

    tf.function(tf.negative, jit_compile=True, autograph=False)(1.0)  # XLA reads its flags now.

require(
    keras.backend.backend() == "tensorflow",
    f"Keras is already running on {keras.backend.backend()}, and rowfit trains with its TensorFlow "
    "optimizers. Train in another process, or with KERAS_BACKEND=tensorflow.",
)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Each network is traced once, which TensorFlow takes for a fault when a process trains many.

    The program's own functions keep that warning.
    """
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    is_ours = any(name.startswith("rowfit.") and name != __name__ for name in callers)
    return not (is_ours and "tf.function retracing" in record.getMessage())


tf.get_logger().addFilter(_is_worth_logging)

__all__ = ["keras", "tf"]
