"""Frozen dataclasses as JSON and plain arrays, and back. Nothing is pickled."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

UNSAVED = {"saved": False}  # the metadata of a field that its owner saves some other way


def pack(
    value: Any, arrays: dict[str, np.ndarray], tags: Mapping[str, type], path: str = ""
) -> Any:
    """`value` for JSON, each dataclass under its tag. Its arrays go into `arrays`."""
    tag_of = {kind: tag for tag, kind in tags.items()}

    def record(value: Any, path: str) -> Any:
        if is_dataclass(value):
            saved = [field.name for field in fields(value) if field.metadata != UNSAVED]
            content = {name: record(getattr(value, name), f"{path}.{name}") for name in saved}
            return {"type": tag_of[type(value)]} | content
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"type": "array", "name": path}
        if isinstance(value, dict):  # as pairs, because a user's column may be called "type"
            return {"type": "dict", "items": record(list(value.items()), path)}
        if isinstance(value, list | tuple):
            return [record(item, f"{path}.{i}") for i, item in enumerate(value)]
        return value

    return record(value, path)


def unpack(record: Any, arrays: Mapping[str, np.ndarray], tags: Mapping[str, type]) -> Any:
    """The reverse of `pack`. It makes no object whose class has no tag."""
    makers: dict[str, Any] = dict(tags)
    makers |= {"array": lambda name: arrays[name], "dict": lambda items: dict(items)}

    def rebuild(value: Any) -> Any:
        if isinstance(value, dict):
            content = {name: rebuild(item) for name, item in value.items() if name != "type"}
            return makers[value["type"]](**content)
        return [rebuild(item) for item in value] if isinstance(value, list) else value

    return rebuild(record)
