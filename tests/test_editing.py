"""The loop of editing and running: the same digits, --watch, and what each run says changed."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tyro
from scipy import stats

import sweep
import train_dnn
import train_linear
from conftest import ROOT, config, edit, metrics, python, script, table, wavy
from rowfit import console
from rowfit.runs import Run, changes

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def test_other_processes_give_the_same_digits():
    plain = ["--recipe", "adam", "--hidden-units", "64", "64", "--steps", "1000", "--pauses", "2"]
    program = (
        "import sys, tyro, train_dnn\n"
        f"for flags in {[plain, ['--data', str(table(**wavy()))]]}:\n"
        "    train_dnn.train(tyro.cli(train_dnn.Settings, args=[*flags, '--out', sys.argv[1]]))"
    )
    python("-c", program, "other", PYTHONHASHSEED="1")
    for flags in (plain, ["--data", "table.csv"]):
        train_dnn.train(tyro.cli(train_dnn.Settings, args=flags))
    ours, theirs = (sorted(Path(out).glob("runs/*/held_out.csv")) for out in ("out", "other"))
    assert len(ours) == 2
    assert [path.read_bytes() for path in ours] == [path.read_bytes() for path in theirs]


@posix
def test_watching_runs_each_save_as_a_fresh_process_would_and_survives_mistakes():
    console.init(Path("mine"))
    flags = ["--data", str(table(**wavy())), "--recipe", "adam"]
    watcher = subprocess.Popen(
        [sys.executable, "mine/train_dnn.py", *flags, "--watch"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"},
    )

    def until(words):
        """The lines up to the one with these words, but findings."""
        lines = []
        for line in watcher.stdout:
            lines += [line] if not line.startswith(("- ", "  ")) or words in line else []
            if words in line:
                return lines
        raise AssertionError(lines)

    try:
        until("Watching")
        edit("train_dnn.py", "learning_rate: float = AUTO", "learning_rate: float = 0.02")
        [line] = until(", was ")
        assert line.startswith("learning_rate 0.009 → 0.02: validation RMSE 0.")

        edit("improving.py", '"relu": tf.nn.relu,', '"relu": tf.nn.relu(,')
        assert "SyntaxError" in until("Error")[-1]
        edit("improving.py", '"relu": tf.nn.relu(,', '"relu": tf.nn.relu,')
        assert until(", was ")[-1].endswith("(the same predictions)\n")
        edit("train_dnn.py", "steps: int = AUTO", "steps: int = 0")
        assert until("Error")[-1] == "Error: --steps must be 1 or more.\n"
        edit("train_dnn.py", "steps: int = 0", "steps: int = AUTO; learning_rate = 1e30")
        assert "diverged" in until("Error")[-1]

        edit("train_dnn.py", "AUTO; learning_rate = 1e30", "10**9")
        while not (endless := list(Path("out/runs").glob("*steps=1000000000"))):
            time.sleep(0.05)
        edit("improving.py", '"relu": tf.nn.relu,', '"relu": tf.sin,')
        edit("train_dnn.py", "10**9", "300")
        assert until(", was ")[-1].startswith("steps 500 → 300, edited ACTIVATIONS: ")
        assert not endless[0].exists()
        watcher.send_signal(signal.SIGINT)
        assert watcher.communicate(timeout=120)[0].endswith("Stopped watching.\n")
    finally:
        watcher.kill()
    assert watcher.returncode == 0

    [watched] = Path("out/runs").glob("*_dnn-adam_steps=300-edited-ACTIVATIONS")
    assert (watched / "report.html").exists()
    python("mine/train_dnn.py", *flags, "--out", "fresh")
    [fresh] = Path("fresh/runs").iterdir()
    assert (watched / "held_out.csv").read_bytes() == (fresh / "held_out.csv").read_bytes()
    assert "edited ACTIVATIONS #" in script("scripts/runs.py").stdout


@posix
def test_a_worn_watcher_makes_way_for_a_new_process_that_goes_on():
    console.init(Path("mine"))
    edit(
        "train_linear.py",
        "LARGE =",
        "import rowfit\nrowfit.support.host.MOST_COMPILED = 2\nLARGE =",
    )
    command = [sys.executable, "mine/train_linear.py", "--watch", "--jit"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=environment, encoding="utf-8"
    ) as watcher:
        try:
            next(line for line in watcher.stdout if "Watching" in line)
            marker = Path(f"/proc/{watcher.pid}/environ")
            while marker.exists() and b"ROWFIT_WATCH_RESUMES" not in marker.read_bytes():
                time.sleep(0.05)
            edit("train_linear.py", "l2: float = 0.0", "l2: float = 0.5")
            assert next(watcher.stdout).startswith("l2 0.0 → 0.5: leave-one-out RMSE")
        finally:
            watcher.kill()


def test_a_run_is_named_for_its_change_and_ends_on_it(capsys):
    path = table(**wavy(2000))

    def train(**settings):
        run = train_dnn.train(train_dnn.Settings(data=path, recipe="adam", pauses=2, **settings))
        return run, capsys.readouterr().out.splitlines()[-1]

    first, line = train(steps=20)
    assert line.startswith("First such run on this table")
    train_linear.train(train_linear.Settings(data=path))
    run, line = train(steps=400, hidden_units=(20, 20))
    assert run.name.endswith("_dnn-adam_hidden_units=20-20-steps=400")
    now, was = (metrics(own)["validation_rmse"] for own in (run, first))
    assert line == (
        f"hidden_units 10 10 → 20 20, steps 20 → 400: validation RMSE {now:.4f}, was {was:.4f} "
        "(better, beyond chance)"
    )
    run, line = train(steps=400, hidden_units=(20, 20), l2=1e-7, name="mine")
    assert run.name.endswith("_dnn-adam_mine") and line.startswith("l2 0.0 → 1e-07: ")
    assert "watch" not in changes.between(config(first), config(run))


def held(folder, lines, errors, **more):
    Path(folder).mkdir(exist_ok=True)
    rows = {"line": lines, "target": 5.0, "prediction": 5 + errors, "part": "validation"} | more
    table(f"{folder}/held_out.csv", **rows)
    return Run(Path(folder), "t", "y", 0, 0, "", {})


def test_two_runs_are_compared_as_a_paired_t_test_would_on_the_rows_that_they_share():
    rng = np.random.default_rng(0)
    hard = rng.normal(0, 3, 1500)
    ours, theirs = hard + rng.normal(0, 1, 1500), hard + rng.normal(0, 1.3, 1500)
    one, other = held("a", range(1000), ours[:1000]), held("b", range(500, 1500), theirs[500:])
    ours, theirs = ours[500:1000], theirs[500:1000]
    rmses = np.sqrt([np.mean(ours**2), np.mean(theirs**2)])
    expected = np.array(stats.ttest_rel(ours**2, theirs**2).confidence_interval()) / rmses.sum()
    found = changes.compare(one, other)
    assert (found.rows, found.gap) == (500, pytest.approx(rmses[0] - rmses[1]))
    assert [found.low, found.high] == pytest.approx(expected, abs=1e-3)
    assert changes.compare(one, held("c", range(1000), hard[:1000], part="test")) is None


def test_equally_good_runs_are_within_chance_nineteen_times_in_twenty_also_in_groups():
    rng, cluster = np.random.default_rng(0), np.arange(400) // 10

    def run(folder):
        return held(folder, range(400), rng.normal(size=40)[cluster], cluster=cluster)

    chance = [changes.compare(run("a"), run("b")).is_chance for _ in range(200)]
    assert np.mean(chance) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("own_table", [False, True])
def test_a_sweeps_points_are_the_commands_that_it_prints(own_table, capsys):
    rows = {"day": pd.date_range("2020-01-01", periods=600)} | wavy()
    flags = ["--data", str(table(**rows)), "--time-column", "day"] if own_table else []
    flags += ["--recipe", "adam", "--seeds", "1", "--try", "learning_rate=0.002,0.05"]
    flags += ["hidden_units=8", "8", "--try", "keep_best=false"]
    results = sweep.sweep(tyro.cli(sweep.Settings, args=flags))
    assert [label[:19] for label in results] == ["learning_rate=0.05,", "learning_rate=0.002"]
    [command] = re.findall(r"python train_dnn.py (.*)", capsys.readouterr().out)
    for result, more in zip(results.values(), ["", " --learning-rate 0.002"], strict=True):
        run = train_dnn.train(tyro.cli(train_dnn.Settings, args=shlex.split(command + more)))
        assert config(run)["hidden_units"] == [8, 8]
        assert metrics(run)["validation_rmse"] == result.mean


def first_hour(heading):
    page = (ROOT / "docs/first-hour.md").read_text(encoding="utf-8")
    return page.split(f"## {heading}\n")[1].split("\n## ")[0]


@pytest.mark.parametrize("recipe", [{"recipe": "adam"}, {"teams": "smooth", "learning_rate": 0.01}])
def test_the_docs_own_loss_and_optimizer_train(recipe, monkeypatch):
    parts = vars(sys.modules.get("improving") or __import__("improving"))
    for name in ("LOSSES", "OPTIMIZERS"):  # The examples add themselves.
        monkeypatch.setitem(parts[name], "log_cosh" if name == "LOSSES" else "sign", None)
    for code in re.findall(
        r"```python\n(.*?)```", first_hour("A loss or an optimizer of your own"), re.S
    ):
        exec(code, dict(parts))
    settings = {"loss": "log_cosh", "optimizer": "sign", "least_squares": False} | recipe
    run = train_dnn.train(train_dnn.Settings(data=table(**wavy()), **settings))
    assert metrics(run)["validation_rmse"] < 0.4


def test_the_first_hours_figures_are_those_that_a_reader_gets_and_its_advice_cures(capsys):
    """Another kind of processor rounds differently, which a long run can magnify to 3%."""
    train_dnn.train(train_dnn.Settings(recipe="adam"))
    said = capsys.readouterr().out
    for block in re.findall(r"```\n(.*?)```", first_hour("One run"), re.S)[1:]:
        for line in filter(None, block.splitlines()):
            words, figures = re.split(r"-?[\d,]{5,}", line), re.findall(r"-?[\d,]{5,}", line)
            found = re.search(r"(-?[\d,]+)".join(map(re.escape, words)), said)
            as_numbers = [
                [float(n.replace(",", "")) for n in own] for own in (found.groups(), figures)
            ]
            assert as_numbers[0] == pytest.approx(as_numbers[1], rel=1e-3)

    rows = re.findall(r"^\| (.*`.*?) \| ([\d,]+) \|", first_hour("Five edits"), re.M)
    assert len(rows) == 5
    settings = {}
    for edits, figure in rows:
        typed = {name: eval(value) for name, value in re.findall(r"`(\w+) = (.*?)`", edits)}
        settings = settings | typed if edits.startswith("The same") else typed
        scores = metrics(train_dnn.train(train_dnn.Settings(recipe="adam", **settings)))
        assert scores["validation_rmse"] == pytest.approx(float(figure.replace(",", "")), rel=0.03)
        causes = scores["findings"].keys() - {"capped"}
        assert len(causes) <= 1
        for kind in causes:
            name, value = re.search(r"--([a-z-]+) ([\w.]*\w)", scores["findings"][kind]).groups()
            flags = [f"--{name}", value]
            cure = {
                name.replace("-", "_"): getattr(
                    tyro.cli(train_dnn.Settings, args=flags), name.replace("-", "_")
                )
            }
            cured = metrics(train_dnn.train(train_dnn.Settings(recipe="adam", **settings | cure)))
            assert kind not in cured["findings"]
            assert cured["validation_rmse"] < scores["validation_rmse"]
