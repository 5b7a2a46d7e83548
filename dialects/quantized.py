"""Weights that stay in their 2, 4 or 8 bits from the file to the kernel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, prop_def
from xdsl.printer import Printer

from .attributes import Bytes, Int
from .base import GraphOp
from .constant import ElidingPrinter
from .tensors import Array, Spec, require, spec_of, tensor_type
from .traits import Constant

_NO_BYTES = Bytes(b"")


def unpack_bits(packed: Array, bits: int) -> Array:
    """The signed fields of each byte, low bits first."""
    signed = packed.view(np.int8)
    if bits == 8:
        return signed
    fields = [signed << (8 - bits - low) >> (8 - bits) for low in range(0, 8, bits)]
    return np.stack(fields, axis=1).reshape(-1)


def pack_bits(integers: Array, bits: int) -> Array:
    fields = integers.reshape(-1).view(np.uint8) & np.uint8(2**bits - 1)
    fields = np.pad(fields, (0, -len(fields) % (8 // bits))).reshape(-1, 8 // bits)
    return np.bitwise_or.reduce(fields << np.arange(0, 8, bits, dtype=np.uint8), axis=1)


@irdl_op_definition
class QuantizedConstantOp(GraphOp, Constant):
    """An f32 constant, stored as signed integers of `bits` bits each, low bits first.

    In row-major order, each run of `block` integers shares one of `scales`, which are f32 or f16,
    and one of the f32 `zero_points` if there are any.
    """

    name = "tflgpu.quantized_constant"

    bits = prop_def(Int)
    block = prop_def(Int)
    scales = prop_def(Bytes)
    zero_points = prop_def(Bytes, default_value=_NO_BYTES)
    value = prop_def(Bytes)

    def __init__(
        self,
        value: Bytes,
        shape: Sequence[int],
        bits: int,
        scales: Array,
        zero_points: Array | None = None,
    ) -> None:
        """The number of `scales` gives the block: one for the tensor, a row, or a part of one."""
        declared = tensor_type(shape)
        offsets = np.broadcast_to(0 if zero_points is None else zero_points, scales.shape)
        exact = scales if scales.dtype == np.float16 else scales.astype(np.float32, copy=False)
        super().__init__(
            [],
            declared,
            bits=Int(bits),
            block=Int(spec_of(declared).size // max(scales.size, 1)),
            scales=Bytes.of(exact),
            zero_points=Bytes(offsets.astype(np.float32).tobytes()) if offsets.any() else _NO_BYTES,
            value=value,
        )

    @property
    def blocks(self) -> int:
        return spec_of(self.result).size // self.block.data

    @property
    def packed(self) -> Array:
        return np.frombuffer(self.value.data, np.uint8)

    @property
    def block_scales(self) -> Array:
        return np.frombuffer(self.scales.data, f"f{len(self.scales.data) // self.blocks}")

    @property
    def largest_scale(self) -> float:
        """In magnitude. Magnitudes sort as their bits do, and NumPy compares halves slowly."""
        magnitudes = np.abs(self.block_scales)
        bits = magnitudes.view(f"u{magnitudes.itemsize}")
        return float(bits.max().view(magnitudes.dtype))

    @property
    def block_zero_points(self) -> Array | None:
        return np.frombuffer(self.zero_points.data, np.float32) if self.zero_points.data else None

    @property
    def integers(self) -> Array:
        """Unpacked, in the result's shape."""
        spec = spec_of(self.result)
        return unpack_bits(self.packed, self.bits.data)[: spec.size].reshape(spec.shape)

    @property
    def array(self) -> Array:
        """A new array each time, of up to 16 times the size."""
        real = self.integers.reshape(self.blocks, -1).astype(np.float32)
        if (zero_points := self.block_zero_points) is not None:
            real -= zero_points[:, None]
        with np.errstate(over="ignore"):
            real *= self.block_scales[:, None]
        return real.reshape(spec_of(self.result).shape)

    def infer(self) -> Spec:
        spec = spec_of(self.result)
        bits = self.bits.data
        block = self.block.data
        require(bits in (2, 4, 8), f"bits must be 2, 4 or 8, not {bits}")
        require(block > 0 and spec.size % block == 0, f"blocks of {block} don't fill its shape")
        found = len(self.value.data)
        needed = -(-spec.size * bits // 8)
        require(found == needed, f"holds {found} bytes, but its type needs {needed}")
        require(
            len(self.scales.data) in (2 * self.blocks, 4 * self.blocks)
            and len(self.zero_points.data) in (0, 4 * self.blocks),
            f"needs {self.blocks} scales, and as many zero points or none",
        )
        return Spec(spec.shape, np.dtype(np.float32))

    def print_keywords(self, printer: Printer) -> None:
        if isinstance(printer, ElidingPrinter):
            printer.print_string(f" bits {self.bits.data} block {self.block.data} value elided")
        else:
            super().print_keywords(printer)


def quantized_constant(value: SSAValue) -> QuantizedConstantOp | None:
    return value.owner if isinstance(value.owner, QuantizedConstantOp) else None
