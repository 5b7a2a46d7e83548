"""The integer ops that `expand-quantized` needs beside plain arithmetic."""

from abc import ABC

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def
from xdsl.printer import Printer

from .attributes import Bytes, Int, Ints
from .base import common_dtype
from .constant import ElidingPrinter
from .elementwise import ElementwiseOp
from .tensors import Array, Spec, dtype_of, require, shape_of, tensor_type
from .traits import Costly

_INT32 = np.dtype(np.int32)


class ScalingOp(ElementwiseOp, ABC):
    """Multiplies integers by a fraction, adds `zero_point`, and clamps the result to `range`."""

    zero_point = prop_def(Int, default_value=Int(0))
    range = prop_def(Ints)

    def __init__(
        self,
        operands: list[SSAValue],
        dtype: DTypeLike,
        zero_point: int,
        range: tuple[int, int],
    ) -> None:
        declared = tensor_type((), dtype)
        super().__init__(operands, declared, zero_point=Int(zero_point), range=Ints.of(range))

    def infer(self) -> Spec:
        dtype = common_dtype(self.result, kinds="iu")
        require(np.can_cast(dtype, _INT32), "gives integers that fit i32")
        common_dtype(self.operands[0], kinds="iu")
        require(common_dtype(*self.operands[1:]) == _INT32, "takes its factor in i32")
        limits = np.iinfo(dtype)
        bounds = self.range.data
        require(
            len(bounds) == 2 and limits.min <= bounds[0] <= bounds[1] <= limits.max,
            "range must be [lowest, highest], within the result's type",
        )
        require(limits.min <= self.zero_point.data <= limits.max, "zero_point is out of range")
        return Spec(self.broadcast_shape(), dtype)


@irdl_op_definition
class RescaleOp(ScalingOp):
    """Scales by `multiplier / 2**(31 + shift)`, adds `zero_point` and clamps to `range`.

    It rounds twice, as LiteRT does: after 31 places, with ties going up; and after the `shift` of
    0 to 31 more, with ties going away from zero. The multiplier must not be negative.
    """

    name = "tflgpu.rescale"

    input = operand_def()
    multiplier = operand_def()
    shift = operand_def()

    def infer(self) -> Spec:
        require(np.can_cast(dtype_of(self.input), _INT32), "takes integers that fit i32")
        return super().infer()


@irdl_op_definition
class RescaleByDoubleOp(ScalingOp, Costly):
    """As `rescale`, by the double whose bits are `high` and `low`, which is from 0 to 2**30.

    The product is rounded to a double, and that to an integer, with ties going away from zero.
    """

    name = "tflgpu.rescale_by_double"

    input = operand_def()
    high = operand_def()
    low = operand_def()

    def infer(self) -> Spec:
        require(dtype_of(self.result).itemsize <= 2, "gives at most 16 bits")
        return super().infer()


@irdl_op_definition
class LookupOp(ElementwiseOp):
    """Gives an entry of `table`, which has one for each value of the operand's 8 or 16 bits.

    The lowest value comes first.
    """

    name = "tflgpu.lookup"

    input = operand_def()
    table = prop_def(Bytes)

    def __init__(self, input: SSAValue, table: Array) -> None:
        super().__init__([input], tensor_type((), table.dtype), table=Bytes(table.tobytes()))

    @property
    def entries(self) -> Array:
        return np.frombuffer(self.table.data, dtype_of(self.result))

    def infer(self) -> Spec:
        source = common_dtype(self.input, kinds="iu")
        dtype = common_dtype(self.result, kinds="iu")
        require(source.itemsize <= 2, "takes integers of 8 or 16 bits")
        count = 256**source.itemsize
        require(len(self.table.data) == count * dtype.itemsize, f"needs {count} entries")
        return Spec(shape_of(self.input), dtype)

    def print_keywords(self, printer: Printer) -> None:
        if isinstance(printer, ElidingPrinter):
            printer.print_string(" table elided")
        else:
            super().print_keywords(printer)
