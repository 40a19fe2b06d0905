"""Make .venv and install into it. This needs nothing but Python itself."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(*packages: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this is the one file that an old Python reads)
        sys.exit(f"rowfit needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if not list(PYTHON.parent.glob("pip*")):  # It comes last, so a half-made .venv is made again.
        print("Making .venv and installing into it. This takes a few minutes, once.", flush=True)
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    quiet = ("--quiet", "--disable-pip-version-check")
    run("-m", "pip", "install", *quiet, "-r", str(ROOT / "requirements.txt"), *packages)


def run(*arguments: str, folder: Path | None = None) -> None:
    """Run .venv's Python, and stop here if it fails."""
    child, interrupted = subprocess.Popen([PYTHON, *arguments], cwd=folder), False
    while child.returncode is None:
        try:
            child.wait()
        except KeyboardInterrupt:  # The child got it too, and needs time to save its work.
            interrupted = True
    if interrupted or child.returncode:
        sys.exit(130 if interrupted else child.returncode)
