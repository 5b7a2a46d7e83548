"""Writes graph ops as formulas: `x * 2 + 1` makes a multiplication, an addition and constants."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from numpy.typing import DTypeLike
from xdsl.ir import SSAValue

from .. import dialects as d
from ..dialects.tensors import DType

Operand: TypeAlias = "Term | float"


def _operator(op: Callable[..., d.GraphOp]) -> Callable[[Term, Operand], Term]:
    return lambda self, other: self.apply(op, other)


def _reflected(op: Callable[..., d.GraphOp]) -> Callable[[Term, Operand], Term]:
    return lambda self, other: self.like(other).apply(op, self)


@dataclass(frozen=True, eq=False)
class Term:
    value: SSAValue
    made: list[d.GraphOp]
    """The ops made so far, in order. All terms of a formula share the list."""

    @property
    def dtype(self) -> DType:
        return d.dtype_of(self.value)

    def _result_of(self, op: d.GraphOp) -> Term:
        self.made.append(op)
        return Term(op.result, self.made)

    def like(self, operand: Operand) -> Term:
        """A number becomes a constant of this term's element type."""
        if isinstance(operand, Term):
            return operand
        return self._result_of(d.ConstantOp(operand, self.dtype))

    def apply(self, op: Callable[..., d.GraphOp], *others: Operand) -> Term:
        return self._result_of(op(self.value, *(self.like(other).value for other in others)))

    def cast(self, dtype: DTypeLike) -> Term:
        return self if self.dtype == dtype else self._result_of(d.CastOp(self.value, dtype))

    def choose(self, if_true: Term, if_false: Term) -> Term:
        return self.apply(d.SelectOp, if_true, if_false)

    def __neg__(self) -> Term:
        return self.apply(d.NegOp)

    def __abs__(self) -> Term:
        return self.apply(d.AbsOp)

    def __invert__(self) -> Term:
        return self.apply(d.LogicalNotOp)

    __add__ = _operator(d.AddOp)
    __radd__ = _reflected(d.AddOp)
    __sub__ = _operator(d.SubOp)
    __rsub__ = _reflected(d.SubOp)
    __mul__ = _operator(d.MulOp)
    __rmul__ = _reflected(d.MulOp)
    __truediv__ = _operator(d.DivOp)
    __rtruediv__ = _reflected(d.DivOp)
    __pow__ = _operator(d.PowOp)
    __rpow__ = _reflected(d.PowOp)
    __floordiv__ = _operator(d.FloorDivOp)
    __mod__ = _operator(d.FloorModOp)
    __lt__ = _operator(d.LessOp)
    __le__ = _operator(d.LessEqualOp)
    __gt__ = _operator(d.GreaterOp)
    __ge__ = _operator(d.GreaterEqualOp)
    __and__ = _operator(d.LogicalAndOp)
    __or__ = _operator(d.LogicalOrOp)
    equals = _operator(d.EqualOp)
    differs = _operator(d.NotEqualOp)


Formula: TypeAlias = Callable[..., Term]
