"""Matrix products."""

import math
from abc import ABC

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, prop_def

from .attributes import Word
from .base import GraphOp, common_dtype
from .tensors import Spec, broadcast_shapes, require, shape_of, spec_of
from .traits import Access, Anchor, Reads

_TYPICAL_REREADS = 4
"""Of a matrix, by the tiles of the other. It lets cheap ops fuse, and no others."""

NO_DYNAMIC_RANGE = Word("none")
SYMMETRIC = Word("symmetric")
ASYMMETRIC = Word("asymmetric")


def check_bias(bias: SSAValue | None, channels: int) -> None:
    if bias is not None:
        shape = list(shape_of(bias))
        require(shape == [channels], f"bias must have shape [{channels}], not {shape}")


class ContractionOp(GraphOp, Anchor, ABC):
    """It sums products of its first two operands.

    With `dynamic_range`, LiteRT rounds the first to 8 bits. tflgpu never does, but a written
    .tflite must round what its source did. So passes keep such an op's input and weights.
    """

    dynamic_range = prop_def(Word, default_value=NO_DYNAMIC_RANGE)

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
    def flops(self) -> int:
        return 2 * spec_of(self.result).size * math.prod(shape_of(self.weights)[1:])

    def reads(self, operand: SSAValue) -> Reads | None:
        """Every tile of the outputs reads the input again."""
        return None


def dense_result(op: WeightedOp) -> Spec:
    source, weights = shape_of(op.input), shape_of(op.weights)
    require(
        len(weights) == 2 and source[-1:] == weights[1:],
        f"weights of shape {list(weights)} don't fit an input of shape {list(source)}",
    )
    check_bias(op.bias, weights[0])
    return Spec((*source[:-1], weights[0]), common_dtype(*op.operands, kinds="f"))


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
        lhs, rhs = shape_of(self.lhs), shape_of(self.rhs)
        require(
            min(len(lhs), len(rhs)) >= 2 and lhs[-1] == rhs[-2],
            f"can't multiply shapes {list(lhs)} and {list(rhs)}",
        )
        batch = broadcast_shapes(lhs[:-2], rhs[:-2])
        return Spec((*batch, lhs[-2], rhs[-1]), common_dtype(*self.operands, kinds="f"))

    @property
    def flops(self) -> int:
        return 2 * spec_of(self.result).size * shape_of(self.lhs)[-1]

    def reads(self, operand: SSAValue) -> Reads:
        return Reads(_TYPICAL_REREADS * spec_of(operand).size)
