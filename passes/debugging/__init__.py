"""Sees into pipelines: times, prints and checks each pass, and shrinks what goes wrong."""

from .reducing import reduce_module
from .report import PassReport
from .running import run_passes

__all__ = ["PassReport", "reduce_module", "run_passes"]
