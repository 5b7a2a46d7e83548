"""Sees into pipelines: times, prints and checks each pass, and shrinks what goes wrong."""

from .report import PassReport
from .running import run_passes

__all__ = ["PassReport", "run_passes"]
