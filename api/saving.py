"""From a module back to a .tflite file, or to MLIR text."""

import os
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..atomic import atomic_output
from ..dialects.verification import verify_module
from ..errors import CompileError
from ..frontend.export import write_tflite
from ..frontend.mlir.printing import Style, save_mlir
from ..frontend.naming import check_output_name
from ..passes import ConvertToTflgpuPass


def save_model(
    module: ModuleOp, path: str | os.PathLike[str], *, external_weights: bool = False
) -> None:
    """Write a graph as a model that LiteRT runs, with the metadata of the one that it came from.

    A path that ends in `.mlir` gets the text of a module of any stage instead, and with
    `external_weights` a `.safetensors` file beside it.

    Raises `CompileError` for what TFLite can't express. The module is not changed, and on any
    failure neither is a file that is already at `path`.
    """
    check_output_name(path := Path(path))
    verify_module(module)
    if path.suffix.lower() == ".mlir":
        save_mlir(module, path, Style(debuginfo=True), external_weights)
        return
    if external_weights:
        raise CompileError(f"external weights go with a .mlir file, which {path} is not")
    ConvertToTflgpuPass().apply(Context(), module := module.clone())
    with atomic_output(path) as draft, draft.open("wb") as file:
        write_tflite(module, file)
