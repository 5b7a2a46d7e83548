"""Raises RMS norms and layer norms.

The ops after the square root are multiplied out, so it does not matter in which order a converter
applies the mean, the deviation, the scale and the bias.
"""

import math
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import RewritePattern

from ... import dialects as d
from ...dialects.tensors import Array
from ..fold_constants import FoldConstants
from ..rewriting import PatternPass, cheap_constant, producer, with_operands
from .matching import Draft, Raising, either_order, number, require_private, scaling
from .views import Run, View, joined, strides_of

_DEEPEST_ROOT = 3
"""Ops from a norm's last to its root, on the shortest path: Keras adds, multiplies and scales."""
_DEEPEST_TERM = 6
"""Ops on the longest path, which also negates the mean and adds the bias."""

_Terms: TypeAlias = dict[tuple[str, ...], Array]
"""A polynomial in `x`, its `mean` and the `inverse` of its deviation, with factors by channel."""


def _per_channel(view: View) -> Array | None:
    """A constant that is the same for all rows."""
    array = cheap_constant(view.value)
    if (
        array is None
        or view.varies(0)
        or (view.varies(1) and view.axes[1] != (Run(array.size, 1),))
    ):
        return None
    return np.broadcast_to(array.reshape(-1).astype(np.float64), view.shape[1])


@dataclass
class _Norm:
    """A match in progress. Its views have the axes [rows, channels]."""

    inner: list[SSAValue] = field(default_factory=list[SSAValue])
    """The values between the input and the result."""
    epsilon: float = 0.0
    is_centred: bool = False

    def averaged(self, view: View) -> View | None:
        """What the view is the mean of, over the channels."""
        channels = view.shape[1]
        passed = [view.value]
        kind = d.MeanOp
        if (scaled := scaling(view)) and math.isclose(scaled[1] * channels, 1, rel_tol=1e-6):
            view = scaled[0]
            kind = d.SumOp
        if not (op := view.op(kind)) or view.varies(1):
            return None
        shape = d.shape_of(op.input)
        kept = d.shape_of(op.result)
        reduced = joined(Run(shape[axis], strides_of(shape)[axis]) for axis in op.axes.data)
        rows = view.moved(op.input, list(map(Run, kept, strides_of(shape))))
        if rows is None or math.prod(shape) != math.prod(kept) * channels:
            return None
        self.inner += [*passed, view.value]
        return View(op.input, (rows.axes[0], reduced)).traced()

    def squared(self, view: View) -> View | None:
        """What the view is the square of."""
        product = view.operands(d.MulOp)
        power = view.operands(d.PowOp)
        found = view.operands(d.SquareOp)
        found += product[:1] if product and product[0] == product[1] else []
        found += power[:1] if power and number(power[1]) == 2 else []
        self.inner += [view.value] if found else []
        return found[0] if found else None

    def spread(self, view: View) -> View | None:
        """What the view is the variance of, or the mean square."""
        for variance, floor in either_order(view.operands(d.MaximumOp)):
            if number(floor) == 0:
                self.inner.append(view.value)
                return self.spread(variance)
        if parts := view.operands(d.SubOp):
            squares = self.averaged(parts[0])
            mean = self.squared(parts[1])
            x = squares and self.squared(squares)
            self.inner.append(view.value)
            self.is_centred = True
            return x if mean and x == self.averaged(mean) else None
        if not (squares := self.averaged(view)):
            return None
        base = self.squared(squares)
        if base:
            pairs = either_order(base.operands(d.SubOp))[:1]
        else:
            pairs = either_order(squares.operands(d.SquaredDiffOp))
        for x, mean in pairs:
            if _Norm().averaged(mean) == x == self.averaged(mean):
                self.inner.append((base or squares).value)
                self.is_centred = True
                return x
        return base

    def rooted(self, root: View) -> View | None:
        """The input, given a root of its variance plus epsilon."""
        (total, *_) = root.operands(d.ElementwiseOp)
        self.inner.append(root.value)
        for variance, term in either_order(total.operands(d.AddOp)):
            if (epsilon := number(term)) is not None and epsilon >= 0:
                self.inner.append(total.value)
                self.epsilon = epsilon
                return self.spread(variance)
        return self.spread(total)

    def terms(self, view: View, x: View, root: View, depth: int) -> _Terms | None:
        one = np.ones(view.shape[1])
        if view == x:
            return {("x",): one}
        if view == root:
            return {("inverse",): one} if _exponent(root) == -0.5 else None
        if (constant := _per_channel(view)) is not None:
            return {(): constant}
        if _Norm().averaged(view) == x == self.averaged(view):
            return {("mean",): one}
        op = view.value.owner
        operands = view.operands(d.ElementwiseOp)
        if not depth or not operands:
            return None
        self.inner.append(view.value)
        divides = isinstance(op, d.DivOp) and operands[1] == root and _exponent(root) == 0.5
        if not divides and not isinstance(op, d.AddOp | d.SubOp | d.MulOp | d.NegOp):
            return None
        left = {} if isinstance(op, d.NegOp) else self.terms(operands[0], x, root, depth - 1)
        right = {("inverse",): one} if divides else self.terms(operands[-1], x, root, depth - 1)
        if left is None or right is None:
            return None
        if isinstance(op, d.MulOp | d.DivOp):
            parts = [(a + b, m * n) for a, m in left.items() for b, n in right.items()]
        else:
            sign = 1 if isinstance(op, d.AddOp) else -1
            parts = [*left.items(), *((names, sign * factor) for names, factor in right.items())]
        total: _Terms = {}
        for names, factor in parts:
            key = tuple(sorted(names))
            total[key] = total.get(key, 0) + factor
        return total


def _exponent(view: View) -> float | None:
    if power := view.operands(d.PowOp):
        return number(power[1])
    return -0.5 if view.operands(d.RsqrtOp) else 0.5 if view.operands(d.SqrtOp) else None


def _roots(view: View, depth: int) -> list[View]:
    if _exponent(view) in (0.5, -0.5):
        return [view]
    operands = view.operands(d.BinaryOp) if depth else []
    return [root for operand in operands for root in _roots(operand, depth - 1)]


def _in_rows(value: SSAValue) -> View:
    *rows, channels = d.shape_of(value) or (1,)
    return View.of(value, (math.prod(rows), channels))


class RaiseNorm(Raising):
    LAST_OPS: ClassVar = (d.MulOp, d.DivOp, d.AddOp, d.SubOp)
    OUTCOME: ClassVar = "made a norm"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        result = _in_rows(op.result)
        for root in _roots(result, _DEEPEST_ROOT) if result.shape[1] > 1 else []:
            norm = _Norm()
            x = norm.rooted(root)
            terms = norm.terms(result, x, root, _DEEPEST_TERM) if x else None
            if not x or not terms or (scale := terms.pop(("inverse", "x"), None)) is None:
                continue
            bias = np.zeros_like(scale)
            if norm.is_centred:
                bias = terms.pop((), bias)
                if not np.array_equal(terms.pop(("inverse", "mean"), np.nan), -scale):
                    continue
            if terms:
                continue
            require_private(set(norm.inner) - {op.result}, op)
            operands = draft.arrange(x, d.shape_of(op.result)), draft.like(scale, op.result)
            if norm.is_centred:
                return draft.add(
                    d.LayerNormOp(*operands, draft.like(bias, op.result), norm.epsilon)
                )
            return draft.add(d.RmsNormOp(*operands, norm.epsilon))
        return None


class AbsorbScaleAndBias(Raising):
    """A norm takes in a factor by channel that follows it, and a layer norm also a term."""

    LAST_OPS: ClassVar = (d.MulOp, d.AddOp)
    OUTCOME: ClassVar = "made part of a norm"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        for normed, other in (op.operands, op.operands[::-1]):
            norm = producer(normed, d.NormOp)
            if not norm or not normed.has_one_use() or normed.type != op.result.type:
                continue
            view = _in_rows(op.result).operand(other)
            # With one row, a residual or a gate would pass for a parameter too.
            is_parameter = len(d.shape_of(other)) <= 1 or cheap_constant(other) is not None
            if view is None or view.varies(0) or not is_parameter:
                continue
            x, *parameters = norm.operands
            if isinstance(op, d.MulOp):
                entries = draft.arrange(view.shrunk([0]), view.shape[1:])
                parameters = [self._combined(draft, d.MulOp, p, entries) for p in parameters]
            elif isinstance(norm, d.LayerNormOp):
                entries = draft.arrange(view.shrunk([0]), view.shape[1:])
                parameters[1] = self._combined(draft, d.AddOp, norm.bias, entries)
            else:
                continue
            return draft.add(with_operands(norm, [x, *parameters]))
        return None

    @staticmethod
    def _combined(draft: Draft, kind: type[d.BinaryOp], old: SSAValue, new: SSAValue) -> SSAValue:
        is_neutral = number(View.of(old)) == (1 if kind is d.MulOp else 0)
        return new if is_neutral else draft.add(kind(old, new))


@dataclass(frozen=True)
class RaiseNormsPass(PatternPass):
    """Turn the ops of an RMS norm or a layer norm over the last axis into one op.

    The square, the variance and the root may be spelled in any usual way. A scale or bias by
    channel that follows becomes part of the norm, unless something else reads the value before it.
    """

    name = "raise-norms"

    def patterns(self) -> list[RewritePattern]:
        return [RaiseNorm(), AbsorbScaleAndBias(), FoldConstants()]
