"""The NumPy meaning of every graph op: the oracle for kernels, and the folder of constants."""

from .interpreter import evaluate, run

__all__ = ["evaluate", "run"]
