"""The teams' graphs as files: ONNX, which runs without TensorFlow, or else a SavedModel."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from rowfit.errors import require
from rowfit.support import host

Graph = Any  # takes a team's arguments, and gives [members, rows]
OPSET = 17  # the version of ONNX's operations
BATCH = 256  # rows at a time, so that the layers stay in the CPU's cache
TOLERANCE = 1e-4  # between the export and TensorFlow, as a share of the largest output
REASON = "why_not_onnx.txt"  # beside a SavedModel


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
        named = dict(zip(self.names, arguments, strict=True))
        outputs = []
        for start in range(0, len(arguments[0]), BATCH):
            batch = {name: part[start : start + BATCH] for name, part in named.items()}
            outputs += self.session.run(None, batch)
        return np.concatenate(outputs, axis=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Exported, (self.content,)


class Restored:
    """A graph from a SavedModel, which TensorFlow runs."""

    def __init__(self, contents: dict[Path, bytes], name: str) -> None:
        self.contents, self.name = contents, name
        tf = host.import_tensorflow()
        with _plain_folder() as scratch, host.quiet("absl"):
            self.write(Path(scratch))
            self.module = tf.saved_model.load(scratch)

    def write(self, folder: Path) -> None:
        for path, content in self.contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)

    def __call__(self, *arguments: np.ndarray) -> Any:
        host.claim_tensorflow()
        return getattr(self.module, self.name)(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Restored, (self.contents, self.name)


def save(graphs: Mapping[str, Graph], folder: Path) -> None:
    folder.mkdir()
    unexported = {}
    for name, graph in graphs.items():
        if isinstance(graph, Restored):
            graph.write(folder)
            continue
        try:
            exported = graph if isinstance(graph, Exported) else _export(graph)
        except Exception as error:  # A student's layer may hold anything, and fail in any way.
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            (folder / REASON).write_text(reason, encoding="utf-8", errors="replace")
            unexported[name] = graph
        else:
            (folder / f"{name}.onnx").write_bytes(exported.content)
    if unexported:
        _save_for_tensorflow(unexported, folder)


def _save_for_tensorflow(graphs: Mapping[str, Graph], folder: Path) -> None:
    tf = host.import_tensorflow()
    module = tf.Module()
    module.weights = [v for g in graphs.values() for v in g.get_concrete_function().variables]
    for name, graph in graphs.items():
        setattr(module, name, graph)
    with _plain_folder() as scratch, host.quiet("absl"):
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
        own = [path for path in folder.rglob("[!.]*") if path.is_file() and path.suffix != ".onnx"]
        contents = {path.relative_to(folder): path.read_bytes() for path in own}
        graphs |= {name: Restored(contents, name) for name in others}
    return graphs


def needs_tensorflow(run: Path) -> bool:
    return (run / "networks/saved_model.pb").exists()


def export_note(run: Path) -> str:
    """Why a run that has just been saved needs TensorFlow."""
    reason = (run / "networks" / REASON).read_text(encoding="utf-8")
    return f"Predicting with this run needs TensorFlow, as the export to ONNX failed. {reason}"


def _export(graph: Graph) -> Exported:
    """It must convert, and then give TensorFlow's answers for any number of rows."""
    host.claim_tensorflow()
    host.import_onnxruntime()  # before tf2onnx can, which would leave the telemetry on
    signature = graph.input_signature
    with host.environment(), host.quiet("tf2onnx"), host.without_chatter():
        exported = Exported(_convert(graph.get_concrete_function()))
    rng = np.random.default_rng(0)
    for rows in (16, 256):
        shapes = [(rows, *[1] * (len(spec.shape) - 2), spec.shape[-1]) for spec in signature]
        arguments = [rng.standard_normal(shape, np.float32) for shape in shapes]
        ours = exported(*arguments)
        theirs = graph(*arguments).numpy()
        if not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
            raise ValueError("The export's answers differ from TensorFlow's.")
    return exported


def _convert(traced: Any) -> bytes:
    """tf2onnx's own from_function would take three times as long, to optimize what ONNX Runtime
    optimizes anyway."""
    tf2onnx = import_module("tf2onnx")  # It sets TF_CPP_MIN_LOG_LEVEL.
    tf = host.import_tensorflow()
    inputs = [tensor.name for tensor in traced.inputs if tensor.dtype != tf.resource]
    outputs = [tensor.name for tensor in traced.outputs]
    names = tf2onnx.convert.tensor_names_from_structed(traced, inputs, outputs)
    with tf.device("CPU"):  # As a "large model", it is not rebuilt as a function on the way.
        frozen = tf2onnx.tf_loader.from_function(traced, inputs, outputs, large_model=True)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
        ends = {"input_names": inputs, "output_names": outputs, "tensors_to_rename": names}
        converted = tf2onnx.tfonnx.process_tf_graph(graph, opset=OPSET, **ends)
    return converted.make_model("a team of rowfit's").SerializeToString()


@contextmanager
def _plain_folder() -> Iterator[str]:
    """For TensorFlow, which takes [ for a pattern, and on Windows can't open a non-ASCII path."""
    parents = tempfile.gettempdir(), os.environ.get("PUBLIC"), "/tmp"
    plain = (p for p in parents if p and p.isascii() and "[" not in p and os.access(p, os.W_OK))
    with tempfile.TemporaryDirectory(dir=next(plain, None)) as folder:
        yield str(Path(folder, "networks"))  # Unlike `folder`, it gets the usual permissions.
