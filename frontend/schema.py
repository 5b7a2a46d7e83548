"""Names and option tables from the `tflite` package's generated code."""

import importlib
import re
from functools import cache
from typing import Any

from flatbuffers.table import Table

generated: Any = importlib.import_module("tflite")
flexbuffers: Any = importlib.import_module("flatbuffers.flexbuffers")
"""Neither has type annotations."""


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


OPERATORS = _names(generated.BuiltinOperator) | {209: "STABLEHLO_CASE"}
TENSOR_TYPES = _names(generated.TensorType)
OPTIONS = _names(generated.BuiltinOptions)
MORE_OPTIONS = _names(generated.BuiltinOptions2)

_EMPTY_TABLE = Table(bytes([4, 0, 4, 0, 4, 0, 0, 0]), 4)


@cache
def _getters(options_type: str) -> dict[str, Any]:
    """The getter of each field, by the field's name in the schema."""
    options: type = getattr(generated, options_type)
    methods: dict[str, Any] = dict(vars(options))
    fields = [
        name
        for name, method in methods.items()
        if f"{name}AsNumpy" in methods
        or (hasattr(method, "__code__") and method.__code__.co_argcount == 1)
        if not name.endswith(("AsNumpy", "Length", "IsNone"))
    ]
    return {
        re.sub("(?<=.)([A-Z])", r"_\1", name).lower(): methods.get(f"{name}AsNumpy", methods[name])
        for name in fields
    }


def read_options(options_type: str, table: Any = _EMPTY_TABLE) -> dict[str, Any]:
    """All fields of an options table; with no table, their defaults. An absent vector is 0."""
    options = getattr(generated, options_type)()
    options.Init(table.Bytes, table.Pos)
    return {field: getter(options) for field, getter in _getters(options_type).items()}
