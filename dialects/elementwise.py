"""Ops that work element by element. Operands broadcast as in NumPy."""

from abc import ABC
from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Real
from .base import GraphOp, common_dtype
from .layout import bhwc_of
from .tensors import Spec, broadcast_shapes, quantized_type_of, require, shape_of, spec_of
from .traits import (
    Access,
    Bounded,
    Constant,
    Costly,
    GivesWholeNumbers,
    IdleIfTypeIsKept,
    KeepsScale,
    Periodic,
    Rescales,
    Sensitive,
    Spreads,
    TakesQuantized,
)


class ElementwiseOp(GraphOp, ABC):
    """Each element of the result depends only on the operands' elements at its place."""

    def broadcast_shape(self) -> tuple[int, ...]:
        return broadcast_shapes(*map(shape_of, self.operands))

    @property
    def flops(self) -> int:
        return spec_of(self.result).size

    def aligned_operands(self) -> list[SSAValue]:
        return [value for value in self.operands if bhwc_of(value) == bhwc_of(self.result)]

    def access(self, index: int) -> Access:
        return self.access_by_pixel(index)


class UnaryOp(ElementwiseOp, ABC):
    KINDS: ClassVar = "f"

    input = operand_def()

    def __init__(self, input: SSAValue) -> None:
        super().__init__([input])

    def infer(self) -> Spec:
        return Spec(shape_of(self.input), common_dtype(self.input, kinds=self.KINDS))


class BinaryOp(ElementwiseOp, ABC):
    KINDS: ClassVar = "fiu"

    lhs = operand_def()
    rhs = operand_def()

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__([lhs, rhs])

    def infer(self) -> Spec:
        return Spec(self.broadcast_shape(), common_dtype(self.lhs, self.rhs, kinds=self.KINDS))


class ComparisonOp(BinaryOp, TakesQuantized, ABC):
    KINDS: ClassVar = "fiub"

    def infer(self) -> Spec:
        return Spec(super().infer().shape, np.dtype(np.bool_))


@irdl_op_definition
class AbsOp(UnaryOp, Rescales):
    """The absolute value."""

    name = "tflgpu.abs"
    KINDS: ClassVar = "fiu"


@irdl_op_definition
class CeilOp(UnaryOp, GivesWholeNumbers, Periodic):
    """Rounds up."""

    name = "tflgpu.ceil"


@irdl_op_definition
class CopyOp(UnaryOp, IdleIfTypeIsKept, KeepsScale):
    """The operand, unchanged."""

    name = "tflgpu.copy"
    KINDS: ClassVar = "fiub"


@irdl_op_definition
class CosOp(UnaryOp, Bounded, Periodic):
    """The cosine."""

    name = "tflgpu.cos"


@irdl_op_definition
class EluOp(UnaryOp, Rescales):
    """`x` above zero, else `exp(x) - 1`."""

    name = "tflgpu.elu"


@irdl_op_definition
class ExpOp(UnaryOp, Costly, Sensitive, Spreads, Rescales):
    """The exponential."""

    name = "tflgpu.exp"


@irdl_op_definition
class FloorOp(UnaryOp, GivesWholeNumbers, Periodic):
    """Rounds down."""

    name = "tflgpu.floor"


@irdl_op_definition
class GeluOp(UnaryOp, Costly, Rescales):
    """The exact GELU, `x * erfc(-x / sqrt(2)) / 2`."""

    name = "tflgpu.gelu"


@irdl_op_definition
class GeluTanhOp(UnaryOp, Rescales):
    """GELU in its tanh approximation."""

    name = "tflgpu.gelu_tanh"


@irdl_op_definition
class HardSwishOp(UnaryOp, Rescales):
    """`x * clamp(x / 6 + 0.5, 0, 1)`."""

    name = "tflgpu.hard_swish"


@irdl_op_definition
class LogOp(UnaryOp, Bounded, Sensitive, Rescales):
    """The natural logarithm."""

    name = "tflgpu.log"


@irdl_op_definition
class LogicalNotOp(UnaryOp):
    """True where the operand is false."""

    name = "tflgpu.logical_not"
    KINDS: ClassVar = "b"


@irdl_op_definition
class NegOp(UnaryOp):
    """The negation."""

    name = "tflgpu.neg"
    KINDS: ClassVar = "fi"


@irdl_op_definition
class ReluOp(UnaryOp, Rescales):
    """Zero below zero, else `x`."""

    name = "tflgpu.relu"
    KINDS: ClassVar = "fi"


@irdl_op_definition
class RoundOp(UnaryOp, GivesWholeNumbers, Periodic):
    """Rounds to the nearest integer, ties to even."""

    name = "tflgpu.round"


@irdl_op_definition
class RsqrtOp(UnaryOp, Sensitive, Spreads, Rescales):
    """`1 / sqrt(x)`."""

    name = "tflgpu.rsqrt"


@irdl_op_definition
class SigmoidOp(UnaryOp, Costly, Bounded, Rescales):
    """`1 / (1 + exp(-x))`."""

    name = "tflgpu.sigmoid"


@irdl_op_definition
class SignOp(UnaryOp, GivesWholeNumbers, Bounded):
    """-1, 0 or 1."""

    name = "tflgpu.sign"
    KINDS: ClassVar = "fi"


@irdl_op_definition
class SinOp(UnaryOp, Bounded, Periodic):
    """The sine."""

    name = "tflgpu.sin"


@irdl_op_definition
class SqrtOp(UnaryOp, Sensitive, Rescales):
    """The square root."""

    name = "tflgpu.sqrt"


@irdl_op_definition
class SquareOp(UnaryOp, Spreads):
    """`x * x`."""

    name = "tflgpu.square"
    KINDS: ClassVar = "fiu"


@irdl_op_definition
class TanhOp(UnaryOp, Costly, Bounded, Rescales):
    """The hyperbolic tangent."""

    name = "tflgpu.tanh"


@irdl_op_definition
class AddOp(BinaryOp, Rescales):
    """The sum. Integers wrap around, here and in all arithmetic."""

    name = "tflgpu.add"


@irdl_op_definition
class SubOp(BinaryOp, Rescales):
    """The difference."""

    name = "tflgpu.sub"


@irdl_op_definition
class MulOp(BinaryOp, Rescales):
    """The product."""

    name = "tflgpu.mul"


@irdl_op_definition
class DivOp(BinaryOp, Costly, Rescales):
    """The quotient. Integers round toward zero, and give 0 for a divisor of 0."""

    name = "tflgpu.div"


@irdl_op_definition
class FloorDivOp(BinaryOp, Periodic):
    """`floor(lhs / rhs)`. Integers give 0 for a divisor of 0."""

    name = "tflgpu.floor_div"


@irdl_op_definition
class FloorModOp(BinaryOp, Periodic):
    """The remainder with the sign of `rhs`. Integers give 0 for a divisor of 0."""

    name = "tflgpu.floor_mod"


@irdl_op_definition
class PowOp(BinaryOp, Sensitive, Spreads):
    """The power. Integers give 0 for a negative exponent."""

    name = "tflgpu.pow"


@irdl_op_definition
class Atan2Op(BinaryOp, Costly, Bounded):
    """The angle of the point whose y is `lhs` and whose x is `rhs`, from -pi to pi."""

    name = "tflgpu.atan2"
    KINDS: ClassVar = "f"


@irdl_op_definition
class MaximumOp(BinaryOp, KeepsScale):
    """The larger operand, or NaN if either is."""

    name = "tflgpu.maximum"


@irdl_op_definition
class MinimumOp(BinaryOp, KeepsScale):
    """The smaller operand, or NaN if either is."""

    name = "tflgpu.minimum"


@irdl_op_definition
class SquaredDiffOp(BinaryOp, Spreads, Rescales):
    """`(lhs - rhs) ** 2`."""

    name = "tflgpu.squared_diff"

    def check_quantized(self) -> None:
        require(spec_of(self.lhs).dtype.itemsize == 1, "takes quantised operands of 8 bits")


@irdl_op_definition
class PreluOp(BinaryOp, Rescales):
    """`lhs * rhs` where `lhs` is below zero, else `lhs`.

    The slope of a quantised tensor is quantised too, or is one constant f32.
    """

    name = "tflgpu.prelu"
    KINDS: ClassVar = "f"

    def infer(self) -> Spec:
        if quantized_type_of(self.lhs) and spec_of(self.rhs) == ((), np.float32):
            require(isinstance(self.rhs.owner, Constant), "needs a constant for a slope in f32")
            return spec_of(self.lhs)
        if all(map(quantized_type_of, self.operands)):
            return Spec(self.broadcast_shape(), spec_of(self.lhs).dtype)
        return super().infer()


@irdl_op_definition
class LogicalAndOp(BinaryOp):
    """True where both are."""

    name = "tflgpu.logical_and"
    KINDS: ClassVar = "b"


@irdl_op_definition
class LogicalOrOp(BinaryOp):
    """True where either is."""

    name = "tflgpu.logical_or"
    KINDS: ClassVar = "b"


@irdl_op_definition
class LessOp(ComparisonOp):
    """`lhs < rhs`."""

    name = "tflgpu.less"


@irdl_op_definition
class LessEqualOp(ComparisonOp):
    """`lhs <= rhs`."""

    name = "tflgpu.less_equal"


@irdl_op_definition
class GreaterOp(ComparisonOp):
    """`lhs > rhs`."""

    name = "tflgpu.greater"


@irdl_op_definition
class GreaterEqualOp(ComparisonOp):
    """`lhs >= rhs`."""

    name = "tflgpu.greater_equal"


@irdl_op_definition
class EqualOp(ComparisonOp):
    """`lhs == rhs`."""

    name = "tflgpu.equal"


@irdl_op_definition
class NotEqualOp(ComparisonOp):
    """`lhs != rhs`."""

    name = "tflgpu.not_equal"


@irdl_op_definition
class ClampOp(ElementwiseOp, Rescales):
    """Limits floats to the range from `min` to `max`. NaN stays NaN."""

    name = "tflgpu.clamp"

    input = operand_def()
    min = prop_def(Real)
    max = prop_def(Real)

    def __init__(self, input: SSAValue, min: float, max: float) -> None:
        super().__init__([input], min=Real.of(min), max=Real.of(max))

    def infer(self) -> Spec:
        require(self.min.value <= self.max.value, "min must not be above max")
        return Spec(shape_of(self.input), common_dtype(self.input, kinds="f"))


@irdl_op_definition
class SelectOp(ElementwiseOp, KeepsScale):
    """`if_true` where the condition holds, else `if_false`."""

    name = "tflgpu.select"

    condition = operand_def()
    if_true = operand_def()
    if_false = operand_def()

    def __init__(self, condition: SSAValue, if_true: SSAValue, if_false: SSAValue) -> None:
        super().__init__([condition, if_true, if_false])

    def infer(self) -> Spec:
        common_dtype(self.condition, kinds="b")
        return Spec(self.broadcast_shape(), common_dtype(self.if_true, self.if_false))
