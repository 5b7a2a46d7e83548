"""Runs graph ops and whole modules in NumPy."""

from collections.abc import Callable, MutableMapping, Sequence

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import FusedOp, ReadStateOp, WriteStateOp, diagnostic, is_quantized, main_function
from ..dialects.control import Control, RepeatOp
from ..dialects.tensors import Array
from ..errors import CompileError
from ..plugins import load_plugins
from ..submodules import import_submodules
from .quantized import evaluate_quantized
from .registry import MEANINGS, apply_meaning

import_submodules("tflgpu.reference", but=("interpreter", "rounding"))  # They fill `MEANINGS`.

Observer = Callable[[Operation, Sequence[Array]], None]


def evaluate(op: Operation, operands: Sequence[Array]) -> list[Array]:
    """The results of one op, which must not be a group."""
    load_plugins()
    if op.operands and is_quantized(op):
        return evaluate_quantized(op, operands)
    if type(op) not in MEANINGS:
        raise CompileError(diagnostic(op, "has no reference meaning; try convert-to-tflgpu"))
    return apply_meaning(op, operands)


def run_control(
    op: Control, operands: list[Array], run: Callable[[Block, Sequence[Array]], list[Array]]
) -> list[Array]:
    """The results of a loop or a branch. `run` gives the operands of a block's terminator."""
    if isinstance(op, RepeatOp):
        for step in range(op.count.data):
            operands = run(op.body.block, [np.array(step, np.int32), *operands])
        return operands
    if isinstance(op, scf.WhileOp):
        while (tested := run(op.before_region.block, operands))[0]:
            operands = run(op.after_region.block, tested[1:])
        return tested[1:]
    region = op.true_region if operands[0] else op.false_region
    return run(region.block, []) if region.blocks else []


class _Call:
    def __init__(self, state: MutableMapping[str, Array], observe: Observer | None) -> None:
        self.values: dict[SSAValue, Array] = {}
        self.state = state
        self.next_state = dict[str, Array]()
        self.observe = observe

    def run_block(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        """The operands of the block's terminator."""
        self.values.update(zip(block.args, arguments, strict=True))
        *ops, end = block.ops
        for op in ops:
            results = self.run_op(op, [self.values[value] for value in op.operands])
            self.values.update(zip(op.results, results, strict=True))
            if self.observe:
                self.observe(op, results)
        return [self.values[value] for value in end.operands]

    def run_op(self, op: Operation, operands: list[Array]) -> list[Array]:
        match op:
            case FusedOp():
                return self.run_block(op.body.block, [])
            case ReadStateOp():
                return [self.state.get(op.id.data, op.initial_array)]
            case WriteStateOp():
                self.next_state[op.state.id.data] = operands[1]
                return []
            case _ if isinstance(op, Control):
                return run_control(op, operands, self.run_block)
            case ExtractOp() if not op.indices:
                return operands
            case _:
                return evaluate(op, operands)


def run(
    module: ModuleOp,
    inputs: Sequence[Array],
    observe: Observer | None = None,
    state: MutableMapping[str, Array] | None = None,
) -> list[Array]:
    """The outputs of a graph, fused or not. `observe` sees each op's results, each time it runs.

    `state` carries the graph's state from call to call, by name. It may start empty.
    """
    call = _Call({} if state is None else state, observe)
    outputs = call.run_block(main_function(module).body.block, [np.asarray(x) for x in inputs])
    call.state.update(call.next_state)
    return outputs
