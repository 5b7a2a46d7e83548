"""Quantised weights as `tflgpu.quantized_constant`, which keeps their 2, 4 or 8 bits."""

import math
from dataclasses import replace

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Bytes
from ...dialects.quantized import pack_bits
from ..tflite.model import PACKED_BITS, Tensor
from ..tflite.weights import block_parameters, check_quantization, checked_data, stored_array


def _is_packable(tensor: Tensor) -> bool:
    return tensor.is_quantized and tensor.type != "INT16" and not tensor.sparsity


def packed_constant(tensor: Tensor) -> d.QuantizedConstantOp | None:
    """None unless each scale serves one run of the data. Signed data stays a view of the file."""
    if not _is_packable(tensor) or 0 in tensor.shape:
        return None
    data = checked_data(tensor)
    bits = PACKED_BITS.get(tensor.type, 8)
    if found := tensor.quantization:
        check_quantization(found, tensor.shape)
        if len(found.scales) > 1 and math.prod(tensor.shape[: found.axis]) > 1:
            return None
        scales = found.scales
        zero_points = found.zero_points
    else:
        scales, zero_points = block_parameters(tensor)
    if tensor.type.startswith("U"):
        # Flipping the top bit of an unsigned number takes half its range off it.
        half = 1 << (bits - 1)
        data = data ^ np.uint8(sum(half << low for low in range(0, 8, bits)))
        zero_points = np.asarray(0 if zero_points is None else zero_points, np.int64) - half
    return d.QuantizedConstantOp(Bytes.of(data), tensor.shape, bits, scales, zero_points)


def packed_rows(tensor: Tensor, are_columns: bool) -> d.QuantizedConstantOp | None:
    """The rows of the one matrix in a tensor's last two axes, or its columns as rows."""
    shape = tensor.shape
    found = tensor.quantization
    if found and len(found.scales) > 1:
        check_quantization(found, shape)
        if found.axis != len(shape) - (1 if are_columns else 2):
            return None
    if not _is_packable(tensor) or (are_columns and tensor.blocks):
        return None
    rows = replace(tensor, shape=shape[-2:], quantization=found and replace(found, axis=0))
    if are_columns:
        data = pack_bits(stored_array(rows).T, PACKED_BITS.get(tensor.type, 8))
        rows = replace(rows, shape=rows.shape[::-1], data=data)
    return packed_constant(rows)
