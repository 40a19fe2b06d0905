"""Import TensorFlow from here, so that it is set up before it starts."""

import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Our matrices are so small that sharing one product between cores costs more than it saves.
# The cores are put to work on whole networks instead, one each.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# Compiling takes as long as training a small table does. These two save a third of it.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters,xla_cpu_disable_loop_unrolling",
)
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import tensorflow as tf

tf.get_logger().setLevel("ERROR")  # It warns of "retracing" when one process trains many networks.

__all__ = ["has_room_to_compile", "keras", "tf"]


def has_room_to_compile() -> bool:
    """XLA never frees compiled code, and Linux allows a process 65,530 memory maps. A long sweep
    would crash after about a hundred default fits, so from then on it runs uncompiled."""
    maps = Path("/proc/self/maps")
    return not maps.exists() or maps.read_bytes().count(b"\n") < 55_000
