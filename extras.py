"""Imports the packages of the extras, when they are first used."""

import importlib
from typing import Any

from .errors import TflgpuError


class MissingExtraError(TflgpuError, ImportError):
    """A package of an extra is not installed."""


def import_llm_extra(module: str) -> Any:
    return import_extra(module, "llm")


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs the package {error.name}, which comes with the extra tflgpu[{extra}]; "
            f'run pip install ".[{extra}]" in tflgpu\'s folder'
        ) from None
