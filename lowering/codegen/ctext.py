"""OpenCL C spellings of types and values, and the loading of .cl files."""

import math
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from string import Template

import numpy as np

from ...dialects.tensors import DType

FLOAT = np.dtype(np.float32)
INT = np.dtype(np.int32)
STORED_TYPES = {
    "float32": "float",
    "float16": "half",
    "int64": "long",
    "int32": "int",
    "int16": "short",
    "int8": "char",
    "uint32": "uint",
    "uint16": "ushort",
    "uint8": "uchar",
    "bool": "uchar",
}


def vector(scalar: str, lanes: int) -> str:
    return f"{scalar}{lanes}" if lanes > 1 else scalar


def register_type(dtype: DType, lanes: int = 1) -> str:
    """In registers halves are floats, and integers and booleans (0 or 1) are ints if they fit."""
    whole = "int" if np.can_cast(dtype, np.int32) else "long"
    return vector("float" if dtype.kind == "f" else whole, lanes)


def lane(value: str, index: int, lanes: int, count: int = 1) -> str:
    digits = "".join(f"{i:x}" for i in range(index, index + count))
    return f"{value}.s{digits}" if lanes > 1 else value


def clamped_index(value: str, dtype: DType, lowest: int, highest: int) -> str:
    """An integer of that type as an int. It takes 64 bits only if the type does."""
    type_ = register_type(dtype)
    return f"(int)clamp({value}, ({type_}){lowest}, ({type_}){highest})"


def literal(value: float, dtype: DType) -> str:
    if dtype.kind != "f":
        whole = int(value)
        suffix = "L" if register_type(dtype) == "long" else ""
        # The lowest integer has no literal: its magnitude does not fit.
        return f"({whole + 1}{suffix} - 1)" if whole < -(2**30) else f"{whole}{suffix}"
    if math.isfinite(value):
        return f"{np.float32(value)!s}f"
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def float_literal(value: float) -> str:
    return literal(value, FLOAT)


def vector_of(dtype: DType, lanes: int, parts: Iterable[str]) -> str:
    return f"({register_type(dtype, lanes)})({', '.join(parts)})"


def splat(value: float, dtype: DType, lanes: int) -> str:
    return vector_of(dtype, lanes, [literal(value, dtype)])


def pointer_to(dtype: DType, address: str, space: str = "global") -> str:
    return f"(({space} const {STORED_TYPES[dtype.name]} *)({address}))"


@cache
def cl_file(name: str) -> str:
    """The text of a .cl file, by its path below this folder."""
    return files("tflgpu.lowering").joinpath(f"{name}.cl").read_text(encoding="utf-8")


def instantiate(file: str, /, **values: object) -> str:
    """A .cl file that a kernel may need several times, with its `$placeholders` filled in."""
    return Template(cl_file(file)).substitute(
        {name: int(v) if isinstance(v, bool) else v for name, v in values.items()}
    )


def reader_text(file: str, lanes: int, /, **values: object) -> str:
    """A file of `readers/`, in which `float$n` is a vector of so many lanes."""
    return instantiate(f"codegen/readers/{file}", n=vector("", lanes), **values)
