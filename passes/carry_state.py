"""Turns an output that the caller feeds back as an input, such as a cache, into state."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import ReadStateOp, WriteStateOp
from ..dialects.interface import input_ports, output_ports, set_ports
from ..dialects.signatures import SHARES_WEIGHTS, entry_functions
from ..dialects.tensors import spec_of
from ..errors import CompileError, ModelError


def carry_state(function: FuncOp, carried: Mapping[str, str]) -> None:
    """`carried` gives an output for each such input, by their names in the signature."""
    block = function.body.block
    returned = function.get_return_op()
    assert returned is not None
    inputs = dict(zip(function.args, input_ports(function), strict=True))
    outputs = list(zip(returned.operands, output_ports(function), strict=True))
    arguments = {port.signature_name: argument for argument, port in inputs.items()}
    results = {port.signature_name: value for value, port in outputs}
    for name, output in carried.items():
        argument = arguments.get(name)
        result = results.get(output)
        if argument is None or result is None or argument.type != result.type:
            raise ModelError(f"the model has no input {name!r} and output {output!r} of one type")
        Rewriter.insert_op(WriteStateOp(argument, result), InsertPoint.before(returned))
    returned.operands = [v for v, port in outputs if port.signature_name not in carried.values()]
    for name in carried:
        read = ReadStateOp(name, spec_of(arguments[name]), narrow=True)
        Rewriter.insert_op(read, InsertPoint.at_start(block))
        arguments[name].replace_all_uses_with(read.result)
        block.erase_arg(arguments[name])
        del inputs[arguments[name]]
    function.update_function_type()
    function.attributes[SHARES_WEIGHTS] = UnitAttr()
    kept = [port for _, port in outputs if port.signature_name not in carried.values()]
    set_ports(function, list(inputs.values()), kept)


def _namesakes(function: FuncOp) -> dict[str, str]:
    """The inputs that have an output of the same name and type."""
    returned = function.get_return_op()
    assert returned is not None
    outputs = zip(output_ports(function), returned.operands, strict=True)
    types = {port.signature_name: value.type for port, value in outputs if port.signature_name}
    inputs = zip(input_ports(function), function.args, strict=True)
    names = (port.signature_name for port, x in inputs if types.get(port.signature_name) == x.type)
    return {name: name for name in names}


@dataclass(frozen=True)
class CarryStatePass(ModulePass):
    """Turn each input that a signature gives back under the same name, as a cache, into state.

    Both leave the interface. The state starts as zeros, signatures share it by its name, and a
    kernel can then update it in place.
    """

    name = "carry-state"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        carried = {function: _namesakes(function) for function in entry_functions(op)}
        if not any(carried.values()):
            raise CompileError("carry-state found no input and output of one name and one type")
        for function, names in carried.items():
            if names:
                carry_state(function, names)
