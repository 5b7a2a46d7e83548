"""Turns a 1x1 convolution of a single pixel into a fully connected layer."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import Conv2DOp, FullyConnectedOp, shape_of
from ..dialects.traits import Constant
from .remarks import remark
from .rewriting import (
    KeepsBits,
    PatternPass,
    is_exact,
    named_after,
    producer,
    replace,
    reshaped_constant,
)


class ConvToFullyConnected(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Conv2DOp, rewriter: PatternRewriter, /) -> None:
        if op.window != (1, 1) or shape_of(op.input)[1:3] != (1, 1):
            return
        if is_exact(op):
            remark(op, "is not made fully connected: its integers would round differently")
        elif any(op.pads.data):
            remark(op, "is not made fully connected: it has padding")
        elif op.groups > 1:
            remark(op, f"is not made fully connected: it has {op.groups} groups")
        elif op.is_dynamic_range:
            remark(op, "is not made fully connected: LiteRT would round its input otherwise")
        elif not producer(op.weights, Constant):
            remark(op, "is not made fully connected: its weights are not constant")
        else:
            outputs, _, _, inputs = shape_of(op.weights)
            matrix = named_after(reshaped_constant(op.weights, (outputs, inputs)), op.weights)
            replace(rewriter, op, matrix, FullyConnectedOp(op.input, matrix.result, op.bias))


@dataclass(frozen=True)
class ConvToFullyConnectedPass(PatternPass):
    """Turn a 1x1 convolution of a 1x1 input into a fully connected layer.

    The convolution must have constant weights of floats, one group, no padding and no
    `dynamic_range`.
    """

    name = "conv-to-fully-connected"

    def patterns(self) -> list[RewritePattern]:
        return [ConvToFullyConnected()]
