import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import normalize
import train_dnn
from rowfit.report import terminal
from rowfit.support import cli
from rowfit.train import ensemble

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="needs the public test files")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
gc.set_threshold(cli.GARBAGE)  # as in the scripts

# A crash in the report or a picture is only a warning for users, but it must fail a test.
CARRIED_ON = "failed, and the run goes on"
warn_as_users_are = terminal.warn


def crash(what, error):
    raise error


terminal.warn = crash


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name="table.csv", **columns):
    pd.DataFrame(columns).to_csv(name, index=False)
    return Path(name)


def wavy(rows=600, seed=0):
    """A nonlinear table whose noise has σ 0.2."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, rows))
    return {"a": a, "b": b, "y": np.sin(2 * a) + b**2 / 2 + rng.normal(0, 0.2, rows)}


def config(run):
    return json.loads((run / "config.json").read_text(encoding="utf-8"))


def metrics(run):
    return json.loads((run / "metrics.json").read_text(encoding="utf-8"))


def events(folder):
    return EventAccumulator(str(folder), size_guidance={"tensors": 0}).Reload()


def curve(folder, tag):
    return {event.step: make_ndarray(event.tensor_proto) for event in events(folder).Tensors(tag)}


def plan(**changes):
    settings = train_dnn.Settings(**changes)
    data = normalize.prepare(train_dnn.with_recipe(settings))
    return train_dnn.plan_teams(settings, data), data


def fit(**changes):
    """A network and its table, without a run folder."""
    plans, data = plan(**changes)
    return ensemble.fit(train_dnn.fit_team, plans, data), data


def python(*arguments, path=ROOT, **variables):
    """What a new Python prints. It must succeed, and say nothing on standard error."""
    environment = os.environ | {"PYTHONPATH": str(path)} | variables
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, ""), arguments
    said = done.stdout.decode(errors="replace")
    assert CARRIED_ON not in said
    return said


def edit(name, old, new):
    """Change a script in the folder "mine", as a student would."""
    text = Path("mine", name).read_text(encoding="utf-8")
    assert old in text
    Path("mine", name).write_text(text.replace(old, new, 1), encoding="utf-8")


def script(name, *flags, may_warn=False, **options):
    command = [sys.executable, str(ROOT / name), *map(str, flags)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", **options
    )
    assert may_warn or CARRIED_ON not in done.stdout
    return done


def without_tensorflow():
    """An environment in which importing TensorFlow ends the process."""
    Path("tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    return os.environ | {"PYTHONPATH": str(Path.cwd())}
