"""Gives integer layers and sums the forms that have kernels, with every bit as it was.

Those are bytes times constant bytes; and floats, wherever a float holds each partial sum.
"""

import math
from collections.abc import Iterator

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from .. import dialects as d
from ..dialects.attributes import Ints
from ..dialects.linear import EXACT_IN_FLOATS, largest_step
from ..reference.quantized import Steps, Term
from .rewriting import KeepsBits, erase, forward, producer, replace, with_operands


def _replace(rewriter: PatternRewriter, op: d.GraphOp, result: Term) -> None:
    for step in result.steps.ops:
        step.location = op.location
    rewriter.insert(result.steps.ops)
    forward(rewriter, op, result.value)
    for step in result.steps.ops:
        erase(rewriter, step)


def _like(op: d.ContractionOp, x: Term, weights: Term, zero_points: tuple[int, int]) -> Term:
    """The same product of other operands, with no bias."""
    new = with_operands(op, [x.value, weights.value])
    new.zero_points = Ints.of(zero_points)
    return x.steps.add(new.giving(new.result_dtype()))


def _with_bias(op: d.ContractionOp, sums: Term) -> Term:
    total = sums.cast(d.dtype_of(op.result))
    return total + Term(sums.steps, op.operands[2]) if op.operands[2:] else total


class DenseLayerOfConstantMatrix(KeepsBits):
    """Its kernels pack the weights once."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.MatMulOp, rewriter: PatternRewriter, /) -> None:
        *batch, depth, outputs = d.shape_of(op.rhs)
        matrix = d.constant_value(op.rhs) if op.is_integer and math.prod(batch) == 1 else None
        if matrix is None:
            return
        steps = Steps()
        rows = op.lhs
        if len(d.shape_of(rows)) < len(d.shape_of(op.result)):
            rows = steps.add(d.ReshapeOp(rows, (*d.shape_of(op.result)[:-1], depth))).value
        layer = d.FullyConnectedOp(rows, steps.constant(matrix.reshape(depth, outputs).T).value)
        layer.zero_points = op.zero_points
        _replace(rewriter, op, steps.add(layer))


def _bytes_of(x: Term, zero_point: int) -> list[tuple[Term, int, int]]:
    """Each with its zero point, and the places that it stands above the last."""
    if x.dtype.itemsize == 1:
        return [(x, zero_point, 0)]
    return [((x >> 8).cast(np.int8), 0, 8), (x.cast(np.uint8), 0, 0)]


class SplitIntoBytes(KeepsBits):
    """A product of 16 bits is the sum of those of its bytes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.ContractionOp, rewriter: PatternRewriter, /) -> None:
        if not op.is_integer or d.dtype_of(op.operands[0]).itemsize == 1:
            return
        steps = Steps()
        sides = zip(op.operands, op.zero_points.data, strict=False)
        inputs, all_weights = (_bytes_of(Term(steps, value), zero) for value, zero in sides)
        parts = [
            _like(op, x, weights, (x_zero, weights_zero)).cast(d.dtype_of(op.result)) << up + more
            for x, x_zero, up in inputs
            for weights, weights_zero, more in all_weights
        ]
        _replace(rewriter, op, _with_bias(op, sum(parts[1:], parts[0])))


def _longest_run(op: d.ContractionOp) -> int:
    """The input channels whose products a float is sure to add up exactly."""
    x, weights = op.operands[:2]
    x_zero, weights_zero = op.zero_points.data
    depth = d.shape_of(x)[-1]
    is_layer = isinstance(op, d.WeightedOp)
    if is_layer and (known := d.constant_value(weights)) is not None:
        sizes = np.abs(known.astype(np.int64) - weights_zero).reshape(len(known), -1).sum(axis=1)
        if largest_step(x, x_zero) * sizes.max() <= EXACT_IN_FLOATS:
            return depth
    taps = math.prod(d.shape_of(weights)[1:-1]) if is_layer else 1
    return EXACT_IN_FLOATS // (taps * largest_step(x, x_zero) * largest_step(weights, weights_zero))


def _float_runs(op: d.ContractionOp, steps: Steps, length: int) -> Iterator[Term]:
    def in_floats(position: int, axis: int, taken: range) -> Term:
        value = op.operands[position]
        sizes = list(d.shape_of(value))
        if len(taken) < sizes[axis]:
            starts = [0] * len(sizes)
            starts[axis] = taken.start
            sizes[axis] = len(taken)
            value = steps.add(d.SliceOp(value, starts, sizes)).value
        return steps.add(d.DequantizeOp(value, 1, op.zero_points.data[position]))

    channels = range(d.shape_of(op.operands[0])[-1])
    for start in channels[::length]:
        taken = channels[start : start + length]
        weights = in_floats(1, -2 if isinstance(op, d.MatMulOp) else -1, taken)
        yield _like(op, in_floats(0, -1, taken), weights, (0, 0)).wide()


class MultiplyInFloats(KeepsBits):
    """For a product of two tensors, and the small layers of a loop, which is then one kernel."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.ContractionOp, rewriter: PatternRewriter, /) -> None:
        has_groups = isinstance(op, d.Conv2DOp) and op.groups > 1
        if not op.is_integer or has_groups or isinstance(op, d.DepthwiseConv2DOp):
            return
        has_kernel = isinstance(op, d.WeightedOp) and d.is_constant(op.weights)
        is_in_loop = isinstance(op, d.FullyConnectedOp) and not isinstance(op.parent_op(), FuncOp)
        if has_kernel and not is_in_loop:
            return
        length = _longest_run(op)
        if length < (d.shape_of(op.operands[0])[-1] if has_kernel else 1):
            return
        first, *others = _float_runs(op, Steps(), length)
        _replace(rewriter, op, _with_bias(op, sum(others, first)))


class FillWords(KeepsBits):
    """A window reads each pixel many times, so a copy whose pixels are whole words pays."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.Conv2DOp, rewriter: PatternRewriter, /) -> None:
        missing = -d.shape_of(op.input)[3] % 4
        if not (op.is_integer and missing and op.groups == 1 and op.window != (1, 1)):
            return
        if (weights := d.constant_value(op.weights)) is None:
            return
        x = d.PadOp(op.input, (0, 0, 0, 0), (0, 0, 0, missing))
        amounts = [(0, 0), (0, 0), (0, 0), (0, missing)]
        wider = d.ConstantOp(np.pad(weights, amounts, constant_values=op.zero_points.data[1]))
        replace(
            rewriter, op, x, wider, with_operands(op, [x.result, wider.result, *op.operands[2:]])
        )


def _is_integer(value: SSAValue) -> bool:
    return d.dtype_of(value).kind in "iu"


class SumInFloats(RewritePattern):
    """A short sum of narrow integers, which a block can then take in."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.SumOp, rewriter: PatternRewriter, /) -> None:
        widening = producer(op.input, d.CastOp)
        if not (widening and _is_integer(widening.input) and d.dtype_of(op.input) == np.int32):
            return
        count = math.prod(d.shape_of(op.input)[axis] for axis in op.axes.data)
        if count * largest_step(widening.input) <= EXACT_IN_FLOATS:
            terms = d.CastOp(widening.input, np.float32)
            total = d.SumOp(terms.result, op.axes.data)
            replace(rewriter, op, terms, total, d.CastOp(total.result, np.int32))


def integer_patterns() -> list[RewritePattern]:
    layers = [DenseLayerOfConstantMatrix(), SplitIntoBytes(), MultiplyInFloats(), FillWords()]
    return [*layers, SumInFloats()]
