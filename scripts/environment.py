"""Make .venv and install into it. This needs nothing but Python itself."""

import os
import platform
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
VERSION = (3, 14)  # of Python: the newest that TensorFlow and ONNX Runtime are built for
MACHINES = {"Linux": ("x86_64", "aarch64"), "Darwin": ("arm64",), "Windows": ("win-amd64",)}
OLDEST_MACOS = 14  # for ONNX Runtime


def set_up(*packages: str) -> None:
    check_python()
    if not is_ours(ROOT / ".venv"):
        if (ROOT / ".venv").exists():
            print("The .venv here is unfinished, or another Python made it. It is made again.")
        print("Making .venv and installing into it. This takes a few minutes, once.", flush=True)
        venv.create(ROOT / ".venv", clear=True, with_pip=True, symlinks=os.name != "nt")
    quiet = ("--quiet", "--disable-pip-version-check")
    run("-m", "pip", "install", *quiet, "-r", str(ROOT / "requirements.txt"), *packages)


def check_python() -> None:
    """Without this, pip would say only that it found no TensorFlow or ONNX Runtime."""
    if sys.version_info[:2] != VERSION or sysconfig.get_config_var("Py_GIL_DISABLED"):
        this = re.split(r" [(|]", sys.version)[0]  # It says if it is a free-threading build.
        sys.exit(
            "rowfit needs an ordinary Python {}.{}, ".format(*VERSION)
            + f"the newest that TensorFlow runs on, and this is {this}. "
            + "Install it, and run this with it."
        )
    system = platform.system()
    machine = sysconfig.get_platform() if system == "Windows" else platform.machine()
    is_musl = system == "Linux" and platform.libc_ver()[0] != "glibc"
    if machine not in MACHINES.get(system, ()) or sys.maxsize < 2**32 or is_musl:
        sys.exit(
            f"TensorFlow isn't made for this Python ({system}, {machine}). It needs a 64-bit one, "
            "on Linux with glibc, a Mac with Apple silicon, or Windows with an Intel or AMD "
            "processor."
        )
    macos = platform.mac_ver()[0]  # empty on other systems
    if macos and int(macos.split(".")[0]) < OLDEST_MACOS:
        sys.exit(f"ONNX Runtime needs macOS {OLDEST_MACOS} or later, and this is {macos}.")


def is_ours(folder: Path) -> bool:
    """Whether this Python made that environment, and got as far as pip, which comes last."""
    if Path(sys.prefix).resolve() == folder.resolve():
        return True
    if not list((folder / PYTHON.parent.name).glob("pip*")):
        return False
    question = "import os, sys; print(ascii((sys.version, os.path.realpath(sys.base_prefix))))"
    try:
        answer = subprocess.run([PYTHON, "-c", question], capture_output=True, text=True).stdout
    except OSError:  # Its Python is gone.
        return False
    return answer.strip() == ascii((sys.version, os.path.realpath(sys.base_prefix)))


def run(*arguments: str, folder: Path = Path()) -> None:
    """Run .venv's Python, and stop here if it fails."""
    child = subprocess.Popen([PYTHON, *arguments], cwd=folder)
    interrupted = False
    while child.returncode is None:
        try:
            child.wait()
        except KeyboardInterrupt:  # The child got it too, and needs time to save its work.
            interrupted = True
    if interrupted or child.returncode:
        sys.exit(130 if interrupted else child.returncode)
