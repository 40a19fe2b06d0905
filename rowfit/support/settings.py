"""What the user types wins: a setting is AUTO until they do, and only AUTO is ever filled in."""

import inspect
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin

import tyro

from rowfit.errors import require

AUTO: Any = None  # left to the recipe, the saved table or the table's size

# These stay lists even if an edit removes their type and leaves one value: hidden_units = (32)
LISTS = {"hidden_units": tuple[int, ...], "activation": tuple[str, ...], "teams": tuple[str, ...]}


class Base:
    """For a script's dataclass of settings. It reads values as they were meant: (32) is (32,)."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, inherit_edits: bool = True) -> None:
        inherited = {name: f.type for name, f in getattr(cls, "__dataclass_fields__", {}).items()}
        types = inspect.get_annotations(cls)
        if not inherit_edits:
            for name in inherited.keys() - vars(cls).keys() - {"out"}:
                setattr(cls, name, AUTO)
        for name, value in list(vars(cls).items()):
            if name.startswith("_") or hasattr(value, "__get__"):  # a method or a property
                continue
            if value is AUTO and inherit_edits:  # It may have been typed into an earlier class.
                value = getattr(super(cls, cls), name, AUTO)
            # A dataclass would silently pass over a line that has no type.
            kind = types.get(name) or inherited.get(name) or LISTS.get(name) or type(value)
            types[name] = _optional(kind) if value is AUTO else kind
            setattr(cls, name, _as_meant(value, kind))
        cls.__annotations__ = types

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _as_meant(getattr(self, field.name), field.type))


def _optional(kind: Any) -> Any:
    """The type of a setting that may be AUTO, with what --help should say of it."""
    kind = _plain(kind)
    hint = "(default: AUTO)"
    if kind is bool:  # A switch keeps its two flags, such as --gates and --no-gates.
        return Annotated[
            bool | None, tyro.conf.DisallowNone, tyro.conf.arg(help_behavior_hint=hint)
        ]
    several = get_origin(kind) is tuple
    name = f"{get_args(kind)[0].__name__.upper()} ..." if several else kind.__name__.upper()
    return Annotated[kind | None, tyro.conf.arg(metavar=name, help_behavior_hint=hint)]


def _plain(kind: Any) -> Any:
    """The reverse of `_optional`."""
    return _plain(get_args(kind)[0]) if get_origin(kind) in (Annotated, Union) else kind


def _as_meant(value: Any, kind: Any) -> Any:
    kind = _plain(kind)
    if value is not AUTO and get_origin(kind) is tuple:
        is_several = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(value) if is_several else (value,)
    return Path(value) if kind is Path and isinstance(value, str) else value


def typed(settings: Base) -> dict[str, Any]:
    """The settings that have a value."""
    return {name: value for name, value in vars(settings).items() if value is not AUTO}


def fill[S: Base](settings: S, *choices: Mapping[str, Any]) -> S:
    """Give each AUTO setting its value in the first of `choices` that has one."""
    for choice in choices:
        unknown = choice.keys() - vars(settings).keys()
        require(not unknown, f"There is no setting called {', '.join(sorted(unknown))}.")
        open_ones = {name: v for name, v in choice.items() if getattr(settings, name) is AUTO}
        settings = replace(settings, **open_ones)
    return settings


def unedited[S: Base](kind: type[S], **values: Any) -> S:
    """Settings that have `values`, and none of what was typed into the script."""
    return kind(**dict.fromkeys(field.name for field in fields(kind)) | values)


def same(*values: object) -> bool:
    """Whether these are one setting: paths to one file are, and a DataFrame never is."""
    plain = [value.resolve() if isinstance(value, Path) else value for value in values]
    return all(isinstance(value, Hashable) for value in plain) and len(set(plain)) == 1


def at_least(settings: object, least: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        values = value if isinstance(value, tuple) else () if value is AUTO else (value,)
        flag = "--" + name.replace("_", "-")
        require(all(least <= v < math.inf for v in values), f"{flag} must be {least} or more.")


def one_of(settings: object, **menus: Iterable[str]) -> None:
    """Refuse a name that its setting's menu doesn't have."""
    for setting, menu in menus.items():
        value = getattr(settings, setting)
        for name in value if isinstance(value, tuple) else (value,):
            require(name in menu, f"--{setting} is one of {', '.join(menu)}; not {name!r}.")
