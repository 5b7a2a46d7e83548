"""Raises attention, from its second product upward."""

import math
from dataclasses import dataclass
from itertools import permutations
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import RewritePattern

from ... import dialects as d
from ...dialects.transformer import HEAD_AXES
from ..rewriting import PatternPass
from .heads import Digit, Rows, runs_in, sort_rows
from .masks import JointMask, join_masks, without_repeats
from .matching import Draft, NearMiss, Raising, require_private, scaling
from .scores import Scores, match_safe_softmax, match_scores
from .views import Run, View, broadcast_runs, joined, strides_of

_USUAL_AXES = (HEAD_AXES, "bhtd", "bhdt")
_ALL_AXES = (*_USUAL_AXES, *("b" + "".join(rest) for rest in permutations("thd")))
_MOST_DEPTH = 1280
"""Of a key and a value together. Kernels hold two of each, in as little as 16 KB."""


def _factor(view: View, op: d.MatMulOp, side: int) -> View:
    """What a product's elements read from one operand, with the summed axis added last."""
    operand = op.operands[side]
    result = d.shape_of(op.result)
    shape = d.shape_of(operand)
    *batch, rows, columns = broadcast_runs(shape, (*result[:-2], *shape[-2:]))
    places = [Run(result[-2], 0), columns] if side else [rows, Run(result[-1], 0)]
    if not (moved := view.moved(operand, [*batch, *places])):
        raise NearMiss("a reshape mixes the axes of a product")
    return View(operand, (*moved.axes, joined([rows if side else columns])))


def _without(view: View, axis: int) -> View:
    return View(view.value, view.axes[:axis] + view.axes[axis + 1 :]).traced()


def _unscaled(view: View) -> tuple[View, float]:
    total = 1.0
    while scaled := scaling(view):
        view, factor = scaled
        total *= factor
    return view, total


def _query_and_key(product: View) -> tuple[View, View]:
    """As [rows, depth] and [rows, keys, depth]."""
    op = product.op(d.MatMulOp)
    assert op is not None
    if op.is_dynamic_range:
        raise NearMiss("LiteRT rounds its queries to 8 bits")
    query = _factor(product, op, 0)
    key = _factor(product, op, 1)
    if query.varies(1):
        query, key = key, query
    if query.varies(1):
        raise NearMiss("its softmax does not run along the keys")
    return _without(query, 1), key.traced()


def _where_it_lies(draft: Draft, view: View, rows: Rows) -> tuple[SSAValue, str]:
    """A key or value, from [rows, keys, depth], in an order of axes that needs no copy."""
    batch = runs_in(view, rows.batch)
    heads = runs_in(view, rows.key_heads)
    axes = {"b": batch, "t": view.axes[1], "h": heads, "d": view.axes[2]}
    views = {order: View(view.value, tuple(axes[name] for name in order)) for order in _ALL_AXES}
    free = [order for order, ordered in views.items() if ordered.is_in_order]
    exact = [order for order in free if views[order].shape == d.shape_of(view.value)]
    order = (*exact, *free, HEAD_AXES)[0]
    return draft.arrange(views[order]), order


def _mask(draft: Draft, scores: Scores, rows: Rows, like: SSAValue) -> JointMask:
    def arranged(view: View) -> SSAValue:
        axes = [runs_in(view, digits) for digits in (rows.batch, rows.heads, rows.time)]
        mask = draft.arrange(View(view.value, (*axes, view.axes[1])).shrunk(range(4)))
        return without_repeats(draft, mask)

    return join_masks(draft, [(mask, arranged(mask.view)) for mask in scores.masks[::-1]], like)


def _zero_hidden_rows(draft: Draft, result: SSAValue, mask: SSAValue) -> SSAValue:
    visible = draft.add(d.ReduceMaxOp(mask, [3]))
    if d.dtype_of(mask).kind == "f":
        visible = draft.add(d.NotEqualOp(visible, draft.like(-math.inf, mask)))
    visible = draft.add(d.TransposeOp(visible, (0, 2, 1, 3)))
    return draft.add(d.SelectOp(visible, result, draft.like(0, result)))


def _as_product(result: SSAValue, rows: Rows, matrix_rows: int, side: int) -> View:
    """Attention's result in the order of the product whose operand `side` is the weights."""
    depth = d.shape_of(result)[3]
    stored = rows.batch + rows.time + rows.heads
    strides = strides_of([*(digit.size for digit in stored), depth])
    runs: dict[Digit, Run] = {x: Run(x.size, s) for x, s in zip(stored, strides, strict=False)}
    outer = joined(runs[digit] for digit in rows.every if digit.unit >= matrix_rows)
    inner = joined(runs[digit] for digit in rows.every if digit.unit < matrix_rows)
    matrix = (inner, joined([Run(depth, 1)]))
    return View(result, (outer, *(matrix[::-1] if side else matrix)))


class RaiseAttention(Raising):
    LAST_OPS: ClassVar = (d.MatMulOp,)
    OUTCOME: ClassVar = "made attention"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        assert isinstance(op, d.MatMulOp)
        if op.is_dynamic_range:
            return None
        return self._with_weights_at(0, op, draft) or self._with_weights_at(1, op, draft)

    def _with_weights_at(self, side: int, op: d.MatMulOp, draft: Draft) -> SSAValue | None:
        shape = d.shape_of(op.result)
        *outer, inner, depth = View.of(op.result).axes
        if side:
            inner, depth = depth, inner
        result = View(op.result, (joined(run for axis in (*outer, inner) for run in axis), depth))
        weights = _without(_factor(result, op, side), 1)
        safe = match_safe_softmax(weights)
        weights, wrapper = safe or (weights, [])
        if not (softmax := weights.op(d.SoftmaxOp)):
            if any(source.op(d.SoftmaxOp) for source in weights.operands(d.ElementwiseOp)):
                raise NearMiss("another op changes the weights after the softmax")
            return None
        if weights.axes[1] != joined([Run(d.shape_of(softmax.result)[-1], 1)]):
            raise NearMiss("its softmax does not run along the keys")
        if not (scores := match_scores(View(softmax.input, weights.axes).traced())):
            raise NearMiss("its scores are not a product that is only scaled, capped and masked")
        require_private([*wrapper, softmax.result, *scores.inner], op)

        (query, query_scale), (key, key_scale) = map(_unscaled, _query_and_key(scores.product))
        values = _factor(result, op, 1 - side)
        value = View(values.value, (values.axes[0], values.axes[2], values.axes[1])).traced()
        if (both := query.shape[1] + value.shape[2]) > _MOST_DEPTH:
            raise NearMiss(f"a key and a value have {both} elements, more than {_MOST_DEPTH}")
        matrix_rows = shape[-1] if side else shape[-2]
        rows = sort_rows(query, key, value, [mask.view for mask in scores.masks], matrix_rows)

        axes = [runs_in(query, digits) for digits in (rows.batch, rows.time, rows.heads)]
        queries = draft.arrange(View(query.value, (*axes, query.axes[1])))
        keys, key_axes = _where_it_lies(draft, key, rows)
        mixed, value_axes = _where_it_lies(draft, value, rows)
        mask, fill, selects = _mask(draft, scores, rows, queries)
        attention = d.AttentionOp(
            queries,
            keys,
            mixed,
            mask,
            scale=scores.scale * query_scale * key_scale,
            softcap=scores.softcap,
            key_axes=key_axes,
            value_axes=value_axes,
            fill=fill,
            selects=selects,
        )
        found = draft.add(attention)
        if safe and mask is not None and fill == -math.inf:
            found = _zero_hidden_rows(draft, found, mask)
        return draft.arrange(_as_product(found, rows, matrix_rows, side), shape)


@dataclass(frozen=True)
class RaiseAttentionPass(PatternPass):
    """Turn two products with a softmax between them into attention.

    Scales, a soft cap and masks become part of it, in any layout. Keys and values are read where
    they lie, before any repetition for grouped heads. A select stays a select, with its fill,
    if that is -10,000 or less; beside another kind of mask, -1e30 or less.
    """

    name = "raise-attention"

    def patterns(self) -> list[RewritePattern]:
        return [RaiseAttention()]
