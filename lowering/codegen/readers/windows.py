"""Readers of the ops that look at a neighbourhood of pixels. Their bodies are .cl files here."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import bhwc_of
from ....dialects.sampling import BLEND_UNIT
from ..ctext import float_literal, reader_text, register_type
from ..prelude import Prelude
from ..registry import reader_of

_MOST_UNROLLED_TAPS = 9


def _both_axes(**pairs: Sequence[object]) -> dict[str, object]:
    """The placeholders `NAME_y` and `NAME_x`."""
    return {f"{name}_{axis}": pairs[name][i] for name in pairs for i, axis in enumerate("yx")}


def window_sizes(
    source: SSAValue,
    window: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int] = (1, 1),
) -> dict[str, object]:
    """The placeholders that all sliding windows use."""
    sizes = _both_axes(window=window, stride=strides, pad=pads, dilation=dilations)
    return {"height": bhwc_of(source).height, "width": bhwc_of(source).width, **sizes}


def convolution_sizes(op: d.ConvolutionOp) -> dict[str, object]:
    return window_sizes(op.input, op.window, op.strides.data, op.pads.data, op.dilations.data)


def _body(code: Prelude, file: str, source: SSAValue, lanes: int, **values: object) -> list[str]:
    """The file also sees the source's reader as `$input`, and its `$height` and `$width`."""
    values = bhwc_of(source)._asdict() | values
    return [reader_text(file, lanes, input=code.reader(source, lanes), **values)]


@reader_of(d.MaxPool2DOp, d.AveragePool2DOp, d.ArgMaxPool2DOp)
def pool(code: Prelude, op: d.PoolOp, lanes: int) -> list[str]:
    dtype = d.dtype_of(op.input)
    return _body(
        code,
        "pool",
        op.input,
        lanes,
        unroll="UNROLL" if math.prod(op.window.data) <= _MOST_UNROLLED_TAPS else "",
        values=register_type(dtype, lanes),
        has_integers=dtype.kind != "f",
        lowest="-INFINITY" if dtype.kind == "f" else np.iinfo(dtype).min,
        averages=isinstance(op, d.AveragePool2DOp),
        wants_index=isinstance(op, d.ArgMaxPool2DOp),
        **_both_axes(window=op.window.data, stride=op.strides.data, pad=op.all_pads),
        **dict(zip(("top", "left", "bottom", "right"), op.zero_pads.data, strict=True)),
    )


@reader_of(d.MaxUnpool2DOp)
def unpool(code: Prelude, op: d.MaxUnpool2DOp, lanes: int) -> list[str]:
    sizes = _both_axes(window=op.window.data, stride=op.strides.data, pad=op.pads.data)
    return _body(code, "unpool", op.input, lanes, indices=code.reader(op.indices, lanes), **sizes)


@reader_of(d.ResizeOp)
def resize(code: Prelude, op: d.ResizeOp, lanes: int) -> list[str]:
    file = op.method.data
    if file == "bilinear":
        file += {"f": "", "i": "_signed"}.get(d.dtype_of(op.input).kind, "_unsigned")
    is_centred = op.coordinates.data == "half_pixel"
    steps = [op.whole_scale(axis) for axis in (1, 2)]
    sizes = _both_axes(
        scale=[float_literal(float(op.scale(axis))) for axis in (1, 2)],
        step=steps,
        start=[step // 2 - BLEND_UNIT // 2 if is_centred else 0 for step in steps],
    )
    shift = float_literal(0.5 if is_centred else 0)
    rounding = "round" if op.coordinates.data == "align_corners" else "floor"
    return _body(code, file, op.input, lanes, shift=shift, rounding=rounding, **sizes)


@reader_of(d.ResampleOp)
def resample(code: Prelude, op: d.ResampleOp, lanes: int) -> list[str]:
    return _body(code, "resample", op.input, lanes, warp=code.reader(op.warp, 1))


@reader_of(d.Conv2DOp, d.DepthwiseConv2DOp)
def convolution(code: Prelude, op: d.ConvolutionOp, lanes: int) -> list[str] | None:
    """One channel at a time, for the groups and multipliers that no vector lines up with."""
    if lanes > 1:
        return None
    is_depthwise = isinstance(op, d.DepthwiseConv2DOp)
    depth = 1 if is_depthwise else d.shape_of(op.weights)[3]
    groups = bhwc_of(op.input).channels // depth
    return _body(
        code,
        "convolution",
        op.input,
        1,
        weights=code.reader(op.weights, 1),
        bias="0" if op.bias is None else code.broadcast(op.bias, op.result, 1),
        sum=register_type(d.dtype_of(op.result)),
        input_zero=op.zero_points.data[0],
        weights_zero=op.zero_points.data[1],
        is_depthwise=is_depthwise,
        depth=depth,
        group_outputs=bhwc_of(op.result).channels // groups,
        **convolution_sizes(op),
    )
