"""Computes at compile time the ops whose operands are all constants."""

from dataclasses import dataclass

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialects import ConstantOp, GraphOp, ReshapeOp, shape_of
from ..dialects.attributes import Ints
from ..dialects.tensors import spec_of
from ..reference import evaluate
from .remarks import remark
from .rewriting import PatternPass, replace, reshaped_constant

_SMALL = 2**16
"""A result of up to this many elements is folded, however small its operands are."""
_MOST_PADDING = 64


def _pads_widely(op: GraphOp) -> bool:
    """The reference builds the whole padded image, however little of it the windows visit."""
    margins = (op.properties.get(name) for name in ("pads", "zero_pads", "strides"))
    return any(isinstance(m, Ints) and max(m.data) > _MOST_PADDING for m in margins)


class FoldConstants(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        constants = [value.owner for value in op.operands if isinstance(value.owner, ConstantOp)]
        if not isinstance(op, GraphOp) or not constants or len(constants) < len(op.operands):
            return
        size = spec_of(op.result).size
        if size > max(_SMALL, sum(spec_of(value).size for value in set(op.operands))):
            remark(op, f"is not folded: its {size:,} elements are more than its operands hold")
        elif _pads_widely(op):
            remark(op, f"is not folded: its padding or stride is above {_MOST_PADDING}")
        elif isinstance(op, ReshapeOp):
            replace(rewriter, op, reshaped_constant(constants[0], shape_of(op.result)))
        else:
            (result,) = evaluate(op, [constant.array for constant in constants])
            replace(rewriter, op, ConstantOp(result))


@dataclass(frozen=True)
class FoldConstantsPass(PatternPass):
    """Replace an op on constants by its result, as the NumPy reference computes it.

    An op stays if its result has more than 65,536 elements and more than its operands together, as
    a large broadcast or tile does.
    """

    name = "fold-constants"

    def patterns(self) -> list[RewritePattern]:
        return [FoldConstants()]
