"""Adds the copies without which a graph can't run from the memory that the device gives it."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.control import Control, NextOp, blocks_of, check_carried, flag_of, ops_of
from ...dialects.signatures import entry_functions
from ...dialects.tensors import require, spec_of
from ...dialects.verification import verify_signature
from ...errors import CompileError
from ..fusion.fuse_elementwise import MAX_GROUP_OPERANDS
from .carrying import (
    Handover,
    copied,
    copy_before_updates,
    copy_flag,
    copy_handed_over,
    handovers,
    is_computed,
)
from .views import Views, reads_on_host

_ENDS = ReturnOp | NextOp | scf.YieldOp | scf.ConditionOp
_STATE = d.ReadStateOp | d.WriteStateOp
_LOWERED = d.GraphOp | d.FusedOp | d.RunsOnHost | _STATE | Control | ExtractOp | _ENDS


def _gather_state(function: FuncOp, end: Operation) -> list[d.WriteStateOp]:
    """Leave one read of each state, and move the writes to the end."""
    reads: dict[str, d.ReadStateOp] = {}
    writes: dict[str, d.WriteStateOp] = {}
    for op in list(function.body.ops):
        if isinstance(op, d.ReadStateOp) and (first := reads.setdefault(op.id.data, op)) is not op:
            if (op.properties, op.result.type) != (first.properties, first.result.type):
                raise CompileError(d.diagnostic(op, "differs from an earlier read of that state"))
            Rewriter.replace_op(op, [], [first.result])
        elif isinstance(op, d.WriteStateOp):
            if writes.setdefault(op.state.id.data, op) is not op:
                raise CompileError(d.diagnostic(op, "writes a state for the second time"))
            op.detach()
            Rewriter.insert_op(op, InsertPoint.before(end))
    return list(writes.values())


def _copy_passed_through(function: FuncOp, end: Operation) -> None:
    """The host reads only what kernels wrote, so a returned input, constant or state is copied."""
    views = Views(function)
    for op in filter(reads_on_host, list(function.body.ops)):
        for index, value in enumerate(op.operands):
            whole = views.original(value)
            if not (is_computed(whole) or isinstance(whole.owner, d.RunsOnHost)):
                op.operands[index] = copied(value, end if isinstance(op, ReturnOp) else op)


def _narrow_concats(function: FuncOp) -> None:
    """A kernel takes only so many arguments, so very many parts are joined in rounds."""
    views = Views(function).ops
    most = MAX_GROUP_OPERANDS
    for op in ops_of(function):
        while isinstance(op, d.ConcatOp) and op not in views and len(op.inputs) > most:
            parts = list(op.inputs)
            joined = [
                d.ConcatOp(parts[i : i + most], op.axis.data) for i in range(0, len(parts), most)
            ]
            Rewriter.insert_op(joined, InsertPoint.before(op))
            op.operands = [part.result for part in joined]


def _check_lowerable(op: Operation) -> None:
    require(isinstance(op, _LOWERED), "can't be lowered: it is no op that tflgpu knows")
    if isinstance(op, Control):
        check_carried(op)
    if isinstance(op, scf.IfOp | scf.ConditionOp):
        require(flag_of(op.operands[0]), "needs a tensor.extract as its condition")
    if isinstance(op, ExtractOp):
        require(spec_of(op.tensor) == ((), np.bool_), "is lowered only for a tensor<i1>")
    is_nested = not isinstance(op.parent_op(), FuncOp)
    reads_host = any(isinstance(value.owner, d.RunsOnHost) for value in op.operands)
    require(
        not (is_nested and isinstance(op, d.RunsOnHost))
        and not (reads_host and (is_nested or isinstance(op, Control))),
        "can't wait for the host in a loop or a branch",
    )


def legalize(function: FuncOp) -> None:
    for op in (ops := ops_of(function)):
        try:
            _check_lowerable(op)
        except VerifyException as problem:
            raise CompileError(d.diagnostic(op, str(problem))) from None
    verify_signature(function)
    for op in reversed(ops):
        if isinstance(op, Control) and not op.results:
            Rewriter.erase_op(op)
    ops = ops_of(function)
    end = function.body.block.last_op
    assert end is not None
    writes = _gather_state(function, end)
    for condition in (op for op in ops if isinstance(op, ExtractOp)):
        copy_flag(condition)
    for block in blocks_of(function):
        copy_before_updates(block)
    _copy_passed_through(function, writes[0] if writes else end)
    wanted = [each for op in ops if isinstance(op, Control) for each in handovers(op)]
    if writes or wanted:
        views = Views(function)
        for each in (*wanted, [Handover(write, 1, write.old) for write in writes]):
            copy_handed_over(each, views)
    _narrow_concats(function)


@dataclass(frozen=True)
class LegalizePass(ModulePass):
    """Add the copies that outputs, state, loops and updates need, and refuse foreign ops."""

    name = "legalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in entry_functions(op):
            legalize(function)
