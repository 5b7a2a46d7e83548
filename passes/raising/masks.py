"""Makes the one mask that attention takes of all that a model adds to its scores or selects."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.transformer import HIDDEN
from ..rewriting import cheap_constant, producer, with_operands
from .matching import Draft, NearMiss
from .scores import Mask

_HIGHEST_FILL = -1e4
"""Kernels are quick only while the scores that show are far above the fill."""
_MOST_STEPS = 6
"""Ops from a mask of booleans to one of floats, as in `(1 - cast(shown)) * lowest`."""

Arranged = tuple[Mask, SSAValue]
"""With its view as a tensor of [batch, heads, time, keys]."""


class JointMask(NamedTuple):
    """The operand and the properties of a `tflgpu.attention`."""

    mask: SSAValue | None = None
    fill: float = -math.inf
    selects: bool = False


def without_repeats(draft: Draft, mask: SSAValue, steps: int = _MOST_STEPS) -> SSAValue:
    """An encoder's mask is often one row, which a broadcast or an `and` with true repeats."""
    op = producer(mask, d.GraphOp)
    if not steps or not isinstance(op, d.ElementwiseOp | d.BroadcastOp) or d.is_quantized(op):
        return mask

    def is_uniform(value: SSAValue) -> bool:
        if (array := cheap_constant(value)) is None:
            return False
        return bool(array.all()) if isinstance(op, d.LogicalAndOp) else array.size == 1

    varying = [value for value in op.operands if not is_uniform(value)]
    if len(varying) != 1 or len(d.shape_of(varying[0])) != len(d.shape_of(mask)):
        return mask
    row = without_repeats(draft, varying[0], steps - 1)
    if d.shape_of(row) == d.shape_of(mask):
        return mask
    if isinstance(op, d.BroadcastOp | d.LogicalAndOp):
        return row
    operands = [row if value is varying[0] else value for value in op.operands]
    return draft.add(with_operands(op, operands, d.shape_of(row)))


def _shown(draft: Draft, mask: Mask, value: SSAValue) -> SSAValue:
    return draft.add(d.LogicalNotOp(value)) if mask.hides_where else value


def _of_booleans(draft: Draft, masks: Sequence[Arranged], fill: float) -> JointMask:
    if fill > _HIGHEST_FILL:
        raise NearMiss(f"its mask's fill, {fill:g}, is too high to hide a key")
    shown = [_shown(draft, *each) for each in masks]
    return JointMask(reduce(lambda a, b: draft.add(d.LogicalAndOp(a, b)), shown), fill)


def _of_floats(draft: Draft, masks: Sequence[Arranged], like: SSAValue) -> JointMask:
    """What the masks would make of scores of zero. A fill must show that it was selected."""
    total = None
    for mask, value in masks:
        if mask.fill is None:
            if mask.weight != 1:
                value = draft.add(d.MulOp(value, draft.like(mask.weight, like)))
            total = value if total is None else draft.add(d.AddOp(total, value))
        elif mask.fill <= HIDDEN:
            shown = _shown(draft, mask, value)
            kept = draft.like(0, like) if total is None else total
            total = draft.add(d.SelectOp(shown, kept, draft.like(mask.fill, like)))
        else:
            raise NearMiss(f"beside another mask, a fill must be {HIDDEN:g} or less")
    return JointMask(total, selects=any(mask.fill is not None for mask, _ in masks))


def join_masks(draft: Draft, masks: Sequence[Arranged], like: SSAValue) -> JointMask:
    """`masks` are in the order that they are applied, to scores of the type of `like`."""
    fills = {mask.fill for mask, _ in masks}
    if len(fills) == 1 and (fill := fills.pop()) is not None:
        return _of_booleans(draft, masks, fill)
    return _of_floats(draft, masks, like)
