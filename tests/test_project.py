"""The project as a newcomer meets it: the README, the wheel, and editing the scripts."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import rowfit
import run_all
from conftest import ROOT, SHARED, metrics, table, wavy
from rowfit import console


def python(*arguments, path=ROOT):
    environment = os.environ | {"PYTHONPATH": str(path)}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, ""), arguments
    return done.stdout.decode(errors="replace")


def test_the_readmes_commands_run():
    console.init(Path())
    rows = pd.DataFrame(wavy()).rename(columns={"y": "price"})
    rows.to_csv("mine.csv", index=False)
    rows[["a", "b"]].to_csv("new.csv", index=False)
    course = SHARED / "files/ex1data2.txt"
    shutil.copyfile(course if course.exists() else "data/sacramento_homes.csv", "ex1data2.txt")

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    commands = [
        shlex.split(line, comments=True) for line in re.findall(r"^python (.*)", readme, re.M)
    ]
    commands = [words for words in commands if not words[0].startswith("scripts/run_")]  # set-up
    assert [words[0] for words in commands[:4]] == list(run_all.STEPS)
    for words in commands:
        python(*words)
    assert (pd.read_csv("priced.csv").prediction - rows.price).std() < 0.25
    first = min(Path("out/runs").glob("*dnn-default"))
    assert metrics(first)["test_rmse"] < 43_000

    [program] = re.findall(r"```python\n(.*?)```", readme, re.S)
    newest = max(Path("out/runs").glob("*dnn-default"))
    assert "prediction" in python("-c", program.replace("out/runs/NAME", newest.as_posix()))


def test_the_docs_link_only_to_files_that_exist():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_a_wheel_holds_one_package_and_runs_outside_the_checkout():
    built = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(built, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        assert {re.split("[/-]", name)[0] for name in wheel.namelist()} == {"rowfit"}
        assert {f"rowfit/_project/{file}" for file in console.FILES} <= set(wheel.namelist())
        wheel.extractall("site")
    rowfit_command = ("-c", "from rowfit.console import main; main()")
    assert "Saved" in python(
        *rowfit_command, "train_dnn", "--recipe", "adam", path=Path("site").resolve()
    )


def test_edits_take_effect_and_the_saved_model_outlives_them():
    console.init(Path("mine"))

    def edit(name, old, new):
        text = Path("mine", name).read_text(encoding="utf-8")
        assert old in text
        Path("mine", name).write_text(text.replace(old, new, 1), encoding="utf-8")

    edit("improving.py", '"tanh": tf.tanh,', '"tanh": tf.tanh, "wave": tf.sin,')
    edit("improving.py", '"sgd": keras', '"nadam": keras.optimizers.Nadam, "sgd": keras')
    edit("train_dnn.py", '= ("silu",)', '= ("wave",)')
    edit("train_dnn.py", 'str = "muon"', 'str = "nadam"')
    edit("normalize.py", "Path = HOUSING", f"Path = Path({str(table(**wavy()))!r})")
    edit("normalize.py", "drop: tuple[str, ...] = ()", 'drop: tuple[str, ...] = ("b",)')
    python("mine/train_dnn.py", "--teams", "plain")
    [run] = Path("out/runs").iterdir()
    assert "This script sets drop=()" in python("mine/train_linear.py")
    with pytest.raises(SystemExit, match="exists already"):
        console.init(Path("mine"))
    shutil.rmtree("mine")

    assert b"Sin" in (run / "networks/saved_model.pb").read_bytes()
    assert '"optimizer": "nadam"' in (run / "config.json").read_text(encoding="utf-8")
    tested = pd.read_csv("table.csv")[pd.read_csv("out/scaled.csv").split == "test"]
    errors = rowfit.load(run).predict(tested[["a"]]).prediction - tested.y
    assert (errors**2).mean() ** 0.5 == pytest.approx(metrics(run)["test_rmse"], rel=1e-5)
    assert metrics(run)["test_rmse"] < 0.9 * tested.y.std()
