"""Elementwise ops on the bits of their operands."""

from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from .elementwise import BinaryOp, ElementwiseOp, UnaryOp
from .tensors import Spec, dtype_of, require, shape_of

_TWINS = {"float32": np.dtype(np.int32), "int32": np.dtype(np.float32)}


@irdl_op_definition
class BitwiseAndOp(BinaryOp):
    """The bits that both have."""

    name = "tflgpu.bitwise_and"
    KINDS: ClassVar = "iub"


@irdl_op_definition
class BitwiseXorOp(BinaryOp):
    """The bits that only one has."""

    name = "tflgpu.bitwise_xor"
    KINDS: ClassVar = "iub"


@irdl_op_definition
class ShiftLeftOp(BinaryOp):
    """Moves the bits up by `rhs` places. A negative count is a large one."""

    name = "tflgpu.shift_left"
    KINDS: ClassVar = "iu"


@irdl_op_definition
class ShiftRightOp(BinaryOp):
    """Moves the bits down by `rhs` places, and keeps the sign. A negative count is a large one."""

    name = "tflgpu.shift_right"
    KINDS: ClassVar = "iu"


@irdl_op_definition
class LeadingZerosOp(UnaryOp):
    """How many of an i32's bits are above its highest one."""

    name = "tflgpu.leading_zeros"
    KINDS: ClassVar = "i"

    def infer(self) -> Spec:
        require(dtype_of(self.input) == np.int32, "takes i32")
        return Spec(shape_of(self.input), dtype_of(self.input))


@irdl_op_definition
class BitcastOp(ElementwiseOp):
    """The bits of an f32 as an i32, or those of an i32 as an f32."""

    name = "tflgpu.bitcast"

    input = operand_def()

    def __init__(self, input: SSAValue) -> None:
        super().__init__([input])

    def infer(self) -> Spec:
        source = dtype_of(self.input).name
        require(source in _TWINS, f"takes f32 or i32, not {source}")
        return Spec(shape_of(self.input), _TWINS[source])
