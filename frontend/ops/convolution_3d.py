"""Convolutions over volumes, as 2D ones whose channels hold the taps along the depth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, Shape, require
from ..builder import Builder
from ..node import Node
from ..tflite.weights import check_generated
from . import parameters
from .activation import activate
from .dilation import spread
from .padding import is_same
from .registry import translates


class _Axis(NamedTuple):
    """How a convolution slides along one axis."""

    size: int
    taps: int
    stride: int
    dilation: int
    same: bool

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def pads(self) -> tuple[int, int]:
        total = max(0, self.reach - 1 - (self.size - 1) % self.stride) * self.same
        return total // 2, total - total // 2

    @property
    def steps(self) -> int:
        return (self.size + sum(self.pads) - self.reach) // self.stride + 1


def _axes(node: Node, volume: Sequence[int]) -> list[_Axis]:
    """Depth, height and width, for a convolution over a volume of this shape."""
    options = node.options("Conv3DOptions")
    window = node.shape(1)
    require(len(volume) == len(window) == 5, "its input and weights must have rank 5")
    require(0 not in window, "its weights are empty")
    strides = (options.stride_d, options.stride_h, options.stride_w)
    dilations = (options.dilation_d_factor, options.dilation_h_factor, options.dilation_w_factor)
    require(min(*strides, *dilations) > 0, "its strides and dilations must be positive")
    same = is_same(options.padding)
    axes = [
        _Axis(*axis, same) for axis in zip(volume[1:4], window, strides, dilations, strict=False)
    ]
    require(min(axis.steps for axis in axes) > 0, "its window does not fit in the volume")
    check_generated(axes[0].size * axes[0].taps)
    return axes


def _pads(y: _Axis, x: _Axis) -> Shape:
    return y.pads[0], x.pads[0], y.pads[1], x.pads[1]


def _activated(node: Node, graph: Builder, x: SSAValue) -> SSAValue:
    return activate(graph, x, node.options("Conv3DOptions").fused_activation_function)


@translates("CONV_3D", inputs=3)
def convolution(node: Node, graph: Builder) -> SSAValue:
    """Any stride or dilation: a gather along the depth, and a `conv2d`."""
    volume = parameters.float_input(node, 0)
    z, y, x = _axes(node, node.shape(0))
    batch, *_, channels = node.shape(0)
    *_, depth, outputs = node.shape(1)
    require(channels == depth, f"weights for {depth} channels don't fit an input with {channels}")
    planes = np.arange(z.steps)[:, None] * z.stride + np.arange(z.taps) * z.dilation - z.pads[0]
    # A plane out of range is gathered as zeros, which is the padding.
    taken = graph.add(d.GatherOp(volume, graph.constant(planes, np.int32), 1))
    images = graph.transpose(taken, [0, 1, 3, 4, 2, 5])
    images = graph.reshape(images, (batch * z.steps, y.size, x.size, z.taps * channels))
    weights = graph.transpose(parameters.unpacked(node, graph, 1, volume), [4, 1, 2, 0, 3])
    op = d.Conv2DOp(
        images,
        graph.reshape(weights, (outputs, y.taps, x.taps, z.taps * channels)),
        parameters.bias(node, graph, 2, volume),
        strides=(y.stride, x.stride),
        dilations=(y.dilation, x.dilation),
        pads=_pads(y, x),
    )
    result = _activated(node, graph, graph.add(op))
    return graph.reshape(result, (batch, z.steps, y.steps, x.steps, outputs))


def _sources(z: _Axis) -> Array:
    """For each plane of the output, the `step * taps + tap` that add into it; then -1."""
    taps = np.arange(z.taps)
    steps, rest = np.divmod(np.arange(z.size)[:, None] + z.pads[0] - taps * z.dilation, z.stride)
    lands = (rest == 0) & (steps >= 0) & (steps < z.steps)
    sources = np.sort(np.where(lands, steps * z.taps + taps, -1))[:, ::-1]
    return sources[:, : max(lands.sum(1).max(), 1)].astype(np.int32)


@translates("CONV_3D_TRANSPOSE", inputs=4)
def transpose_convolution(node: Node, graph: Builder) -> SSAValue:
    """Any stride or dilation: a `transpose_conv2d`, and a sum along the depth."""
    volume = parameters.float_input(node, 2)
    shape = node.integers(0, "output shape", 5)
    z, y, x = _axes(node, shape)
    *_, outputs, channels = node.shape(1)
    fitting = (shape[0], z.steps, y.steps, x.steps, channels)
    require(
        (node.shape(2), outputs) == (fitting, shape[4]),
        f"its output's shape is fixed at {shape}, which does not fit an input of shape "
        f"{list(node.shape(2))} and weights of shape {list(node.shape(1))}",
    )
    weights = graph.transpose(parameters.unpacked(node, graph, 1, volume), [0, 3, 1, 2, 4])
    weights = graph.reshape(weights, (z.taps * outputs, y.taps, x.taps, channels))
    weights = spread(graph, weights, graph.like(0, weights), (1, y.dilation, x.dilation, 1))
    op = d.TransposeConv2DOp(
        graph.reshape(volume, (shape[0] * z.steps, *fitting[2:])),
        weights,
        strides=(y.stride, x.stride),
        pads=_pads(y, x),
        output_padding=[(a.size + sum(a.pads) - a.reach) % a.stride for a in (y, x)],
    )
    parts = graph.reshape(graph.add(op), (shape[0], z.steps, y.size * x.size, z.taps, outputs))
    parts = graph.transpose(parts, [0, 1, 3, 2, 4])
    parts = graph.reshape(parts, (shape[0], z.steps * z.taps, y.size * x.size, outputs))
    landing = graph.add(d.GatherOp(parts, graph.constant(_sources(z)), 1))
    result = graph.add(d.SumOp(landing, [2]))
    if (bias := parameters.bias(node, graph, 3, volume, data_position=2)) is not None:
        result = graph.add(d.AddOp(result, bias))
    return graph.reshape(_activated(node, graph, result), shape)
