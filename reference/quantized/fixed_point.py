"""The fixed-point arithmetic of LiteRT. A `Qn` is an i32 with `n` bits before its point."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array
from ..fixed_point import round_away
from .terms import Operand, Term

INT32_MAX = 2**31 - 1
INT32_MIN = -(2**31)
_HALF = 2**30
"""As a Q0."""


class Destination(NamedTuple):
    """What becomes of a scaled integer: it gains a zero point, is clamped, and is narrowed."""

    dtype: DTypeLike = np.int32
    zero_point: int = 0
    lowest: int = INT32_MIN
    highest: int = INT32_MAX

    @staticmethod
    def of(value: SSAValue) -> "Destination":
        found = d.quantization_of(value)
        return Destination(found.dtype, found.zero_point, found.lowest, found.highest)

    def store(self, x: Term) -> Term:
        return (x + self.zero_point).clamp(self.lowest, self.highest).cast(self.dtype)

    def scaling(self, op_type: type[d.ScalingOp], x: Term, *factor: Operand) -> Term:
        parts = (
            part if isinstance(part, Term) else x.steps.constant(part, np.int32) for part in factor
        )
        operands = [x.value, *(part.value for part in parts)]
        bounds = (self.lowest, self.highest)
        return x.steps.add(op_type(operands, self.dtype, self.zero_point, bounds))


UNCLAMPED = Destination()


class Multiplier(NamedTuple):
    """The real factor `fraction * 2**exponent`, with a fraction in Q0. One, or one a channel."""

    fraction: Array
    exponent: Array

    @staticmethod
    def of(real: ArrayLike) -> "Multiplier":
        # Scales that are far apart may overflow a float. Any factor this large saturates.
        mantissa, exponent = np.frexp(np.minimum(np.asarray(real, np.float64), INT32_MAX))
        fraction = round_away(mantissa * 2**31).astype(np.int64)
        carries = fraction == 2**31
        exponent = exponent + carries
        vanishes = exponent < -31
        return Multiplier(
            np.where(vanishes, 0, np.where(carries, _HALF, fraction)),
            np.where(vanishes, 0, exponent).astype(np.int64),
        )


def centred(x: Term, value: SSAValue) -> Term:
    """The stored integers of a quantised value as i32, less its zero point."""
    return x.wide() - d.quantization_of(value).zero_point


def rescale(x: Term, by: Multiplier, to: Destination = UNCLAMPED, headroom: int = 0) -> Term:
    """`x * 2**headroom * by`, rounded twice."""
    left = np.maximum(by.exponent, 0) + headroom
    right = np.maximum(-by.exponent, 0)
    if np.all((by.fraction == _HALF) & (left > 0) & (right == 0)):
        return to.store(x << left - 1)
    shifted = x << left if left.any() else x
    return to.scaling(d.RescaleOp, shifted, by.fraction, right)


def rescale_wide(x: Term, by: Multiplier, to: Destination) -> Term:
    """For a sum in i64, which leaves room for 16 bits of the fraction. It rounds once."""
    fraction = np.minimum((by.fraction + 2**15) >> 16, 2**15 - 1)
    shift = np.maximum(15 - by.exponent, 1)
    return to.store(((x * fraction + (1 << shift - 1)) >> shift).wide())


def rescale_by_double(x: Term, real: ArrayLike, to: Destination) -> Term:
    bits = np.asarray(np.minimum(real, 2.0**30), np.float64).view(np.int64)
    return to.scaling(d.RescaleByDoubleOp, x, bits >> 32, bits.astype(np.int32))


def times(x: Term, positive: Operand, shift: Operand = 0, to: Destination = UNCLAMPED) -> Term:
    """The product of a Qm and a Qn is a Q(m + n)."""
    return to.scaling(d.RescaleOp, x, positive, shift)


def halved(x: Term, places: int) -> Term:
    """Ties round away from zero."""
    rounding = x.like(2 ** (places - 1)).replaced(x < 0, 2 ** (places - 1) - 1)
    return (x >> places) + (((x & 2**places - 1) + rounding) >> places)
