"""--watch: stay alive with TensorFlow loaded, and run a script afresh whenever one is saved.

Without --watch there is no `_watcher`, and the functions at the end do the plain thing.
"""

import importlib.util
import io
import linecache
import os
import runpy
import shutil
import subprocess
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout, suppress
from pathlib import Path

from rowfit.support import host

SCRIPTS = ("normalize", "visualize", "improving", "train_dnn", "train_linear")
GLANCE = 0.02  # seconds between looks at the scripts
QUIET = 0.3  # seconds without a save, before reports are written
MOST_WAITING = 3  # reports. Each holds its run in memory, so the oldest makes way.
WORN, WORN_OUT = 0.3, 0.8  # Then a new process takes over: when it is idle, and at once.
RESUME = "ROWFIT_WATCH_RESUMES"  # in the environment of a watcher that has replaced a worn one
Step = Callable[[], None]


class Replaced(BaseException):
    """A script was saved during a run. Like Ctrl-C, it is no error."""


class Watcher:
    def __init__(self, script: Path) -> None:
        self.script = script.resolve()
        self.paths = [self.script.with_name(f"{name}.py") for name in SCRIPTS]
        self.stamps = self.look()
        self.output = sys.stdout
        self.is_brief = False  # After the first run, a run says only what changed.
        self.is_ending = False
        self.folder: Path | None = None  # of the run that is going on
        self.waiting = deque[list[Step]](maxlen=MOST_WAITING)

    def look(self) -> list[int]:
        """When each script was saved. An editor may remove one for a moment as it does that."""
        stamps = []
        for path in self.paths:
            with suppress(OSError):
                stamps.append(path.stat().st_mtime_ns)
        return stamps

    def forever(self) -> None:
        if resumed := os.environ.pop(RESUME, ""):
            self.stamps = [int(stamp) for stamp in resumed.split()]
            host.start_tensorflow()
        else:
            self.run()
            print(f"Watching the scripts in {self.script.parent}. Ctrl-C ends it.")
        self.is_brief = True
        while not self.is_ending:
            self.wait_for_a_save()
            self.run()

    def wait_for_a_save(self) -> None:
        if host.wear() > WORN_OUT:  # The next run might go uncompiled, and round differently.
            self.start_again()
        time_to_report = time.monotonic() + QUIET
        while self.look() == self.stamps:
            if self.waiting and time.monotonic() > time_to_report:
                self.report_a_little()
            elif not self.waiting and host.wear() > WORN:
                self.start_again()
            else:
                time.sleep(GLANCE)
        while (stamps := self.look()) != self.stamps:  # until the editor has finished
            self.stamps = stamps
            time.sleep(GLANCE)

    def report_a_little(self) -> None:
        with redirect_stdout(io.StringIO()):
            self.waiting[0][0]()
        del self.waiting[0][0]  # only now, as Ctrl-C may have cut it short
        if not self.waiting[0]:
            self.waiting.popleft()

    def run(self) -> None:
        for path in self.paths:  # Python's cache would miss two edits within a second.
            sys.modules.pop(path.stem, None)
            with suppress(OSError):
                Path(importlib.util.cache_from_source(str(path))).unlink()
        linecache.checkcache()
        self.folder = None
        try:
            with redirect_stdout(io.StringIO()) if self.is_brief else nullcontext():
                runpy.run_path(str(self.script), run_name="__main__")
        except Replaced:
            if self.folder:
                shutil.rmtree(self.folder, ignore_errors=True)
        except SystemExit as stop:  # A wrong flag has been shown already.
            if isinstance(stop.code, str):
                print(stop.code, file=sys.stderr)
        except Exception as error:
            self.show(error)

    def show(self, error: Exception) -> None:
        """A mistake in the code, with the lines of the scripts that led to it."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).resolve() in self.paths]
        lines = traceback.format_list(own[-2:]) + traceback.format_exception_only(error)
        print("".join(lines), end="", file=sys.stderr)

    def start_again(self) -> None:
        """TensorFlow never frees all of a run, so now and then a new process takes over."""
        while self.waiting:
            self.report_a_little()
        os.environ[RESUME] = " ".join(map(str, self.stamps))
        command = [sys.executable, *sys.orig_argv[1:]]
        if os.name == "nt":  # There, execv would hand the console back to the shell.
            sys.exit(subprocess.call(command))
        os.execv(sys.executable, command)


_watcher: Watcher | None = None


def is_on() -> bool:
    return _watcher is not None


def forever(script: Path) -> None:
    global _watcher
    _watcher = Watcher(script)
    with suppress(KeyboardInterrupt):
        _watcher.forever()
    with suppress(KeyboardInterrupt):  # A second Ctrl-C skips the last reports.
        while _watcher.waiting:
            _watcher.report_a_little()
    print("Stopped watching.")


def claim(folder: Path) -> None:
    """This run's folder, to remove if a save replaces the run."""
    if _watcher:
        _watcher.folder = folder


def check() -> None:
    """Call this as training goes on."""
    if _watcher and _watcher.look() != _watcher.stamps:
        raise Replaced


def end_after_this_run() -> None:
    if _watcher:
        _watcher.is_ending = True


def when_idle(steps: list[Step]) -> None:
    """For a run's report, which the next run shouldn't wait for."""
    if _watcher and _watcher.is_brief and not _watcher.is_ending:
        _watcher.waiting.append(steps)
        return
    for step in steps:
        step()


def tell(text: str) -> None:
    """Show this even where the rest of a run's output is hidden."""
    if _watcher and _watcher.is_brief:
        print(text, file=_watcher.output)
