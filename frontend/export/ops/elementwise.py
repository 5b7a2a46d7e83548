"""Elementwise ops."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.elementwise import Atan2Op
from ...tflite.model import Grid
from ..conversion import ACTIVATION
from ..writer import FLOATS, NUMBERS, Writer, refuses, writes

_BOOLS = ("bool",)
_WORDS = (*FLOATS, "int32")
_BUILTINS: dict[type[d.ElementwiseOp], tuple[str, Sequence[str]]] = {
    d.AbsOp: ("ABS", _WORDS),
    d.CeilOp: ("CEIL", FLOATS),
    d.CosOp: ("COS", FLOATS),
    d.EluOp: ("ELU", FLOATS),
    d.ExpOp: ("EXP", FLOATS),
    d.FloorOp: ("FLOOR", FLOATS),
    d.HardSwishOp: ("HARD_SWISH", FLOATS),
    d.LogOp: ("LOG", FLOATS),
    d.LogicalNotOp: ("LOGICAL_NOT", _BOOLS),
    d.NegOp: ("NEG", NUMBERS),
    d.RoundOp: ("ROUND", FLOATS),
    d.RsqrtOp: ("RSQRT", FLOATS),
    d.SigmoidOp: ("LOGISTIC", FLOATS),
    d.SignOp: ("SIGN", _WORDS),
    d.SinOp: ("SIN", FLOATS),
    d.SqrtOp: ("SQRT", FLOATS),
    d.TanhOp: ("TANH", FLOATS),
    d.AddOp: ("ADD", NUMBERS),
    d.SubOp: ("SUB", NUMBERS),
    d.MulOp: ("MUL", NUMBERS),
    d.DivOp: ("DIV", _WORDS),
    d.FloorDivOp: ("FLOOR_DIV", _WORDS),
    d.FloorModOp: ("FLOOR_MOD", NUMBERS),
    d.PowOp: ("POW", _WORDS),
    d.MaximumOp: ("MAXIMUM", NUMBERS),
    d.MinimumOp: ("MINIMUM", NUMBERS),
    d.SquaredDiffOp: ("SQUARED_DIFFERENCE", _WORDS),
    d.LogicalAndOp: ("LOGICAL_AND", _BOOLS),
    d.LogicalOrOp: ("LOGICAL_OR", _BOOLS),
    d.LessOp: ("LESS", NUMBERS),
    d.LessEqualOp: ("LESS_EQUAL", NUMBERS),
    d.GreaterOp: ("GREATER", NUMBERS),
    d.GreaterEqualOp: ("GREATER_EQUAL", NUMBERS),
    d.EqualOp: ("EQUAL", (*NUMBERS, "bool")),
    d.NotEqualOp: ("NOT_EQUAL", (*NUMBERS, "bool")),
    d.SelectOp: ("SELECT_V2", (*NUMBERS, "bool")),
}
_TAKE_ACTIVATIONS = ("ADD", "SUB", "MUL", "DIV")
_RELUS: dict[tuple[float, float], str] = {
    (0, math.inf): "RELU",
    (0, 6): "RELU6",
    (-1, 1): "RELU_N1_TO_1",
}
_MOST_AXES = 4
"""Along which every version of LiteRT broadcasts. Beyond them, some kernels abort."""


def _is_real(value: SSAValue) -> bool:
    return d.dtype_of(value).kind == "f" or d.quantized_type_of(value) is not None


def broadcasting(out: Writer, code: str, *operands: SSAValue, **options: Any) -> SSAValue:
    shape = d.shape_of(out.op.results[0])
    if len(shape) <= _MOST_AXES or all(d.shape_of(x) == shape for x in operands):
        return out.builtin(code, *operands, **options)
    # Neighbouring axes become one if the same operands repeat along them.
    sizes = [(1,) * (len(shape) - len(d.shape_of(x))) + d.shape_of(x) for x in operands]
    axes = [axis for axis in zip(*sizes, strict=True) if max(axis) > 1]
    runs = [np.prod(list(run), 0) for _, run in groupby(axes, lambda axis: [n > 1 for n in axis])]
    if len(runs) > _MOST_AXES:
        return out.builtin(code, *(out.broadcast(x, shape) for x in operands), **options)
    merged = (out.reshape(x, [run[i] for run in runs]) for i, x in enumerate(operands))
    return out.reshape(out.builtin(code, *merged, shape=list(map(max, runs)), **options), shape)


def builtin(op: d.ElementwiseOp, out: Writer) -> SSAValue:
    code = _BUILTINS[type(op)][0]
    options = {ACTIVATION: 0} if code in _TAKE_ACTIVATIONS and _is_real(op.result) else {}
    if code in ("ADD", "SUB") and d.is_quantized(op) and d.dtype_of(op.result) == np.int16:
        options["pot_scale_int16"] = False
    return broadcasting(out, code, *op.operands, **options)


for _op_type, (_, _types) in _BUILTINS.items():
    writes(_op_type, types=_types)(builtin)


@writes(d.CopyOp, types=None)
def copy(op: d.CopyOp, _out: Writer) -> SSAValue:
    return op.input


@writes(d.GeluOp, d.GeluTanhOp)
def gelu(op: d.UnaryOp, out: Writer) -> SSAValue:
    return out.builtin("GELU", op.input, approximate=isinstance(op, d.GeluTanhOp))


@writes(Atan2Op)
def atan2(op: Atan2Op, out: Writer) -> SSAValue:
    """LiteRT's does not broadcast."""
    return out.builtin("ATAN2", *(out.broadcast(x, d.shape_of(op.result)) for x in op.operands))


@writes(d.SquareOp, types=NUMBERS)
def square(op: d.SquareOp, out: Writer) -> SSAValue:
    is_float = d.dtype_of(op.input).kind == "f"
    return out.builtin("SQUARE", op.input) if is_float else out.add(d.MulOp(op.input, op.input))


@writes(d.ReluOp, types=NUMBERS)
def relu(op: d.ReluOp, out: Writer) -> SSAValue:
    if _is_real(op.input):
        return out.builtin("RELU", op.input)
    return out.add(d.MaximumOp(op.input, out.like(0, op.input)))


@writes(d.ClampOp)
def clamp(op: d.ClampOp, out: Writer) -> SSAValue:
    x = op.input
    lowest = op.min.value
    highest = op.max.value
    # Of its rectifiers, LiteRT has only RELU and RELU6 for 16 bits.
    lacks_kernel = d.dtype_of(x) == np.int16 and highest == 1
    if (code := _RELUS.get((lowest, highest))) and not lacks_kernel:
        return out.builtin(code, x)
    if d.is_quantized(op):
        if (lowest, highest) == (0, 1) and not lacks_kernel:
            return out.builtin("RELU_0_TO_1", x)
        x = out.requantize(x, d.element_of(op.result))
    if lowest == 0:
        x = out.add(d.ReluOp(x))
    elif lowest > -math.inf:
        x = out.add(d.MaximumOp(x, out.like(lowest, x)))
    return out.add(d.MinimumOp(x, out.like(highest, x))) if highest < math.inf else x


@writes(d.PreluOp)
def prelu(op: d.PreluOp, out: Writer) -> SSAValue:
    x = out.broadcast(op.lhs, d.shape_of(op.result))
    slope = d.constant_value(op.rhs)
    if slope is not None and slope.size == 1 and slope.dtype.kind == "f":
        return out.builtin("LEAKY_RELU", x, alpha=slope.item())
    return broadcasting(out, "PRELU", x, op.rhs)


@writes(d.CastOp, types=None)
def cast(op: d.CastOp, out: Writer) -> SSAValue:
    return op.input if op.input.type == op.result.type else out.builtin("CAST", op.input)


@writes(d.RequantizeOp, types=None)
def requantize(op: d.RequantizeOp, out: Writer) -> SSAValue:
    return out.builtin("QUANTIZE" if d.quantized_type_of(op.result) else "DEQUANTIZE", op.input)


@writes(d.StorageCastOp, types=None)
def storage_cast(op: d.StorageCastOp, out: Writer) -> SSAValue:
    return out.builtin("RESHAPE", op.input)


@writes(d.QuantizeOp)
def quantize(op: d.QuantizeOp, out: Writer) -> SSAValue:
    quantized = out.operator("QUANTIZE", [op.input], op.result_types)
    quantized.grid = Grid(op.scale.value, op.zero_point.data)
    return out.on_grid(quantized.results[0], None)


@writes(d.DequantizeOp, types=None)
def dequantize(op: d.DequantizeOp, out: Writer) -> SSAValue:
    grid = Grid(op.scale.value, op.zero_point.data)
    dtype = d.dtype_of(op.input)
    fits = np.iinfo(dtype).min <= grid.zero_point <= np.iinfo(dtype).max
    if dtype.itemsize == 1 and fits:
        return out.builtin("DEQUANTIZE", out.on_grid(op.input, grid))
    x = out.cast(op.input, np.float32)
    x = out.add(d.SubOp(x, out.like(grid.zero_point, x))) if grid.zero_point else x
    return out.add(d.MulOp(x, out.like(grid.scale, x)))


refuses(
    d.RescaleOp,
    d.RescaleByDoubleOp,
    d.LookupOp,
    d.LeadingZerosOp,
    reason="it is a step of an integer LSTM or SVDF, or comes from expand-quantized",
)
refuses(
    d.FakeQuantOp,
    reason="it is how release 0.2 rounded a quantised model: import the .tflite again",
)
