"""Run folders: making and finding them, and the model inside, in every format there has been."""

from rowfit.runs.finding import Run, finished, newest_for
from rowfit.runs.folders import create, finish, folder_name, write_metrics
from rowfit.runs.networks import needs_tensorflow
from rowfit.runs.storage import encoder_of, load

__all__ = ["Run", "create", "encoder_of", "finish", "finished", "folder_name", "load"]
__all__ += ["needs_tensorflow", "newest_for", "write_metrics"]
