"""Convolutions."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from . import parameters
from .activation import activate
from .padding import CUSTOM_SAME, custom_integers, image_size, is_same, window_pads
from .registry import Kind, translates


@translates("CONV_2D", "DEPTHWISE_CONV_2D", inputs=3, kind=Kind.RESCALES)
def convolution(node: Node, graph: Builder) -> SSAValue:
    """Any stride, dilation, groups or depth multiplier. Weights and bias need not be constant."""
    is_depthwise = node.operator.name == "DEPTHWISE_CONV_2D"
    options = node.options("DepthwiseConv2DOptions" if is_depthwise else "Conv2DOptions")
    strides = (options.stride_h, options.stride_w)
    dilations = (options.dilation_h_factor, options.dilation_w_factor)
    window = image_size(node.shape(1), "weights")
    reach = [(k - 1) * dilation + 1 for k, dilation in zip(window, dilations, strict=True)]
    pads = window_pads(is_same(options.padding), image_size(node.shape(0)), reach, strides)
    require(node.shape(0)[3] and 0 not in node.shape(1), "needs channels, and weights")
    x = parameters.float_input(node, 0)
    op = (d.DepthwiseConv2DOp if is_depthwise else d.Conv2DOp)(
        x,
        parameters.weights(node, graph, 1, x),
        parameters.bias(node, graph, 2, x),
        strides=strides,
        dilations=dilations,
        pads=pads,
    )
    return activate(graph, parameters.product(node, graph, op), options.fused_activation_function)


@translates("TRANSPOSE_CONV", inputs=4, kind=Kind.RESCALES)
def transpose_convolution(node: Node, graph: Builder) -> SSAValue:
    """SAME padding follows from the output's size, which must be known at compile time."""
    options = node.options("TransposeConvOptions")
    shape = node.integers(0, "output shape", 4)
    strides = (options.stride_h, options.stride_w)
    size = (shape[1], shape[2])
    source = image_size(node.shape(2))
    window = image_size(node.shape(1), "weights")
    pads = window_pads(is_same(options.padding), size, window, strides)
    # The convolution that this one transposes must lead from the output back to the input.
    fitting = [(size[i] + pads[i] + pads[i + 2] - window[i]) // strides[i] + 1 for i in range(2)]
    require(
        fitting == list(source),
        f"its output's size is fixed at {list(size)}, which needs an input of size {fitting}, "
        f"not {list(source)}",
    )
    extra = [
        size[i] - ((source[i] - 1) * strides[i] + window[i] - pads[i] - pads[i + 2])
        for i in range(2)
    ]
    result = _transposed(node, graph, 2, 3, strides, pads, extra)
    found = list(d.shape_of(result))
    require(found == shape, f"asks for an output of shape {shape}, but gives {found}")
    return activate(graph, result, options.fused_activation_function)


@translates("Convolution2DTransposeBias", inputs=3, custom=True)
def mediapipe_transpose_convolution(node: Node, graph: Builder) -> SSAValue:
    """MediaPipe's op. SAME padding follows from the input's size."""
    padding, stride_w, stride_h = custom_integers(node, 3)
    size = image_size(node.shape(0))
    window = image_size(node.shape(1), "weights")
    pads = window_pads(padding == CUSTOM_SAME, size, window, (stride_h, stride_w))
    return _transposed(node, graph, 0, 2, (stride_h, stride_w), pads, (0, 0))


def _transposed(
    node: Node,
    graph: Builder,
    data_position: int,
    bias_position: int,
    strides: Sequence[int],
    pads: Sequence[int],
    output_padding: Sequence[int],
) -> SSAValue:
    x = parameters.float_input(node, data_position)
    weights = parameters.weights(node, graph, 1, x)
    bias = parameters.bias(node, graph, bias_position, x, data_position=data_position)
    op = d.TransposeConv2DOp(
        x, weights, bias, strides=strides, pads=pads, output_padding=output_padding
    )
    return parameters.product(node, graph, op)
