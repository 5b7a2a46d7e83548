"""The ops of MLIR's `math` dialect as formulas, which keep their digits near zero and far out."""

import math
from collections.abc import Callable

import numpy as np

from .. import dialects as d
from .formulas import Formula, Term

_FAR_OUT = 1e4
"""From here on, `x * x + 1` is `x * x` in a float."""
_ERF_SERIES_END = 0.5
_ERF_SERIES = [
    2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(7)
]
"""Taylor's coefficients. The next term is below 1e-9 up to `_ERF_SERIES_END`."""
_ERF_IS_ONE = 4.0
"""From here on, the error function rounds to 1."""


def plain(op: Callable[..., d.GraphOp]) -> Formula:
    def formula(first: Term, *others: Term) -> Term:
        return first.apply(op, *others)

    return formula


def _in_floats(formula: Formula) -> Formula:
    """Halves would round after every step."""

    def widened(*operands: Term) -> Term:
        return formula(*(x.cast(np.float32) for x in operands)).cast(operands[0].dtype)

    return widened


def _odd(x: Term, of_magnitude: Term) -> Term:
    return x.apply(d.SignOp) * of_magnitude


def _expm1(x: Term) -> Term:
    below_zero = (-abs(x)).apply(d.EluOp)
    return (x < 0).choose(below_zero, -below_zero * x.apply(d.ExpOp))


def _log1p(x: Term) -> Term:
    # The quotient undoes the rounding of the sum.
    total = x + 1
    log = total.apply(d.LogOp)
    return total.equals(1).choose(x, (x > 1).choose(log, log * (x / (total - 1))))


def _cosh(x: Term) -> Term:
    root = (abs(x) * 0.5).apply(d.ExpOp)  # The exponential itself overflows before cosh does.
    return root * 0.5 * root + 0.5 / root / root


def _asinh(x: Term) -> Term:
    size = abs(x)
    square = x * x
    near = _log1p(size + square / ((square + 1).apply(d.SqrtOp) + 1))
    return _odd(x, (size > _FAR_OUT).choose(size.apply(d.LogOp) + math.log(2), near))


def _acosh(x: Term) -> Term:
    excess = x - 1
    near = _log1p(excess + excess.apply(d.SqrtOp) * (x + 1).apply(d.SqrtOp))
    return (x > _FAR_OUT).choose(x.apply(d.LogOp) + math.log(2), near)


def _other_leg(x: Term) -> Term:
    """Of a right triangle whose hypotenuse is 1."""
    return ((1 - x) * (1 + x)).apply(d.SqrtOp)


def _erf(x: Term) -> Term:
    square = x * x
    series = x.like(_ERF_SERIES[-1])
    for coefficient in reversed(_ERF_SERIES[:-1]):
        series = series * square + coefficient
    # GELU is `y * erfc(-y / sqrt(2)) / 2`.
    y = abs(x).apply(d.MinimumOp, _ERF_IS_ONE) * -math.sqrt(2)
    return (abs(x) < _ERF_SERIES_END).choose(series * x, _odd(x, 1 - y.apply(d.GeluOp) / y * 2))


def _trunc(x: Term) -> Term:
    return (x < 0).choose(x.apply(d.CeilOp), x.apply(d.FloorOp))


def _round_away(x: Term) -> Term:
    whole = _trunc(x)
    return (abs(x - whole) >= 0.5).choose(whole + x.apply(d.SignOp), whole)


def _copysign(x: Term, sign: Term) -> Term:
    size = abs(x)
    return ((sign < 0) | (1 / sign < 0)).choose(-size, size)


def _ipowi(x: Term, power: Term) -> Term:
    # Only 1 and -1 have negative powers other than 0.
    return x ** abs(x).equals(1).choose(power % 2, power)


def _fpowi(x: Term, power: Term) -> Term:
    # A large power is even once it is a float.
    size = abs(x).cast(np.float32) ** power.cast(np.float32)
    size = size.cast(x.dtype)
    return (power % 2).equals(1).choose(_copysign(size, x), size)


_COMPOUND: dict[str, Callable[[Term], Term]] = {
    "acos": lambda x: _other_leg(x).apply(d.Atan2Op, x),
    "acosh": _acosh,
    "asin": lambda x: x.apply(d.Atan2Op, _other_leg(x)),
    "asinh": _asinh,
    "atan": lambda x: x.apply(d.Atan2Op, 1),
    "atanh": lambda x: _odd(x, _log1p(abs(x) * 2 / (1 - abs(x))) * 0.5),
    "cbrt": lambda x: _odd(x, abs(x) ** (1 / 3)),
    "cosh": _cosh,
    "erf": _erf,
    "exp2": lambda x: 2**x,
    "expm1": _expm1,
    "log10": lambda x: x.apply(d.LogOp) * math.log10(math.e),
    "log1p": _log1p,
    "log2": lambda x: x.apply(d.LogOp) * math.log2(math.e),
    "sinh": lambda x: x.apply(d.TanhOp) * _cosh(x),
    "tan": lambda x: x.apply(d.SinOp) / x.apply(d.CosOp),
}


def _fma(a: Term, b: Term, c: Term) -> Term:
    return a * b + c


MATH: dict[str, Formula] = {
    "absf": plain(d.AbsOp),
    "absi": plain(d.AbsOp),
    "atan2": plain(d.Atan2Op),
    "ceil": plain(d.CeilOp),
    "copysign": _copysign,
    "cos": plain(d.CosOp),
    "exp": plain(d.ExpOp),
    "floor": plain(d.FloorOp),
    "fma": _in_floats(_fma),
    "fpowi": _fpowi,
    "ipowi": _ipowi,
    "log": plain(d.LogOp),
    "powf": plain(d.PowOp),
    "round": _round_away,
    "roundeven": plain(d.RoundOp),
    "rsqrt": plain(d.RsqrtOp),
    "sin": plain(d.SinOp),
    "sqrt": plain(d.SqrtOp),
    "tanh": plain(d.TanhOp),
    "trunc": _trunc,
} | {name: _in_floats(formula) for name, formula in _COMPOUND.items()}
