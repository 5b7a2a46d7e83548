"""Ops on the bits of integers."""

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects import bitwise
from ...dialects.tensors import DType, require
from ..builder import Builder
from ..node import Node
from ..tflite.model import Unsupported
from .registry import translates

_BINARY: dict[str, type[d.BinaryOp]] = {
    "BITWISE_XOR": bitwise.BitwiseXorOp,
    "STABLEHLO_AND": bitwise.BitwiseAndOp,
    "STABLEHLO_SHIFT_LEFT": bitwise.ShiftLeftOp,
}


@translates(*_BINARY, inputs=2)
def binary(node: Node, graph: Builder) -> SSAValue:
    """Either side broadcasts."""
    return graph.add(_BINARY[node.operator.name](node.stored(0), node.stored(1)))


@translates("RIGHT_SHIFT", inputs=2)
def right_shift(node: Node, graph: Builder) -> SSAValue:
    """Either side broadcasts. The count is clamped to the type's bits."""
    x = node.stored(0)
    count = node.stored(1)
    count = graph.add(d.MaximumOp(count, graph.like(0, count)))
    count = graph.add(d.MinimumOp(count, graph.like(8 * d.dtype_of(x).itemsize - 1, count)))
    return graph.add(bitwise.ShiftRightOp(x, count))


def _integer_twin(dtype: DType) -> DType:
    if dtype.kind not in "iu" and dtype != np.float32:
        raise Unsupported(f"it is not supported on {dtype}")
    return np.dtype(np.int32) if dtype.kind == "f" else dtype


@translates("BITCAST", inputs=1)
def bitcast(node: Node, graph: Builder) -> SSAValue:
    """Among float32 and the integers. A change of width adds or drops a last axis."""
    x = node.stored(0)
    shape = node.shape(0)
    source = _integer_twin(d.dtype_of(x))
    result = _integer_twin(node.result_dtype)
    if d.dtype_of(x) != source:
        x = graph.add(bitwise.BitcastOp(x))
    narrow, wide = sorted((8 * source.itemsize, 8 * result.itemsize))
    shifts = np.arange(0, wide, narrow)
    if source.itemsize > result.itemsize:
        x = graph.add(bitwise.ShiftRightOp(graph.reshape(x, (*shape, 1)), graph.like(shifts, x)))
    elif source.itemsize < result.itemsize:
        require(
            shape[-1:] == shifts.shape, f"needs a last axis of {len(shifts)}, not {list(shape)}"
        )
        x = graph.cast(x, result)
        x = graph.add(bitwise.BitwiseAndOp(x, graph.like(2**narrow - 1, x)))
        x = graph.add(bitwise.ShiftLeftOp(x, graph.like(shifts, x)))
        x = graph.reshape(graph.add(d.SumOp(x, [len(shape) - 1])), shape[:-1])
    x = graph.cast(x, result)
    return x if result == node.result_dtype else graph.add(bitwise.BitcastOp(x))
