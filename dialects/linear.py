"""Matrix products."""

import math
from abc import ABC

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, prop_def
from xdsl.utils.exceptions import VerifyException

from .attributes import Ints, Word
from .base import GraphOp, common_dtype
from .tensors import (
    DType,
    Spec,
    broadcast_shapes,
    dtype_of,
    quantized_type_of,
    require,
    shape_of,
    spec_of,
)
from .traits import Access, Anchor, Reads, Rescales

_TYPICAL_REREADS = 4
"""Of a matrix, by the tiles of the other. It lets cheap ops fuse, and no others."""

EXACT_IN_FLOATS = 2**24
"""A float holds every integer up to here, so sums that stay below it are exact in any order."""
_FACTORS = ("int8", "uint8", "int16")
NO_DYNAMIC_RANGE = Word("none")
SYMMETRIC = Word("symmetric")
ASYMMETRIC = Word("asymmetric")


def largest_step(value: SSAValue, zero_point: int = 0) -> int:
    """How far an integer of the value's type can be from its zero point."""
    limits = np.iinfo(dtype_of(value))
    return max(limits.max - zero_point, zero_point - limits.min)


def _holds(dtype: DType, value: int) -> bool:
    limits = np.iinfo(dtype)
    return limits.min <= value <= limits.max


def check_bias(bias: SSAValue | None, channels: int) -> None:
    if bias is not None:
        shape = list(shape_of(bias))
        require(shape == [channels], f"bias must have shape [{channels}], not {shape}")


class ContractionOp(GraphOp, Anchor, Rescales, ABC):
    """It sums products of its first two operands.

    With `dynamic_range`, LiteRT rounds the first to 8 bits. tflgpu never does, but a written
    .tflite must round what its source did. So passes keep such an op's input and weights.

    Plain integers of 8 or 16 bits each lose one of `zero_points`, and then give exact sums. Padding
    adds nothing to those. They are i64 for an input of 16 bits, unless the bias is i32.
    """

    dynamic_range = prop_def(Word, default_value=NO_DYNAMIC_RANGE)
    zero_points = prop_def(Ints, default_value=Ints((0, 0)))

    @property
    def is_integer(self) -> bool:
        """Whether its operands are plain integers."""
        return dtype_of(self.operands[0]).kind != "f" and not quantized_type_of(self.operands[0])

    @property
    def outputs_axis(self) -> int | None:
        """That of its weights, along which quantised ones may have a scale for each index."""
        return None

    def quantized_weights(self) -> list[SSAValue]:
        return [self.operands[1]]

    def result_dtype(self) -> DType:
        source, weights, *bias = map(dtype_of, self.operands)
        if "f" in (source.kind, weights.kind):
            require(self.zero_points.data == (0, 0), "takes zero_points only for integers")
            return common_dtype(*self.operands, kinds="f")
        require(
            all(dtype.name in _FACTORS for dtype in (source, weights)),
            f"does not take {source} and {weights} operands",
        )
        require(weights.itemsize <= source.itemsize, "has weights that are wider than its input")
        totals = [np.dtype(np.int32)] if source.itemsize == 1 else [np.dtype(np.int64), np.int32]
        require(all(dtype in totals for dtype in bias), f"needs a bias of {totals[0]}")
        if not self.is_integer:
            return source
        zero_points = self.zero_points.data
        require(
            len(zero_points) == 2
            and all(map(_holds, (source, weights), zero_points))
            and (source.itemsize == 1 or zero_points[0] == 0)
            and (weights.itemsize == 1 or zero_points[1] == 0),
            "needs a zero point in the range of each operand, and 0 for 16 bits",
        )
        return bias[0] if bias else np.dtype(totals[0])

    def check_quantized(self) -> None:
        source, weights, *bias = map(quantized_type_of, self.operands)
        if not (source and weights) or any(bias) or self.zero_points.data != (0, 0):
            raise VerifyException("needs a quantised input and weights, and a plain bias")
        found = weights.data
        require(len(set(found.zero_points)) == 1, "needs one zero point for all its weights")
        for each in (source.data, found):
            require(each.bits <= 8 or not any(each.zero_points), "has 16 bits and a zero point")
        if found.axis is not None:
            require(
                found.axis == self.outputs_axis
                and len(found.scales) == shape_of(self.operands[1])[found.axis],
                "needs one scale for its weights, or one for each output",
            )

    @property
    def is_dynamic_range(self) -> bool:
        return self.dynamic_range != NO_DYNAMIC_RANGE

    def verify_(self) -> None:
        require(
            self.dynamic_range in (NO_DYNAMIC_RANGE, SYMMETRIC, ASYMMETRIC),
            f"dynamic_range must be none, symmetric or asymmetric, not {self.dynamic_range.data}",
        )
        super().verify_()


class WeightedOp(ContractionOp, ABC):
    """A layer. Its kernel may store the weights in an order of its own."""

    input = operand_def()
    weights = operand_def()
    bias = opt_operand_def()

    @property
    def outputs_axis(self) -> int | None:
        return 0

    @property
    def flops(self) -> int:
        return 2 * spec_of(self.result).size * math.prod(shape_of(self.weights)[1:])

    def reads(self, operand: SSAValue) -> Reads | None:
        """Every tile of the outputs reads the input again."""
        return None


def dense_result(op: WeightedOp) -> Spec:
    source = shape_of(op.input)
    weights = shape_of(op.weights)
    require(
        len(weights) == 2 and source[-1:] == weights[1:],
        f"weights of shape {list(weights)} don't fit an input of shape {list(source)}",
    )
    check_bias(op.bias, weights[0])
    return Spec((*source[:-1], weights[0]), op.result_dtype())


@irdl_op_definition
class FullyConnectedOp(WeightedOp):
    """Maps the last axis through [outputs, inputs] weights. The other axes stay."""

    name = "tflgpu.fully_connected"

    def __init__(self, input: SSAValue, weights: SSAValue, bias: SSAValue | None = None) -> None:
        super().__init__([input, weights, bias])

    def infer(self) -> Spec:
        return dense_result(self)

    def access(self, index: int) -> Access:
        return self.access_by_pixel(0, same_channel=False) if index == 0 else Access()


@irdl_op_definition
class MatMulOp(ContractionOp):
    """The product of [..., M, K] and [..., K, N]. The leading axes broadcast."""

    name = "tflgpu.matmul"

    lhs = operand_def()
    rhs = operand_def()

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__([lhs, rhs])

    def infer(self) -> Spec:
        lhs = shape_of(self.lhs)
        rhs = shape_of(self.rhs)
        require(
            min(len(lhs), len(rhs)) >= 2 and lhs[-1] == rhs[-2],
            f"can't multiply shapes {list(lhs)} and {list(rhs)}",
        )
        batch = broadcast_shapes(lhs[:-2], rhs[:-2])
        return Spec((*batch, lhs[-2], rhs[-1]), self.result_dtype())

    @property
    def flops(self) -> int:
        return 2 * spec_of(self.result).size * shape_of(self.lhs)[-1]

    def reads(self, operand: SSAValue) -> Reads:
        return Reads(_TYPICAL_REREADS * spec_of(operand).size)
