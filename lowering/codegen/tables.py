"""Weights on the device as they are stored: row after row, and packed if they came so."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import constant_value, quantized_constant, shape_of
from ...dialects.attributes import Bytes
from ...dialects.layers import ProjectOp
from ...dialects.layout import Bhwc, bhwc_of
from ...dialects.tensors import Array
from ..target import Target
from .accessors import Accessor, BufferAccessor
from .arguments import Arguments
from .ctext import vector

_HALF = np.finfo(np.float16)
LOWEST_PEAK = 2**-10
"""Of weights in halves. Below it, the typical ones would lose digits as subnormals."""


@dataclass(frozen=True)
class Format:
    bits: int
    """2, 4 or 8 for integers with scales; 16 or 32 for floats."""
    block: int
    """Values that share a scale. Floats have none, and count as one block a row."""
    half_scales: bool = False
    has_zero_points: bool = False

    @property
    def is_packed(self) -> bool:
        return self.bits <= 8


def format_of(weights: SSAValue, target: Target) -> Format:
    if packed := quantized_constant(weights):
        half_scales = packed.block_scales.dtype == np.float16
        has_zero_points = packed.block_zero_points is not None
        return Format(packed.bits.data, packed.block.data, half_scales, has_zero_points)
    array = constant_value(weights)
    assert array is not None
    halves = target.stores_half and LOWEST_PEAK <= _peak(array) <= _HALF.max
    return Format(16 if halves else 32, shape_of(weights)[-1])


def _peak(array: Array) -> float:
    return max(float(array.max()), -float(array.min()))


@dataclass(frozen=True)
class Table:
    """Pointers into a kernel's arguments. `scales` and `zero_points` are 0 if there are none."""

    format: Format
    values: str
    scales: str
    zero_points: str


def table_of(arguments: Arguments, weights: SSAValue, format: Format) -> Table:
    if (packed := quantized_constant(weights)) is None:
        array = constant_value(weights)
        assert array is not None
        stored = Bytes.of(array.astype(f"f{format.bits // 8}", copy=False))
        return Table(format, arguments.shared_data(stored), "0", "0")
    values, scales = arguments.shared_data(packed.value), arguments.shared_data(packed.scales)
    zero_points = arguments.shared_data(packed.zero_points) if format.has_zero_points else "0"
    return Table(format, values, scales, zero_points)


@dataclass(frozen=True)
class PackedAccessor:
    """Unpacks single values, for lookups. Products have quicker ways."""

    table: Table
    bhwc: Bhwc

    def _value(self, index: str) -> str:
        table, bits = self.table, self.table.format.bits
        byte = f"{table.values}[({index}) / {8 // bits}]"
        to_top = f"{32 - bits} - ({index}) % {8 // bits} * {bits}"
        whole = f"(as_int((uint){byte} << ({to_top})) >> {32 - bits})"
        block = f"({index}) / {table.format.block}"
        if table.format.has_zero_points:
            whole = f"({whole} - ((global const float *){table.zero_points})[{block}])"
        if table.format.half_scales:
            return f"{whole} * vload_half({block}, (global const half *){table.scales})"
        return f"{whole} * ((global const float *){table.scales})[{block}]"

    def load(self, lanes: int) -> list[str]:
        bhwc = self.bhwc
        return [
            f"const uint first = row_of(p, {bhwc.height}, {bhwc.width}) * {bhwc.channels} + c;",
            f"float v[{lanes}];",
            f"UNROLL for (uint i = 0; i < {lanes}; i++)",
            f"  v[i] = c + i < {bhwc.channels} ? {self._value('first + i')} : 0.0f;",
            f"return ({vector('float', lanes)})({', '.join(f'v[{i}]' for i in range(lanes))});",
        ]

    def store(self, lanes: int) -> list[str]:
        raise AssertionError("weights are constant")


def table_accessor(arguments: Arguments, value: SSAValue, target: Target) -> Accessor | None:
    """For weights that are packed, or that a `project` keeps on the device as they are."""
    is_tied = any(isinstance(use.operation, ProjectOp) and use.index == 1 for use in value.uses)
    if not (is_tied or quantized_constant(value)):
        return None
    table, bhwc = table_of(arguments, value, format_of(value, target)), bhwc_of(value)
    if table.format.is_packed:
        return PackedAccessor(table, bhwc)
    dtype = np.dtype(f"f{table.format.bits // 8}")
    pointer = f"((global const {'half' if dtype == np.float16 else 'float'} *){table.values})"
    return BufferAccessor(pointer, bhwc, dtype, 0, bhwc.channels)
