"""The scripts of an installed copy: run one, import one, or copy them all out for editing."""

import importlib
import importlib.util
import runpy
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rowfit.support.lazy import Lazy

PACKAGE = Path(__file__).resolve().parent
# A wheel keeps the scripts inside the package. In a checkout they lie beside it.
HOME = PACKAGE / "_project" if (PACKAGE / "_project").exists() else PACKAGE.parent
STEPS = ["normalize", "visualize", "train_dnn", "train_linear"]
SCRIPTS = ["predict", "explain", "runs", "plateau", "compare_optimizers", "compare_scalings"]
SCRIPTS += ["lat_long", "learning_rates", "sweep"]
COMMANDS = {name: f"{name}.py" for name in STEPS} | {name: f"scripts/{name}.py" for name in SCRIPTS}
FILES = [*COMMANDS.values(), "improving.py", "scripts/experiment.py", "scripts/new_rows.py"]
FILES += ["data/README.md", "data/california_housing.csv", "data/sacramento_homes.csv"]
TRAINING = ("normalize", "improving", "train_dnn")  # These import each other.
_importing = threading.RLock()
USAGE = f"""rowfit SCRIPT [--help]  runs one of: {", ".join(COMMANDS)}
rowfit init FOLDER      copies the scripts and their tables there, for editing"""


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if script := COMMANDS.get(name.removesuffix(".py")):
        sys.argv[1:] = arguments
        sys.path.insert(0, str((HOME / script).parent))
        runpy.run_path(str(HOME / script), run_name="__main__")
    elif name == "init" and len(arguments) == 1 and not arguments[0].startswith("-"):
        init(Path(arguments[0]))
    elif {"-h", "--help"} & {name, *arguments}:
        print(USAGE)
    else:
        sys.exit(USAGE)


def scripts(*names: str) -> list[Any]:
    """Import scripts: the user's own copies if Python would find those, or else ours."""
    found = [importlib.util.find_spec(name) for name in TRAINING]
    folders = {Path(spec.origin).parent if spec and spec.origin else None for spec in found}
    is_a_copy = len(folders) == 1 and None not in folders
    return [importlib.import_module(name) if is_a_copy else _bundled(name) for name in names]


def _bundled(name: str) -> Any:
    """Under a name of our own, because the program may have its own module called normalize."""
    own_name = f"rowfit._script_{name}"
    with _importing:
        if own_name not in sys.modules:
            siblings = {"normalize": _bundled("normalize")} if name == "train_dnn" else {}
            spec: Any = importlib.util.spec_from_file_location(own_name, HOME / f"{name}.py")
            module: Any = importlib.util.module_from_spec(spec)
            with _importable(siblings | {own_name: module}):
                spec.loader.exec_module(module)
            if name == "train_dnn":
                module.improving = Lazy(lambda: _bundled("improving"))
            sys.modules[own_name] = module
        return sys.modules[own_name]


@contextmanager
def _importable(modules: dict[str, Any]) -> Iterator[None]:
    """For a moment, these names import these modules."""
    before = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            del sys.modules[name]
        sys.modules.update(before)


def init(folder: Path) -> None:
    if taken := [file for file in FILES if (folder / file).exists()]:
        sys.exit(f"Error: {folder / taken[0]} exists already, so nothing was copied.")
    try:
        for file in FILES:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(HOME / file, folder / file)
    except OSError as error:
        sys.exit(f"Error: {error}")
    print(f"Copied the scripts to {folder}. Start there with: python normalize.py")
