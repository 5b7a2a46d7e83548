"""NumPy meaning of the fixed-point ops."""

import numpy as np
from numpy.typing import ArrayLike

from .. import dialects as d
from ..dialects.tensors import Array
from .registry import meaning


def round_away(x: ArrayLike) -> Array:
    """As C's `round`, in the operand's own precision."""
    whole = np.trunc(x)
    with np.errstate(invalid="ignore"):
        return whole + np.where(np.abs(x - whole) >= 0.5, np.sign(x), np.zeros_like(whole))


def _clamped(op: d.ScalingOp, scaled: Array) -> Array:
    lowest, highest = op.range.data
    return np.clip(scaled + op.zero_point.data, lowest, highest)


@meaning(d.RescaleOp)
def rescale(op: d.RescaleOp, x: Array, multiplier: Array, shift: Array) -> Array:
    product = (x.astype(np.int64) * multiplier + 2**30) >> 31
    half = (1 << shift.astype(np.int64)) >> 1
    return _clamped(op, np.sign(product) * ((np.abs(product) + half) >> shift))


@meaning(d.RescaleByDoubleOp)
def rescale_by_double(op: d.RescaleByDoubleOp, x: Array, high: Array, low: Array) -> Array:
    bits = high.astype(np.int64) << 32 | low.astype(np.uint32)
    return _clamped(op, round_away(x.astype(np.float64) * np.asarray(bits).view(np.float64)))


@meaning(d.LookupOp)
def lookup(op: d.LookupOp, x: Array) -> Array:
    return op.entries[x.astype(np.int32) - np.iinfo(x.dtype).min]


@meaning(d.LeadingZerosOp)
def leading_zeros(_op: d.LeadingZerosOp, x: Array) -> Array:
    return 32 - np.frexp(x.astype(np.uint32).astype(np.float64))[1]
