"""Quantised ops along an axis."""

import math

import numpy as np

from ... import dialects as d
from ...dialects.tensors import Array
from .fixed_point import INT32_MAX, Destination, Multiplier, halved, rescale, times
from .functions import Q32, reciprocal
from .recipes import recipe
from .tables import interpolated
from .terms import Term

_DIFFERENCE_BITS = 5
"""Before the point, of an operand of a softmax less the largest."""
_TOTAL_BITS = 12
"""Before the point, of the sum of the exponentials."""


@recipe(d.MeanOp, d.SumOp)
def total(op: d.ReductionOp, x: Term) -> Term:
    source = d.quantization_of(op.input)
    count = math.prod(d.shape_of(op.input)[axis] for axis in op.axes.data)
    by = Multiplier.of(source.scale / d.quantization_of(op.result).scale)
    if isinstance(op, d.MeanOp):
        places = min(count.bit_length() - 1, 31 + int(by.exponent))
        by = Multiplier((by.fraction << places) // count, by.exponent - places)
    summed = x.steps.add(d.SumOp(x.wide().value, op.axes.data))
    offset = np.int64(source.zero_point * count).astype(np.int32)
    return rescale(summed - offset, by, Destination.of(op.result))


@recipe(d.SoftmaxOp)
def softmax(op: d.SoftmaxOp, x: Term) -> Term:
    """Its result spans 0 to 1, as in LiteRT, whatever the result's type says."""
    below = x.reduce(d.ReduceMaxOp).wide() - x.wide()
    if x.dtype.itemsize == 2:
        return _softmax_of_16_bits(op, below)
    below = below.cast(np.uint8)
    scale = op.beta.value * d.quantization_of(op.input).scale
    by = Multiplier.of(scale * 2 ** (31 - _DIFFERENCE_BITS))
    reach = (2**_DIFFERENCE_BITS - 1) * 2 ** (31 - _DIFFERENCE_BITS - int(by.exponent))
    gaps = below.every_value()
    powers = Q32.exponential(rescale(-gaps, by), _DIFFERENCE_BITS).replaced(
        gaps > int(min(reach, 255)), 0
    )
    inverse, places = reciprocal(below.look_up(halved(powers, _TOTAL_BITS).array).reduce(d.SumOp))
    result = d.quantization_of(op.result)
    shift = places + (_TOTAL_BITS - result.bits)
    to = Destination(result.dtype, result.lowest, result.lowest, result.highest)
    inverse = inverse.replaced(shift > 31, 0)
    return times(below.look_up(powers.array), inverse, shift.clamp(0, 31), to)


def _softmax_of_16_bits(op: d.SoftmaxOp, below: Term) -> Term:
    span = 2**16 - 1
    unit = np.float64(2 / span)
    exponentials = interpolated(np.exp, np.float64(10 / span), 2**15 - 1, unit)
    inverses = interpolated(lambda x: 1 / (1 + x), np.float64(1 / span), -(2**15), unit)

    def look_up(x: Term, table: Array) -> Term:
        return x.clamp(-(2**15), 2**15 - 1).cast(np.int16).look_up(table).wide()

    scale = d.quantization_of(op.input).scale * op.beta.value
    scaled = rescale(-below, Multiplier.of(scale / (10 / span)))
    powers = look_up(scaled + (2**15 - 1), exponentials)
    summed = powers.reduce(d.SumOp)
    zeros = summed.leading_zeros()
    normalised = (((summed << zeros - 1) >> 13) + 1) >> 1
    inverse = look_up(normalised - (2**15 + 2**16), inverses)
    rounded = (((powers * inverse) >> (30 - zeros).clamp(0, INT32_MAX)) + 1) >> 1
    return rounded.clamp(0, 2**15 - 1).cast(d.dtype_of(op.result))
