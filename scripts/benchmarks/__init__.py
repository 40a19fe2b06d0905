"""The suites of benchmark.py. A timing that another could disturb gets its own process."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new process, so that one library's settings can't slow another."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except ModuleNotFoundError as error:
            print(f"Skipped: {error.name} is not installed.")
            return None


def process(*arguments: object, succeeds: bool = True) -> tuple[float, float]:
    """Run Python with these arguments. Returns seconds and peak GB (not known on Windows)."""
    started = time.perf_counter()
    silence = subprocess.DEVNULL
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=silence, stderr=silence)
    peak = float("nan")
    if sys.platform != "win32":
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    if (child.wait() == 0) != succeeds:
        raise RuntimeError(f"Exit code {child.returncode} from {arguments}")
    return time.perf_counter() - started, peak


def newest_run(out: Path) -> Path:
    return max((out / "runs").glob("*/metrics.json"), key=lambda path: path.stat().st_mtime).parent
