"""Starting TensorFlow inside someone else's program, without changing that program's settings."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any


@contextmanager
def environment(**values: str) -> Iterator[None]:
    """Set environment variables for a while. TensorFlow and Keras read theirs only once."""
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:  # This also takes back what TensorFlow's own import sets.
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def unless_set(**values: str) -> dict[str, str]:
    return {name: os.environ.get(name, value) for name, value in values.items()}


def import_tensorflow() -> Any:
    """TensorFlow, without its start-up chatter."""
    if "tensorflow" in sys.modules:
        return importlib.import_module("tensorflow")
    settings = unless_set(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    # TensorFlow imports Keras, which fails if the backend that it is told to use isn't installed.
    if not find_spec(os.environ.get("KERAS_BACKEND") or "tensorflow"):
        settings["KERAS_BACKEND"] = "tensorflow"
    with environment(**settings):
        import tensorflow

        tensorflow.constant(0)  # The first tensor starts its devices and threads.
    return tensorflow
