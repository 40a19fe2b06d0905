"""The machine and the program that rowfit runs in, whose settings it must leave as they are."""

import gc
import importlib
import logging
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from tqdm.std import TqdmDefaultWriteLock, tqdm

from rowfit.errors import require

CHUNK = 4096  # rows at a time
CHATTER = rb"(?m)^(WARNING: .*absl::InitializeLog|I\d{4} ).*\n"  # I is for information.
MOST_COMPILED = 100  # XLA never frees compiled code, and each function holds about 10 MB.
_compiled = 0
changing = threading.RLock()  # held while a setting of the whole process is changed
_blas_limits: list[Any] = []  # one for each block that is in `one_blas_thread`
_counting = threading.Lock()
_tensorflow_process: int | None = None  # the one in which rowfit first used TensorFlow


@contextmanager
def environment(**values: str) -> Iterator[None]:
    """Set environment variables for a while. Our libraries read theirs only once, as they start."""
    with changing:  # Or one thread would take another's values for the program's own.
        before = dict(os.environ)
        os.environ.update(values)
        try:
            yield
        finally:  # This also takes back what a library's own import sets.
            for name in os.environ.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)


@contextmanager
def quiet(name: str) -> Iterator[None]:
    """Silence a library's logger for a while."""
    logger = logging.getLogger(name)
    # If the root has no handler, a library that logs gives it one for good.
    placeholder = logging.NullHandler()
    with changing:
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        logging.root.addHandler(placeholder)
        try:
            yield
        finally:
            logging.root.removeHandler(placeholder)
            logger.setLevel(level)


def cores() -> int:
    """How many this process may use."""
    return os.process_cpu_count() or 1


def on_all_cores(function: Callable[[Any], Any], items: Iterable[Any], worth_it: bool) -> list[Any]:
    """`map`, in threads if it is worth it. NumPy and SciPy release Python's lock as they work."""
    if not worth_it:
        return list(map(function, items))
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On matrices as small as ours, NumPy's own threads halve its speed, and then spin."""
    with _counting:
        _blas_limits.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _counting:  # The last to leave takes the first limit, which knows the program's own.
            _blas_limits.pop().restore_original_limits()


@cache
def _blas() -> Any:
    return importlib.import_module("threadpoolctl").ThreadpoolController().select(user_api="blas")


class _Bar(tqdm):
    """tqdm's own lock starts a process, which warns of a leak when a watcher restarts."""

    _lock = TqdmDefaultWriteLock.th_lock  # the part for threads, which the program's bars share


def progress_bar(items: Iterable[Any] | None, total: int, **options: Any) -> Any:
    """It shows only on a terminal, and only while it runs."""
    return _Bar(items, total=total, leave=False, disable=None, **options)


def in_chunks(
    function: Callable[[slice], np.ndarray], rows: int, progress: bool = False
) -> np.ndarray:
    """Join `function`'s results for each chunk of rows, using all cores."""
    chunks = [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]
    if len(chunks) <= 1:
        return function(chunks[0]) if chunks else np.empty(0)
    with ThreadPoolExecutor(cores()) as pool:
        results = pool.map(function, chunks)
        if progress:  # once it has taken a second
            results = progress_bar(results, len(chunks), delay=1)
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


def claim_tensorflow() -> None:
    """Call this before using TensorFlow. A fork has none of its threads, and would wait forever."""
    global _tensorflow_process
    _tensorflow_process = _tensorflow_process or os.getpid()
    require(
        _tensorflow_process == os.getpid(),
        "This needs TensorFlow, which can't run in a fork of a process that has used it. Start "
        "workers with multiprocessing.get_context('spawn'), or fork before training or loading.",
    )


def start_tensorflow() -> None:
    """As training needs it."""
    importlib.import_module("rowfit.support.backend")


def may_compile() -> bool:
    """Count one more function for XLA, if the process has room for it."""
    global _compiled
    _compiled += 1
    return _compiled <= MOST_COMPILED


def wear() -> float:
    """How much of that room is used up, from 0 to 1."""
    return _compiled / MOST_COMPILED


def import_tensorflow(lanes: int = 1) -> Any:
    """TensorFlow, without its start-up chatter. It sees the CPU as `lanes` devices, if it can."""
    claim_tensorflow()
    if "tensorflow" in sys.modules:
        return _with_lanes(importlib.import_module("tensorflow"), lanes)
    # The second is for Google's TPU library, whose telemetry TensorFlow would turn on.
    settings = unless_set(TF_CPP_MIN_LOG_LEVEL="3", ENABLE_RUNTIME_UPTIME_TELEMETRY="0")
    # TensorFlow imports Keras, which fails if the backend that it is told to use isn't installed.
    if not find_spec(os.environ.get("KERAS_BACKEND") or "tensorflow"):
        settings["KERAS_BACKEND"] = "tensorflow"
    with environment(**settings):
        with without_chatter(), _one_search_for_garbage():
            tensorflow = importlib.import_module("tensorflow")

        if not wants_gpu():  # It would take most of its memory, and runs would not repeat.
            tensorflow.config.set_visible_devices([], "GPU")
        _with_lanes(tensorflow, lanes)
        tensorflow.constant(0)  # The first tensor starts its devices and threads.
    return tensorflow


@contextmanager
def _one_search_for_garbage() -> Iterator[None]:
    """Python would search an import's million new objects again and again, as they pile up."""
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.collect()
        gc.set_threshold(*thresholds)


def _with_lanes(tensorflow: Any, lanes: int) -> Any:
    config = tensorflow.config
    for cpu in config.list_physical_devices("CPU") if lanes > 1 else ():
        with suppress(RuntimeError):  # The program has started its devices already.
            each = [config.LogicalDeviceConfiguration()] * lanes
            own = config.get_logical_device_configuration(cpu)
            config.set_logical_device_configuration(cpu, own or each)
    return tensorflow


@contextmanager
def without_chatter() -> Iterator[None]:
    """No setting silences all that TensorFlow says. So hold standard error back, and sift it.

    TensorFlow ends the process on a flag that it doesn't know, and what is held is then lost. So
    it must read its flags outside this block.
    """
    if sys.__stderr__ is None:  # There is none, as under pythonw.
        yield
        return
    with changing, tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)
            held.seek(0)
            real.write(re.sub(CHATTER, b"", held.read()))
