"""The teams' graphs as files: ONNX, which runs without TensorFlow, or else a SavedModel."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rowfit import host
from rowfit.errors import require

Graph = Any  # takes a team's arguments, and gives [members, rows]
OPSET = 17  # the version of ONNX's operations
BATCH = 256  # rows at a time, so that the layers stay in the CPU's cache
TOLERANCE = 1e-4  # between the export and TensorFlow, as a share of the largest output


class Exported:
    """A graph that ONNX Runtime runs."""

    def __init__(self, content: bytes) -> None:
        onnxruntime = host.import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The cores take whole chunks of rows instead.
        options.log_severity_level = 4  # A failure is raised, so it needn't be printed too.
        self.content = content
        self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.names = [argument.name for argument in self.session.get_inputs()]

    def __call__(self, *arguments: np.ndarray) -> np.ndarray:
        named, outputs = dict(zip(self.names, arguments, strict=True)), []
        for start in range(0, len(arguments[0]), BATCH):
            batch = {name: part[start : start + BATCH] for name, part in named.items()}
            outputs += self.session.run(None, batch)
        return np.concatenate(outputs, axis=1)


def save(graphs: Mapping[str, Graph], folder: Path, export: bool) -> None:
    folder.mkdir()
    others = {}
    for name, graph in graphs.items():
        graph = graph if isinstance(graph, Exported) or not export else _export(graph) or graph
        if isinstance(graph, Exported):
            (folder / f"{name}.onnx").write_bytes(graph.content)
        else:
            others[name] = graph
    if others:
        tf = host.import_tensorflow()
        module = tf.Module()
        module.weights = [v for g in others.values() for v in g.get_concrete_function().variables]
        for name, graph in others.items():
            setattr(module, name, graph)
        with _plain_folder() as scratch:
            tf.saved_model.save(module, scratch)
            shutil.copytree(scratch, folder, dirs_exist_ok=True)


def load(names: list[str], folder: Path) -> dict[str, Graph]:
    paths = {name: folder / f"{name}.onnx" for name in names}
    graphs: dict[str, Graph] = {
        name: Exported(path.read_bytes()) for name, path in paths.items() if path.exists()
    }
    if others := [name for name in names if name not in graphs]:
        (folder / "saved_model.pb").stat()  # If it is missing, don't start TensorFlow to say so.
        require(
            host.has_tensorflow(),
            f"{folder} holds a SavedModel, which needs TensorFlow: pip install tensorflow",
        )
        with _plain_folder() as scratch:
            shutil.copytree(folder, scratch)
            module = host.import_tensorflow().saved_model.load(scratch)
        for name in others:
            graphs[name] = getattr(module, name)
            graphs[name].owner = module  # A function doesn't keep its variables alive.
    return graphs


def needs_tensorflow(run: Path) -> bool:
    return (run / "networks/saved_model.pb").exists()


def _export(graph: Graph) -> Exported | None:
    """None unless it converts, and then gives TensorFlow's answers for any number of rows."""
    host.import_onnxruntime()  # before tf2onnx can, which would leave the telemetry on
    import tf2onnx

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    signature, rng = graph.input_signature, np.random.default_rng(0)
    try:
        with host.without_chatter():
            converted = tf2onnx.convert.from_function(graph, signature, opset=OPSET)[0]
        exported = Exported(converted.SerializeToString())
        for rows in (16, 256):
            shapes = [(rows, *[1] * (len(spec.shape) - 2), spec.shape[-1]) for spec in signature]
            arguments = [rng.standard_normal(shape, np.float32) for shape in shapes]
            ours, theirs = exported(*arguments), graph(*arguments).numpy()
            if not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
                return None
    except Exception:  # A student's layer may hold anything, and fail in any way.
        return None
    return exported


@contextmanager
def _plain_folder() -> Iterator[str]:
    """For TensorFlow, which takes [ for a pattern, and on Windows can't open a non-ASCII path."""
    parents = tempfile.gettempdir(), os.environ.get("PUBLIC"), "/tmp"
    plain = (p for p in parents if p and p.isascii() and "[" not in p and os.access(p, os.W_OK))
    with tempfile.TemporaryDirectory(dir=next(plain, None)) as folder:
        yield str(Path(folder, "networks"))  # Unlike `folder`, it gets the usual permissions.
