"""Other people's Pythons, platforms, shells and consoles."""

import io
import os
import shutil
import subprocess
import sys
import venv
from dataclasses import make_dataclass
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from threadpoolctl import threadpool_limits

import environment
from conftest import ROOT, python, script, table, wavy
from rowfit.support import cli, host, text


@pytest.mark.parametrize(
    ("version", "system", "machine", "problem"),
    [
        ((3, 14), "Linux", "aarch64", None),
        ((3, 14), "Darwin", "arm64", None),
        ((3, 14), "Windows", "win-amd64", None),
        ((3, 13), "Linux", "x86_64", "Python 3.14"),
        ((3, 15), "Linux", "x86_64", "Python 3.14"),
        ((3, 14), "Darwin", "x86_64", "Apple silicon"),
        ((3, 14), "Windows", "win-arm64", "Intel or AMD"),
    ],
)
def test_a_python_without_tensorflow_is_refused(version, system, machine, problem, monkeypatch):
    monkeypatch.setattr(
        environment, "sys", MagicMock(wraps=sys, version_info=version, maxsize=2**63)
    )
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", "2.36"))
    monkeypatch.setattr("platform.mac_ver", lambda: ("", ("", "", ""), ""))
    monkeypatch.setattr("sysconfig.get_platform", lambda: machine)
    environment.sys.version = "3"
    if not problem:
        assert environment.check_python() is None
        return
    monkeypatch.setattr(environment, "ROOT", Path.cwd())
    with pytest.raises(SystemExit, match=problem):
        environment.set_up()
    assert not Path(".venv").exists()


@pytest.mark.parametrize(
    ("macos", "needed"), [("12.7.6", 14), ("13.6", 14), ("14.0", 0), ("26.1", 0)]
)
def test_a_macos_without_onnx_runtime_is_refused(macos, needed, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setattr("platform.mac_ver", lambda: (macos, ("", "", ""), "arm64"))
    if not needed:
        assert environment.check_python() is None
        return
    with pytest.raises(SystemExit, match=f"needs macOS {needed} or later, and this is {macos}"):
        environment.check_python()


def test_a_stale_xla_flag_shows_tensorflows_message():
    stale = os.environ | {"XLA_FLAGS": "--xla_long_gone=1"}
    done = script("train_dnn.py", "--data", table(**wavy()), env=stale)
    assert done.returncode and "XLA_FLAGS: --xla_long_gone" in done.stderr


def test_escape_codes_are_shown_as_text():
    name, innocent = "y\x1b]0;title\x07\x9b2J", "가격 می\u200cشود"
    rows = table(**{innocent: range(9), name: range(9)})
    utf8 = os.environ | {"PYTHONIOENCODING": "utf-8"}
    printed = script("normalize.py", "--data", rows, env=utf8).stdout
    refused = script("normalize.py", "--data", rows, "--target", "none", env=utf8).stderr
    for said in (printed, refused):
        assert r"y\x1b]0;title\x07\x9b2J" in said and not set(said) & set("\x1b\x07\x9b")
    assert innocent in refused


def test_standard_error_shows_escape_codes_too_but_lets_a_bar_redraw(monkeypatch):
    def work(_):
        print("\r50%", "a\rb\x1b[2J\tc", file=sys.stderr)

    monkeypatch.setattr(sys, "argv", ["script"])
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    cli.run(work, make_dataclass("Settings", []), None)
    assert sys.stderr.getvalue() == "\r50% a\\rb\\x1b[2J\tc\n"


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_only_a_venv_that_this_python_finished_is_kept(monkeypatch):
    folder = Path(".venv").resolve()
    monkeypatch.setattr(environment, "PYTHON", folder / "bin/python")
    venv.create(folder, symlinks=True)
    assert not environment.is_ours(folder)
    (folder / "bin/pip").touch()
    assert environment.is_ours(folder)
    environment.PYTHON.unlink()
    assert not environment.is_ours(folder)
    environment.PYTHON.write_text("#!/bin/sh\necho \"('3.9.1', '/opt/other')\"")
    environment.PYTHON.chmod(0o755)
    assert not environment.is_ours(folder)


@pytest.mark.parametrize("asked", ["", "1"])
def test_a_gpu_is_hidden_unless_it_is_asked_for(asked, monkeypatch):
    fake = MagicMock()
    monkeypatch.delitem(sys.modules, "tensorflow", raising=False)
    monkeypatch.setenv("ROWFIT_GPU", asked)
    with monkeypatch.context() as patch:
        patch.setattr(host.importlib, "import_module", lambda _: fake)
        host.import_tensorflow()
    calls = [name for name, *_ in fake.method_calls]
    assert calls == ["config.set_visible_devices"] * (not asked) + ["constant"]


def test_commands_are_quoted_for_powershell_on_windows(monkeypatch):
    monkeypatch.setattr(text, "ON_WINDOWS", True)
    assert text.command(r"C:\a\t.exe", "--logdir", r"out\runs") == r"C:\a\t.exe --logdir out\runs"
    assert text.command(r"C:\My Work\t.exe", "it's $x") == r"& 'C:\My Work\t.exe' 'it''s $x'"


def test_piped_output_is_readable_in_cp1252():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for flags in ([], ["--help"]):
        command = [sys.executable, ROOT / "train_linear.py", *flags]
        said = subprocess.run(command, env=environment, capture_output=True).stdout.decode("cp1252")
        assert "theta" in said and "\\u" not in said
    rows = table(**{"가격": range(9), "y": range(9)})
    assert r"\uac00" in python(ROOT / "normalize.py", "--data", rows, PYTHONIOENCODING="cp1252")


@pytest.mark.skipif(not shutil.which("taskset") or host.cores() < 2, reason="needs two cores")
def test_results_do_not_depend_on_the_number_of_cores(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    program = (
        "import pandas, rowfit; t = pandas.read_csv('table.csv'); x = t[['a', 'b']]; "
        "print(rowfit.Regressor(steps=60).fit(x, t.y).predict(x).tolist())"
    )
    table(**wavy(11_000))
    one = ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-c", program]
    alone = subprocess.run(one, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True)
    assert (alone.stdout.decode() == python("-c", program)) is True


def test_each_team_gets_a_lane_though_the_program_has_imported_tensorflow():
    program = (
        "from rowfit.support import host\n"
        "with host.without_chatter(): import tensorflow\n"
        "from conftest import *; done = fit(data=table(**wavy()), steps=5, jit=True)[0]\n"
        "print(len({own.weights[0].device for own in done.histories}), done.held_out.rmse)"
    )
    path = f"{ROOT}{os.pathsep}{ROOT / 'tests'}"
    lanes, error = python("-c", program, path=path, TF_CPP_MIN_LOG_LEVEL="3").split()
    assert int(lanes) == 3 and 0.2 < float(error) < 1


def test_numpys_threads_come_back_however_the_fits_overlap():
    def threads():
        return max(library["num_threads"] for library in host._blas().info())

    with threadpool_limits(3, "blas"):
        first, second = host.one_blas_thread(), host.one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 3
