"""Run folders: making and finding them, and the model inside, in every format there has been."""

from rowfit.runs.folders import create, finish, folder_name, newest_for, write_metrics
from rowfit.runs.storage import encoder_of, load

__all__ = ["create", "encoder_of", "finish", "folder_name", "load", "newest_for", "write_metrics"]
