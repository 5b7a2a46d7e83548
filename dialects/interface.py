"""The function that a module runs, and the names that the model gives its inputs and outputs."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from ..errors import CompileError, InputError
from .attributes import Port, PortAttr
from .base import diagnostic
from .quantized_type import QuantizedType

MAX_OPS = 200_000


def main_function(module: ModuleOp) -> FuncOp:
    """The only function with a body, or else the one called `main`."""
    functions = [op for op in module.ops if isinstance(op, FuncOp) and op.body.blocks]
    if len(functions) > 1:
        functions = [op for op in functions if op.sym_name.data == "main"]
    if not functions:
        raise CompileError("error: the module must hold one function, or one called @main")
    if len(functions[0].body.blocks) > 1:
        raise CompileError(diagnostic(functions[0], "has control flow, which is not supported"))
    return functions[0]


def set_ports(function: FuncOp, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
    function.attributes["tflgpu.inputs"] = ArrayAttr(map(PortAttr, inputs))
    function.attributes["tflgpu.outputs"] = ArrayAttr(map(PortAttr, outputs))


def find_port(name: str, ports: Sequence[Port]) -> int | None:
    """The position of the port that has this name in the file or in its signature, if any."""
    found = [i for i, port in enumerate(ports) if name in port.names]
    if len(found) > 1:
        raise InputError(f"the name {name!r} fits {len(found)} tensors, at the positions {found}")
    return found[0] if found else None


def _ports(function: FuncOp, role: str, defaults: list[Port]) -> list[Port]:
    stored = function.attributes.get(f"tflgpu.{role}")
    if stored is None:
        return defaults
    if not isa(stored, ArrayAttr[PortAttr]) or len(stored) != len(defaults):
        raise CompileError(diagnostic(function, f"needs {len(defaults)} ports in tflgpu.{role}"))
    return [port.data for port in stored]


def _default_port(name: str, index: int, type_: Attribute) -> Port:
    element = type_.element_type if isa(type_, TensorType[Attribute]) else None
    if isinstance(element, QuantizedType) and element.data.axis is None:
        return Port(name, index, element.data.scale, element.data.zero_point)
    return Port(name, index)


def input_ports(function: FuncOp) -> list[Port]:
    names = [arg.name_hint or f"input_{i}" for i, arg in enumerate(function.args)]
    if len(set(names)) < len(names):
        names = [f"input_{i}" for i in range(len(names))]
    defaults = [_default_port(names[i], i, arg.type) for i, arg in enumerate(function.args)]
    return _ports(function, "inputs", defaults)


def output_ports(function: FuncOp) -> list[Port]:
    first = len(function.args)
    types = function.function_type.outputs
    defaults = [_default_port(f"output_{i}", first + i, type_) for i, type_ in enumerate(types)]
    return _ports(function, "outputs", defaults)
