"""The weights and bias of convolutions and matrix products, in the input's element type."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.attributes import Word
from ...dialects.linear import ASYMMETRIC, NO_DYNAMIC_RANGE, SYMMETRIC
from ...dialects.tensors import require
from ..builder import Builder
from ..importing.packed import packed_constant, packed_rows
from ..node import Node
from ..schema import TENSOR_TYPES
from ..tflite.model import Quantization, Tensor, Unsupported
from ..tflite.weights import dequantize, real_array, stored_array


def float_input(node: Node, position: int) -> SSAValue:
    """The data that weights apply to."""
    x = node.input(position)
    result = node.outputs[0]
    is_real = d.dtype_of(x).kind == "f" or d.quantized_type_of(x)
    if not is_real or not (result.is_quantized or node.result_dtype.kind == "f"):
        raise Unsupported("it is supported only on floats and quantised tensors")
    return x


def _dynamic_range(node: Node, weights_position: int) -> Word:
    """How LiteRT rounds an op's float input, to multiply it by quantised weights."""
    weights = node.tensor(weights_position)
    if node.outputs[0].type != "FLOAT32" or not weights.is_quantized:
        return NO_DYNAMIC_RANGE
    options = node.operator.options
    if node.operator.name == "CONV_2D":
        scales = weights.quantization.scales if weights.quantization else ()
        is_asymmetric = len(np.unique(scales)) > 1
    elif options and "asymmetric_quantize_inputs" in options.fields:
        is_asymmetric = options["asymmetric_quantize_inputs"]
    else:
        is_asymmetric = node.operator.name in ("DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
    return ASYMMETRIC if is_asymmetric else SYMMETRIC


def product(node: Node, graph: Builder, op: d.ContractionOp, weights_position: int = 1) -> SSAValue:
    """Add a layer or a matrix product, with the rounding that LiteRT gives it."""
    op.dynamic_range = _dynamic_range(node, weights_position)
    return graph.add(op)


def _quantized_weights(node: Node, position: int) -> Tensor | None:
    found = node.quantized_constant(position)
    # The first hybrid converters labelled their symmetric int8 weights UINT8.
    is_hybrid = node.outputs[0].type == "FLOAT32" and node.tensor(position).type == "UINT8"
    if is_hybrid and found and found.quantization and not found.quantization.zero_points.any():
        return replace(found, type="INT8")
    return found


def _stays_packed(node: Node, position: int) -> Tensor | None:
    """Weight-only and dynamic-range quantisation, whose ops compute in f32."""
    return _quantized_weights(node, position) if node.outputs[0].type == "FLOAT32" else None


def _packed(graph: Builder, tensor: Tensor | None) -> SSAValue | None:
    return tensor and graph.shared(tensor, tensor.name, partial(packed_constant, tensor))


def weights(node: Node, graph: Builder, position: int, x: SSAValue) -> SSAValue:
    """Packed, where the file's layout allows."""
    if node.is_integer:
        return node.input(position)
    return _packed(graph, _stays_packed(node, position)) or unpacked(node, graph, position, x)


def matrix_rows(node: Node, graph: Builder, position: int, are_columns: bool) -> SSAValue | None:
    """The weights of a `fully_connected`, if one matrix's rows or columns can stay packed."""
    if (tensor := _stays_packed(node, position)) is None:
        return None
    make = partial(packed_rows, tensor, are_columns)
    return graph.shared((tensor, are_columns), tensor.name, make)


def table(node: Node, graph: Builder, position: int) -> SSAValue:
    """What a gather reads: packed, where the file's layout allows."""
    if node.is_integer:
        return node.input(position)
    return _packed(graph, node.quantized_constant(position)) or node.input(position)


def unpacked(node: Node, graph: Builder, position: int, x: SSAValue) -> SSAValue:
    tensor = node.tensor(position)
    if tensor.type == "FLOAT16" and (halves := node.known(position)) is not None:
        return graph.constant(halves, d.dtype_of(x), tensor.name)
    if tensor.type == "UINT8" and (found := _quantized_weights(node, position)):
        return graph.constant(real_array(stored_array(found), found), name=tensor.name)
    value = node.input(position)
    return graph.cast(value, d.dtype_of(x)) if d.dtype_of(value).kind == "f" else value


def _bias_for_narrow_sums(node: Node, graph: Builder) -> SSAValue | None:
    """The type of the bias says that 16-bit inputs are summed in 32 bits, so one must be there."""
    options = node.operator.options
    if not options or "quantized_bias_type" not in options.fields:
        return None
    if TENSOR_TYPES.get(options["quantized_bias_type"]) != "INT32" or not node.shape(1):
        return None
    return graph.constant(np.zeros(node.shape(1)[0]), np.int32)


def bias(
    node: Node, graph: Builder, position: int, x: SSAValue, *, data_position: int = 0
) -> SSAValue | None:
    """An integer bias counts in steps of the data's scale times the weights' (input 1)."""
    if not node.has(position) or 0 in node.shape(position):
        return _bias_for_narrow_sums(node, graph) if node.is_integer else None
    flat = (math.prod(node.shape(position)),)
    if node.is_integer:
        return graph.reshape(node.input(position), flat)
    if node.tensor(position).type not in ("INT32", "INT64"):
        return graph.reshape(unpacked(node, graph, position, x), flat)
    grid = node.tensor(data_position).grid
    quantization = node.tensor(1).quantization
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
