"""The project as a newcomer meets it: the README, the wheel, and editing the scripts."""

import ast
import graphlib
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import pandas as pd
import pytest

import rowfit
import run_all
from conftest import ROOT, SHARED, config, edit, metrics, python, table, wavy
from rowfit import console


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
    commands = [words for words in commands if "--watch" not in words]  # It never ends.
    assert [words[0] for words in commands[:4]] == list(run_all.STEPS)
    for words in commands:
        python(*words)
    assert (pd.read_csv("priced.csv").prediction - rows.price).std() < 0.25
    first = min(Path("out/runs").glob("*dnn-default"))
    assert metrics(first)["test_rmse"] < 43_000

    [program] = re.findall(r"```python\n(.*?)```", readme, re.S)
    newest = max(Path("out/runs").glob("*dnn-default"))
    assert "prediction" in python("-c", program.replace("out/runs/NAME", newest.as_posix()))


def test_imports_go_one_way_stand_at_the_top_and_only_the_upper_rooms_print():
    rooms = ["errors", "support", "table", "prepare", "model", "runs", "train", "explain", "report"]
    rooms += ["console", "estimator"]
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("rowfit/**/*.py")
    }
    del paths["rowfit"]
    needs = {name: set() for name in paths}
    for name, path in paths.items():
        room, tree = rooms.index(name.split(".")[1]), ast.parse(path.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert node.col_offset == 0 or name.endswith("backend"), name
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rowfit"):
                modules = (f"{node.module}.{alias.name}" for alias in node.names)
                needs[name] |= {module if module in paths else node.module for module in modules}
            if isinstance(node, ast.Name) and node.id == "print":
                assert room >= rooms.index("report") or name.endswith("watch"), name
        assert all(rooms.index(other.split(".")[1]) <= room for other in needs[name]), name
    graphlib.TopologicalSorter(needs).prepare()  # It refuses a cycle.


def test_the_first_gradient_comes_within_two_screens():
    lines = (ROOT / "train_dnn.py").read_text(encoding="utf-8").splitlines()
    assert any("tape.gradient" in line for line in lines[:110])


def test_the_docs_own_layer_trains_beside_others_and_is_saved():
    page = (ROOT / "docs/first-hour.md").read_text(encoding="utf-8")
    layer, line = re.findall(r"```python\n(.*?)```", page, re.S)[:2]
    console.init(Path("mine"))
    edit("improving.py", "# A network\n", f"{layer}\n\n# A network\n")
    others = "tf.sin", "keras.layers.BatchNormalization()", "keras.layers.Dense(7)"
    lines = [line.strip(), *(f"network.add(improving.{other})" for other in others)]
    edit("train_dnn.py", "# A layer of your own goes here: network.add(layer)", "; ".join(lines))
    flags = ["--data", table(**wavy()), "--teams", "sharp", "--clip-norm", "1", "--dropout", "0.1"]
    said = python("mine/train_dnn.py", *flags)
    assert "Diagnosis" in said and "Warning" not in said and "mixes rows" not in said
    shutil.rmtree("mine")
    [run], new = Path("out/runs").iterdir(), pd.DataFrame(wavy(seed=1))
    model = rowfit.load(run)
    assert (model.predict(new).prediction - new.y).std() < 0.4
    arrays = map(
        onnx.numpy_helper.to_array, onnx.load(run / "networks/sharp.onnx").graph.initializer
    )
    gains = [array for array in arrays if array.size == 5 * 64 and abs(array.mean() - 1) < 0.3]
    assert len(gains) == 2 and gains[0].std() > 0.01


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
    Path("normalize.py").write_text("raise SystemExit('This is not ours.')")
    program = (
        "import rowfit; rowfit.Regressor(recipe='adam').fit([[n] for n in range(9)], range(9))"
    )
    assert python("-c", program, path=Path("site").resolve()) == ""


def test_edits_take_effect_and_the_saved_model_outlives_them():
    console.init(Path("mine"))

    edit("improving.py", '"tanh": tf.tanh,', '"tanh": tf.tanh, "wave": tf.sin,')
    edit("improving.py", '"sgd": Gradient', '"nadam": keras.optimizers.Nadam, "sgd": Gradient')
    edit("train_dnn.py", "activation: tuple[str, ...] = AUTO", 'activation = ("wave")')
    edit("train_dnn.py", "optimizer: str = AUTO", 'optimizer: str = "nadam"')
    edit("normalize.py", "data: Path = AUTO", f"data: Path = {str(table(**wavy()))!r}")
    edit("normalize.py", "drop: tuple[str, ...] = AUTO", 'drop: tuple[str, ...] = ("b")')
    python("mine/train_dnn.py", "--teams", "plain")
    [run] = Path("out/runs").iterdir()
    assert "price from 2 column(s)" in python("mine/train_linear.py")
    assert "y from 1 column(s)" in python("mine/train_linear.py", "--data", "table.csv")
    with pytest.raises(SystemExit, match="exists already"):
        console.init(Path("mine"))
    shutil.rmtree("mine")

    assert b"Sin" in (run / "networks/plain.onnx").read_bytes()
    assert config(run)["optimizer"] == "nadam"
    tested = pd.read_csv("table.csv")[pd.read_csv("out/scaled.csv").split == "test"]
    errors = rowfit.load(run).predict(tested[["a"]]).prediction - tested.y
    assert (errors**2).mean() ** 0.5 == pytest.approx(metrics(run)["test_rmse"], rel=1e-5)
    assert metrics(run)["test_rmse"] < 0.9 * tested.y.std()
