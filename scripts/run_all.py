"""Set up .venv, then run the four steps in order. Flags such as --out DIR go to every step."""

import os
import sys
from contextlib import suppress

from environment import ROOT, run, set_up

STEPS = ("normalize.py", "visualize.py", "train_dnn.py", "train_linear.py")

if __name__ == "__main__":
    set_up()
    for step in STEPS:
        with suppress(OSError):  # The steps go on even if nobody reads this, as after `| head`.
            os.write(1, f"\n===== {step} =====\n".encode())
        run(str(ROOT / step), *sys.argv[1:])
