"""Ops that combine the elements along axes. A reduced axis stays, with size 1."""

from abc import ABC
from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Int, Ints, Real
from .base import GraphOp, common_dtype
from .tensors import Spec, check_axis, quantized_type_of, require, shape_of, spec_of
from .traits import (
    Access,
    Accumulates,
    Anchor,
    Bounded,
    IdleIfTypeIsKept,
    KeepsScale,
    Reads,
    Rescales,
    Sensitive,
    TakesQuantized,
)


class ReductionOp(GraphOp, Anchor, ABC):
    KINDS: ClassVar = "fiu"

    input = operand_def()
    axes = prop_def(Ints)

    def __init__(self, input: SSAValue, axes: Iterable[int]) -> None:
        super().__init__([input], axes=Ints.of(sorted(axes)))

    def infer(self) -> Spec:
        shape = shape_of(self.input)
        axes = self.axes.data
        require(list(axes) == sorted(set(axes)), f"axes {list(axes)} must ascend")
        for axis in axes:
            check_axis(axis, shape)
        kept = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
        return Spec(kept, common_dtype(self.input, kinds=self.KINDS))

    def access(self, index: int) -> Access:
        return self.access_by_pixel(0)


@irdl_op_definition
class MeanOp(ReductionOp, Accumulates, IdleIfTypeIsKept, Rescales):
    """The mean over `axes`, which keep size 1. Integers round toward zero."""

    name = "tflgpu.mean"


@irdl_op_definition
class SumOp(ReductionOp, Accumulates, IdleIfTypeIsKept, Rescales):
    """The sum over `axes`, which keep size 1."""

    name = "tflgpu.sum"


@irdl_op_definition
class ProductOp(ReductionOp, Accumulates, IdleIfTypeIsKept):
    """The product over `axes`, which keep size 1."""

    name = "tflgpu.product"


@irdl_op_definition
class ReduceMaxOp(ReductionOp, IdleIfTypeIsKept, KeepsScale):
    """The maximum over `axes`, which keep size 1. On booleans it means "any"."""

    name = "tflgpu.reduce_max"
    KINDS: ClassVar = "fiub"


@irdl_op_definition
class ReduceMinOp(ReductionOp, IdleIfTypeIsKept, KeepsScale):
    """The minimum over `axes`, which keep size 1. On booleans it means "all"."""

    name = "tflgpu.reduce_min"
    KINDS: ClassVar = "fiub"


class ArgReductionOp(ReductionOp, TakesQuantized, ABC):
    KINDS: ClassVar = "fiub"

    def infer(self) -> Spec:
        require(len(self.axes.data) == 1, f"takes one axis, not {len(self.axes.data)}")
        return Spec(super().infer().shape, np.dtype(np.int32))


@irdl_op_definition
class ArgMaxOp(ArgReductionOp):
    """The i32 index of the first maximum, or of the first NaN, along one axis."""

    name = "tflgpu.argmax"


@irdl_op_definition
class ArgMinOp(ArgReductionOp):
    """The i32 index of the first minimum, or of the first NaN, along one axis."""

    name = "tflgpu.argmin"


@irdl_op_definition
class SoftmaxOp(GraphOp, Anchor, Bounded, Sensitive, Rescales):
    """The softmax along the last axis. A quantised operand counts `beta` times."""

    name = "tflgpu.softmax"

    input = operand_def()
    beta = prop_def(Real, default_value=Real.of(1))

    def __init__(self, input: SSAValue, beta: float = 1) -> None:
        super().__init__([input], beta=Real.of(beta))

    def infer(self) -> Spec:
        require(shape_of(self.input), "needs at least one axis")
        require(
            self.beta.value == 1 or (quantized_type_of(self.input) and self.beta.value > 0),
            "takes a beta only for a quantised operand, and only above 0",
        )
        return Spec(shape_of(self.input), common_dtype(self.input, kinds="f"))

    def reads(self, operand: SSAValue) -> Reads:
        """For the maximum, for the sum, and for the result."""
        return Reads(3 * spec_of(operand).size, places=3)


@irdl_op_definition
class CumSumOp(GraphOp, Anchor, Accumulates):
    """The running sum along `axis`, each element included."""

    name = "tflgpu.cumsum"

    input = operand_def()
    axis = prop_def(Int)

    def __init__(self, input: SSAValue, axis: int) -> None:
        super().__init__([input], axis=Int(int(axis)))

    def infer(self) -> Spec:
        check_axis(self.axis.data, shape_of(self.input))
        return Spec(shape_of(self.input), common_dtype(self.input, kinds="fiu"))
