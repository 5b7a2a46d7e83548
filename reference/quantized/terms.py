"""Arithmetic on tensors of integers, written with Python's operators."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, DType, spec_of
from ..registry import apply_meaning

Operand: TypeAlias = "Term | ArrayLike"

_MOST_FOLDED = 2**16
"""Elements: the largest table."""


@dataclass
class Steps:
    """The ops of one recipe, in order. Small ones on constants are computed at once."""

    folds_all: bool = False
    ops: list[d.GraphOp] = field(default_factory=list[d.GraphOp])

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Term:
        self.ops.append(op := d.ConstantOp(value, dtype))
        return Term(self, op.result)

    def add_all(self, op: d.GraphOp) -> list[Term]:
        is_small = isinstance(op, d.ElementwiseOp) and spec_of(op.result).size <= _MOST_FOLDED
        known = [value.owner for value in op.operands if isinstance(value.owner, d.ConstantOp)]
        if len(known) == len(op.operands) and (self.folds_all or is_small):
            arrays = apply_meaning(op, [constant.array for constant in known])
            op.erase()
            return list(map(self.constant, arrays))
        self.ops.append(op)
        return [Term(self, result) for result in op.results]

    def add(self, op: d.GraphOp) -> Term:
        return self.add_all(op)[0]


@dataclass(frozen=True, eq=False)
class Term:
    """A tensor in a recipe. Numbers beside it take its type, and its arithmetic wraps around."""

    steps: Steps
    value: SSAValue

    @property
    def dtype(self) -> DType:
        return d.dtype_of(self.value)

    @property
    def array(self) -> Array:
        """Of a constant."""
        array = d.constant_value(self.value)
        assert array is not None
        return array

    def like(self, other: Operand) -> Term:
        return other if isinstance(other, Term) else self.steps.constant(other, self.dtype)

    def apply(self, op_type: type[d.BinaryOp], other: Operand) -> Term:
        return self.steps.add(op_type(self.value, self.like(other).value))

    def _unless(self, neutral: int, op_type: type[d.BinaryOp], other: Operand) -> Term:
        is_idle = not isinstance(other, Term) and np.ndim(other) == 0 and other == neutral
        return self if is_idle else self.apply(op_type, other)

    def __add__(self, other: Operand) -> Term:
        return self._unless(0, d.AddOp, other)

    def __sub__(self, other: Operand) -> Term:
        return self._unless(0, d.SubOp, other)

    def __rsub__(self, other: int) -> Term:
        return self.like(other) - self

    def __neg__(self) -> Term:
        return 0 - self

    def __mul__(self, other: Operand) -> Term:
        return self._unless(1, d.MulOp, other)

    def __and__(self, other: Operand) -> Term:
        return self.apply(d.BitwiseAndOp, other)

    def __lshift__(self, other: Operand) -> Term:
        return self._unless(0, d.ShiftLeftOp, other)

    def __rshift__(self, other: Operand) -> Term:
        return self._unless(0, d.ShiftRightOp, other)

    def __lt__(self, other: Operand) -> Term:
        return self.apply(d.LessOp, other)

    def __gt__(self, other: Operand) -> Term:
        return self.apply(d.GreaterOp, other)

    def replaced(self, condition: Term, other: Operand) -> Term:
        """`other` where the condition holds."""
        return self.steps.add(d.SelectOp(condition.value, self.like(other).value, self.value))

    def clamp(self, lowest: int, highest: int) -> Term:
        limits = np.iinfo(self.dtype)
        raised = self._unless(limits.min, d.MaximumOp, lowest)
        return raised._unless(limits.max, d.MinimumOp, highest)

    def cast(self, dtype: DTypeLike) -> Term:
        return self if self.dtype == dtype else self.steps.add(d.CastOp(self.value, dtype))

    def wide(self) -> Term:
        return self.cast(np.int32)

    def leading_zeros(self) -> Term:
        return self.steps.add(d.LeadingZerosOp(self.value))

    def reduce(self, op_type: type[d.ReductionOp], *axes: int) -> Term:
        """Along the last axis, unless others are given."""
        return self.steps.add(op_type(self.value, axes or [len(d.shape_of(self.value)) - 1]))

    def every_value(self) -> Term:
        """All that its 8 or 16 bits can hold, as i32, in the order of a table."""
        limits = np.iinfo(self.dtype)
        return self.steps.constant(np.arange(limits.min, limits.max + 1), np.int32)

    def look_up(self, table: Array) -> Term:
        return self.steps.add(d.LookupOp(self.value, table))
