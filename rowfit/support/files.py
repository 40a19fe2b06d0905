"""Writing files whole or not at all, and never over an input."""

import hashlib
import json
import math
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from rowfit.errors import InputError, require

FORMAT_VERSION = 3  # of scaled.json and model.json


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path, whose content becomes that of `path` only if the block succeeds.

    A file keeps its permissions, a link stays a link, and a device or pipe is written to.
    """
    require(not path.is_dir(), f"{path} is a folder, so it can't be written as a file.")
    is_stream = path.exists() and (not path.is_file() or is_standard_output(path))
    real = path.resolve()
    folder = Path(tempfile.gettempdir()) if is_stream else real.parent
    scratch = folder / f".{uuid.uuid4().hex}.part"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch.touch(0o600 if path.exists() else 0o666)  # private, until it gets the file's mode
        yield scratch
        if is_stream:
            with scratch.open("rb") as content, path.open("ab") as stream:
                shutil.copyfileobj(content, stream)
            return
        if real.exists():
            shutil.copymode(real, scratch)
        scratch.replace(real)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}.") from None
    finally:
        scratch.unlink(missing_ok=True)


def is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def protect(output: Path, *inputs: object) -> None:
    for source in (path for path in inputs if isinstance(path, Path | str)):
        same = Path(source).exists() and output.exists() and output.samefile(source)
        require(not same, f"{output} is an input, and would be overwritten. Write elsewhere.")


def free_name(name: str, taken: Any) -> str:
    """`name`, with a suffix if one of the user's columns is already called that."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def write_json(path: Path, content: Any) -> None:
    with whole(path) as scratch:
        text = json.dumps(plain(content), indent=1, ensure_ascii=False)
        scratch.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def read_json(path: Path) -> Any:
    with unless_damaged(path):
        content = dict(json.loads(path.read_text(encoding="utf-8")))
        known = content.get("format_version", 0) <= FORMAT_VERSION
    require(known, f"{path} was written by a newer rowfit. Upgrade to open it.")
    return content


@contextmanager
def unless_damaged(path: Path) -> Iterator[None]:
    """For code that takes saved data apart, where a part may be missing or of the wrong form."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, EOFError, BadZipFile, LookupError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is damaged or incomplete ({cause}).") from error


def sha256(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def plain(value: Any) -> Any:
    """What JSON can hold. It has no NaN, so a figure that does not exist is null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
