"""Reductions."""

import numpy as np
from xdsl.ir import Operation, SSAValue

from .... import dialects as d
from ....dialects.tensors import Shape
from ..tables import TYPE_CODES
from ..writer import NUMBERS, Writer, writes

_CODES: dict[type[Operation], str] = {
    d.MeanOp: "MEAN",
    d.SumOp: "SUM",
    d.ProductOp: "REDUCE_PROD",
    d.ReduceMaxOp: "REDUCE_MAX",
    d.ReduceMinOp: "REDUCE_MIN",
}
_ON_BOOLEANS = {"REDUCE_MAX": "REDUCE_ANY", "REDUCE_MIN": "REDUCE_ALL"}


def _without_axes(op: d.ReductionOp) -> Shape:
    return tuple(n for axis, n in enumerate(d.shape_of(op.input)) if axis not in op.axes.data)


def _reduce(op: d.ReductionOp, out: Writer, keep_dims: bool) -> SSAValue:
    code = _CODES[type(op)]
    code = _ON_BOOLEANS[code] if d.dtype_of(op.input) == np.bool_ else code
    return out.builtin(code, op.input, op.axes.data, keep_dims=keep_dims)


@writes(*_CODES, types=(*NUMBERS, "bool"))
def reduce(op: d.ReductionOp, out: Writer) -> SSAValue:
    if not op.axes.data:
        return out.requantize(op.input, d.element_of(op.result))
    return _reduce(op, out, keep_dims=True)


def reduced(x: SSAValue, shape: Shape, out: Writer) -> SSAValue | None:
    """A reshape of `x` that only drops the axes of its reduction, as one operator with it."""
    op = x.owner
    if not (isinstance(op, d.ReductionOp) and type(op) in _CODES and x.has_one_use()):
        return None
    has_kernel = d.dtype_of(x).name in NUMBERS or d.is_quantized(op)
    fits = op.axes.data and has_kernel and _without_axes(op) == shape
    return _reduce(op, out, keep_dims=False) if fits else None


@writes(d.ArgMaxOp, d.ArgMinOp, types=("float32", "int32"))
def place_of_extreme(op: d.ArgReductionOp, out: Writer) -> SSAValue:
    code = "ARG_MAX" if isinstance(op, d.ArgMaxOp) else "ARG_MIN"
    places = out.builtin(
        code, op.input, op.axes.data, shape=_without_axes(op), output_type=TYPE_CODES["INT32"]
    )
    return out.reshape(places, d.shape_of(op.result))


@writes(d.SoftmaxOp)
def softmax(op: d.SoftmaxOp, out: Writer) -> SSAValue:
    return out.builtin("SOFTMAX", op.input, beta=op.beta.value)


@writes(d.CumSumOp, types=NUMBERS)
def cumulative_sum(op: d.CumSumOp, out: Writer) -> SSAValue:
    return out.builtin("CUMSUM", op.input, op.axis.data, exclusive=False)
