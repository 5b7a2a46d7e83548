"""Reductions and normalisations."""

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Shape, require
from ..builder import Builder
from ..node import Node, wrap_axis
from .activation import activate
from .registry import Kind, translates

_REDUCTIONS: dict[str, type[d.ReductionOp]] = {
    "MEAN": d.MeanOp,
    "SUM": d.SumOp,
    "REDUCE_PROD": d.ProductOp,
    "REDUCE_MAX": d.ReduceMaxOp,
    "REDUCE_MIN": d.ReduceMinOp,
    "REDUCE_ANY": d.ReduceMaxOp,
    "REDUCE_ALL": d.ReduceMinOp,
}
_SMALLEST_NORM = 1e-6
_SMALLEST_HALF = 2.0**-14


def _without(shape: Shape, axes: set[int]) -> Shape:
    return tuple(n for axis, n in enumerate(shape) if axis not in axes)


@translates("MEAN", "SUM", "REDUCE_PROD", inputs=2, kind=Kind.RESCALES)
@translates("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL", inputs=2, kind=Kind.COPIES)
def reduce(node: Node, graph: Builder) -> SSAValue:
    """Any axes, negative and repeated ones too, with or without `keep_dims`."""
    name = node.operator.name
    shape = node.shape(0)
    axes = node.integers(1, "axes")
    axes = {wrap_axis(axis, len(shape)) for axis in axes} if shape else set[int]()
    keeps = node.options("ReducerOptions").keep_dims
    if not axes:
        return graph.requantize(node.input(0), graph.result_type or d.dtype_of(node.input(0)))
    result = graph.add(_REDUCTIONS[name](node.input(0), axes))
    return result if keeps else graph.reshape(result, _without(shape, axes))


@translates("ARG_MAX", "ARG_MIN", inputs=2)
def place_of_extreme(node: Node, graph: Builder) -> SSAValue:
    """Any axis; int32 or int64. The first of equal elements wins."""
    require(node.outputs[0].type in ("INT32", "INT64"), "its output must be int32 or int64")
    axis = node.axis(1, len(node.shape(0)))
    op_type = d.ArgMaxOp if node.operator.name == "ARG_MAX" else d.ArgMinOp
    places = graph.cast(graph.add(op_type(node.typed(0), [axis])), node.result_dtype)
    return graph.reshape(places, _without(node.shape(0), {axis}))


@translates("CUMSUM", inputs=2)
def cumulative_sum(node: Node, graph: Builder) -> SSAValue:
    """Any axis, `exclusive` and `reverse`."""
    options = node.options("CumsumOptions")
    x = node.input(0)
    shape = node.shape(0)
    axis = node.axis(1, len(shape))
    order = range(shape[axis])[:: -1 if options.reverse else 1]
    x = graph.slice_axis(x, axis, order)
    if options.exclusive:
        # Shifting is exact, where subtracting each element from its sum is not.
        x = graph.pad(x, [int(i == axis) for i in range(len(shape))], [0] * len(shape))
    return graph.slice_axis(graph.add(d.CumSumOp(x, axis)), axis, order)


@translates("SOFTMAX", inputs=1, kind=Kind.RESCALES)
def softmax(node: Node, graph: Builder) -> SSAValue:
    """Any rank and `beta`."""
    x = node.input(0)
    beta = node.options("SoftmaxOptions").beta
    if node.is_integer:
        return graph.add(d.SoftmaxOp(x, beta))
    if abs(beta) > 1:
        # The product could overflow. Once shifted, it can only do so downward, where exp gives 0.
        extreme = (d.ReduceMaxOp if beta > 0 else d.ReduceMinOp)(x, [len(node.shape(0)) - 1])
        x = graph.add(d.SubOp(x, graph.add(extreme)))
    scaled = x if beta == 1 else graph.add(d.MulOp(x, graph.like(beta, x)))
    return graph.add(d.SoftmaxOp(scaled))


@translates("LOG_SOFTMAX", inputs=1)
def log_softmax(node: Node, graph: Builder) -> SSAValue:
    """`x - max - log(sum(exp(x - max)))`, which stays finite where the softmax is 0."""
    x = node.input(0)
    last = [len(node.shape(0)) - 1]
    shifted = graph.add(d.SubOp(x, graph.add(d.ReduceMaxOp(x, last))))
    total = graph.add(d.SumOp(graph.add(d.ExpOp(shifted)), last))
    return graph.add(d.SubOp(shifted, graph.add(d.LogOp(total))))


@translates("L2_NORMALIZATION", inputs=1)
def l2_normalization(node: Node, graph: Builder) -> SSAValue:
    """Along the last axis; the norm is at least 1e-6."""
    x = node.input(0)
    last = [len(node.shape(0)) - 1]
    # In units of the largest element, the squares fit in half precision.
    peak = graph.add(d.ReduceMaxOp(graph.add(d.AbsOp(x)), last))
    unit = graph.add(d.ClampOp(peak, _SMALLEST_HALF, np.inf))
    x = graph.add(d.DivOp(x, unit))
    norm = graph.add(d.SqrtOp(graph.add(d.SumOp(graph.add(d.SquareOp(x)), last))))
    least = graph.add(d.DivOp(graph.like(_SMALLEST_NORM, x), unit))
    result = graph.add(d.DivOp(x, graph.add(d.MaximumOp(norm, least))))
    return activate(graph, result, node.options("L2NormOptions").fused_activation_function)
