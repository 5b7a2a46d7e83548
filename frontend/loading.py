"""Reads a module from a .tflite model, a bundle or MLIR text, given as a path or as bytes."""

import mmap
import os
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects import main_function, shape_of
from ..dialects.opencl import InputOp, find_program
from ..dialects.verification import verify_signature
from ..errors import ModelError
from .importing.importer import import_tflite
from .importing.signatures import import_signatures, keep_signature
from .mlir.text import parse_mlir
from .tflite.bundle import is_bundle

InputShapes = Sequence[Sequence[int]]

_SMALLEST_MAPPED = 2**20
"""Bytes. A smaller file costs little to read, and a pipe, which can't be mapped, has no size."""


def load_module(
    source: str | os.PathLike[str] | bytes,
    input_shapes: InputShapes | None = None,
    signature: str | None = None,
    *,
    all_signatures: bool = False,
) -> ModuleOp:
    """A .tflite model, the one in a .litertlm, or MLIR text of any stage, as an xDSL module.

    `input_shapes`, in input order, replace a .tflite's own. `signature` picks one of its several;
    `all_signatures` gives a function for each, where the default is the first alone.
    Raises `ModelError` for a file that is unreadable or no valid model, `CompileError` for bad IR.
    """
    if isinstance(source, str | os.PathLike):
        data, name = read_file(source), os.fspath(source)
    else:
        data, name = bytes(source), "<bytes>"
    return parse_module(data, name, input_shapes, signature, all_signatures)


def read_file(path: str | os.PathLike[str]) -> memoryview:
    """A read-only view. A large file is mapped, so it must not be rewritten while in use."""
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size < _SMALLEST_MAPPED:
                return memoryview(file.read())
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise ModelError(f"can't read {os.fspath(path)}: {error.strerror}") from None


def is_text(data: bytes | memoryview, name: str) -> bool:
    """Whether to read the data as MLIR. The importer says what any other file is."""
    suffix = Path(name).suffix.lower()
    if data[4:8] == b"TFL3" or is_bundle(data) or suffix in (".tflite", ".litertlm"):
        return False
    return suffix == ".mlir" or b"\0" not in bytes(data[:4096])


def parse_module(
    data: bytes | memoryview,
    name: str,
    input_shapes: InputShapes | None,
    signature: str | None,
    all_signatures: bool = False,
) -> ModuleOp:
    if all_signatures and signature is not None:
        raise ModelError("ask for one signature or for all of them, not for both")
    if not is_text(data, name):
        if all_signatures:
            return import_signatures(data, input_shapes)
        return import_tflite(data, input_shapes, signature)
    module = parse_mlir(bytes(data), name)
    if signature is not None:
        keep_signature(module, signature, name)
    check_fixed_shapes(module, input_shapes)
    return module


def check_fixed_shapes(module: ModuleOp, input_shapes: InputShapes | None) -> None:
    """Raise `ModelError` if `input_shapes` are given and are not the module's own."""
    if input_shapes is None:
        return
    if program := find_program(module):
        inputs = [op.result for op in program.walk() if isinstance(op, InputOp)]
    else:
        verify_signature(function := main_function(module))
        inputs = function.args
    own, wanted = [list(shape_of(x)) for x in inputs], [list(map(int, s)) for s in input_shapes]
    if own != wanted:
        raise ModelError(
            f"the module's input shapes are fixed at {own}; "
            f"to use {wanted}, load the .tflite model with them"
        )
