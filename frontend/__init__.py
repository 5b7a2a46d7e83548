"""Reads .tflite files into the graph dialect."""

from ..plugins import watch_tables
from .importing.importer import import_tflite
from .ops import TRANSLATORS

__all__ = ["import_tflite"]

watch_tables(TRANSLATORS)
