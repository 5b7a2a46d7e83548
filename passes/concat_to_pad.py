"""Turns a concatenation with zeros into a pad, which its consumer may then absorb."""

from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import BroadcastOp, ConcatOp, PadOp, shape_of
from .remarks import remark
from .rewriting import PatternPass, cheap_constant, replace


def _is_zeros(value: SSAValue) -> bool:
    """Whether every bit is zero, which rules out -0.0."""
    array = cheap_constant(value.owner.input if isinstance(value.owner, BroadcastOp) else value)
    return array is not None and not array.reshape(-1).view("u1").any()


class ConcatToPad(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConcatOp, rewriter: PatternRewriter, /) -> None:
        others = [index for index, value in enumerate(op.inputs) if not _is_zeros(value)]
        if len(others) in (0, len(op.inputs)):
            return
        if len(others) > 1:
            remark(op, f"is not made a pad: {len(others)} of its inputs are not zeros")
            return
        (kept,) = others
        axis = op.axis.data
        rank = len(shape_of(op.result))
        sizes = [shape_of(value)[axis] for value in op.inputs]
        before = [0] * rank
        after = [0] * rank
        before[axis] = sum(sizes[:kept])
        after[axis] = sum(sizes[kept + 1 :])
        replace(rewriter, op, PadOp(op.inputs[kept], before, after))


@dataclass(frozen=True)
class ConcatToPadPass(PatternPass):
    """Turn a concatenation of one tensor with constant zeros into a pad.

    It works on any axis, with zeros on either side or on both.
    """

    name = "concat-to-pad"

    def patterns(self) -> list[RewritePattern]:
        return [ConcatToPad()]
