"""A saved model on a machine that has no TensorFlow."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

import improving
import rowfit
import train_dnn
from conftest import ROOT, script, table, wavy
from rowfit import runs
from rowfit.errors import InputError
from rowfit.runs import networks
from rowfit.support.backend import tf

PAGE = (ROOT / "docs/serving.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    rows = pd.DataFrame(wavy(seed=3))
    rows.insert(0, "note", [f"{'high' if y > 1 else 'low'} one {n}" for n, y in enumerate(rows.y)])
    return train_dnn.train(train_dnn.Settings(data=table(folder / "t.csv", **rows), out=folder))


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """The start of a command, and its environment: a Python with only what the docs name."""
    site = tmp_path_factory.mktemp("site")
    wanted, done = re.search(r"pip install (numpy.*)", PAGE)[1].split(), set()
    while wanted:
        package = distribution(name := wanted.pop())
        done.add(name)
        needs = map(Requirement, package.requires or [])
        wanted += {n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})} - done
        for top in {path.parts[0] for path in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
    assert not {"tensorflow", "sklearn", "matplotlib"} & {path.name for path in site.iterdir()}
    return [sys.executable, "-S"], os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{ROOT}"}


def test_predict_needs_only_the_packages_that_the_docs_name(run, bare):
    new = pd.DataFrame(wavy(20, 1)).assign(note="high one")
    flags = ["--data", table("new.csv", **new), "--output", "p.csv", "--run"]
    command = [*bare[0], ROOT / "scripts/predict.py", *flags]
    done = subprocess.run([*command, run], env=bare[1], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    expected = rowfit.load(run).predict(new).prediction
    assert pd.read_csv("p.csv").prediction.to_numpy() == pytest.approx(expected)

    command[4] = ROOT / "tests/saved/1/network.csv"
    command.append(ROOT / "tests/saved/1/network")
    done = subprocess.run(command, env=bare[1], capture_output=True, text=True)
    assert done.stderr.endswith("needs TensorFlow: pip install tensorflow\n")


def test_the_docs_service_answers_on_loopback(run, bare):
    program = re.search(r"```python\n(.*?)```", PAGE, re.S)[1]
    assert len([line for line in program.splitlines() if line]) <= 10
    program = program.replace("out/runs/NAME", run.as_posix()).replace("8000", "0")
    program = program.replace("server.serve", "print(server.server_port, flush=True); server.serve")
    options = {"env": bare[1], "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    ask, rows = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open,
        [{"a": 1, "b": 0.5, "note": "low"}],
    )
    with subprocess.Popen([*bare[0], "-c", program], **options) as server:
        try:
            address = f"http://127.0.0.1:{int(server.stdout.readline())}"
            for wrong in ([{"a": 1}], str(run.parent.parent / "t.csv")):  # It must open no file.
                with pytest.raises(urllib.error.HTTPError):
                    ask(address, json.dumps(wrong).encode(), 30)
            answer = json.load(ask(address, json.dumps(rows).encode(), 30))
        finally:
            server.kill()
    expected = rowfit.load(run).predict(rows)
    assert pd.DataFrame(answer)[list(expected)].to_numpy() == pytest.approx(expected.to_numpy())


def test_an_export_that_disagrees_with_tensorflow_is_not_used(monkeypatch):
    graph = tf.function(lambda x: tf.transpose(x), [tf.TensorSpec((None, 2))])
    networks.save({"right": graph}, Path("right"))
    monkeypatch.setattr(networks.Exported, "__call__", lambda _, x: 1.001 * x.T)
    networks.save({"wrong": graph}, Path("wrong"))
    assert [path.name for path in Path("right").iterdir()] == ["right.onnx"]
    assert Path("wrong/saved_model.pb").exists() and not Path("wrong/wrong.onnx").exists()


def test_a_layer_that_cannot_be_exported_keeps_a_saved_model(monkeypatch, capfd):
    monkeypatch.setitem(improving.ACTIVATIONS, "silu", tf.nn.gelu)
    Path("임시").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(Path("임시").resolve()))
    seen, save = [], tf.saved_model.save
    monkeypatch.setattr(tf.saved_model, "save", lambda *a: (seen.append(a[1]), save(*a)))
    settings = train_dnn.Settings(data=table(**wavy()), out=Path("모델"), teams=("sharp", "smooth"))
    run = train_dnn.train(settings)
    said = capfd.readouterr()
    assert "needs TensorFlow" in said.out and not said.err and runs.needs_tensorflow(run)
    assert "Erfc" in said.out
    assert len(seen) == 1 and seen[0].isascii()
    new = pd.DataFrame(wavy(seed=1))
    assert np.std(rowfit.load(run).predict(new).prediction - new.y) < 0.3


def test_a_broken_converter_costs_no_model_and_is_named(monkeypatch, capsys):
    Path("tf2onnx.py").write_text("raise AttributeError('numpy has no attribute cast')")
    monkeypatch.syspath_prepend(Path.cwd())
    for name in ("tf2onnx", "tf2onnx.convert"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    run = train_dnn.train(train_dnn.Settings(data=table(**wavy()), recipe="adam", steps=5))
    assert "AttributeError: numpy has no attribute cast" in " ".join(
        capsys.readouterr().out.split()
    )
    model, row = rowfit.load(run), {"a": 1, "b": 0}
    assert runs.needs_tensorflow(run) and np.isfinite(model.predict(row).prediction[0])

    monkeypatch.setattr(os, "getpid", lambda: -1)  # as after a fork
    with pytest.raises(InputError, match=r"fork.*spawn"):
        model.predict(row)


def test_a_run_opens_among_a_macs_litter(run):
    copy = shutil.copytree(run, Path("out/runs/copy"))
    for path in list(Path("out").rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7")
        path.with_name(".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    assert [found.folder for found in runs.finished(Path("out"))[0]] == [copy]
    row = {"a": 1, "b": 0.5, "note": "low"}
    assert rowfit.load(copy).predict(row).equals(rowfit.load(run).predict(row))


def test_a_changed_network_is_refused(run):
    copy = shutil.copytree(run, Path("copy"))
    next(copy.glob("networks/*.onnx")).write_bytes(b"")
    flags = "--data", run.parent.parent / "t.csv", "--output", "p.csv", "--run", copy
    assert "not those of one run" in script("scripts/predict.py", *flags).stderr


@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
@pytest.mark.parametrize("recipe", ["default", "fast", "minibatch", "full-batch", "adam"])
def test_every_kind_of_recipe_is_exported(recipe, columns):
    rows = pd.DataFrame(wavy())
    fitted = rowfit.Regressor(recipe=recipe, steps=10, pauses=1, least_squares=False)
    run = fitted.fit(rows[columns], rows.y).save("run")
    assert {path.suffix for path in (run / "networks").iterdir()} == {".onnx"}
    assert rowfit.load(run).predict(rows).prediction.to_numpy() == pytest.approx(
        fitted.predict(rows), abs=1e-4
    )


@pytest.mark.parametrize("asked", [None, "0"])
@pytest.mark.parametrize("way", ["load", "unpickle", "save"])
def test_onnx_runtime_is_imported_with_its_telemetry_off(run, way, asked, monkeypatch):
    """A stand-in takes its place, so nothing could be sent even if this failed."""
    pickled, seen = pickle.dumps(rowfit.load(run)), []
    graph = tf.function(lambda x: tf.transpose(x), [tf.TensorSpec((None, 2))])
    Path("onnxruntime.py").write_text(
        "import os, sys\nsys.seen.append(os.environ.get('ORT_DISABLE_TELEMETRY'))\nraise SystemExit"
    )
    monkeypatch.setattr(sys, "seen", seen, raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "onnxruntime")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    if asked:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", asked)
    ways = {
        "load": lambda: rowfit.load(run),
        "unpickle": lambda: pickle.loads(pickled),
        "save": lambda: networks.save({"team": graph}, Path("saved")),
    }
    with pytest.raises(SystemExit):
        ways[way]()
    assert seen == ["1"]
    assert os.environ.get("ORT_DISABLE_TELEMETRY") == asked


def test_no_other_code_imports_onnx_runtime():
    paths = [*ROOT.glob("*.py"), *ROOT.glob("rowfit/**/*.py"), *ROOT.glob("scripts/**/*.py")]
    for path in [*paths, *ROOT.glob("tests/*.py")]:
        assert not re.search(r"(import|from) onnxruntime\b", path.read_text(encoding="utf-8")), path
