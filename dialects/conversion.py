"""Elementwise ops that change the element type, or round to a quantisation grid."""

import math
from abc import ABC

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Int, Ints, Real, Word
from .base import common_dtype
from .elementwise import ElementwiseOp
from .tensors import Element, Spec, dtype_of, quantized_type_of, require, shape_of, tensor_type
from .traits import GivesWholeNumbers, IdleIfTypeIsKept, TakesQuantized


@irdl_op_definition
class CastOp(ElementwiseOp, GivesWholeNumbers, IdleIfTypeIsKept):
    """Converts to the result's type. Floats to integers truncate and saturate, NaN giving 0."""

    name = "tflgpu.cast"

    input = operand_def()

    def __init__(self, input: SSAValue, dtype: DTypeLike) -> None:
        super().__init__([input], tensor_type((), dtype))

    def infer(self) -> Spec:
        return Spec(shape_of(self.input), dtype_of(self.result))


@irdl_op_definition
class RequantizeOp(ElementwiseOp, TakesQuantized, IdleIfTypeIsKept):
    """The nearest real value in the result's type: from f32, to f32, or between quantised types."""

    name = "tflgpu.requantize"

    input = operand_def()

    def __init__(self, input: SSAValue, element: Element) -> None:
        super().__init__([input], tensor_type((), element))

    def infer(self) -> Spec:
        plain = [value for value in (self.input, self.result) if not quantized_type_of(value)]
        require(
            len(plain) < 2 and all(dtype_of(value) == np.float32 for value in plain),
            "needs a quantised type on one side, and that or f32 on the other",
        )
        is_wide = dtype_of(self.input) == np.float32 and dtype_of(self.result) == np.int32
        require(not is_wide, "gives at most 16 bits for a float")
        return Spec(shape_of(self.input), dtype_of(self.result))


@irdl_op_definition
class StorageCastOp(ElementwiseOp, TakesQuantized, IdleIfTypeIsKept):
    """The same stored integers, with another quantised type or with none."""

    name = "tflgpu.storage_cast"

    input = operand_def()

    def __init__(self, input: SSAValue, element: Element) -> None:
        super().__init__([input], tensor_type((), element))

    def infer(self) -> Spec:
        dtype = dtype_of(self.input)
        require(dtype.kind in "iu" and dtype == dtype_of(self.result), "must keep its integer type")
        return Spec(shape_of(self.input), dtype)


class QuantizationOp(ElementwiseOp, ABC):
    """The integer `q` stands for `(q - zero_point) * scale`."""

    input = operand_def()
    scale = prop_def(Real)
    zero_point = prop_def(Int, default_value=Int(0))

    def check_grid(self) -> None:
        scale = self.scale.value
        require(2.0**-126 <= scale < math.inf, f"scale must be positive and finite, not {scale}")
        require(abs(self.zero_point.data) < 2**24, "zero_point is out of range")


@irdl_op_definition
class QuantizeOp(QuantizationOp):
    """Floats to the nearest step of 8 or 16 bits, saturating. NaN gives 0.

    With `ties even` it multiplies by the scale's reciprocal. With `ties away` it divides by the
    scale and rounds away from zero, as LiteRT's reference does.
    """

    name = "tflgpu.quantize"

    ties = prop_def(Word, default_value=Word("even"))

    def __init__(self, input: SSAValue, dtype: DTypeLike, scale: float, zero_point: int) -> None:
        declared = tensor_type((), dtype)
        super().__init__([input], declared, scale=Real.of(scale), zero_point=Int(int(zero_point)))

    def infer(self) -> Spec:
        self.check_grid()
        require(self.ties.data in ("even", "away"), "ties must be even or away")
        require(dtype_of(self.input) == np.float32, "takes f32")
        require(dtype_of(self.result).name in ("int8", "uint8", "int16"), "gives i8, ui8 or i16")
        return Spec(shape_of(self.input), dtype_of(self.result))


@irdl_op_definition
class DequantizeOp(QuantizationOp):
    """Integers to the floats that they stand for."""

    name = "tflgpu.dequantize"

    def __init__(self, input: SSAValue, scale: float, zero_point: int) -> None:
        super().__init__([input], scale=Real.of(scale), zero_point=Int(int(zero_point)))

    def infer(self) -> Spec:
        self.check_grid()
        common_dtype(self.input, kinds="iu")
        return Spec(shape_of(self.input), np.dtype(np.float32))


@irdl_op_definition
class FakeQuantOp(QuantizationOp):
    """Rounds floats to the nearest step whose integer is within `range`. NaN stays NaN."""

    name = "tflgpu.fake_quant"

    range = prop_def(Ints)

    def __init__(
        self, input: SSAValue, scale: float, zero_point: int, range: tuple[int, int]
    ) -> None:
        super().__init__(
            [input], scale=Real.of(scale), zero_point=Int(int(zero_point)), range=Ints.of(range)
        )

    def infer(self) -> Spec:
        self.check_grid()
        limits = self.range.data
        require(len(limits) == 2 and limits[0] <= limits[1], "range must be [lowest, highest]")
        require(dtype_of(self.input) == np.float32, "takes f32")
        return Spec(shape_of(self.input), np.dtype(np.float32))
