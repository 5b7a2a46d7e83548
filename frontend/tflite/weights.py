"""Decodes a constant's bytes: packed, sparse or quantised."""

import math

import numpy as np

from ...dialects.tensors import MAX_ELEMENTS, MAX_RANK, Array, DType, Shape, require
from .model import (
    DTYPES,
    PACKED_BITS,
    QUANTIZED_TYPES,
    Quantization,
    Sparsity,
    Tensor,
    UnsupportedTensor,
)

MAX_GENERATED = 2**24
"""The most elements of a constant that a few bytes of the file may stand for."""
_MOST_SPARSE = 1000


def check_generated(size: int) -> None:
    require(
        size <= MAX_GENERATED,
        f"would make a constant of {size:,} elements, above the limit of {MAX_GENERATED:,}",
    )


def check_shape(tensor: Tensor) -> None:
    shape = tensor.shape
    label = f"tensor {tensor.name!r}"
    require(min(shape, default=0) >= 0, f"{label} has a negative size, {list(shape)}")
    require(
        len(shape) <= MAX_RANK and math.prod(filter(None, shape)) <= MAX_ELEMENTS,
        f"{label} of shape {list(shape)} is above the limit of "
        f"{MAX_RANK} axes or {MAX_ELEMENTS:,} elements",
    )


def _dtype(tensor: Tensor) -> DType:
    return DTYPES.get(tensor.type, DTYPES["UINT8" if tensor.type == "UINT4" else "INT8"])


def checked_data(tensor: Tensor) -> Array:
    """The bytes of a constant, once their number is known to suit it."""
    check_shape(tensor)
    data = np.zeros(0, np.uint8) if tensor.data is None else tensor.data
    label = tensor.name
    bits = PACKED_BITS.get(tensor.type, 8 * _dtype(tensor).itemsize)
    if tensor.sparsity is not None:
        is_whole = bits >= 8 and 8 * len(data) % bits == 0
        require(is_whole, f"tensor {label!r} holds no whole number of elements")
        return data
    needed = -(-math.prod(tensor.shape) * bits // 8)
    require(
        len(data) == needed,
        f"tensor {label!r} has a buffer of {len(data):,} bytes, but its shape needs {needed:,}",
    )
    return data


def stored_array(tensor: Tensor) -> Array:
    """The dense elements in their stored type. Plain ones stay a view of the file."""
    data = checked_data(tensor)
    dtype = _dtype(tensor)
    shape = tensor.shape
    if tensor.sparsity is not None:
        return _densify(data.view(dtype), shape, tensor.sparsity)
    if bits := PACKED_BITS.get(tensor.type):
        # Moving an element to the top of its byte and back extends its sign.
        raised = np.stack([data << shift for shift in range(8 - bits, -1, -bits)], axis=1)
        data = (raised.view(dtype) >> (8 - bits)).reshape(-1)[: math.prod(shape)]
    return (data != 0 if tensor.type == "BOOL" else data.view(dtype)).reshape(shape)


def block_parameters(tensor: Tensor) -> tuple[Array, Array | None]:
    """The scale of each block in row-major order, and its zero point if the file gives any."""
    assert tensor.blocks
    *across, length = tensor.blocks.shape
    require(length > 0 and tensor.shape, f"tensor {tensor.name!r} has blocks of {length}")
    if set(across) - {1} or tensor.shape[-1] % length:
        raise UnsupportedTensor(tensor, "has blocks that are not equal parts of its last axis")

    def one_for_each_block(source: Tensor, role: str, types: tuple[str, ...]) -> Array:
        if source.gap or source.data is None or source.type not in types:
            problem = source.gap or f"is {'not constant' if source.data is None else source.type}"
            raise UnsupportedTensor(tensor, f"has a tensor of {role} that {problem}")
        found = stored_array(source).reshape(-1)
        blocks = math.prod(tensor.shape) // length
        require(
            len(found) == blocks,
            f"tensor {tensor.name!r} has {len(found):,} {role} for {blocks:,} blocks",
        )
        return found

    scales = one_for_each_block(tensor.blocks.scales, "scales", ("FLOAT16", "FLOAT32"))
    require(np.isfinite(scales).all(), "a quantisation scale is not finite")
    offsets = tensor.blocks.zero_points
    integers = (*QUANTIZED_TYPES, "INT32", "INT64")
    return scales, offsets and one_for_each_block(offsets, "zero points", integers)


def check_quantization(quantization: Quantization, shape: Shape) -> None:
    count = len(quantization.scales)
    axis = quantization.axis
    require(np.isfinite(quantization.scales).all(), "a quantisation scale is not finite")
    require(
        count == 1 or (0 <= axis < len(shape) and shape[axis] == count),
        f"{count} scales don't fit axis {axis} of shape {list(shape)}",
    )


def dequantize(stored: Array, quantization: Quantization) -> Array:
    check_quantization(quantization, stored.shape)
    scales = quantization.scales
    zero_points = quantization.zero_points
    axis = quantization.axis
    shape = (-1, *[1] * (stored.ndim - 1 - axis)) if len(scales) > 1 else ()
    real = stored.astype(np.float32)
    with np.errstate(over="ignore"):
        real -= zero_points.astype(np.float32).reshape(shape)
        real *= scales.reshape(shape)
    return real


def real_array(stored: Array, tensor: Tensor) -> Array:
    """The f32 that the elements of a quantised tensor stand for."""
    if tensor.quantization:
        return dequantize(stored, tensor.quantization)
    scales, zero_points = block_parameters(tensor)
    by_block = Quantization(
        scales, np.zeros_like(scales) if zero_points is None else zero_points, 0
    )
    return dequantize(stored.reshape(len(scales), -1), by_block).reshape(stored.shape)


def _densify(values: Array, shape: Shape, sparsity: Sparsity) -> Array:
    """Walk the levels' tree breadth first, keeping each node's offset in the dense tensor."""
    if math.prod(shape) > _MOST_SPARSE * len(values):
        check_generated(math.prod(shape))
    offsets = np.zeros(1, np.int64)
    for level, (size, stride) in zip(sparsity.levels, _level_axes(shape, sparsity), strict=True):
        if level.segments is None or level.indices is None:
            require(level.size == size, "a sparse tensor's levels don't fit its shape")
            offsets = np.add.outer(offsets, np.arange(size) * stride).reshape(-1)
            continue
        counts = np.diff(level.segments.astype(np.int64))
        indices = level.indices.astype(np.int64)
        require(
            len(counts) == len(offsets)
            and level.segments[0] == 0
            and ((counts >= 0) & (counts <= size)).all()
            and counts.sum() == len(indices)
            and ((indices >= 0) & (indices < size)).all(),
            "a sparse tensor's indices are out of range",
        )
        offsets = np.repeat(offsets, counts) + indices * stride
    require(
        len(offsets) == len(values),
        f"a sparse tensor has {len(values)} values for {len(offsets)} places",
    )
    dense = np.zeros(math.prod(shape), values.dtype)
    dense[offsets] = values
    return dense.reshape(shape)


def _level_axes(shape: Shape, sparsity: Sparsity) -> list[tuple[int, int]]:
    """The size of each level, and its stride in the dense tensor."""
    rank = len(shape)
    count = len(sparsity.levels)
    require(
        len(sparsity.traversal_order) == count == rank + len(sparsity.block_map) <= 2 * rank,
        "a sparse tensor's levels don't fit its rank",
    )
    order: list[int] = sparsity.traversal_order.tolist()
    blocked: list[int] = sparsity.block_map.tolist()
    require(sorted(order) == list(range(count)), "a sparse tensor's order is no permutation")
    axes = [(n, math.prod(shape[axis + 1 :])) for axis, n in enumerate(shape)]
    for position, axis in enumerate(blocked, rank):
        block = sparsity.levels[order.index(position)].size
        require(
            0 <= axis < rank and block > 0 and axes[axis][0] % block == 0,
            "a sparse tensor's blocks don't fit its shape",
        )
        size, stride = axes[axis]
        axes[axis] = (size // block, stride * block)
        axes.append((block, stride))
    return [axes[axis] for axis in order]
