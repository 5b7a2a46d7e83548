"""NumPy meaning of the elementwise ops."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import dialects as d
from ..dialects.tensors import Array, DType
from .fixed_point import round_away
from .registry import MEANINGS, meaning

_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _floor_divide(a: Array, b: Array) -> Array:
    """As in LiteRT, the quotient is not rounded to a float first: 1 holds 0.1f only 9 times."""
    if a.dtype.kind != "f":
        return a // b
    return np.floor(a.astype(np.float64) / b).astype(a.dtype)


def _power(a: Array, b: Array) -> Array:
    return np.power(a, b) if a.dtype.kind == "f" else np.where(b < 0, 0, a ** np.maximum(b, 0))


def _gelu_tanh(x: Array) -> Array:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


_FUNCTIONS: dict[type[d.ElementwiseOp], Callable[..., Any]] = {
    d.CopyOp: np.asarray,
    d.AbsOp: np.abs,
    d.CeilOp: np.ceil,
    d.CosOp: np.cos,
    d.ExpOp: np.exp,
    d.FloorOp: np.floor,
    d.GeluTanhOp: _gelu_tanh,
    d.LogOp: np.log,
    d.LogicalNotOp: np.logical_not,
    d.NegOp: np.negative,
    d.RoundOp: np.rint,
    d.SignOp: np.sign,
    d.SinOp: np.sin,
    d.SqrtOp: np.sqrt,
    d.SquareOp: np.square,
    d.TanhOp: np.tanh,
    d.AddOp: np.add,
    d.SubOp: np.subtract,
    d.MulOp: np.multiply,
    d.DivOp: _divide,
    d.FloorDivOp: _floor_divide,
    d.FloorModOp: np.mod,
    d.PowOp: _power,
    d.Atan2Op: np.arctan2,
    d.MaximumOp: np.maximum,
    d.MinimumOp: np.minimum,
    d.LogicalAndOp: np.logical_and,
    d.LogicalOrOp: np.logical_or,
    d.LessOp: np.less,
    d.LessEqualOp: np.less_equal,
    d.GreaterOp: np.greater,
    d.GreaterEqualOp: np.greater_equal,
    d.EqualOp: np.equal,
    d.NotEqualOp: np.not_equal,
    d.SelectOp: np.where,
}
_UNARY: dict[type[d.ElementwiseOp], Callable[[Array], Any]] = {
    d.EluOp: lambda x: np.where(x < 0, np.expm1(x), x),
    d.GeluOp: lambda x: 0.5 * x * _erfc(-x / math.sqrt(2)),
    d.HardSwishOp: lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    d.ReluOp: lambda x: np.where(x < 0, 0, x),
    d.RsqrtOp: lambda x: 1 / np.sqrt(x),
    d.SigmoidOp: lambda x: 1 / (1 + np.exp(-x)),
}
_BINARY: dict[type[d.ElementwiseOp], Callable[[Array, Array], Any]] = {
    d.SquaredDiffOp: lambda a, b: np.square(a - b),
    d.PreluOp: lambda x, slope: np.where(x < 0, x * slope, x),
}


def _ignoring_op(function: Callable[..., Any]) -> Callable[..., Any]:
    def evaluate(_op: d.ElementwiseOp, *operands: Array) -> Any:
        return function(*operands)

    return evaluate


MEANINGS.update({op: _ignoring_op(f) for op, f in (_FUNCTIONS | _UNARY | _BINARY).items()})


@meaning(d.ClampOp)
def clamp(op: d.ClampOp, x: Array) -> Array:
    return np.clip(x, op.min.value, op.max.value)


def _saturate(x: Array, dtype: DType) -> Array:
    limits = np.iinfo(dtype)
    whole = np.trunc(np.where(np.isnan(x), 0, x).astype(np.float64))
    # The largest int64 is no float, so it can't serve as a bound for clipping.
    above = whole >= float(limits.max)
    inside = np.where(above, 0, np.maximum(whole, limits.min)).astype(dtype)
    return np.where(above, limits.max, inside)


@meaning(d.CastOp)
def cast(op: d.CastOp, x: Array) -> Array:
    dtype = d.dtype_of(op.result)
    return _saturate(x, dtype) if x.dtype.kind == "f" and dtype.kind in "iu" else x.astype(dtype)


def _steps(op: d.QuantizationOp, x: Array) -> Array:
    return np.rint(x * (np.float32(1) / np.float32(op.scale.value)))


@meaning(d.QuantizeOp)
def quantize(op: d.QuantizeOp, x: Array) -> Array:
    steps = _steps(op, x) if op.ties.data == "even" else round_away(x / np.float32(op.scale.value))
    return _saturate(steps + op.zero_point.data, d.dtype_of(op.result))


@meaning(d.DequantizeOp)
def dequantize(op: d.DequantizeOp, x: Array) -> Array:
    return (x.astype(np.float32) - op.zero_point.data) * op.scale.value


@meaning(d.FakeQuantOp)
def fake_quant(op: d.FakeQuantOp, x: Array) -> Array:
    lowest, highest = (limit - op.zero_point.data for limit in op.range.data)
    return np.clip(_steps(op, x), lowest, highest) * op.scale.value
