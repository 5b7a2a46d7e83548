"""LiteRT on the CPU, for `gpu-bench --compare`."""

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...dialects.tensors import Array
from ...frontend.loading import read_file
from ...frontend.tflite.bundle import is_bundle, model_of
from ...runtime.programs.program import Tensor
from ..common import UsageError


def interpreter_class() -> Any:
    try:
        return importlib.import_module("ai_edge_litert.interpreter").Interpreter
    except ImportError:
        raise UsageError("--compare needs LiteRT: pip install ai-edge-litert") from None


def prepare(
    interpreter: Any, signature: str | None, tensors: Sequence[Tensor], inputs: Sequence[Array]
) -> Callable[[], object]:
    """A call that does what ours does: arrays in, new arrays out."""
    by_index = {tensor.port.index: array for tensor, array in zip(tensors, inputs, strict=True)}
    if signature:
        runner = interpreter.get_signature_runner(signature)
        named = {name: by_index[d["index"]] for name, d in runner.get_input_details().items()}
        return lambda: runner(**named)
    for index, array in by_index.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def call() -> object:
        for index, array in by_index.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return call


def open_model(path: Path, threads: int) -> Any:
    if is_bundle(file := read_file(path)):
        return interpreter_class()(model_content=bytes(model_of(file)), num_threads=threads)
    return interpreter_class()(model_path=str(path), num_threads=threads)
