"""Frozen dataclasses as JSON and plain arrays, and back. Nothing is pickled."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

UNSAVED = {"saved": False}  # the metadata of a field that its owner saves some other way


def pack(value: Any, arrays: dict[str, np.ndarray], path: str = "") -> Any:
    """`value` for JSON. Its arrays go into `arrays`, each under its path."""
    if is_dataclass(value):
        saved = [field.name for field in fields(value) if field.metadata != UNSAVED]
        content = {name: pack(getattr(value, name), arrays, f"{path}.{name}") for name in saved}
        return {"type": type(value).__name__} | content
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"type": "array", "name": path}
    if isinstance(value, dict):  # as pairs, because a user's column may be called "type"
        return {"type": "dict", "items": pack(list(value.items()), arrays, path)}
    if isinstance(value, list | tuple):
        return [pack(item, arrays, f"{path}.{i}") for i, item in enumerate(value)]
    return value


def unpack(record: Any, arrays: Mapping[str, np.ndarray], types: Iterable[type]) -> Any:
    """The reverse of `pack`. It makes no object whose class isn't one of `types`."""
    makers: dict[str, Any] = {kind.__name__: kind for kind in types}
    makers |= {"array": lambda name: arrays[name], "dict": lambda items: dict(items)}

    def rebuild(value: Any) -> Any:
        if isinstance(value, dict):
            content = {name: rebuild(item) for name, item in value.items() if name != "type"}
            return makers[value["type"]](**content)
        return [rebuild(item) for item in value] if isinstance(value, list) else value

    return rebuild(record)
