"""Reads an index that is computed at run time as some unknown plus a constant.

That is enough to tell that `x[i : i + 1]` has one row, whatever `i` is.
"""

import math
from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import spec_of

_DEEPEST = 32
"""Converters take a handful of ops to assemble an index."""


class Offset(NamedTuple):
    unknown: tuple[SSAValue, int] | None
    """A tensor and a position among its elements; None if the index is a constant."""
    constant: int

    def plus(self, amount: int) -> "Offset":
        return Offset(self.unknown, self.constant + amount)


def known(number: int) -> Offset:
    return Offset(None, number)


def offsets(vector: SSAValue) -> list[Offset]:
    """One for each element of a short tensor of integers."""
    return [_element(vector, position, _DEEPEST) for position in range(spec_of(vector).size)]


def _element(value: SSAValue, position: int, depth: int) -> Offset:
    def of(operand: SSAValue, at: int = position) -> Offset:
        return _element(operand, at if spec_of(operand).size > 1 else 0, depth - 1)

    op = value.owner
    shape = d.shape_of(value)
    if (array := d.constant_value(value)) is not None:
        return known(int(array.flat[position]))
    if depth and max(shape, default=1) == math.prod(shape):
        if isinstance(op, d.ReshapeOp) or (isinstance(op, d.CastOp) and _widens(op)):
            return of(op.input)
        if isinstance(op, d.ConcatOp):
            parts = [(part, at) for part in op.inputs for at in range(spec_of(part).size)]
            return of(*parts[position])
        if isinstance(op, d.AddOp | d.SubOp):
            sign = 1 if isinstance(op, d.AddOp) else -1
            if d.is_constant(op.rhs):
                return of(op.lhs).plus(sign * of(op.rhs).constant)
            if d.is_constant(op.lhs) and sign > 0:
                return of(op.rhs).plus(of(op.lhs).constant)
    return Offset((value, position), 0)


def _widens(op: d.CastOp) -> bool:
    source = d.dtype_of(op.input)
    result = d.dtype_of(op.result)
    return source.kind == result.kind == "i" and source.itemsize <= result.itemsize
