"""What rowfit's scripts share. Programs need only `rowfit.load(run).predict(frame)`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rowfit.model import Model


def load(run: str | Path) -> "Model":
    """Open the model in a run folder."""
    from rowfit.model import Model

    return Model.load(Path(run))
