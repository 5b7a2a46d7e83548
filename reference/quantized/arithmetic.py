"""Quantised ops of several operands, and conversions."""

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Word
from ..fixed_point import round_away
from .fixed_point import INT32_MAX, Destination, Multiplier, centred, rescale, times
from .functions import reciprocal
from .recipes import on_stored_integers, recipe
from .terms import Term

_SUM_HEADROOM = {8: 20, 16: 15}
"""By the operands' bits: the places that they move up by, before they get a common scale."""
_SQUARE_HEADROOM = 7
_COMPARISON_HEADROOM = 8


def _scales(op: d.GraphOp) -> list[float]:
    """Of the operands, and then of the result."""
    return [d.quantization_of(value).scale for value in (*op.operands, op.result)]


def _on_common_scale(op: d.BinaryOp, a: Term, b: Term, headroom: int) -> tuple[Term, Term, float]:
    """Both operands, and the real value of one of their steps."""
    left, right, _ = _scales(op)
    common = 2 * max(left, right)
    return (
        rescale(centred(a, op.lhs), Multiplier.of(left / common), headroom=headroom),
        rescale(centred(b, op.rhs), Multiplier.of(right / common), headroom=headroom),
        common / 2**headroom,
    )


@recipe(d.AddOp, d.SubOp)
def add(op: d.BinaryOp, a: Term, b: Term) -> Term:
    a, b, step = _on_common_scale(op, a, b, _SUM_HEADROOM[8 if a.dtype.itemsize == 1 else 16])
    total = a + b if isinstance(op, d.AddOp) else a - b
    return rescale(total, Multiplier.of(step / _scales(op)[-1]), Destination.of(op.result))


@recipe(d.SquaredDiffOp)
def squared_difference(op: d.BinaryOp, a: Term, b: Term) -> Term:
    a, b, step = _on_common_scale(op, a, b, _SQUARE_HEADROOM)
    difference = a - b
    by = Multiplier.of(step * step / _scales(op)[-1])
    return rescale(difference * difference, by, Destination.of(op.result))


@recipe(d.MulOp)
def multiply(op: d.BinaryOp, a: Term, b: Term) -> Term:
    left, right, result = _scales(op)
    product = centred(a, op.lhs) * centred(b, op.rhs)
    return rescale(product, Multiplier.of(left * right / result), Destination.of(op.result))


@recipe(d.DivOp)
def divide(op: d.BinaryOp, a: Term, b: Term) -> Term:
    """A divisor of zero, at which LiteRT stops, gives the end of the range."""
    left, right, result = _scales(op)
    by = Multiplier.of(left / (right * result))
    to = Destination.of(op.result)
    a = centred(a, op.lhs)
    b = centred(b, op.rhs)
    a = a.replaced(b < 0, -a)
    b = b.replaced(b < 0, -b)
    inverse, places = reciprocal(b.clamp(1, INT32_MAX))
    headroom = a.replaced(a < 0, -1 - a).leading_zeros() - 1
    quotient = times(a << headroom, inverse)
    shift = places + headroom - by.exponent
    scaled = times(quotient, by.fraction, shift.clamp(0, 31)).replaced(shift > 31, 0)
    span = 2**17
    saturated = a.clamp(-1, 1) * span
    return to.store(scaled.clamp(-span, span).replaced(b < 1, saturated))


@recipe(d.EqualOp, d.NotEqualOp, d.LessOp, d.LessEqualOp, d.GreaterOp, d.GreaterEqualOp)
def compare(op: d.ComparisonOp, *operands: Term) -> list[Term]:
    if operands[0].dtype.itemsize == 2:
        return on_stored_integers(op, *operands)
    reals = (
        rescale(
            centred(x, value),
            Multiplier.of(d.quantization_of(value).scale),
            headroom=_COMPARISON_HEADROOM,
        )
        for x, value in zip(operands, op.operands, strict=True)
    )
    return on_stored_integers(op, *reals)


@recipe(d.PreluOp)
def prelu(op: d.PreluOp, x: Term, slope: Term) -> Term:
    source = d.quantization_of(op.lhs).scale
    result = d.quantization_of(op.result).scale
    x = centred(x, op.lhs)
    if d.quantized_type_of(op.rhs):
        factor = source * d.quantization_of(op.rhs).scale / result
        sloped = rescale(x * centred(slope, op.rhs), Multiplier.of(factor))
    else:
        factor = source * float(slope.array) / result
        sloped = rescale(x, Multiplier.of(abs(factor))) * (-1 if factor < 0 else 1)
    straight = rescale(x, Multiplier.of(source / result))
    return Destination.of(op.result).store(straight.replaced(x < 0, sloped))


@recipe(d.RequantizeOp)
def requantize(op: d.RequantizeOp, x: Term) -> Term:
    if not d.quantized_type_of(op.result):
        source = d.quantization_of(op.input)
        return x.steps.add(d.DequantizeOp(x.value, source.scale, source.zero_point))
    result = d.quantization_of(op.result)
    if not d.quantized_type_of(op.input):
        quantize = d.QuantizeOp(x.value, result.dtype, result.scale, result.zero_point)
        quantize.ties = Word("away")
        return x.steps.add(quantize)
    by = Multiplier.of(d.quantization_of(op.input).scale / result.scale)
    return rescale(centred(x, op.input), by, Destination.of(op.result))


@recipe(d.ConcatOp)
def concat(op: d.ConcatOp, *parts: Term) -> list[Term]:
    """LiteRT converts a part of another scale in floats."""
    result = d.quantization_of(op.result)
    converted: list[Term] = []
    for part, source in zip(parts, map(d.quantization_of, op.inputs), strict=True):
        if source == result:
            converted.append(part)
            continue
        factor = source.float_scale * (np.float32(1) / result.float_scale)
        stored = part.every_value().array.astype(np.float32)
        steps = round_away(stored * factor + np.float32(-source.zero_point) * factor)
        table = np.clip(steps + result.zero_point, result.lowest, result.highest)
        converted.append(part.look_up(table.astype(result.dtype)))
    return on_stored_integers(op, *converted)
