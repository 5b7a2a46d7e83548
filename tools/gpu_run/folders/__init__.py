"""Runs a model on every picture or array in a folder, here or on a Dask cluster."""

from .driver import run_folder

__all__ = ["run_folder"]
