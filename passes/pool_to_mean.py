"""Turns a global average pool into a mean, which lowers to a parallel reduction."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import AveragePool2DOp, MeanOp, shape_of
from .remarks import remark
from .rewriting import KeepsBits, PatternPass, is_exact, replace


def _refusal(pool: AveragePool2DOp) -> str | None:
    if is_exact(pool):
        return "a mean of integers would round differently"
    if any(pool.all_pads):
        return "it has padding"
    if pool.window.data != shape_of(pool.input)[1:3]:
        return "its window does not cover the whole input"
    return None


class PoolToMean(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AveragePool2DOp, rewriter: PatternRewriter, /) -> None:
        if shape_of(op.result)[1:3] != (1, 1):
            return
        if reason := _refusal(op):
            remark(op, f"is not made a mean: {reason}")
            return
        replace(rewriter, op, MeanOp(op.input, axes=(1, 2)))


@dataclass(frozen=True)
class PoolToMeanPass(PatternPass):
    """Turn an average pool over the whole input into a mean over height and width.

    The pool must be of floats, and have no padding of either kind.
    """

    name = "pool-to-mean"

    def patterns(self) -> list[RewritePattern]:
        return [PoolToMean()]
