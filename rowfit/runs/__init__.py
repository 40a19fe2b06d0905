"""What is saved: run folders with their models, and the scaled table, in every format."""

from rowfit.runs.folders import (
    Run,
    create,
    finish,
    finished,
    folder_name,
    newest_for,
    write_metrics,
)
from rowfit.runs.networks import export_note, needs_tensorflow
from rowfit.runs.storage import encoder_of, load

__all__ = ["Run", "create", "encoder_of", "export_note", "finish", "finished", "folder_name"]
__all__ += ["load", "needs_tensorflow", "newest_for", "write_metrics"]
