"""The translators, one function for each TFLite operator or family of them."""

from . import (
    convolution,
    detection,
    elementwise,
    fourier,
    indexing,
    linear,
    movement,
    pooling,
    reductions,
    sampling,
    shapes,
    slicing,
)
from .registry import COMPOSITE, TRANSLATORS, Kind, find_translator

OP_MODULES = (
    elementwise,
    convolution,
    linear,
    pooling,
    sampling,
    reductions,
    shapes,
    movement,
    slicing,
    indexing,
    fourier,
    detection,
)
"""Importing these fills `TRANSLATORS`."""

__all__ = ["COMPOSITE", "OP_MODULES", "TRANSLATORS", "Kind", "find_translator"]
