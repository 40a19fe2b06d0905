"""What rowfit's scripts share. Programs need only `rowfit.load` and `rowfit.Regressor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rowfit.support import lazy

if TYPE_CHECKING:
    from rowfit.estimator import Regressor
    from rowfit.explain.shapley import ExplainingModel

__all__ = ["Regressor", "load"]


def load(run: str | Path) -> "ExplainingModel":  # noqa: UP037, or inspect.signature would fail
    """Open the model in a run folder."""
    model = lazy.module("rowfit.runs").load(Path(run))
    return lazy.module("rowfit.explain.shapley").ExplainingModel(**vars(model))


def __getattr__(name: str) -> Any:
    if name == "Regressor":  # It imports scikit-learn, which the scripts don't need.
        return lazy.module("rowfit.estimator").Regressor
    raise AttributeError(f"module 'rowfit' has no attribute {name!r}")
