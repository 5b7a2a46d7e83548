"""Removes ops that change nothing, and shortens chains of data movement."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from .. import dialects as d
from ..dialects.traits import IdleIfTypeIsKept
from .rewriting import KeepsBits, PatternPass, cheap_constant, forward, producer, replace


def _returns_first_operand(op: d.GraphOp) -> bool:
    """For an op whose result has its first operand's type."""
    match op:
        case d.TransposeOp():
            return _keeps_element_order(op)
        case d.SliceOp():
            steps = zip(op.steps.data, op.sizes.data, strict=True)
            return all(step == 1 or size == 1 for step, size in steps)
        case d.MaxPool2DOp() | d.AveragePool2DOp():
            return op.window.data == (1, 1) and not any(op.all_pads)
        case d.ClampOp() | d.ReluOp() if d.quantized_type_of(op.result):
            found = d.quantization_of(op.result)
            bounds = (op.min.value, op.max.value) if isinstance(op, d.ClampOp) else (0, math.inf)
            return tuple(map(found.nearest, bounds)) == (found.lowest, found.highest)
        case d.ClampOp():
            return (op.min.value, op.max.value) == (-math.inf, math.inf)
        case d.MulOp() | d.DivOp():
            return _is_filled_with(op.rhs, 1)
        # Adding +0.0 is no identity: it turns -0.0 into +0.0.
        case d.AddOp():
            return _is_filled_with(op.rhs, -0.0)
        case d.SubOp():
            return _is_filled_with(op.rhs, 0.0)
        case _:
            return isinstance(op, IdleIfTypeIsKept)


def _is_filled_with(value: SSAValue, number: float) -> bool:
    if d.quantized_type_of(value) or (array := cheap_constant(value)) is None:
        return False
    element = array.dtype.type(number)
    return bool(((array == element) & (np.signbit(array) == np.signbit(element))).all())


def _keeps_element_order(op: d.TransposeOp) -> bool:
    shape = d.shape_of(op.input)
    long_axes = [axis for axis in op.permutation.data if shape[axis] > 1]
    return long_axes == sorted(long_axes)


class RemoveIdentity(KeepsBits):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, d.GraphOp) or not op.operands:
            return
        if _returns_first_operand(op) and op.operands[0].type == op.result.type:
            forward(rewriter, op, op.operands[0])
        elif isinstance(op, d.MulOp | d.AddOp):
            neutral = 1 if isinstance(op, d.MulOp) else -0.0
            if _is_filled_with(op.lhs, neutral) and op.rhs.type == op.result.type:
                forward(rewriter, op, op.rhs)


class DisguisedReshape(KeepsBits):
    """A transpose or a broadcast that only moves or adds axes of size 1 is a reshape."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: d.TransposeOp | d.BroadcastOp, rewriter: PatternRewriter, /
    ) -> None:
        shape = d.shape_of(op.result)
        same_size = math.prod(shape) == math.prod(d.shape_of(op.input))
        if same_size and (isinstance(op, d.BroadcastOp) or _keeps_element_order(op)):
            replace(rewriter, op, d.ReshapeOp(op.input, shape))


class MergeReshapes(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.ReshapeOp, rewriter: PatternRewriter, /) -> None:
        if first := producer(op.input, d.ReshapeOp):
            replace(rewriter, op, d.ReshapeOp(first.input, d.shape_of(op.result)))


class MergeStorageCasts(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.StorageCastOp, rewriter: PatternRewriter, /) -> None:
        if first := producer(op.input, d.StorageCastOp):
            replace(rewriter, op, d.StorageCastOp(first.input, d.element_of(op.result)))


class MergeTransposes(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.TransposeOp, rewriter: PatternRewriter, /) -> None:
        if first := producer(op.input, d.TransposeOp):
            permutation = [first.permutation.data[axis] for axis in op.permutation.data]
            replace(rewriter, op, d.TransposeOp(first.input, permutation))


class MergeSlices(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.SliceOp, rewriter: PatternRewriter, /) -> None:
        if not (first := producer(op.input, d.SliceOp)):
            return
        sizes = op.sizes.data
        strides = first.steps.data
        axes = range(len(sizes))
        starts = [first.starts.data[i] + op.starts.data[i] * strides[i] for i in axes]
        steps = [op.steps.data[i] * strides[i] if sizes[i] > 1 else 1 for i in axes]
        replace(rewriter, op, d.SliceOp(first.input, starts, sizes, steps))


@dataclass(frozen=True)
class RemoveNoOpsPass(PatternPass):
    """Remove ops that change nothing, and merge chains of reshapes, transposes or slices.

    This covers a copy; a reshape, broadcast, slice, tile, pad, resize, cast, reduction or concat
    that keeps its input as it is; a 1x1 pool; a clamp that bounds nothing; and multiplying or
    dividing by one. Adding +0.0 stays, since it changes -0.0. A transpose that only moves axes of
    size 1 becomes a reshape.
    """

    name = "remove-no-ops"

    def patterns(self) -> list[RewritePattern]:
        return [
            RemoveIdentity(),
            MergeReshapes(),
            MergeTransposes(),
            MergeSlices(),
            MergeStorageCasts(),
            DisguisedReshape(),
        ]
