"""Set up .venv, then run the four steps in order. Flags such as --out DIR go to every step."""

import sys

from environment import ROOT, run, set_up

STEPS = ("normalize.py", "visualize.py", "train_dnn.py", "train_linear.py")

if __name__ == "__main__":
    set_up()
    for step in STEPS:
        print(f"\n===== {step} =====", flush=True)
        run(str(ROOT / step), *sys.argv[1:])
