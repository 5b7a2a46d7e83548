"""Patterns that say what an op is in other ops, with the importer's builder."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from ... import dialects as d
from ...dialects.tensors import Shape
from ...frontend.builder import Builder
from ..rewriting import KeepsBits, forward, is_exact

MAX_RANK = 4
"""The runtime's tensors are batch, height, width and channels."""
LANES = 4
"""It stores channels in fours, and computes on the unused ones too."""


class BuilderAt(Builder):
    """Its ops take an op's location, with its tensor's name, and the scale of its result."""

    def __init__(self, op: Operation) -> None:
        super().__init__()
        self.location = op.location
        self.result_type = d.quantized_type_of(op.results[0]) if op.results else None


class Rebuild(KeepsBits, ABC):
    OPS: ClassVar[tuple[type[Operation], ...]]
    KEEPS_BITS: ClassVar = False
    """Whether it only moves elements around the op, and so may take a quantised one."""

    @abstractmethod
    def rebuilt(self, op: Any, out: Builder) -> SSAValue | Sequence[SSAValue] | None:
        """What stands for the op's results. To leave the op, give None and build nothing."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, self.OPS) or (is_exact(op) and not self.KEEPS_BITS):
            return
        out = BuilderAt(op)
        if (found := self.rebuilt(op, out)) is None:
            return
        new_ops = list(out.block.ops)
        for new_op in new_ops:
            new_op.detach()
        rewriter.insert(new_ops, InsertPoint.before(op))
        forward(rewriter, op, *([found] if isinstance(found, SSAValue) else found))


def again(out: Builder, op: d.GraphOp, *operands: SSAValue) -> Sequence[SSAValue]:
    """The same op on other operands, whose shapes decide those of its results."""
    new = op.create(operands=operands, result_types=op.result_types, properties=op.properties)
    for result, spec in zip(new.results, new.infer_all(), strict=True):
        element = d.quantized_type_of(result) or spec.dtype
        Rewriter.replace_value_with_new_type(result, d.tensor_type(spec.shape, element))
    out.append(new)
    return new.results


def is_real(value: SSAValue) -> bool:
    """The runtime computes on quantised tensors as floats."""
    return d.dtype_of(value).kind == "f" or d.quantized_type_of(value) is not None


def rank_of(value: SSAValue) -> int:
    return len(d.shape_of(value))


def with_ones_ahead(shape: Sequence[int], rank: int, one: int = 1) -> Shape:
    return (one,) * (rank - len(shape)) + tuple(shape)


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def at_rank(out: Builder, x: SSAValue, rank: int) -> SSAValue:
    """With axes of size 1 ahead, as broadcasting would add them."""
    return out.reshape(x, with_ones_ahead(d.shape_of(x), rank))


def unchanged(out: Builder, x: SSAValue) -> SSAValue:
    """An op that gives its operand, and that the runtime neither removes nor folds."""
    if d.quantized_type_of(x):
        return out.add(d.MaximumOp(x, out.like(-math.inf, x)))
    if d.dtype_of(x).kind == "b":
        return out.add(d.LogicalNotOp(out.add(d.LogicalNotOp(x))))
    return out.add(d.SubOp(x, out.like(0, x)))
