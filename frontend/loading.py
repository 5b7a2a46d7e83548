"""Reads a module from a .tflite model, a bundle or MLIR text, given as a path or as bytes."""

import os
import stat
from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import main_function, shape_of
from ..dialects.opencl import InputOp, find_program
from ..dialects.verification import verify_signature
from ..errors import ModelError
from .importing.importer import import_tflite
from .importing.signatures import import_signatures, keep_signature
from .mlir.companions import Companions, model_path
from .mlir.text import parse_mlir
from .tflite.bundle import is_bundle
from .tflite.formats import MLIR_BYTECODE, check_format

InputShapes = Sequence[Sequence[int]]

_HEAD_BYTES = 4096
"""Enough of a file's start to tell its format."""
_LARGE_FILE = 64 << 20
"""No tokenizer is this large unless it is text, so such a binary file must be a model."""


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
        name = model_path(source)
        data = read_file(name)
    else:
        data = bytes(source)
        name = "<bytes>"
    return parse_module(data, name, input_shapes, signature, all_signatures)


def read_file(path: str | os.PathLike[str]) -> memoryview:
    """A read-only copy of the file, so that nothing made from it depends on the file afterwards.

    A mapping would follow later writes to the file, and kill the process if it were truncated.
    """
    try:
        with Path(path).open("rb") as file:
            return _whole(file, os.fspath(path))
    except OSError as error:
        raise ModelError(f"can't read {os.fspath(path)}: {error.strerror}") from None


def _whole(file: BufferedReader, name: str) -> memoryview:
    before = os.fstat(file.fileno())
    if not stat.S_ISREG(before.st_mode):
        return memoryview(file.read())  # A pipe has no size.
    head = file.peek(_HEAD_BYTES)
    if before.st_size > _LARGE_FILE and not (is_text(head, name) or is_bundle(head)):
        check_format(head)
    # NumPy asks the system for huge pages, which fill faster than the small ones of `bytes`.
    content = np.empty(before.st_size, np.uint8).data
    count = file.readinto(content)
    after = os.fstat(file.fileno())
    if (count, after.st_size, after.st_mtime_ns) != (len(content), count, before.st_mtime_ns):
        raise ModelError(f"{name} changed while it was read; try again when it is written")
    return content.toreadonly()


def is_text(data: bytes | memoryview, name: str) -> bool:
    """Whether to read the data as MLIR. The importer says what any other file is."""
    suffix = Path(name).suffix.lower()
    if data[4:8] == b"TFL3" or is_bundle(data) or suffix in (".tflite", ".litertlm"):
        return False
    if data[: len(MLIR_BYTECODE)] == MLIR_BYTECODE:
        return False
    return suffix == ".mlir" or b"\0" not in bytes(data[:_HEAD_BYTES])


def companions_of(data: bytes | memoryview, name: str) -> Companions:
    """The files that this one refers to. Only MLIR text has any."""
    return Companions(data if is_text(data, name) else b"", name)


def parse_module(
    data: bytes | memoryview,
    name: str,
    input_shapes: InputShapes | None,
    signature: str | None,
    all_signatures: bool = False,
    companions: Companions | None = None,
) -> ModuleOp:
    if all_signatures and signature is not None:
        raise ModelError("ask for one signature or for all of them, not for both")
    if not is_text(data, name):
        if all_signatures:
            return import_signatures(data, input_shapes)
        return import_tflite(data, input_shapes, signature)
    module = parse_mlir(bytes(data), name, companions=companions)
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
    own = [list(shape_of(x)) for x in inputs]
    wanted = [list(map(int, s)) for s in input_shapes]
    if own != wanted:
        raise ModelError(
            f"the module's input shapes are fixed at {own}; "
            f"to use {wanted}, load the .tflite model with them"
        )
