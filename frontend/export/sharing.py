"""Keeps LiteRT from overwriting a tensor that is still to be read.

Its planner lets some ops work in place if nothing else reads their operand, or the tensor that
first held that memory (`ArenaPlanner::IdentifyInPlaceTensors`). It overlooks the tensors between
those two. So in `t = a + b; softmax(reshape(t))`, the softmax may overwrite `t` for other readers.
"""

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.tensors import spec_of
from .operator import OperatorOp, made_by

_VIEWS = ("RESHAPE", "BITCAST")
_IN_PLACE = ("ADD", "SUB", "MUL", "DIV", "SOFTMAX", "DYNAMIC_UPDATE_SLICE")


def _is_done_before(reader: Operation, op: Operation) -> bool:
    is_view = isinstance(reader, OperatorOp) and reader.code in _VIEWS
    return not is_view and reader.is_before_in_block(op)


def _would_spoil(op: OperatorOp, operand: SSAValue) -> bool:
    if spec_of(operand).size != spec_of(op.results[0]).size:
        return False
    while operand.has_one_use() and (view := made_by(operand, *_VIEWS)):
        operand = view.operands[0]
        others = [use.operation for use in operand.uses if use.operation is not view]
        may_share_memory = made_by(operand, *_VIEWS, *_IN_PLACE) is not None
        if may_share_memory and not all(_is_done_before(reader, op) for reader in others):
            return True
    return False


def copy_shared_operands(block: Block) -> None:
    for op in list(block.walk()):
        if not (isinstance(op, OperatorOp) and op.code in _IN_PLACE):
            continue
        for index, operand in enumerate(op.operands):
            # A scalar has no axis to concatenate along.
            if spec_of(operand).shape and _would_spoil(op, operand):
                copy = OperatorOp("CONCATENATION", [operand], [operand.type], {"axis": 0})
                copy.location = op.location
                Rewriter.insert_op(copy, InsertPoint.before(op))
                op.operands[index] = copy.results[0]
