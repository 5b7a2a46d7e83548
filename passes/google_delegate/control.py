"""The runtime has no loops and no branches."""

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ... import dialects as d
from ...dialects.control import Control, RepeatOp, flag_of
from ..control_flow import insert

_MOST_UNROLLED_OPS = 20_000
"""Of one loop. The runtime makes a kernel for each op, so more would take minutes to start."""


def _inlined(block: Block, arguments: list[SSAValue], place: Operation) -> list[SSAValue]:
    """Copy the block's ops ahead of `place`. Gives what they hand on."""
    *ops, end = block.ops
    copies = dict[SSAValue, SSAValue](zip(block.args, arguments, strict=True))
    Rewriter.insert_op([op.clone(copies) for op in ops], InsertPoint.before(place))
    return [copies.get(value, value) for value in end.operands]


def unroll(op: Control) -> bool:
    if not isinstance(op, RepeatOp):
        return False
    if op.count.data * sum(1 for _ in op.body.walk()) > _MOST_UNROLLED_OPS:
        return False
    carried = list(op.initial)
    for step in range(op.count.data):
        number = insert(d.ConstantOp(step, d.dtype_of(op.step)), op)
        carried = _inlined(op.body.block, [number, *carried], op)
    Rewriter.replace_op(op, [], carried)
    return True


def _may_fail(op: Operation) -> bool:
    """In LiteRT, on values that the branch was there to keep from it. A loop may never end."""
    if isinstance(op, d.GatherOp):
        return not d.is_constant(op.indices)
    if isinstance(op, d.DivOp | d.FloorDivOp | d.FloorModOp | d.PowOp):
        return d.dtype_of(op.result).kind != "f"
    return isinstance(op, scf.WhileOp)


def select_between_branches(op: Control) -> bool:
    """Both run, and the condition picks the results."""
    if not isinstance(op, scf.IfOp) or not op.results or any(map(_may_fail, op.walk())):
        return False
    if (flag := flag_of(op.cond)) is None:
        return False
    choices = zip(*(_inlined(region.block, [], op) for region in op.regions), strict=True)
    Rewriter.replace_op(op, [], [insert(d.SelectOp(flag, *pair), op) for pair in choices])
    return True
