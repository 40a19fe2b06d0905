"""From an edit to its result: --watch and a cold run, beside the same network in Keras."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import ROOT, process
from rowfit import console
from rowfit.report.terminal import print_table

EDITS = 7
# --recipe adam as a student would write it, with the validation error logged 50 times
KERAS = """
import sys, time, keras, numpy, pandas
def run(rate):
    table = pandas.read_csv(sys.argv[1]).sample(frac=1, random_state=0)
    table.insert(0, "rooms_per_person", table.total_rooms / table.population)
    x, y = table.iloc[:, :-1].fillna(0).to_numpy("f"), table.iloc[:, -1].to_numpy("f") / 1000
    x = 2 * (x - x[:12_000].min(0)) / numpy.ptp(x[:12_000], axis=0) - 1
    layers = [keras.layers.Dense(10, "relu"), keras.layers.Dense(10, "relu"), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(rate, global_clipnorm=5), "mse")
    rows, held = numpy.resize(numpy.arange(12_000), 50_000), slice(12_000, 17_000)
    points = int(sys.argv[3])
    model.fit(x[rows], y[rows], 100, epochs=points, steps_per_epoch=500 // points,
              validation_data=(x[held], y[held]), validation_batch_size=5000, verbose=0,
              callbacks=[keras.callbacks.TensorBoard(sys.argv[2], write_graph=False)])
for edit in range(int(sys.argv[4])):
    started = time.perf_counter()
    run(0.01 + edit / 1000)
    print(time.perf_counter() - started)
"""


def run() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        console.init(folder)
        keras = ["-c", KERAS, str(folder / "data/california_housing.csv"), str(folder / "logs")]
        ours = [str(ROOT / "train_dnn.py"), "--recipe", "adam", "--out", str(folder / "cold")]
        commands = {
            "import tensorflow": ["-c", "import tensorflow"],
            "train_dnn.py --recipe adam": ours,
            "a Keras script": [*keras, "50", "1"],
        }
        # In turns, so that a slow minute hits them all.
        rounds = [[process(*command)[0] for command in commands.values()] for _ in range(5)]
        times = dict(zip(commands, map(statistics.median, zip(*rounds, strict=True)), strict=True))
        times["a save under --watch"] = statistics.median(saves(folder))
        for label, points in (("a warm Keras fit", "50"), ("the same, with one point", "1")):
            said = subprocess.run([sys.executable, *keras, points, str(EDITS)], capture_output=True)
            times[label] = statistics.median(map(float, said.stdout.split()[1:]))
    rows = [[label, own, f"{own / times['import tensorflow']:.2f}"] for label, own in times.items()]
    print_table(["median", "seconds", "÷ TensorFlow's import"], rows)


def saves(folder: Path) -> list[float]:
    """Seconds from each save until the run has said what changed."""
    script = folder / "train_dnn.py"
    times = []
    source = script.read_text(encoding="utf-8")
    command = [sys.executable, str(script), "--recipe", "adam", "--watch", "--out", str(folder)]
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=variables, encoding="utf-8"
    ) as watcher:
        lines: Iterable[str] = watcher.stdout or []
        next(line for line in lines if line.startswith("Watching"))
        for edit in range(EDITS):
            edited = source.replace("rate: float = AUTO", f"rate: float = {0.01 + edit / 1000}")
            script.write_text(edited, encoding="utf-8")
            started = time.perf_counter()
            next(line for line in lines if ", was " in line)
            times.append(time.perf_counter() - started)
        watcher.terminate()
    return times
