"""Quantised functions of one operand. All but the cheapest become tables."""

import math

import numpy as np

from ... import dialects as d
from ...dialects.quantized_type import Quantization
from ...dialects.tensors import Array
from .fixed_point import Destination, Multiplier, centred, rescale, times
from .functions import inverse_root
from .recipes import recipe
from .tables import Function, real_values, saturated, sigmoid_knots, table_of
from .terms import Term

_ONE = np.float32(1)
_HALF = np.float32(0.5)
_ROOT_PLACES = 20
"""After the point, of an inverse root on its way to the result's scale."""


def _as_in_c(function: Function) -> Function:
    """NumPy's functions of floats are less exact than the C library's."""
    return lambda x: function(x.astype(np.float64)).astype(np.float32)


_exp = _as_in_c(np.exp)
_tanh = _as_in_c(np.tanh)
_erfc = _as_in_c(np.vectorize(math.erfc))


def _gelu_tanh(x: Array) -> Array:
    inner = np.float32(math.sqrt(2 / math.pi)) * (x + np.float32(0.044715) * x * x * x)
    return _HALF * x * (_ONE + _tanh(inner))


_FUNCTIONS: dict[type[d.GraphOp], Function] = {
    d.EluOp: lambda x: np.where(x < 0, _as_in_c(np.expm1)(x), x),
    d.ExpOp: _exp,
    d.GeluOp: lambda x: _HALF * x * _erfc(x * np.float32(-math.sqrt(0.5))),
    d.GeluTanhOp: _gelu_tanh,
    d.SigmoidOp: lambda x: _ONE / (_ONE + _exp(-x)),
    d.TanhOp: _tanh,
}


def _sides(op: d.GraphOp) -> tuple[Quantization, Quantization]:
    return d.quantization_of(op.operands[0]), d.quantization_of(op.result)


@recipe(d.EluOp, d.ExpOp, d.GeluOp, d.GeluTanhOp)
def tabulated(op: d.UnaryOp, x: Term) -> Term:
    return x.look_up(table_of(_FUNCTIONS[type(op)], *_sides(op)))


@recipe(d.LogOp)
def logarithm(op: d.LogOp, x: Term) -> Term:
    source, result = _sides(op)
    lowest = np.float32(result.lowest - result.zero_point) * result.scale
    return x.look_up(
        table_of(lambda x: np.where(x > 0, _as_in_c(np.log)(x), lowest), source, result)
    )


def _in_knots(stored: Array, scale: float, powers_of_two: tuple[int, ...]) -> Array:
    """An operand of 16 bits in units of 1 / 12,288, by a factor of 15 bits."""
    power = math.log2(scale)
    if abs(power - round(power)) < 1e-3 and round(power) in powers_of_two:
        return stored * (3 << round(power) + 12)
    factor = scale * 12288
    places = 0
    while factor <= 32767 / 2 and places <= 30:
        factor *= 2
        places += 1
    return (stored * int(min(factor, 2**31)) + (1 << places >> 1)) >> places


def sigmoid_table(x: Term, scale: float, is_tanh: bool) -> Array:
    """Of 16 bits, as a Q0. The tanh is the same curve, at twice the pace and twice the height."""
    stored = x.every_value().array.astype(np.int64)
    scaled = _in_knots(stored, scale, (-12, -11) if is_tanh else (-12,))
    places = 8 if is_tanh else 9
    knots = sigmoid_knots()
    segment, rest = np.divmod(np.abs(scaled), 2**places)
    inside = np.minimum(segment, len(knots) - 2)
    height = (knots[inside] << places) + rest * (knots[inside + 1] - knots[inside])
    if is_tanh:
        height = np.where(segment > inside, 0xFFFF << 8, height) - 2**23
        return (np.where(scaled < 0, 127 - height, 128 + height) >> 8).astype(np.int16)
    height = np.where(segment > inside, 0x7FFF << 10, height)
    return (np.where(scaled < 0, 2**25 - height + 511, height + 512) >> 10).astype(np.int16)


def is_unit_range(result: Quantization) -> bool:
    """Whether it spans -1 to 1 in 16 bits, which some of LiteRT's kernels take for granted."""
    is_near = abs(result.scale * 2**15 - 1) < 1e-3
    return result.bits == 16 and not result.zero_point and is_near


@recipe(d.SigmoidOp, d.TanhOp)
def sigmoid(op: d.UnaryOp, x: Term) -> Term:
    source, result = _sides(op)
    if source.bits == 16 and not source.zero_point and is_unit_range(result):
        return x.look_up(sigmoid_table(x, source.scale, isinstance(op, d.TanhOp)))
    return tabulated(op, x)


@recipe(d.ReluOp, d.ClampOp)
def clamp(op: d.ReluOp | d.ClampOp, x: Term) -> Term:
    source, result = _sides(op)
    bounds = (op.min.value, op.max.value) if isinstance(op, d.ClampOp) else (0, math.inf)
    lowest, highest = map(result.nearest, bounds)
    if source == result:
        return x.clamp(lowest, highest)
    to = Destination(result.dtype, result.zero_point, lowest, highest)
    return rescale(centred(x, op.input), Multiplier.of(source.scale / result.scale), to)


@recipe(d.AbsOp)
def absolute(op: d.AbsOp, x: Term) -> Term:
    source, result = _sides(op)
    size = x.steps.add(d.AbsOp(centred(x, op.input).value))
    return rescale(size, Multiplier.of(source.scale / result.scale), Destination.of(op.result))


@recipe(d.SqrtOp)
def root(op: d.SqrtOp, x: Term) -> Term:
    """LiteRT rounds this one down."""
    source, result = _sides(op)
    return x.look_up(saturated(np.trunc(np.sqrt(real_values(source)) / result.scale), result))


@recipe(d.RsqrtOp)
def inverse_square_root(op: d.RsqrtOp, x: Term) -> Term:
    source, result = _sides(op)
    if source.bits == 16:
        highest = np.float32(result.highest) * result.scale
        table = table_of(lambda x: np.where(x > 0, _ONE / np.sqrt(x), highest), source, result)
        return x.look_up(table)
    steps = x.every_value() - source.zero_point
    fraction, places = inverse_root(steps)
    inverse = times(steps.like(1) << _ROOT_PLACES - places, fraction)
    by = Multiplier.of(1 / float(np.sqrt(source.float_scale) * result.float_scale))
    by = by._replace(exponent=np.maximum(by.exponent - _ROOT_PLACES, -31))
    table = rescale(inverse, by, Destination.of(op.result))
    return x.look_up(table.replaced(steps < 1, result.highest).array)


def _short_multiplier(real: np.float32) -> tuple[int, int]:
    """A fraction of 15 bits, and an exponent."""
    fraction, exponent = map(int, Multiplier.of(real))
    return min((fraction + 2**15) >> 16, 2**15 - 1), exponent


def _shifted(x: Array, exponent: int) -> Array:
    """Up, it saturates in 16 bits. Down, ties round away from zero."""
    if exponent >= 0:
        return np.clip(x << exponent, -(2**15), 2**15 - 1)
    return (x + (1 << -exponent - 1) - (x < 0)) >> -exponent


@recipe(d.HardSwishOp)
def hard_swish(op: d.HardSwishOp, x: Term) -> Term:
    """LiteRT computes it in 16 bits, and so only for operands of 8."""
    source, result = _sides(op)
    if source.bits == 16:
        real = real_values(source)
        swished = real * np.clip(real / 6 + _HALF, 0, 1)
        return x.look_up(saturated(np.rint(swished / result.scale), result))
    fine = (x.every_value().array.astype(np.int64) - source.zero_point) << 7
    fine_scale = source.float_scale / np.float32(128)
    fraction, exponent = _short_multiplier(fine_scale / np.float32(3 / 32768))
    # The last doubling follows the product, so that only it can saturate for good.
    gate = (_shifted(fine, max(exponent - 1, 0)) * fraction + 2**14) >> 15
    gate = (_shifted(gate, min(exponent, 1)) + 2**15) >> 1
    fraction, exponent = _short_multiplier(fine_scale / result.scale)
    product = gate * ((fine * fraction + 2**14) >> 15)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    return x.look_up(saturated(_shifted(truncated, exponent), result))
