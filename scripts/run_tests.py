"""Set up .venv, then run the tests. Any arguments go to pytest."""

import os
import sys

from environment import ROOT, check_python, run, set_up

if __name__ == "__main__":
    check_python()
    import tomllib  # An older Python lacks it.

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    set_up(*project["optional-dependencies"]["test"])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The two workers fill the cores already.
    run("-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", *sys.argv[1:], folder=ROOT)
