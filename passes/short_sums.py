"""A quantised sum of bytes in a third of the instructions, where that changes none of its bits.

LiteRT scales each operand and then their sum, and rounds five times. That nearly always equals
`floor(a * p + b * q + offset)`. Two bytes have few enough pairs to try them all.
"""

import numpy as np

from .. import dialects as d
from ..reference.quantized import Term, evaluate_quantized

_PLACES = 16
"""The factors have twice as many binary places, so each is multiplied in two parts."""
_ONE = 1 << 2 * _PLACES
_LARGEST_FACTOR = 16
"""With more, the upper parts could overflow 32 bits."""


def _factors(op: d.GraphOp) -> list[int]:
    step = d.quantization_of(op.result).scale
    left, right = (round(d.quantization_of(value).scale / step * _ONE) for value in op.operands)
    return [left, -right if isinstance(op, d.SubOp) else right]


def _offset(op: d.GraphOp, factors: list[int]) -> int | None:
    """One that gives the op's result for every pair, if there is any."""
    limits = np.iinfo(d.dtype_of(op.result))
    values = np.arange(limits.min, limits.max + 1)
    pairs = [values[:, None], values[None, :]]
    (table,) = evaluate_quantized(op, [each.astype(limits.dtype) for each in pairs])
    needed = table.astype(np.int64) * _ONE - (pairs[0] * factors[0] + pairs[1] * factors[1])
    # A clamped result bounds the offset on one side only.
    lower = needed[table > limits.min]
    upper = needed[table < limits.max] + _ONE
    return int(lower.max()) if lower.size and upper.size and lower.max() < upper.min() else None


def short_sum(op: d.GraphOp, operands: list[Term]) -> Term | None:
    """None for other ops, and for scales at which it would differ."""
    if not isinstance(op, d.AddOp | d.SubOp):
        return None
    dtype = d.dtype_of(op.result)
    if dtype.itemsize > 1 or any(term.dtype != dtype for term in operands):
        return None
    factors = _factors(op)
    if max(map(abs, factors)) > _LARGEST_FACTOR * _ONE or (offset := _offset(op, factors)) is None:
        return None
    a, b = (term.wide() for term in operands)
    upper, lower = zip(*(divmod(n, 1 << _PLACES) for n in (*factors, offset)), strict=True)
    carry = a * lower[0] + lower[2] + b * lower[1] >> _PLACES
    total = a * upper[0] + carry + b * upper[1] + upper[2] >> _PLACES
    return total.clamp(np.iinfo(dtype).min, np.iinfo(dtype).max).cast(dtype)
