"""The machine and the program that rowfit runs in, whose settings it must leave as they are."""

import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(function: Callable[[Any], Any], items: Iterable[Any], worth_it: bool) -> list[Any]:
    """`map`, in threads if it is worth it. NumPy and SciPy release Python's lock as they work."""
    if not worth_it:
        return list(map(function, items))
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))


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
