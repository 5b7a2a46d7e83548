"""Reductions over windows of any rank, taken one axis at a time."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from ..tflite.model import Unsupported
from ..tflite.weights import check_generated
from . import combiners
from .dilation import spread
from .parameters import float_input
from .registry import translates

_FUNCTIONS = dict(enumerate(["add", "mul", "minimum", "maximum", "all", "any"], 1))
"""The schema's `ReduceWindowFunction`."""


def _slide(
    graph: Builder, x: SSAValue, axis: int, combiner: str, starts: range, taps: range
) -> SSAValue:
    """Reduces the elements at `start + tap`, for each start. Those out of range are zeros."""
    if taps == range(1):
        return graph.slice_axis(x, axis, starts)
    check_generated(max(len(starts), len(taps)))
    shape = d.shape_of(x)
    firsts = graph.constant(np.reshape(starts, (-1, 1)), np.int32)
    places = graph.add(d.AddOp(firsts, graph.constant(taps, np.int32)))
    # The gather fuses into the reduction, so the windows are never stored.
    lines = graph.reshape(x, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))
    reduced = graph.add(
        combiners.COMBINERS[combiner][1](graph.add(d.GatherOp(lines, places, 1)), [2])
    )
    return graph.reshape(reduced, (*shape[:axis], len(starts), *shape[axis + 1 :]))


def _reduce(
    graph: Builder, x: SSAValue, start: SSAValue, combiner: str, *geometry: Sequence[int]
) -> SSAValue:
    """`geometry` is the sizes, strides and dilations of the window."""
    shape = d.shape_of(x)
    require(
        all(len(values) == len(shape) and min(values, default=1) > 0 for values in geometry),
        f"needs a positive window size, stride and dilation for each of {len(shape)} axes",
    )
    for axis, (n, size, stride, dilation) in enumerate(zip(shape, *geometry, strict=True)):
        taps = range(0, size * dilation, dilation)
        x = _slide(graph, x, axis, combiner, range(0, n - taps[-1], stride), taps)
    finish = combiners.COMBINERS[combiner][0]
    if d.dtype_of(x) == np.bool_:
        finish = d.LogicalOrOp if combiner == "maximum" else d.LogicalAndOp
    return graph.add(finish(x, graph.reshape(start, ())))


@translates("REDUCE_WINDOW", inputs=5)
def reduce_window(node: Node, graph: Builder) -> SSAValue:
    """Any function, rank, strides and dilations."""
    function = node.options("ReduceWindowOptions").reduce_function
    require(function in _FUNCTIONS, f"there is no reducing function {function}")
    geometry = map(node.integers, (2, 3, 4), ("window", "strides", "dilations"))
    combiner = combiners.for_input(node, _FUNCTIONS[function])
    return _reduce(graph, node.stored(0), node.stored(1), combiner, *geometry)


@translates("STABLEHLO_REDUCE_WINDOW", inputs=2)
def stablehlo_reduce_window(node: Node, graph: Builder) -> SSAValue:
    """Any padding and dilations. The body is one sum, product, extreme or logical op."""
    options = node.options("StablehloReduceWindowOptions")
    rank = len(node.shape(0))
    combiner = combiners.of_body(node, options.body_subgraph_index)
    start = node.stored(1)
    if combiner not in combiners.COMBINERS:
        raise Unsupported("its body computes nothing")
    vectors = (options.base_dilations, options.window_strides, options.window_dilations)
    steps, strides, dilations = (vector.tolist() or [1] * rank for vector in vectors)
    pads = options.padding.tolist() or [0, 0] * rank
    x = spread(graph, node.stored(0), start, steps, pads[::2], pads[1::2])
    window = options.window_dimensions.tolist()
    return _reduce(graph, x, start, combiner, window, strides, dilations)


@translates("LOCAL_RESPONSE_NORMALIZATION", inputs=1)
def local_response_normalization(node: Node, graph: Builder) -> SSAValue:
    """Along the last axis."""
    options = node.options("LocalResponseNormalizationOptions")
    x = float_input(node, 0)
    require(node.shape(0) and options.radius >= 0, "needs an axis, and a radius of 0 or more")
    last = len(node.shape(0)) - 1
    channels = node.shape(0)[-1]
    radius = min(options.radius, channels)
    squares = graph.add(d.SquareOp(x))
    total = _slide(graph, squares, last, "add", range(channels), range(-radius, radius + 1))
    total = graph.add(d.MulOp(total, graph.like(options.alpha, x)))
    total = graph.add(d.AddOp(total, graph.like(options.bias, x)))
    return graph.add(d.MulOp(x, graph.add(d.PowOp(total, graph.like(-options.beta, x)))))
