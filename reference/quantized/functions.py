"""LiteRT's reciprocal, root, exponential and sigmoids, in fixed point of 32 or 16 bits."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...dialects.tensors import Array
from .fixed_point import INT32_MAX, halved, times
from .terms import Operand, Steps, Term


@dataclass(frozen=True)
class FixedPoint:
    """Numbers of so many bits, held in i32. A `Qn` has `n` of them before its point."""

    bits: int

    @property
    def highest(self) -> int:
        """It also stands for 1 in Q0."""
        return 2 ** (self.bits - 1) - 1

    def constant(self, value: float, integer_bits: int = 0) -> int:
        return round(value * 2 ** (self.bits - 1 - integer_bits))

    def times(self, x: Term, positive: Operand) -> Term:
        """The product of a Qm and a Qn is a Q(m + n)."""
        return times(x, positive) if self.bits == 32 else (x * positive + 2**14) >> 15

    def doubled(self, x: Term, places: int) -> Term:
        """It saturates."""
        most = self.highest >> places
        return (x << places).replaced(x > most, self.highest).replaced(x < -most, ~self.highest)

    def inverse(self, x: Term) -> Term:
        """From a Q0 of a half to 1, to a Q2: by three steps of Newton's."""
        slope = x.like(self.constant(-32 / 17, 2))
        estimate = self.times(slope, x) + self.constant(48 / 17, 2)
        for _ in range(3):
            error = self.constant(1, 2) - self.times(x, estimate)
            estimate = estimate + (self.times(error, estimate) << 2)
        return estimate

    def exponential(self, x: Term, integer_bits: int) -> Term:
        """Of a number that is not above zero, as a Q0."""
        quarter = self.constant(0.25, integer_bits)
        fraction = (x & quarter - 1) - quarter
        # Four terms of Taylor's series about -1/8 cover the last quarter.
        t = (fraction << integer_bits) + self.constant(1 / 8)
        size = t.replaced(t < 0, -t)
        square = self.times(size, size)
        higher = halved(self.times(square, square), 2) + self.times(t, square)
        series = t + halved(self.times(higher, self.constant(1 / 3)) + square, 1)
        centre = self.constant(math.exp(-1 / 8))
        result = (self.times(series, centre) + centre).clamp(0, self.highest)
        # Each bit of the whole quarters is one more factor.
        quarters = fraction - x
        for power in range(-2, min(integer_bits, 5)):
            is_set = (quarters & self.constant(2.0**power, integer_bits)) > 0
            factor = self.constant(math.exp(-(2.0**power)))
            result = result.replaced(is_set, self.times(result, factor))
        if integer_bits > 5:
            result = result.replaced(x < self.constant(-32, integer_bits), 0)
        return result.replaced(x > -1, self.highest)


Q32 = FixedPoint(32)
Q16 = FixedPoint(16)


def reciprocal(x: Term) -> tuple[Term, Term]:
    """For a positive integer, a Q0 that is `2**n / x`, and `n`."""
    zeros = x.leading_zeros()
    return Q32.doubled(Q32.inverse(x << zeros - 1), 1), 31 - zeros


def inverse_root(x: Term) -> tuple[Term, Term]:
    """`1 / sqrt(x)` as a Q0 and the places to halve it by: by five steps of Newton's."""
    is_large = x > 2**29 - 1
    reduced = x.replaced(is_large, x >> 2)
    pairs = ((reduced.leading_zeros() - 1) >> 1) - 1
    places = 11 - pairs + is_large.wide()
    half = halved((reduced << pairs * 2) >> 1, 1)
    estimate = x.like(Q32.constant(1, 3))
    for _ in range(5):
        cube = Q32.doubled(times(times(estimate, estimate), estimate), 6)
        estimate = Q32.doubled(times(estimate, Q32.constant(1.5, 3)) - times(cube, half), 3)
    estimate = times(estimate, Q32.constant(math.sqrt(0.5))) << (-places).clamp(0, INT32_MAX)
    is_trivial = x < 2
    places = places.clamp(0, INT32_MAX).replaced(is_trivial, 0)
    return estimate.replaced(is_trivial, INT32_MAX), places


def _two_over_one_plus_exp(integer_bits: int) -> tuple[Term, Term]:
    """Every number of 16 bits, and `2 / (1 + exp(-abs(x)))` as a Q2."""
    x = Steps(folds_all=True).constant(np.arange(-(2**15), 2**15), np.int32)
    powers = Q16.exponential(x.replaced(x > 0, -x), integer_bits)
    return x, Q16.inverse((powers + 2**15) >> 1)


@cache
def gate_sigmoid() -> Array:
    """The table that an LSTM's gates use, from a Q3 of 16 bits to a Q0."""
    x, twice = _two_over_one_plus_exp(3)
    upper = Q16.doubled(twice, 1)
    result = x.like(Q16.constant(0.5)).replaced(x > 0, upper).replaced(x < 0, Q16.highest - upper)
    return result.cast(np.int16).array


@cache
def gate_tanh(integer_bits: int) -> Array:
    """As `gate_sigmoid`. One more bit before the point doubles the operand."""
    x, twice = _two_over_one_plus_exp(integer_bits + 1)
    upper = Q16.doubled(twice - Q16.constant(1, 2), 2)
    return x.like(0).replaced(x > 0, upper).replaced(x < 0, -upper).cast(np.int16).array
