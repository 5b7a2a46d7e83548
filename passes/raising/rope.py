"""Raises the rotary embedding, written on whole heads or on their two halves."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import RewritePattern

from ... import dialects as d
from ...dialects.tensors import Shape
from ..rewriting import PatternPass
from .matching import Draft, NearMiss, Raising, either_order, require_private, scaling
from .views import View


class _Region(NamedTuple):
    """The part of `source` that is rotated."""

    source: SSAValue
    starts: Shape
    sizes: Shape

    @property
    def is_whole(self) -> bool:
        return self.sizes == d.shape_of(self.source)

    def matches(self, view: View) -> bool:
        if self.is_whole:
            return view == View.of(self.source, view.shape).traced()
        op = view.op(d.SliceOp)
        if not op or not view.is_in_order or set(op.steps.data) != {1}:
            return False
        return self == (op.input, op.starts.data, op.sizes.data)


def _joined_halves(view: View) -> tuple[View, View, bool] | None:
    """The pairs' first and second elements, if a concat joins them, and whether they alternate."""
    op = view.op(d.ConcatOp)
    *outer, depth = view.shape
    if not op or not view.is_in_order or len(op.inputs) != 2 or depth % 2:
        return None
    first, second = map(d.shape_of, op.inputs)
    if first != second or op.axis.data != len(first) - 1 or first[-1] not in (1, depth // 2):
        return None
    a, b = (View.of(half, (*outer, depth // 2)).traced() for half in op.inputs)
    return a, b, first[-1] != depth // 2


def _split_region(first: View, second: View, interleaved: bool) -> _Region | None:
    """What the views are the pairs' first and second elements of."""
    a = first.op(d.SliceOp)
    b = second.op(d.SliceOp)
    if not (a and b and first.is_in_order and second.is_in_order):
        return None
    if (a.input, a.sizes, a.steps) != (b.input, b.sizes, b.steps):
        return None
    *starts, start = a.starts.data
    *sizes, size = a.sizes.data
    *steps, step = a.steps.data
    if interleaved:
        fits = step == 2 or size == 1
        gap = 1
    else:
        fits = (step == 1 or size == 1) and size == first.shape[-1]
        gap = size
    if not fits or set(steps) - {1} or b.starts.data != (*starts, start + gap):
        return None
    return _Region(a.input, a.starts.data, (*sizes, 2 * size))


def _rope(
    draft: Draft, region: _Region, shape: Shape, cos: View, sin: View, interleaved: bool
) -> SSAValue:
    x = region.source if region.is_whole else draft.add(d.SliceOp(*region))
    shared = [axis for axis in range(len(shape) - 1) if not (cos.varies(axis) or sin.varies(axis))]
    tables = [draft.arrange(table.shrunk(shared)) for table in (cos, sin)]
    return draft.add(d.RopeOp(draft.reshape(x, shape), tables[0], tables[1], interleaved))


class RaiseRopeOnHeads(Raising):
    """`x * cos + concat(-second, first) * sin`."""

    LAST_OPS: ClassVar = (d.AddOp,)
    OUTCOME: ClassVar = "made a rope"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        result = View.of(op.result)
        if not result.shape or d.dtype_of(op.result).kind != "f":
            return None
        for straight, turned in either_order(result.operands(d.AddOp)):
            for rotated, sin in either_order(turned.operands(d.MulOp)):
                halves = _joined_halves(rotated)
                negated = halves and scaling(halves[0])
                if not halves or not negated or negated[1] != -1:
                    continue
                region = _split_region(halves[1], negated[0], halves[2])
                for x, cos in either_order(straight.operands(d.MulOp)):
                    if region and region.matches(x):
                        inner = (straight, turned, rotated, halves[0])
                        require_private((view.value for view in inner), op)
                        return _rope(draft, region, result.shape, cos, sin, halves[2])
                raise NearMiss("what it rotates is not the two halves of its other term")
        return None


class RaiseRopeOnHalves(Raising):
    """`concat(first * cos - second * sin, second * cos + first * sin)`."""

    LAST_OPS: ClassVar = (d.ConcatOp,)
    OUTCOME: ClassVar = "made a rope"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        shape = d.shape_of(op.result)
        if shape[-1] == 2 and len(shape) > 1:
            shape = (*shape[:-2], shape[-2] * 2)  # Pairs side by side, on an axis of their own.
        halves = _joined_halves(View.of(op.result, shape))
        if not halves or d.dtype_of(op.result).kind != "f":
            return None
        difference = halves[0].operands(d.SubOp)
        total = halves[1].operands(d.AddOp)
        if not difference or not total:
            return None
        found = {frozenset(term.operands(d.MulOp)) for term in total}
        for first, cos in either_order(difference[0].operands(d.MulOp)):
            for second, sin in either_order(difference[1].operands(d.MulOp)):
                if not (region := _split_region(first, second, halves[2])):
                    continue
                if found != {frozenset((second, cos)), frozenset((first, sin))}:
                    raise NearMiss("its halves do not turn by the same cosines and sines")
                require_private((view.value for view in (*halves[:2], *difference, *total)), op)
                rope = _rope(draft, region, shape, cos, sin, halves[2])
                return draft.reshape(rope, d.shape_of(op.result))
        return None


@dataclass(frozen=True)
class RaiseRopePass(PatternPass):
    """Turn the slices, products and concat of a rotary embedding into one op.

    The elements of a pair may lie half a head apart or side by side, and only a part of each head
    may turn.
    """

    name = "raise-rope"

    def patterns(self) -> list[RewritePattern]:
        return [RaiseRopeOnHeads(), RaiseRopeOnHalves()]
