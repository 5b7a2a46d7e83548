"""Translates an optimised graph to PyTorch, op by op, with the graph's own weights."""

import math
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch_runtime import Recording, functional, torch
from xdsl.context import Context
from xdsl.ir import Operation, SSAValue

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.dialects.tensors import Array
from tflgpu.passes import OptimizePass

_PLAIN: dict[type[Operation], Any] = {
    d.AddOp: torch.add,
    d.SubOp: torch.sub,
    d.MulOp: torch.mul,
    d.DivOp: torch.div,
    d.SquareOp: torch.square,
    d.SqrtOp: torch.sqrt,
    d.GeluOp: functional.gelu,
    d.ReluOp: torch.relu,
    d.SigmoidOp: torch.sigmoid,
    d.HardSwishOp: functional.hardswish,
    d.FullyConnectedOp: functional.linear,
}


Step = Callable[..., Any]
"""An op, on tensors. It holds plain numbers only, since torch.compile can't trace into the IR."""


def _planar(x: Any) -> Any:
    """NHWC memory under NCHW axes, which PyTorch calls channels-last. It copies nothing."""
    return x.permute(0, 3, 1, 2)


def _padded(x: Any, pads: Sequence[int], fill: float = 0.0) -> tuple[Any, tuple[int, int]]:
    """PyTorch's own padding is symmetric, so any other takes an op."""
    top, left, bottom, right = pads
    if (top, left) == (bottom, right):
        return x, (top, left)
    return functional.pad(x, (left, right, top, bottom), value=fill), (0, 0)


def _convolution(op: d.ConvolutionOp) -> Step:
    order = (3, 0, 1, 2) if isinstance(op, d.DepthwiseConv2DOp) else (0, 3, 1, 2)
    pads = op.pads.data
    strides = op.strides.data
    dilations = op.dilations.data

    def step(x: Any, weights: Any, bias: Any = None) -> Any:
        filters = weights.permute(order)
        x, own_pads = _padded(x, pads)
        groups = x.shape[1] // filters.shape[1]
        return functional.conv2d(x, filters, bias, strides, own_pads, dilations, groups)

    return step


def _transposed_convolution(op: d.TransposeConv2DOp) -> Step:
    strides = op.strides.data
    top, left, _, _ = op.pads.data
    _, height, width, _ = d.shape_of(op.result)

    def step(x: Any, weights: Any, bias: Any = None) -> Any:
        whole = functional.conv_transpose2d(x, weights.permute(3, 0, 1, 2), bias, strides)
        return whole[:, :, top : top + height, left : left + width]

    return step


def _max_pool(op: d.MaxPool2DOp) -> Step:
    pads = op.pads.data
    window = op.window.data
    strides = op.strides.data
    top, left, bottom, right = op.zero_pads.data

    def step(x: Any) -> Any:
        x = functional.pad(x, (left, right, top, bottom)) if top or left or bottom or right else x
        x, own_pads = _padded(x, pads, -float("inf"))
        return functional.max_pool2d(x, window, strides, own_pads)

    return step


def _attention(op: d.AttentionOp) -> Step:
    axes = ("bthd", op.key_axes.data, op.value_axes.data)
    scale = op.scale.value
    orders = [[own.index(axis) for axis in "bhtd"] for own in axes]

    def step(*operands: Any) -> Any:
        heads = [operands[index].permute(order) for index, order in enumerate(orders)]
        mixed = functional.scaled_dot_product_attention(*heads, *operands[3:], scale=scale)
        return mixed.transpose(1, 2)

    return step


def _zero_extended_add(a: Any, b: Any) -> Any:
    narrow, wide = (a, b) if a.shape[-1] < b.shape[-1] else (b, a)
    return wide + functional.pad(narrow, (0, wide.shape[-1] - narrow.shape[-1]))


def _after(function: Any, *arguments: Any, **keywords: Any) -> Step:
    """`function` of the operands, and then of these."""

    def step(*operands: Any) -> Any:
        return function(*operands, *arguments, **keywords)

    return step


def _on_planes(planar: Step) -> Step:
    def step(x: Any, *others: Any) -> Any:
        return planar(_planar(x), *others).permute(0, 2, 3, 1)

    return step


def _prelu(x: Any, slopes: Any) -> Any:
    return torch.where(x < 0, x * slopes, x)


def _concat(*operands: Any) -> Any:
    return torch.cat(operands[:-1], operands[-1])


def _layer_norm(x: Any, scale: Any, bias: Any, epsilon: float) -> Any:
    return functional.layer_norm(x, scale.shape, scale, bias, epsilon)


def _rows(table: Any, indices: Any) -> Any:
    return table[indices]


def _step(op: Operation, floats: Any) -> Step:
    match op:
        case _ if type(op) in _PLAIN:
            return _PLAIN[type(op)]
        case d.PreluOp():
            return _prelu
        case d.ZeroExtendedAddOp():
            return _zero_extended_add
        case d.GatherOp() if op.axis.data == 0:
            return _rows
        case d.ClampOp():
            return _after(torch.clamp, op.min.value, op.max.value)
        case d.CastOp() if d.dtype_of(op.result).kind == "f":
            return _after(torch.Tensor.to, floats)
        case d.PadOp() if op.mode.data == "constant":
            pairs = reversed(list(zip(op.before.data, op.after.data, strict=True)))
            return _after(functional.pad, [n for pair in pairs for n in pair], value=op.fill.value)
        case d.MeanOp() | d.SumOp():
            return _after(torch.mean if isinstance(op, d.MeanOp) else torch.sum, op.axes.data, True)
        case d.ReshapeOp():
            return _after(torch.reshape, d.shape_of(op.result))
        case d.TransposeOp():
            return _after(torch.permute, op.permutation.data)
        case d.SliceOp() if min(op.steps.data) > 0:
            axes = zip(op.starts.data, op.sizes.data, op.steps.data, strict=True)
            spans = tuple(slice(start, start + n * step, step) for start, n, step in axes)
            return _after(operator.getitem, spans)
        case d.ConcatOp():
            return _after(_concat, op.axis.data)
        case d.LayerNormOp():
            return _after(_layer_norm, op.epsilon.value)
        case d.AttentionOp() if not op.softcap.value and math.isinf(op.fill.value):
            return _attention(op)
        case d.ConvolutionOp():
            return _on_planes(_convolution(op))
        case d.TransposeConv2DOp() if max(op.output_padding.data) <= 0:
            return _on_planes(_transposed_convolution(op))
        case d.MaxPool2DOp():
            return _on_planes(_max_pool(op))
        case d.ResizeOp() if (op.method.data, op.coordinates.data) == ("bilinear", "half_pixel"):
            size = d.shape_of(op.result)[1:3]
            return _on_planes(_after(functional.interpolate, size, mode="bilinear"))
        case _:
            raise NotImplementedError(f"this {op.name} has no translation to PyTorch")


def _constant(value: SSAValue, floats: Any, device: str) -> Any:
    dtype = floats if d.dtype_of(value).kind == "f" else None
    tensor = torch.tensor(d.constant_value(value), dtype=dtype, device=device)
    layers = (use.operation for use in value.uses if use.index == 1)
    if any(isinstance(op, d.DepthwiseConv2DOp | d.TransposeConv2DOp) for op in layers):
        # Laid out once as cuDNN reads them, or every call would copy them.
        return tensor.permute(3, 1, 2, 0).contiguous().permute(3, 1, 2, 0)
    return tensor


def translate(path: Path, precision: str, device: str) -> Callable[..., list[Any]]:
    module = load_module(path)
    OptimizePass().apply(Context(), module)
    function = d.main_function(module)
    floats = torch.float16 if precision == "f16" else torch.float
    *ops, returned = function.body.ops
    fixed = [op.results[0] for op in ops if isinstance(op, d.Constant)]
    computing = [op for op in ops if not isinstance(op, d.Constant)]
    in_order: list[SSAValue] = [*fixed, *function.args, *(op.results[0] for op in computing)]
    places = {value: index for index, value in enumerate(in_order)}
    constants = [_constant(value, floats, device) for value in fixed]
    steps = [(_step(op, floats), [places[value] for value in op.operands]) for op in computing]
    results = [places[value] for value in returned.operands]

    def forward(*inputs: Any) -> list[Any]:
        values = [*constants, *(x.to(floats) if x.is_floating_point() else x for x in inputs)]
        for step, operands in steps:
            values.append(step(*[values[index] for index in operands]))
        return [values[index].float().contiguous() for index in results]

    return torch.compile(forward, fullgraph=True, dynamic=False)


def prepare(path: Path, precision: str, inputs: Sequence[Array]) -> Callable[[], list[Array]]:
    torch.compiler.reset()
    recording = Recording(translate(path, precision, "cuda"), inputs)
    return lambda: recording(*inputs)
