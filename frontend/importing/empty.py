"""What an op means when an operand or its result has no elements. No such op reaches the IR."""

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from ... import dialects as d
from ...dialects.tensors import Array, DType
from ..tflite.model import Unsupported


def is_empty(value: SSAValue) -> bool:
    return isa(value.type, TensorType) and 0 in value.type.get_shape()


def _extreme(dtype: DType, highest: bool) -> float:
    if dtype.kind == "b":
        return highest
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return limits.max if highest else limits.min


def filling(op: d.GraphOp) -> SSAValue | Array:
    """What broadcasts to the result of an op with an empty operand."""
    dtype = d.dtype_of(op.result)
    match op:
        case d.ScatterOp() | d.UpdateSliceOp():
            return op.input
        case d.WeightedOp() if op.bias is not None:
            return op.bias
        case d.MeanOp() if dtype.kind == "f":
            return np.asarray(np.nan, dtype)
        case d.SumOp() | d.MeanOp() | d.GatherOp() | d.MatMulOp() | d.WeightedOp():
            return np.zeros((), dtype)
        case d.ProductOp():
            return np.ones((), dtype)
        case d.ReduceMaxOp() | d.ReduceMinOp():
            return np.asarray(_extreme(dtype, isinstance(op, d.ReduceMinOp)), dtype)
        case d.PadOp():
            return np.asarray(op.fill.value).astype(dtype)
        case _:
            raise Unsupported("it has no meaning on an empty tensor")
