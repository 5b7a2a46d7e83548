"""Folds a constant factor into the `peak.normalize` before it."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from tflgpu.dialects import MulOp, shape_of
from tflgpu.passes.remarks import remark
from tflgpu.passes.rewriting import PatternPass, cheap_constant, producer, replace

from .dialect import NormalizeOp


class FoldGain(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MulOp, rewriter: PatternRewriter, /) -> None:
        normalize = producer(op.lhs, NormalizeOp)
        factor = cheap_constant(op.rhs)
        if normalize is None or factor is None:
            return
        if shape_of(op.rhs):
            remark(op, "is not folded: its constant is no scalar")
        elif not normalize.result.has_one_use():
            remark(op, "is not folded: the normalized rows have other uses")
        else:
            replace(
                rewriter, op, NormalizeOp(normalize.input, normalize.gain.value * factor.item())
            )


@dataclass(frozen=True)
class FoldGainPass(PatternPass):
    """Fold a multiplication by a constant scalar into the gain of a peak.normalize."""

    name = "fold-gain"

    def patterns(self) -> list[RewritePattern]:
        return [FoldGain()]
