"""The machine and the program that rowfit runs in, whose settings it must leave as they are."""

import importlib
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from tqdm import tqdm

CHUNK = 4096  # rows at a time
CHATTER = rb"(?m)^(WARNING: .*absl::InitializeLog|I\d{4} ).*\n"  # I is for information.
_changing = threading.RLock()  # held while anything of the whole process is changed


@contextmanager
def environment(**values: str) -> Iterator[None]:
    """Set environment variables for a while. Our libraries read theirs only once, as they start."""
    with _changing:  # Or one thread would take another's values for the program's own.
        before = dict(os.environ)
        os.environ.update(values)
        try:
            yield
        finally:  # This also takes back what a library's own import sets.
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


def in_chunks(
    function: Callable[[slice], np.ndarray], rows: int, progress: bool = False
) -> np.ndarray:
    """Join `function`'s results for each chunk of rows, using all cores."""
    chunks = [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]
    if len(chunks) <= 1:
        return function(chunks[0]) if chunks else np.empty(0)
    with ThreadPoolExecutor(cores()) as pool:
        results = pool.map(function, chunks)
        if progress:  # on a terminal, once it has taken a second
            results = tqdm(results, total=len(chunks), delay=1, leave=False, disable=None)
        return np.concatenate(list(results))


def unless_set(**values: str) -> dict[str, str]:
    return {name: os.environ.get(name, value) for name, value in values.items()}


def wants_gpu() -> bool:
    return os.environ.get("ROWFIT_GPU", "0") not in ("", "0")


def import_onnxruntime() -> Any:
    """ONNX Runtime, without its telemetry. It reads this variable once, as it is imported."""
    with environment(ORT_DISABLE_TELEMETRY="1"):
        return importlib.import_module("onnxruntime")


def has_tensorflow() -> bool:
    return bool(find_spec("tensorflow"))


def import_tensorflow() -> Any:
    """TensorFlow, without its start-up chatter."""
    if "tensorflow" in sys.modules:
        return importlib.import_module("tensorflow")
    settings = unless_set(TF_CPP_MIN_LOG_LEVEL="3")
    # TensorFlow imports Keras, which fails if the backend that it is told to use isn't installed.
    if not find_spec(os.environ.get("KERAS_BACKEND") or "tensorflow"):
        settings["KERAS_BACKEND"] = "tensorflow"
    with environment(**settings), without_chatter():
        import tensorflow

        if not wants_gpu():  # It would take most of its memory, and runs would not repeat.
            tensorflow.config.set_visible_devices([], "GPU")
        tensorflow.constant(0)  # The first tensor starts its devices and threads.
    return tensorflow


@contextmanager
def without_chatter() -> Iterator[None]:
    """No setting silences all that TensorFlow says. So hold standard error back, and sift it."""
    if sys.__stderr__ is None:  # There is none, as under pythonw.
        yield
        return
    with _changing, tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)
            held.seek(0)
            real.write(re.sub(CHATTER, b"", held.read()))
