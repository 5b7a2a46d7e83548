"""The NumPy meaning of every graph op: the oracle for kernels, and the folder of constants."""

from ..plugins import watch_tables
from .interpreter import evaluate, run
from .registry import MEANINGS

__all__ = ["evaluate", "run"]

watch_tables(MEANINGS)
