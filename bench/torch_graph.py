"""Runs a graph through PyTorch and cuDNN, as one CUDA graph between pinned buffers."""

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.ir import Operation, SSAValue

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.dialects.tensors import Array
from tflgpu.passes import OptimizePass

torch: Any = importlib.import_module("torch")
functional: Any = torch.nn.functional

_PLAIN: dict[type[Operation], Any] = {
    d.AddOp: torch.add,
    d.MulOp: torch.mul,
    d.ReluOp: torch.relu,
    d.SigmoidOp: torch.sigmoid,
    d.HardSwishOp: functional.hardswish,
    d.FullyConnectedOp: functional.linear,
}


def _planar(x: Any) -> Any:
    """NHWC memory under NCHW axes, which PyTorch calls channels-last. It copies nothing."""
    return x.permute(0, 3, 1, 2)


def _padded(x: Any, pads: Sequence[int], fill: float = 0.0) -> tuple[Any, tuple[int, int]]:
    """PyTorch's own padding is symmetric, so any other takes an op."""
    top, left, bottom, right = pads
    if (top, left) == (bottom, right):
        return x, (top, left)
    return functional.pad(x, (left, right, top, bottom), value=fill), (0, 0)


def _on_planes(op: Operation, x: Any, weights: Any = None, bias: Any = None) -> Any:
    match op:
        case d.ConvolutionOp():
            is_depthwise = isinstance(op, d.DepthwiseConv2DOp)
            filters = weights.permute(3, 0, 1, 2) if is_depthwise else _planar(weights)
            (x, pads), groups = _padded(x, op.pads.data), x.shape[1] // filters.shape[1]
            steps = op.strides.data, pads, op.dilations.data
            return functional.conv2d(x, filters, bias, *steps, groups)
        case d.TransposeConv2DOp() if max(op.output_padding.data) <= 0:
            filters, (top, left, _, _) = weights.permute(3, 0, 1, 2), op.pads.data
            whole = functional.conv_transpose2d(x, filters, bias, op.strides.data)
            _, height, width, _ = d.shape_of(op.result)
            return whole[:, :, top : top + height, left : left + width]
        case d.MaxPool2DOp() if not any(op.zero_pads.data):
            x, pads = _padded(x, op.pads.data, -float("inf"))
            return functional.max_pool2d(x, op.window.data, op.strides.data, pads)
        case d.ResizeOp() if (op.method.data, op.coordinates.data) == ("bilinear", "half_pixel"):
            return functional.interpolate(x, d.shape_of(op.result)[1:3], mode="bilinear")
        case _:
            raise NotImplementedError(f"this {op.name} has no translation to PyTorch")


def _apply(op: Operation, operands: list[Any]) -> Any:
    x = operands[0]
    match op:
        case _ if type(op) in _PLAIN:
            return _PLAIN[type(op)](*operands)
        case d.ClampOp():
            return x.clamp(op.min.value, op.max.value)
        case d.PreluOp():
            return functional.prelu(_planar(x), operands[1].flatten()).permute(0, 2, 3, 1)
        case d.ZeroExtendedAddOp():
            narrow, wide = sorted(operands, key=lambda operand: operand.shape[-1])
            return wide + functional.pad(narrow, (0, wide.shape[-1] - narrow.shape[-1]))
        case d.PadOp() if op.mode.data == "constant":
            pairs = reversed(list(zip(op.before.data, op.after.data, strict=True)))
            return functional.pad(
                x, [amount for pair in pairs for amount in pair], value=op.fill.value
            )
        case d.MeanOp():
            return x.mean(op.axes.data, keepdim=True)
        case d.ReshapeOp():
            return x.reshape(d.shape_of(op.result))
        case d.ConcatOp():
            return torch.cat(operands, op.axis.data)
        case _:
            return _on_planes(op, _planar(x), *operands[1:]).permute(0, 2, 3, 1)


def translate(path: Path, precision: str, device: str) -> Callable[..., list[Any]]:
    module = load_module(path)
    OptimizePass().apply(Context(), module)
    function, dtype = d.main_function(module), torch.float16 if precision == "f16" else torch.float
    *ops, returned = function.body.ops
    constants: dict[SSAValue, Any] = {
        op.result: torch.tensor(d.constant_value(op.result), dtype=dtype, device=device)
        for op in ops
        if isinstance(op, d.ConstantOp)
    }
    for op in ops:
        if isinstance(op, d.DepthwiseConv2DOp | d.TransposeConv2DOp) and op.weights in constants:
            # Laid out once as cuDNN reads them, or every call would copy them.
            laid_out = constants[op.weights].permute(3, 1, 2, 0).contiguous()
            constants[op.weights] = laid_out.permute(3, 1, 2, 0)

    def forward(*inputs: Any) -> list[Any]:
        values = constants | {a: x.to(dtype) for a, x in zip(function.args, inputs, strict=True)}
        for op in ops:
            if not isinstance(op, d.ConstantOp):
                values[op.results[0]] = _apply(op, [values[value] for value in op.operands])
        return [values[value].float() for value in returned.operands]

    return forward


def prepare(path: Path, precision: str, inputs: Sequence[Array]) -> Callable[[], list[Array]]:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    forward = translate(path, precision, "cuda")
    sources = [torch.tensor(x).pin_memory() for x in inputs]

    def on_device() -> list[Any]:
        return forward(*(x.cuda(non_blocking=True) for x in sources))

    # This first run also lets cuDNN time its algorithms.
    results = [torch.empty(y.shape, pin_memory=True) for y in on_device()]
    recording = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recording):
        for result, y in zip(results, on_device(), strict=True):
            result.copy_(y, non_blocking=True)
    recording.weights = forward

    def call() -> list[Array]:
        for source, x in zip(sources, inputs, strict=True):
            source.numpy()[...] = x
        recording.replay()
        torch.cuda.synchronize()
        return [result.numpy().copy() for result in results]

    return call
