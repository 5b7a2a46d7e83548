"""Weights on the device as they are stored: row after row, and packed if they came so."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import constant_value, quantized_constant, shape_of
from ...dialects.attributes import Bytes
from ...dialects.layers import ProjectOp
from ...dialects.layout import bhwc_of
from ...dialects.tensors import DType
from ..target import Target
from .accessors import BufferAccessor, dense
from .arguments import Arguments
from .ctext import pointer_to, reader_text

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
    def float_type(self) -> DType:
        return np.dtype(f"f{self.bits // 8}")


def format_of(weights: SSAValue, target: Target) -> Format:
    if packed := quantized_constant(weights):
        half_scales = packed.block_scales.dtype == np.float16
        has_zero_points = packed.block_zero_points is not None
        return Format(packed.bits.data, packed.block.data, half_scales, has_zero_points)
    array = constant_value(weights)
    assert array is not None
    halves = target.stores_half and LOWEST_PEAK <= max(array.max(), -array.min()) <= _HALF.max
    return Format(16 if halves else 32, shape_of(weights)[-1])


class Table(NamedTuple):
    """Pointers into a kernel's arguments. `scales` and `zero_points` are 0 if there are none."""

    values: str
    scales: str = "0"
    zero_points: str = "0"


def table_of(arguments: Arguments, weights: SSAValue, format: Format) -> Table:
    if packed := quantized_constant(weights):
        parts = [packed.value, packed.scales]
        if format.has_zero_points:
            parts.append(packed.zero_points)
        return Table(*map(arguments.shared_data, parts))
    array = constant_value(weights)
    assert array is not None
    return Table(arguments.shared_data(Bytes.of(array.astype(format.float_type, copy=False))))


def tied_floats(arguments: Arguments, value: SSAValue, target: Target) -> BufferAccessor | None:
    """For float weights that a `project` keeps on the device as they are."""
    if not any(isinstance(use.operation, ProjectOp) and use.index == 1 for use in value.uses):
        return None
    format = format_of(value, target)
    pointer = pointer_to(format.float_type, table_of(arguments, value, format).values)
    return dense(pointer, shape_of(value), format.float_type)


def unpacking(arguments: Arguments, weights: SSAValue, target: Target, lanes: int) -> str:
    """The body of a reader of packed weights."""
    format = format_of(weights, target)
    values = ", ".join(f"v[{i}]" for i in range(lanes))
    pointers = table_of(arguments, weights, format)._asdict()
    sizes = bhwc_of(weights)._asdict() | asdict(format)
    return reader_text("unpack", lanes, lanes=lanes, each_lane=values, **pointers, **sizes)
