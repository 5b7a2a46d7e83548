"""Writes state as resource variables, which CALL_ONCE gives their first values."""

from collections.abc import Iterable, Sequence

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ... import dialects as d
from ...dialects.model_file import ModelFile
from ..importing.variables import tensors_of
from .operator import DECLARATION, SETUP
from .tables import TYPE_CODES
from .writer import Writer, writes


def declare_state(functions: Sequence[FuncOp], file: ModelFile) -> None:
    """Whichever signature runs first sets up the state of them all."""
    reads = [op for f in functions for op in f.body.ops if isinstance(op, d.ReadStateOp)]
    states = {op.id.data: op for op in reads}.values()
    for function in functions if states else ():
        block = function.body.block
        out = Writer(function, file)
        assert block.last_op is not None
        # Every read means the value at the start of the call.
        for op in [op for op in block.ops if isinstance(op, d.WriteStateOp)]:
            op.detach()
            block.insert_op_before(op, block.last_op)
        # LiteRT runs each such subgraph once, so all must name the same one.
        setup = {SETUP: _setup(states, out)} if function is functions[0] else None
        out.operator("CALL_ONCE", [], [], subgraphs=setup)
        Rewriter.inline_block(out.block, InsertPoint.at_start(block))


def _setup(states: Iterable[d.ReadStateOp], out: Writer) -> Block:
    def assign(_arguments: object) -> list[SSAValue]:
        for state in states:
            out.operator("ASSIGN_VARIABLE", [_handle(state, out), _initial(state, out)], [])
        return []

    return out.subgraph([], assign)


def _initial(state: d.ReadStateOp, out: Writer) -> SSAValue:
    if state.initial.data:
        return out.constant(state.initial_array)
    return out.broadcast(out.like(0, state.result), d.shape_of(state.result))


def _handle(state: d.ReadStateOp, out: Writer) -> SSAValue:
    options = {"container": "", "shared_name": state.id.data}
    op = out.operator("VAR_HANDLE", [], [d.tensor_type(())], options)
    op.tensor = {"type": TYPE_CODES["RESOURCE"]}
    return op.results[0]


def _was_reset(out: Writer) -> SSAValue:
    """An app resets an LSTM by `reset_all_variables`, which clears only variable tensors.

    Only recurrent builtins write those. So an RNN of one unit counts the calls since a reset.
    """
    one = out.constant([[1]], np.float32)
    cell = d.tensor_type((1, 1))
    count = out.operator(DECLARATION, [], [cell])
    count.tensor = {"is_variable": True}
    inputs = [one, one, one, out.constant([0], np.float32), count.results[0]]
    (calls,) = out.operator("RNN", inputs, [cell], {"fused_activation_function": 0}).results
    return out.reshape(out.add(d.EqualOp(calls, one)), ())


@writes(d.ReadStateOp, types=None)
def read_state(op: d.ReadStateOp, out: Writer) -> SSAValue:
    value = out.builtin("READ_VARIABLE", _handle(op, out))
    if not op.id.data.startswith(tensors_of(0)):
        return value
    return out.add(d.SelectOp(_was_reset(out), _initial(op, out), value))


@writes(d.WriteStateOp, types=None)
def write_state(op: d.WriteStateOp, out: Writer) -> list[SSAValue]:
    out.operator("ASSIGN_VARIABLE", [_handle(op.state, out), op.value], [])
    return []
