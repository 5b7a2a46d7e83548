"""Weights in a kernel's layout that a program stores as small integers, and a device as floats.

The bytes are a `Header`, then f32 scales as [outer, inner], and then integers as [outer, repeats,
inner, run], low bits first. runtime/c/scaled.c reads the same.
"""

import math
import struct
from typing import NamedTuple

import numpy as np

from .quantized import pack_bits, unpack_bits
from .tensors import Array, DType, require

_HEADER = struct.Struct("<6I")


class ScaledData(NamedTuple):
    """Such bytes, on their way to an `opencl.data`."""

    data: bytes


class Header(NamedTuple):
    float_bytes: int
    bits: int
    outer: int
    repeats: int
    inner: int
    run: int

    @property
    def values(self) -> int:
        return self.outer * self.repeats * self.inner * self.run

    @property
    def first_integer(self) -> int:
        return _HEADER.size + 4 * self.outer * self.inner

    @property
    def stored_bytes(self) -> int:
        return self.first_integer + -(-self.values * self.bits // 8)

    @property
    def device_bytes(self) -> int:
        return self.values * self.float_bytes


def header_of(data: bytes | memoryview) -> Header:
    require(len(data) > _HEADER.size, "is too short for scaled data")
    header = Header(*_HEADER.unpack_from(data))
    is_known = header.float_bytes in (2, 4) and header.bits in (2, 4, 8) and header.values > 0
    require(is_known and header.stored_bytes == len(data), "has scaled data that is damaged")
    return header


def as_floats(data: bytes | memoryview) -> Array:
    header = header_of(data)
    _, bits, outer, repeats, inner, run = header
    scales = np.frombuffer(data, np.float32, outer * inner, _HEADER.size)
    packed = np.frombuffer(data, np.uint8, offset=header.first_integer)
    integers = unpack_bits(packed, bits)[: header.values].reshape(outer, repeats, inner, run)
    with np.errstate(over="ignore"):
        floats = integers * scales.reshape(outer, 1, inner, 1)
        return floats.astype(f"f{header.float_bytes}", copy=False)


def _without_repeats(blocks: Array) -> Array:
    """Each axis along which the numbers don't change has one place left. Zeros fit any number."""
    for axis in np.argsort(blocks.shape)[::-1]:
        common = blocks.max(axis, keepdims=True)
        if ((blocks == common) | (blocks == 0)).all():
            blocks = common
    return blocks


def scaled_data(
    integers: Array, bits: int, blocks: Array, scales: Array, dtype: DType
) -> ScaledData:
    """`blocks` has the number of each integer's scale, from 1, and 0 for padding."""
    shape = integers.shape
    blocks = _without_repeats(blocks)
    end = max((axis + 1 for axis, size in enumerate(blocks.shape) if size > 1), default=0)
    spans = [slice(i, j) for j in range(end + 1) for i in range(j + 1)]
    shared = (span for span in spans if math.prod(blocks.shape[span]) == 1)
    repeated = max(shared, key=lambda span: math.prod(shape[span]))
    parts = (shape[: repeated.start], shape[repeated], shape[repeated.stop : end], shape[end:])
    header = Header(dtype.itemsize, bits, *map(math.prod, parts))
    outer, _, inner, _ = parts
    table = np.broadcast_to(blocks, (*outer, *blocks.shape[repeated], *inner, *blocks.shape[end:]))
    own_scales = np.concatenate([[0], scales]).astype(np.float32)[table]
    packed = pack_bits(integers, bits)
    return ScaledData(_HEADER.pack(*header) + own_scales.tobytes() + packed.tobytes())
