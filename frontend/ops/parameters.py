"""The weights and bias of convolutions and matrix products, in the input's element type."""

import math

import numpy as np
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..model import Quantization, Unsupported
from ..node import Node
from ..weights import dequantize


def float_input(node: Node, position: int) -> SSAValue:
    """The data that weights apply to."""
    x, result = node.input(position), node.outputs[0]
    if d.dtype_of(x).kind != "f" or not (result.is_quantized or node.result_dtype.kind == "f"):
        raise Unsupported("it is supported only on floats and 8-bit quantised tensors")
    return x


def weights(node: Node, graph: Builder, position: int, x: SSAValue) -> SSAValue:
    tensor = node.tensor(position)
    if tensor.type == "FLOAT16" and (halves := node.known(position)) is not None:
        return graph.constant(halves, d.dtype_of(x), tensor.name)
    # The first hybrid converters labelled their symmetric int8 weights UINT8.
    is_hybrid = node.outputs[0].type == "FLOAT32" and tensor.type == "UINT8"
    if is_hybrid and tensor.quantization and not tensor.quantization.zero_points.any():
        signed = node.constant(position, "weights").view(np.int8)
        return graph.constant(dequantize(signed, tensor.quantization), name=tensor.name)
    value = node.input(position)
    return graph.cast(value, d.dtype_of(x)) if d.dtype_of(value).kind == "f" else value


def bias(
    node: Node, graph: Builder, position: int, x: SSAValue, *, data_position: int = 0
) -> SSAValue | None:
    """An integer bias counts in steps of the data's scale times the weights' (input 1)."""
    if not node.has(position) or 0 in node.shape(position):
        return None
    flat = (math.prod(node.shape(position)),)
    if node.tensor(position).type not in ("INT32", "INT64"):
        return graph.reshape(weights(node, graph, position, x), flat)
    grid, quantization = node.tensor(data_position).grid, node.tensor(1).quantization
    if grid is None or quantization is None:
        raise VerifyException("has an integer bias, but its input or weights have no scale")
    with np.errstate(over="ignore"):
        scales = quantization.scales * np.float32(grid.scale)
    require(len(scales) in (1, *flat), f"has {len(scales)} scales for a bias of {flat[0]}")
    if (known := node.known(position)) is not None:
        real = dequantize(known.reshape(flat), Quantization(scales, np.zeros_like(scales), 0))
        return graph.constant(real, name=node.tensor(position).name)
    steps = graph.cast(graph.reshape(node.input(position), flat), np.float32)
    return graph.add(d.MulOp(steps, graph.constant(scales)))
