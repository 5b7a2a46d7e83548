"""The `--input_layer...` flags of `benchmark_model`."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...api import load_module
from ...api.tuning import sample_inputs
from ...dialects import Port, main_function, shape_of
from ...dialects.interface import find_port, input_ports
from ...dialects.opencl import InputOp
from ...dialects.tensors import Array, Shape
from ...runtime.programs.program import Program, Tensor
from ..common import UsageError
from ..reports.wording import counted, tensor_text


def _position(name: str, ports: Sequence[Port]) -> int:
    if (position := find_port(name, ports)) is None:
        known = ", ".join(" or ".join(map(repr, port.names)) for port in ports)
        raise UsageError(f"the model has no input {name!r}; its inputs are [{known}]")
    return position


def _own_inputs(arguments: argparse.Namespace) -> tuple[list[Port], list[Shape]]:
    module = load_module(arguments.graph, signature=arguments.signature)
    if compiled := [op for op in module.walk() if isinstance(op, InputOp)]:
        return [op.port.data for op in compiled], [shape_of(op.result) for op in compiled]
    function = main_function(module)
    return input_ports(function), list(map(shape_of, function.args))


def input_shapes(arguments: argparse.Namespace) -> list[Shape] | None:
    """In the model's order. An input that `--input_layer` leaves out keeps its shape."""
    given = arguments.input_layer_shape
    if not (given and arguments.input_layer):
        return given or arguments.input_shapes
    layers = arguments.input_layer.split(",")
    if len(layers) != len(given):
        raise UsageError(f"got {counted(len(layers), 'name')} for {counted(len(given), 'shape')}")
    ports, shapes = _own_inputs(arguments)
    for layer, shape in zip(layers, given, strict=True):
        shapes[_position(layer, ports)] = shape
    return shapes


def _uniform(tensor: Tensor, low: int, high: int) -> Array:
    rng = np.random.default_rng(0)
    dtype = tensor.dtype
    if dtype.kind == "f":
        return np.asarray(rng.uniform(low, high, tensor.shape), dtype)
    return np.asarray(rng.integers(low, high, tensor.shape, dtype, endpoint=True))


def _raw(tensor: Tensor, path: Path) -> Array:
    data = path.read_bytes()
    if len(data) != tensor.nbytes:
        raise UsageError(
            f"{path} has {len(data)} bytes, not the {tensor.nbytes} of {tensor_text(tensor)}"
        )
    return np.frombuffer(data, tensor.dtype).reshape(tensor.shape)


def value_files(arguments: argparse.Namespace) -> list[tuple[str, Path]]:
    """Each with the name of its input."""
    files: str = arguments.input_layer_value_files or ""
    entries = (entry.rpartition(":") for entry in filter(None, files.split(",")))
    return [(name.replace("::", ":"), Path(path)) for name, _, path in entries]


def input_values(program: Program, arguments: argparse.Namespace) -> list[Array]:
    """Seeded random values, except where a range or a file is given."""
    arrays = sample_inputs(program)
    ports = [tensor.port for tensor in program.inputs]
    # Colons part the entries, but a name such as `x:0` may hold one too.
    ranges: str = arguments.input_layer_value_range or ""
    for entry in filter(None, re.split(r"([^,]*,[^,]*,[^,:]*):?", ranges)):
        try:
            name, low, high = entry.split(",")
            index = _position(name, ports)
            arrays[index] = _uniform(program.inputs[index], int(low), int(high))
        except ValueError:
            raise UsageError(f"{entry!r} is not NAME,LOW,HIGH with integers that fit") from None
    for name, path in value_files(arguments):
        index = _position(name, ports)
        arrays[index] = _raw(program.inputs[index], path)
    return arrays
