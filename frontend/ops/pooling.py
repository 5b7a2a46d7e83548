"""Pools."""

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ..builder import Builder
from ..importing.scope import Value
from ..node import Node
from .activation import activate
from .padding import CUSTOM_SAME, custom_integers, image_size, is_same, window_pads
from .parameters import float_input
from .registry import Kind, translates


def _pool(node: Node, graph: Builder, op_type: type[d.PoolOp], x: SSAValue) -> SSAValue:
    options = node.options("Pool2DOptions")
    window = (options.filter_height, options.filter_width)
    strides = (options.stride_h, options.stride_w)
    pads = window_pads(is_same(options.padding), image_size(node.shape(0)), window, strides)
    return graph.add(op_type(x, window, strides=strides, pads=pads))


def _activated(node: Node, graph: Builder, x: SSAValue) -> SSAValue:
    return activate(graph, x, node.options("Pool2DOptions").fused_activation_function)


@translates("AVERAGE_POOL_2D", inputs=1, kind=Kind.COPIES)
def average_pool(node: Node, graph: Builder) -> SSAValue:
    """SAME padding does not count toward the divisor."""
    return _activated(node, graph, _pool(node, graph, d.AveragePool2DOp, float_input(node, 0)))


@translates("L2_POOL_2D", inputs=1)
def l2_pool(node: Node, graph: Builder) -> SSAValue:
    """The root of an average pool of squares."""
    mean = _pool(node, graph, d.AveragePool2DOp, graph.add(d.SquareOp(float_input(node, 0))))
    return _activated(node, graph, graph.add(d.SqrtOp(mean)))


@translates("MAX_POOL_2D", inputs=1, kind=Kind.COPIES)
def max_pool(node: Node, graph: Builder) -> SSAValue:
    """SAME padding never wins the maximum."""
    return _activated(node, graph, _pool(node, graph, d.MaxPool2DOp, float_input(node, 0)))


@translates("MaxPoolingWithArgmax2D", inputs=1, custom=True)
def max_pool_with_argmax(node: Node, graph: Builder) -> list[Value]:
    """MediaPipe's op. An index is the place of the first maximum within its window."""
    padding, stride_w, stride_h, width, height, activation = custom_integers(node, 6)
    x = node.input(0)
    window = (height, width)
    strides = (stride_h, stride_w)
    pads = window_pads(padding == CUSTOM_SAME, image_size(node.shape(0)), window, strides)
    values = graph.add(d.MaxPool2DOp(x, window, strides=strides, pads=pads))
    values = activate(graph, values, activation)
    indices = graph.add(d.ArgMaxPool2DOp(x, window, strides=strides, pads=pads))
    return [
        values,
        graph.cast(indices, np.int32 if node.outputs[-1].type == "INT32" else np.float32),
    ]


@translates("MaxUnpooling2D", inputs=2, custom=True)
def max_unpool(node: Node, graph: Builder) -> SSAValue:
    """MediaPipe's op. An index outside its window drops the value."""
    padding, stride_w, stride_h, width, height = custom_integers(node, 5)
    source = image_size(node.shape(0))
    window = (height, width)
    strides = (stride_h, stride_w)
    # Windows that tile the output need no padding, whatever the input's size.
    pads = window_pads(padding == CUSTOM_SAME and window != strides, source, window, strides)
    size = [source[i] * strides[i] - pads[i] - pads[i + 2] for i in range(2)]
    indices = node.input(1)
    if isinstance(cast := indices.owner, d.CastOp) and isinstance(cast.input.owner, d.PoolOp):
        indices = cast.input if d.dtype_of(indices) == np.float32 else indices
    indices = graph.cast(indices, np.int32)
    return graph.add(
        d.MaxUnpool2DOp(node.input(0), indices, size, window, strides=strides, pads=pads)
    )
