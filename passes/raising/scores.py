"""Matches what lies between attention's two products. Views have the axes [rows, keys]."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from .matching import either_order, number, scaling
from .views import View

_MOST_STEPS = 10
"""Ops from the product to the softmax. A scale, a soft cap, a bias and a mask make six."""


class Mask(NamedTuple):
    """Floats that are added `weight` times, or booleans that choose between scores and `fill`."""

    view: View
    weight: float = 1.0
    fill: float | None = None
    hides_where: bool = False
    """The value of a boolean that chooses the fill."""


@dataclass(frozen=True)
class Scores:
    """The input of a softmax, as `softcap * tanh(product * scale / softcap) + masks`."""

    product: View
    scale: float = 1.0
    softcap: float = 0.0
    masks: tuple[Mask, ...] = ()
    """The last to be applied comes first."""
    inner: tuple[SSAValue, ...] = field(default=())
    """The values from the softmax's input up to the product."""


def _condition(view: View) -> View:
    """The booleans behind a round trip through floats, which converters make to repeat them."""
    for floats, zero in either_order(view.operands(d.NotEqualOp)):
        for source in floats.operands(d.CastOp) if number(zero) == 0 else []:
            if d.dtype_of(source.value) == np.bool_:
                return source
    return view


def _adds_nothing(view: View) -> bool:
    if parts := view.operands(d.SelectOp):
        return number(parts[0]) == 1 and number(parts[1]) == 0
    return number(view) == 0


def _steps_up(scores: Scores) -> list[Scores]:
    """The ways to take in the op that makes `product`, which is not yet the product."""
    view = scores.product
    if scaled := scaling(view):
        return [replace(scores, product=scaled[0], scale=scores.scale * scaled[1])]
    if scores.softcap or scores.scale <= 0:
        return []
    if capped := view.operands(d.TanhOp):
        return [replace(scores, product=capped[0], softcap=scores.scale)]
    masked = [(x, Mask(term, scores.scale)) for x, term in either_order(view.operands(d.AddOp))]
    if parts := view.operands(d.SubOp):
        masked.append((parts[0], Mask(parts[1], -scores.scale)))
    if parts := view.operands(d.SelectOp):
        for x, other, hides_where in ((parts[1], parts[2], False), (parts[2], parts[1], True)):
            if (fill := number(other)) is not None:
                masked.append((x, Mask(_condition(parts[0]), 1, fill * scores.scale, hides_where)))
    return [
        replace(scores, product=x, masks=scores.masks)
        if mask.fill is None and _adds_nothing(mask.view)
        else replace(scores, product=x, masks=(*scores.masks, mask))
        for x, mask in masked
    ]


def match_scores(view: View) -> Scores | None:
    pending = [Scores(view)]
    while pending:
        scores = pending.pop(0)
        scores = replace(scores, inner=(*scores.inner, scores.product.value))
        is_repeated = any(not run.stride for axis in scores.product.axes for run in axis)
        if is_repeated or len(scores.inner) > _MOST_STEPS:
            continue
        if scores.product.op(d.MatMulOp):
            return scores
        pending += _steps_up(scores)
    return None


def _without_nots(view: View, passed: list[SSAValue]) -> tuple[View, bool]:
    """The view above any negations, and whether their number is odd."""
    odd = False
    while negated := view.operands(d.LogicalNotOp):
        passed.append(view.value)
        view = negated[0]
        odd = not odd
    passed.append(view.value)
    return view, odd


def match_safe_softmax(view: View) -> tuple[View, list[SSAValue]] | None:
    """PyTorch's `where(all(scores == -inf), 0, softmax(scores))`: the softmax, and the rest."""
    parts = view.operands(d.SelectOp)
    if not parts or number(parts[1]) != 0 or not (softmax := parts[2].op(d.SoftmaxOp)):
        return None
    passed = [view.value]
    rows, is_negated = _without_nots(parts[0], passed)
    reduction = rows.op(d.ReduceMaxOp) if is_negated else rows.op(d.ReduceMinOp)
    shape = d.shape_of(softmax.input)
    if not reduction or d.shape_of(reduction.input) != shape:
        return None
    own_rows = parts[2].operand(reduction.result)
    if reduction.axes.data != (len(shape) - 1,) or rows != own_rows:
        return None
    test, is_odd = _without_nots(View.of(reduction.input).traced(), passed)
    for x, bound in either_order(
        test.operands(d.EqualOp if is_odd == is_negated else d.NotEqualOp)
    ):
        if x == View.of(softmax.input).traced() and number(bound) == -math.inf:
            return parts[2], passed
    return None
