"""Verifies a whole module, with short, located errors and the checks that xDSL leaves out."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.exceptions import VerifyException

from ..errors import CompileError
from .base import diagnostic
from .fused import FusedOp
from .interface import MAX_OPS, input_ports, output_ports
from .tensors import require, spec_of

_LONGEST_MESSAGE = 400


def verify_module(module: ModuleOp) -> None:
    """Raise `CompileError` for the first op that is invalid, or if there are too many."""
    if (count := sum(1 for _ in module.walk())) > MAX_OPS:
        raise CompileError(f"error: the module has {count:,} ops; the limit is {MAX_OPS:,}")
    _verify(module, set())


def _verify(op: Operation, defined: set[SSAValue]) -> None:
    # A group's verifier reads its members, while a return's verifier reads its function.
    if isinstance(op, FusedOp):
        _verify_regions(op, defined)
        _verify_alone(op, defined)
    else:
        _verify_alone(op, defined)
        _verify_regions(op, defined)
    defined.update(op.results)


def _verify_regions(op: Operation, defined: set[SSAValue]) -> None:
    for block in (block for region in op.regions for block in region.blocks):
        defined.update(block.args)
        for inner in block.ops:
            _verify(inner, defined)
        defined.difference_update(block.args, *(inner.results for inner in block.ops))


def _verify_alone(op: Operation, defined: set[SSAValue]) -> None:
    # `Operation.verify` would put the whole module, weights and all, in its message.
    try:
        for index, operand in enumerate(op.operands):
            require(operand in defined, f"uses operand {index} before its definition")
        op.verify_()
        for block in (block for region in op.regions for block in region.blocks):
            require(_is_terminated(op, block), "has a block that does not end in a terminator")
        if isinstance(op, FuncOp):
            _verify_function(op)
        if isinstance(op.parent_op(), FuncOp):
            is_graph_op = op.dialect_name() == "tflgpu" or isinstance(op, ReturnOp)
            require(is_graph_op, "is not supported in a function, which holds tflgpu ops")
    except VerifyException as problem:
        message = " ".join(str(problem)[:_LONGEST_MESSAGE].split())
        raise CompileError(diagnostic(op, message)) from None


def _is_terminated(op: Operation, block: Block) -> bool:
    last = block.last_op
    return op.has_trait(NoTerminator) or (last is not None and last.has_trait(IsTerminator))


def _verify_function(function: FuncOp) -> None:
    for type_ in (*function.function_type.inputs, *function.function_type.outputs):
        spec_of(type_).check_limits()
    if function.body.blocks:
        input_ports(function)
        output_ports(function)
