"""What the raising patterns share: small matchers, refusals, and a draft of the new ops."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import ClassVar

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ... import dialects as d
from ...dialects.tensors import MAX_RANK, Array, Shape
from ..remarks import remark
from ..rewriting import cheap_constant, forward, replace
from .views import Run, View, joined, source_places


class NearMiss(Exception):
    """Why ops that look like a pattern stay as they are."""


def number(view: View) -> float | None:
    """The one value of a constant that has no other."""
    array = cheap_constant(view.value)
    if array is None or not (array == array.flat[0]).all():
        return None
    return float(array.flat[0])


def either_order(views: list[View]) -> list[tuple[View, View]]:
    """The operands of a commutative op, both ways round."""
    return [(views[0], views[1]), (views[1], views[0])] if views else []


def scaling(view: View) -> tuple[View, float] | None:
    """What the view's op multiplies by a finite number, and that number."""
    found = [(x, number(factor)) for x, factor in either_order(view.operands(d.MulOp))]
    if (parts := view.operands(d.DivOp)) and (divisor := number(parts[1])):
        found.append((parts[0], 1 / divisor))
    found += [(x, -1.0) for x in view.operands(d.NegOp)]
    if (parts := view.operands(d.SubOp)) and number(parts[0]) == 0:
        found.append((parts[1], -1.0))
    return next(((x, factor) for x, factor in found if factor and np.isfinite(factor)), None)


def require_private(inner: Iterable[SSAValue], last: d.GraphOp) -> None:
    """Refuse if a value between a pattern's inputs and its last op would have to stay."""
    pending = list(inner)
    known: Collection[SSAValue] = {*pending, last.result}
    while pending:
        for user in (use.operation for use in pending.pop().uses):
            if source_places(user) is not None and user is not last:
                pending += user.results
            elif not user.results or user.results[0] not in known:
                raise NearMiss(f"'{user.name}' uses one of its intermediate results")


class Draft:
    """New ops that are not in the graph yet."""

    def __init__(self) -> None:
        self.ops: list[d.GraphOp] = []

    def add(self, op: d.GraphOp) -> SSAValue:
        self.ops.append(op)
        return op.result

    def like(self, value: Array | float, other: SSAValue) -> SSAValue:
        """A constant of the other value's element type."""
        return self.add(d.ConstantOp(value, d.dtype_of(other)))

    def reshape(self, x: SSAValue, shape: Shape) -> SSAValue:
        return x if d.shape_of(x) == shape else self.add(d.ReshapeOp(x, shape))

    def arrange(self, view: View, shape: Shape | None = None) -> SSAValue:
        """The view as a tensor, by at most one transpose and one broadcast."""
        runs = joined(run for axis in view.axes for run in axis)
        if len(runs) > MAX_RANK:
            raise NearMiss(f"its layout needs more than {MAX_RANK} axes")
        x = view.value
        wanted = [run for run in runs if run.stride]
        stored: list[Run] = sorted(wanted, key=lambda run: -run.stride)
        if stored != wanted:
            # Leading ones give the transpose the rank that its neighbours are likely to have.
            ones = max(0, len(shape or view.shape) - len(stored))
            x = self.reshape(x, (1,) * ones + tuple(run.size for run in stored))
            order = [*range(ones), *(ones + stored.index(run) for run in wanted)]
            x = self.add(d.TransposeOp(x, order))
        if len(wanted) < len(runs):
            x = self.reshape(x, tuple(run.size if run.stride else 1 for run in runs))
            x = self.add(d.BroadcastOp(x, [run.size for run in runs]))
        return self.reshape(x, view.shape if shape is None else shape)


class Raising(RewritePattern, ABC):
    """Replaces an op by a draft, or remarks why it came close and did not."""

    LAST_OPS: ClassVar[tuple[type[d.GraphOp], ...]]
    """The kinds of op in which the pattern can end."""
    OUTCOME: ClassVar[str]

    @abstractmethod
    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        """What replaces the op's result, or None if this is not the pattern."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, self.LAST_OPS):
            return
        draft = Draft()
        result = None
        try:
            result = self.raised(op, draft)
        except NearMiss as reason:
            remark(op, f"is not {self.OUTCOME}: {reason}")
        if result is None:
            for unused in reversed(draft.ops):
                unused.erase()
        elif draft.ops:
            assert result is draft.ops[-1].result
            replace(rewriter, op, *draft.ops)
        else:
            forward(rewriter, op, result)
