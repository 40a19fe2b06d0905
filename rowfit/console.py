"""The `rowfit` command of an installed copy: run a script, or copy them all out for editing."""

import runpy
import shutil
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel keeps the scripts inside the package. In a checkout they lie beside it.
HOME = PACKAGE / "_project" if (PACKAGE / "_project").exists() else PACKAGE.parent
STEPS = ["normalize", "visualize", "train_dnn", "train_linear"]
SCRIPTS = ["predict", "plateau", "compare_optimizers", "compare_scalings", "lat_long"]
SCRIPTS += ["learning_rates", "sweep"]
COMMANDS = {name: f"{name}.py" for name in STEPS} | {name: f"scripts/{name}.py" for name in SCRIPTS}
FILES = [*COMMANDS.values(), "improving.py", "scripts/experiment.py", "data/README.md"]
FILES += ["data/california_housing.csv", "data/sacramento_homes.csv"]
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
