"""What rowfit's scripts share. Programs need only `rowfit.load` and `rowfit.Regressor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rowfit.estimator import Regressor
    from rowfit.model import Model

__all__ = ["Regressor", "load"]


def load(run: str | Path) -> "Model":
    """Open the model in a run folder."""
    from rowfit import runs

    return runs.load(Path(run))


def __getattr__(name: str) -> Any:
    if name == "Regressor":  # It imports scikit-learn, which the scripts don't need.
        from rowfit.estimator import Regressor

        return Regressor
    raise AttributeError(f"module 'rowfit' has no attribute {name!r}")
