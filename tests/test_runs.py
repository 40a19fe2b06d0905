"""Run folders: what TensorBoard finds in them, and that nothing is lost when things go wrong."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.plugins.hparams.metadata import (
    parse_experiment_plugin_data,
    parse_session_start_info_plugin_data,
)

import predict
import rowfit
import train_dnn
import train_linear
from conftest import (
    ROOT,
    curve,
    events,
    metrics,
    script,
    table,
    warn_as_users_are,
    wavy,
    without_tensorflow,
)
from rowfit import runs
from rowfit.errors import InputError
from rowfit.support import files
from rowfit.table import open_sheet

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def hparams(folder):
    content = events(folder).PluginTagToContent("hparams")["_hparams_/session_start_info"]
    return parse_session_start_info_plugin_data(content).hparams


def test_a_networks_events():
    run = train_dnn.train(train_dnn.Settings(recipe="adam"))
    result = metrics(run)
    assert curve(run / "validation", "rmse")[500] == pytest.approx(
        result["validation_rmse"], rel=1e-5
    )
    assert curve(run / "train", "rmse")[500] == pytest.approx(result["train_rmse"], rel=0.02)
    assert curve(run / "train", "training/learning_rate")[500] == pytest.approx(0.009)
    assert (
        curve(run / "train", "training/loss")[500] < curve(run / "train", "training/loss")[10] / 2
    )
    assert curve(run / "train", "weights/plain/hidden_1/weights")[500][:, 2].sum() == 90
    assert any("hidden_2" in node.name for node in events(run).Graph().node)
    assert hparams(run)["optimizer"].string_value == "adam"
    assert curve(run, "summary/report")[0][2] == (run / "report.png").read_bytes()
    assert result["mean_baseline_rmse"] == pytest.approx(115_400, rel=0.03)


def test_every_network_run_logs_one_rmse_curve_and_it_is_the_first_chart():
    path = table(**wavy())
    for recipe in ("default", "adam"):
        run = train_dnn.train(train_dnn.Settings(data=path, recipe=recipe, pauses=10, steps=200))
        tags = {tag for folder in (run, run / "train") for tag in events(folder).Tags()["tensors"]}
        assert min(tag for tag in tags if not tag.startswith("_")) == "rmse"
        assert ("teams/sharp/rmse" in tags) == (recipe == "default")
        points = curve(run / "validation", "rmse")
        assert list(points) == list(range(20, 201, 20))
        assert points[20] > points[200] == pytest.approx(metrics(run)["validation_rmse"])


def test_hparams_opens_on_the_scores_and_holds_the_values_really_used():
    run = train_dnn.train(train_dnn.Settings(data=table(**wavy())))
    content = events(run).PluginTagToContent("hparams")["_hparams_/experiment"]
    columns = parse_experiment_plugin_data(content)
    assert {"hidden_units", "learning_rate"} < {
        info.name for info in columns.hparam_infos if info.differs
    }
    assert columns.metric_infos[0].name.tag == "scores/validation_rmse"
    row = hparams(run)
    assert (row["batch_size"].number_value, row["steps"].number_value) == (128, int(8 * 510**0.5))
    assert row["loss"].string_value == "mse / huber"


@pytest.mark.parametrize(
    "broken",
    [
        "explain.diagnosis.of_table",
        "report.figures.overview",
        "report.page.write",
        "report.board.Board.histograms",
    ],
)
@pytest.mark.parametrize("trainer", [train_dnn, train_linear])
def test_a_failure_in_explaining_never_costs_the_model(broken, trainer, monkeypatch, capsys):
    monkeypatch.setattr("rowfit.report.terminal.warn", warn_as_users_are)
    monkeypatch.setattr(f"rowfit.{broken}", lambda *_: 1 / 0)
    options = {"recipe": "adam", "steps": 20, "pauses": 2} if trainer is train_dnn else {}
    run = trainer.train(trainer.Settings(data=table(**wavy()), **options))
    assert rowfit.load(run).predict(pd.DataFrame(wavy(5))).notna().all(axis=None)
    said = capsys.readouterr().out
    assert ("ZeroDivisionError" in said) == (trainer is train_dnn or "board" not in broken)
    assert ("Diagnosis" in said) == ("diagnosis" not in broken)


def test_a_linear_runs_events():
    run = train_linear.train(train_linear.Settings())
    costs = curve(run, "cost J")
    assert list(costs)[:9] == list(range(9))
    # TensorBoard's axis spans the middle nine tenths of the points, and the fall must be on it.
    assert np.quantile(list(costs.values()), 0.95) > 1.05 * costs[399]
    assert costs[399] == pytest.approx(metrics(run)["cost"], rel=1e-6)
    assert hparams(run)["learning_rate"].number_value == metrics(run)["learning_rate"]
    assert events(run).Graph().node and (run / "cost.png").stat().st_size > 5000


def test_runs_started_together_get_their_own_folders():
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: runs.create(Path("runs"), 'a:b/"c"', {}), range(16)))
    assert len(made) == 16
    assert not set("".join(run.name for run in made)) & set(':"/')


def test_a_failed_write_leaves_the_old_file_and_no_litter():
    Path("p.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.whole(Path("p.csv")) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("p.csv", "old")]


@posix
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_ctrl_c_keeps_a_usable_run_that_loses_to_a_finished_one_and_a_killed_run_is_never_picked(
    how,
):
    path = table(**wavy())
    earlier = train_linear.train(train_linear.Settings(data=path))
    flags = ["--data", path, "--teams", "plain", "--steps", "99999999", "--schedule", "constant"]
    child = subprocess.Popen(
        [sys.executable, ROOT / "train_dnn.py", *flags], stdout=subprocess.DEVNULL
    )
    try:
        while child.poll() is None and not list(Path("out/runs").glob("*/validation")):
            time.sleep(0.1)
        child.send_signal(getattr(signal, how))
        child.wait(120)
    finally:
        child.kill()
    newest = runs.newest_for(Path("out"), lambda names: open_sheet(path, names=names))[0]
    assert newest == earlier
    assert len(runs.finished(Path("out"))[0]) == 1 + (how == "SIGINT")
    if how == "SIGINT":
        shutil.rmtree(earlier)
        newest = runs.newest_for(Path("out"), lambda names: open_sheet(path, names=names))[0]
        rows = pd.DataFrame(wavy(seed=1))
        assert metrics(newest)["interrupted"]
        assert (rowfit.load(newest).predict(rows).prediction - rows.y).std() < 0.3


@posix
def test_a_write_keeps_the_mode_follows_a_link_and_goes_through_a_pipe():
    def write(name):
        with files.whole(Path(name)) as scratch:
            scratch.write_text(name)

    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    write("link")
    assert Path("link").is_symlink() and Path("private").read_text() == "link"
    assert Path("private").stat().st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(Path("pipe").read_text)
        write("pipe")
        assert received.result(30) == "pipe" and Path("pipe").is_fifo()


@posix
def test_a_closed_standard_output_loses_nothing():
    command = [sys.executable, ROOT / "train_linear.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)
    [run] = Path("out/runs").iterdir()
    assert "findings" in metrics(run) and (run / "report.png").exists()


@posix
def test_ctrl_c_under_run_all_lets_the_step_finish_saving_and_starts_no_other():
    step = (
        "import os, signal, time; signal.signal(2, lambda *_: None); os.killpg(0, 2); "
        "time.sleep(1); open('saved', 'w')"
    )
    program = (
        f"import sys; sys.path.insert(0, {str(ROOT / 'scripts')!r}); import environment as e; "
        f"e.PYTHON = sys.executable; e.run('-c', {step!r}); open('next', 'w')"
    )
    done = subprocess.run([sys.executable, "-c", program], start_new_session=True)
    assert (done.returncode, [path.name for path in Path().iterdir()]) == (130, ["saved"])


@pytest.mark.parametrize("name", ["model.json", "metrics.json", "model.npz"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_damaged_run_gets_a_message(name, version):
    other = train_linear.train(train_linear.Settings())
    if version == 1:
        run, rows = shutil.copytree(ROOT / "tests/saved/1/linear", Path("run")), "linear.csv"
        rows = ROOT / "tests/saved/1" / rows
    else:
        run, rows = train_linear.train(train_linear.Settings(data=table(**wavy()))), "table.csv"
    (run / name).write_bytes(b"{}" if "json" in name else (other / name).read_bytes())
    with pytest.raises(InputError, match=r"damaged|not those of one run"):
        predict.predict(predict.Settings(Path(rows), Path("p.csv"), run))


@posix
def test_a_full_disk_gives_one_message_and_no_finished_run():
    import resource

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    done = script("train_dnn.py", "--recipe", "adam", may_warn=True, preexec_fn=small_files)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert not list(Path("out").rglob("metrics.json"))


@pytest.mark.parametrize(
    "name", ["normalize.py", "visualize.py", "train_dnn.py", "train_linear.py"]
)
def test_help_and_input_errors_need_no_tensorflow(name):
    assert "--target" in script(name, "--help", env=without_tensorflow()).stdout
    done = script(name, "--target", "nope", env=without_tensorflow())
    assert done.returncode == 1
    assert done.stderr.startswith("Error: --target names 'nope'") and done.stderr.count("\n") == 1


def test_the_first_two_steps_need_no_tensorflow():
    done = script("visualize.py", env=without_tensorflow())
    assert done.returncode == 0 and Path("out/scaled.csv").exists()


def test_the_list_of_runs_shows_only_what_differs():
    path = table(**wavy())
    for changes in ({}, {"learning_rate": 0.03, "name": "bold"}, {"drop": "b"}):
        train_dnn.train(train_dnn.Settings(data=path, recipe="adam", steps=50, **changes))
    line = train_linear.train(train_linear.Settings(data=path))
    shutil.copytree(ROOT / "tests/saved/1/network", "out/runs/old")
    done = script("scripts/runs.py", env=without_tensorflow())
    assert (done.returncode, done.stderr) == (0, "")
    rows = [row for row in done.stdout.splitlines() if row.startswith("20")]
    assert [re.findall(r" (\w+=[^,]*)", row) for row in rows] == [
        ["drop=-", "learning_rate=0.009"],
        ["drop=-", "learning_rate=0.03"],
        ["drop=b", "learning_rate=0.009"],
        [],
    ]
    assert re.search(r"\+0\.\d+ \(0\.\d+ to 0\.\d+\) on 120 rows", rows[3])
    assert "dnn-adam_bold" in rows[1] and "*" in rows[1] and "y from sales.csv" in done.stdout
    assert float(rows[3].split()[1]) == pytest.approx(metrics(line)["leave_one_out_rmse"], 1e-3)
