"""To train, import TensorFlow and Keras from here, so that they are set up before they start."""

from rowfit import host
from rowfit.errors import require

TUNING = host.unless_set(
    # Our matrices are so small that sharing one product between cores costs more than it saves.
    # The cores are put to work on whole networks instead, one each.
    TF_NUM_INTRAOP_THREADS="1",
    # The first two save a third of the time to compile, and the last most of its memory maps.
    XLA_FLAGS="--xla_backend_extra_options="
    "xla_cpu_disable_new_fusion_emitters,xla_cpu_disable_loop_unrolling "
    "--xla_cpu_parallel_codegen_split_count=1",
)

with host.environment(KERAS_BACKEND="tensorflow", **TUNING), host.without_chatter():
    tf = host.import_tensorflow()
    import keras

    tf.function(tf.negative, jit_compile=True, autograph=False)(1.0)  # XLA reads its flags now.

require(
    keras.backend.backend() == "tensorflow",
    f"Keras is already running on {keras.backend.backend()}, and rowfit trains with its TensorFlow "
    "optimizers. Train in another process, or with KERAS_BACKEND=tensorflow.",
)
# Each network is traced once, which TensorFlow takes for a fault when a process trains many.
tf.get_logger().addFilter(lambda record: "tf.function retracing" not in record.getMessage())

__all__ = ["keras", "tf"]
