"""Times other kernels, blocks and storage on the user's own device, and keeps the winners."""

from .store import TuningStore, options_of, tuning_path, without_tuning
from .tuner import DEFAULT_SECONDS, sample_inputs, search

__all__ = [
    "DEFAULT_SECONDS",
    "TuningStore",
    "options_of",
    "sample_inputs",
    "search",
    "tuning_path",
    "without_tuning",
]
