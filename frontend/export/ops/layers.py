"""Convolutions and matrix products."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layers import ProjectOp
from ....dialects.linear import ASYMMETRIC
from ....dialects.tensors import Shape
from ....dialects.winograd import WinogradInputOp, WinogradOutputOp
from ...ops.padding import window_pads
from ...tflite.model import Quantization, Unsupported
from ..conversion import ACTIVATION
from ..operator import OperatorOp
from ..tables import TYPE_CODES
from ..writer import Input, Writer, refuses, writes

SAME = 0
VALID = 1
_MOST_BATCH_AXES = 3
_BIAS_TYPES = {"int8": np.int32, "uint8": np.int32, "int16": np.int64}


def padded(out: Writer, x: SSAValue, pads: Sequence[int], fill: float = 0) -> SSAValue:
    top, left, bottom, right = pads
    before = (0, top, left, 0)
    after = (0, bottom, right, 0)
    return out.add(d.PadOp(x, before, after, fill=fill)) if any(pads) else x


def padding_mode(x: SSAValue, window: Shape, strides: Shape, pads: Shape) -> int | None:
    """The one that means these pads, if either does."""
    if pads == window_pads(True, d.shape_of(x)[1:3], window, strides):
        return SAME
    return None if any(pads) else VALID


def window_options(mode: int, strides: Shape) -> dict[str, int]:
    return {"padding": mode, "stride_h": strides[0], "stride_w": strides[1], ACTIVATION: 0}


def _bias(op: d.WeightedOp, out: Writer) -> SSAValue:
    """LiteRT's convolutions need one."""
    dtype = _BIAS_TYPES.get(d.dtype_of(op.input).name, np.float32)
    return op.bias or out.constant(np.zeros(d.shape_of(op.result)[-1]), dtype)


def _label_bias(op: d.WeightedOp, operator: OperatorOp) -> None:
    """LiteRT wants the step of a quantised layer's sums on its bias, and their type if narrow."""
    bias = operator.inputs[-1]
    if bias is None or bias is op.input:
        return
    step = d.quantization_of(op.input).float_scale
    scales = step * np.array(d.quantization_of(op.weights).scales, np.float32)
    operator.bias_quantization = Quantization(scales, np.zeros(len(scales), np.int64), 0)
    if (d.dtype_of(op.input), d.dtype_of(bias)) == (np.int16, np.int32):
        if isinstance(op, d.DepthwiseConv2DOp):
            raise Unsupported("LiteRT takes only a bias of i64 for an input of 16 bits")
        operator.options["quantized_bias_type"] = TYPE_CODES["INT32"]


def _product(
    op: d.ContractionOp,
    out: Writer,
    code: str,
    inputs: Sequence[Input],
    options: dict[str, int],
    shape: Shape | None = None,
) -> SSAValue:
    if code in ("FULLY_CONNECTED", "BATCH_MATMUL"):
        options = options | {"asymmetric_quantize_inputs": op.dynamic_range == ASYMMETRIC}
    result_type = d.tensor_type(shape or d.shape_of(op.result), d.element_of(op.result))
    operator = out.operator(code, inputs, [result_type], options)
    operator.is_dynamic_range = op.is_dynamic_range
    if isinstance(op, d.WeightedOp) and d.is_quantized(op):
        _label_bias(op, operator)
    return operator.results[0]


@writes(d.Conv2DOp, d.DepthwiseConv2DOp)
def convolution(op: d.Conv2DOp | d.DepthwiseConv2DOp, out: Writer) -> SSAValue:
    x = op.input
    strides = op.strides.data
    dilations = op.dilations.data
    if (mode := padding_mode(x, op.dilated_window, strides, op.pads.data)) is None:
        x = padded(out, x, op.pads.data)
        mode = VALID
    options = window_options(mode, strides)
    options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    if isinstance(op, d.Conv2DOp):
        code = "CONV_2D"
    else:
        code = "DEPTHWISE_CONV_2D"
        options["depth_multiplier"] = op.multiplier
    return _product(op, out, code, [x, op.weights, _bias(op, out)], options)


refuses(
    WinogradInputOp,
    WinogradOutputOp,
    reason="it is a step of a lowered convolution, so write the graph from before use-winograd",
)


@writes(d.TransposeConv2DOp)
def transpose_convolution(op: d.TransposeConv2DOp, out: Writer) -> SSAValue:
    shape = d.shape_of(op.result)
    source = d.shape_of(op.input)[1:3]
    strides = op.strides.data

    def write(mode: int, shape: Shape, bias: SSAValue | None) -> SSAValue:
        inputs = [shape, op.weights, op.input, *([bias] if bias else [])]
        options = window_options(mode, strides)
        # With an activation fused, the op would have a version that GPU delegates refuse.
        del options[ACTIVATION]
        return _product(op, out, "TRANSPOSE_CONV", inputs, options, shape)

    for mode in (VALID, SAME):
        # The convolution that this one transposes must lead from the output back to the input.
        pads = window_pads(mode == SAME, shape[1:3], op.window, strides)
        reach = [shape[i + 1] + pads[i] + pads[i + 2] - op.window[i] for i in range(2)]
        back = tuple(reach[i] // strides[i] + 1 for i in range(2))
        if (pads[:2], back) == (op.pads.data[:2], source):
            return write(mode, shape, op.bias)
    full = [(source[i] - 1) * strides[i] + op.window[i] for i in range(2)]
    kept = [range(op.pads.data[i], op.pads.data[i] + shape[i + 1]) for i in range(2)]
    missing = [max(0, kept[i].stop - full[i]) for i in range(2)]
    y = write(VALID, (shape[0], *full, shape[3]), None if any(missing) else op.bias)
    y = out.slice(padded(out, y, (0, 0, *missing)), [range(shape[0]), *kept, range(shape[3])])
    return out.add(d.AddOp(y, op.bias)) if op.bias and any(missing) else y


@writes(d.FullyConnectedOp, ProjectOp)
def fully_connected(op: d.WeightedOp, out: Writer) -> SSAValue:
    options = {"keep_num_dims": len(d.shape_of(op.input)) != 2, ACTIVATION: 0}
    return _product(op, out, "FULLY_CONNECTED", [op.input, op.weights, op.bias], options)


def _without_adjoint(x: SSAValue) -> tuple[SSAValue, bool]:
    rank = len(d.shape_of(x))
    op = x.owner
    swapped = (*range(rank - 2), rank - 1, rank - 2)
    if isinstance(op, d.TransposeOp) and op.permutation.data == swapped:
        return op.input, True
    return x, False


@writes(d.MatMulOp)
def matmul(op: d.MatMulOp, out: Writer) -> SSAValue:
    shape = d.shape_of(op.result)
    if len(batch := shape[:-2]) <= _MOST_BATCH_AXES:
        (lhs, adj_x), (rhs, adj_y) = map(_without_adjoint, op.operands)
        return _product(op, out, "BATCH_MATMUL", [lhs, rhs], {"adj_x": adj_x, "adj_y": adj_y})

    def stacked(x: SSAValue) -> SSAValue:
        matrix = d.shape_of(x)[-2:]
        return out.reshape(out.broadcast(x, (*batch, *matrix)), (int(np.prod(batch)), *matrix))

    product = d.MatMulOp(stacked(op.lhs), stacked(op.rhs)).giving(d.element_of(op.result))
    return out.reshape(out.add(product), shape)
