"""Computes at compile time the ops whose operands are all constants."""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from .. import dialects as d
from ..dialects.attributes import Ints
from ..dialects.tensors import spec_of
from ..dialects.traits import Constant
from ..plugins import load_plugins
from ..reference import evaluate
from ..reference.registry import MEANINGS
from .remarks import remark
from .rewriting import (
    SMALL_CONSTANT,
    KeepsBits,
    PatternPass,
    forward,
    must_stay_packed,
    named_after,
    replace,
    reshaped_constant,
)

_MOST_PADDING = 64
"""The reference builds the whole padded image, however little of it the windows visit. Real
layers pad by a few pixels, and this much adds at most 128 to each side of an image."""


def _pads_widely(op: d.GraphOp) -> bool:
    margins = (op.properties.get(name) for name in ("pads", "zero_pads", "strides"))
    return any(isinstance(m, Ints) and max(m.data) > _MOST_PADDING for m in margins)


def _keeps_rows(reshape: d.ReshapeOp) -> bool:
    """Whether each scale of a packed operand would still cover whole rows, or a part of one."""
    packed = d.quantized_constant(reshape.input)
    row = (1, *d.shape_of(reshape.result))[-1]
    return packed is None or row % packed.block.data == 0 or packed.block.data % row == 0


def _only_convolutions_read(value: SSAValue) -> bool:
    """As their weights, which their kernels take as floats anyway."""
    return all(
        isinstance(use.operation, d.ConvolutionOp | d.TransposeConv2DOp)
        and use.operation.input is not value
        for use in value.uses
    )


def _refusal(op: d.GraphOp) -> str | None:
    size = sum(spec_of(result).size for result in op.results)
    if size > max(SMALL_CONSTANT, sum(spec_of(value).size for value in set(op.operands))):
        return f"its {size:,} elements are more than its operands hold"
    if isinstance(op, d.ContractionOp) and op.is_dynamic_range:
        return "LiteRT rounds its input to 8 bits"
    if _pads_widely(op):
        return f"its padding or stride is above {_MOST_PADDING}"
    if any(map(must_stay_packed, op.operands)) and not _only_convolutions_read(op.result):
        return "it would unpack large quantised weights"
    load_plugins()
    return None if type(op) in MEANINGS or d.is_quantized(op) else "it has no reference meaning"


class FoldConstants(KeepsBits):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        constants = [value.owner for value in op.operands if isinstance(value.owner, Constant)]
        if not isinstance(op, d.GraphOp) or not constants or len(constants) < len(op.operands):
            return
        if isinstance(op, d.ReshapeOp) and _keeps_rows(op):
            replace(rewriter, op, reshaped_constant(op.input, d.shape_of(op.result)))
        elif reason := _refusal(op):
            remark(op, f"is not folded: {reason}")
        else:
            arrays = zip(evaluate(op, [each.array for each in constants]), op.results, strict=True)
            folded = [
                named_after(d.ConstantOp(array, d.element_of(result)), result)
                for array, result in arrays
            ]
            rewriter.insert(folded)
            forward(rewriter, op, *(constant.result for constant in folded))


@dataclass(frozen=True)
class FoldConstantsPass(PatternPass):
    """Replace an op on constants by its result, as the NumPy reference computes it.

    An op stays if its result has more than 65,536 elements and more than its operands together, as
    a large broadcast or tile does. A quantised constant of that size is unpacked only to become a
    convolution's weights, and a reshape of one stays packed.
    """

    name = "fold-constants"

    def patterns(self) -> list[RewritePattern]:
        return [FoldConstants()]
