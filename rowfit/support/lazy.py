"""Libraries that are slow to load, and so wait until they are first used.

That keeps --help, a mistake, and the steps that need no TensorFlow quick.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


class Lazy:
    """Stands in for the module that `load` returns."""

    def __init__(self, load: Callable[[], Any]) -> None:
        self._load = cache(load)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Debuggers and test runners probe for such names.
            raise AttributeError(name)
        return getattr(self._load(), name)


def module(name: str) -> Any:
    return Lazy(lambda: import_module(name))


tf: Any = Lazy(lambda: import_module("rowfit.support.backend").tf)  # set up for training
linalg = module("scipy.linalg")
optimize = module("scipy.optimize")
sparse = module("scipy.sparse")
spatial = module("scipy.spatial")
special = module("scipy.special")
