"""Reads .tflite files into the graph dialect."""

from .importing.importer import import_tflite

__all__ = ["import_tflite"]
