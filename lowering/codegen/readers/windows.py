"""Readers of the ops that look at a neighbourhood of pixels. Their bodies are .cl files here."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import bhwc_of
from ....dialects.sampling import BLEND_UNIT
from ..ctext import float_literal, instantiate, register_type, vector
from ..prelude import Prelude
from ..registry import reader_of


def window_sizes(
    source: SSAValue,
    window: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int] = (1, 1),
) -> dict[str, int]:
    """The placeholders that all sliding windows use."""
    bhwc = bhwc_of(source)
    pairs = {"window": window, "stride": strides, "pad": pads, "dilation": dilations}
    sizes = {
        f"{name}_{axis}": pair[i] for name, pair in pairs.items() for i, axis in enumerate("yx")
    }
    return {"height": bhwc.height, "width": bhwc.width, **sizes}


def convolution_sizes(op: d.ConvolutionOp) -> dict[str, int]:
    return window_sizes(op.input, op.window, op.strides.data, op.pads.data, op.dilations.data)


def _body(code: Prelude, file: str, source: SSAValue, lanes: int, **values: object) -> list[str]:
    types = {"floatn": vector("float", lanes), "intn": vector("int", lanes)}
    return [
        instantiate(f"codegen/readers/{file}", input=code.reader(source, lanes), **types, **values)
    ]


@reader_of(d.MaxPool2DOp, d.AveragePool2DOp, d.ArgMaxPool2DOp)
def pool(code: Prelude, op: d.PoolOp, lanes: int) -> list[str]:
    dtype = d.dtype_of(op.input)
    zeros = dict(zip(("top", "left", "bottom", "right"), op.zero_pads.data, strict=True))
    return _body(
        code,
        "pool",
        op.input,
        lanes,
        unroll="UNROLL" * (math.prod(op.window.data) <= 9),
        values=register_type(dtype, lanes),
        has_integers=dtype.kind != "f",
        lowest="-INFINITY" if dtype.kind == "f" else np.iinfo(dtype).min,
        averages=isinstance(op, d.AveragePool2DOp),
        wants_index=isinstance(op, d.ArgMaxPool2DOp),
        **window_sizes(op.input, op.window.data, op.strides.data, op.all_pads),
        **zeros,
    )


@reader_of(d.MaxUnpool2DOp)
def unpool(code: Prelude, op: d.MaxUnpool2DOp, lanes: int) -> list[str]:
    sizes = window_sizes(op.input, op.window.data, op.strides.data, op.pads.data)
    return _body(code, "unpool", op.input, lanes, indices=code.reader(op.indices, lanes), **sizes)


def _blend_integers(code: Prelude, op: d.ResizeOp, lanes: int) -> list[str]:
    bhwc = bhwc_of(op.input)
    is_signed = d.dtype_of(op.input).kind == "i"
    is_centred = op.coordinates.data == "half_pixel"
    values: dict[str, object] = {"height": bhwc.height, "width": bhwc.width}
    for axis, name in ((1, "y"), (2, "x")):
        if is_signed:
            step = op.whole_scale(axis)
            values[f"scale_{name}"] = step
            values[f"shift_{name}"] = step // 2 - BLEND_UNIT // 2 if is_centred else 0
        else:
            values[f"scale_{name}"] = float_literal(float(op.scale(axis)))
            values[f"shift_{name}"] = float_literal(0.5 if is_centred else 0)
    return _body(code, "bilinear_integers", op.input, lanes, is_signed=is_signed, **values)


@reader_of(d.ResizeOp)
def resize(code: Prelude, op: d.ResizeOp, lanes: int) -> list[str]:
    if op.method.data == "bilinear" and d.dtype_of(op.input).kind != "f":
        return _blend_integers(code, op, lanes)
    bhwc = bhwc_of(op.input)
    return _body(
        code,
        op.method.data,
        op.input,
        lanes,
        height=bhwc.height,
        width=bhwc.width,
        scale_y=float_literal(float(op.scale(1))),
        scale_x=float_literal(float(op.scale(2))),
        shift=float_literal(0.5 * (op.coordinates.data == "half_pixel")),
        rounding="round" if op.coordinates.data == "align_corners" else "floor",
    )


@reader_of(d.ResampleOp)
def resample(code: Prelude, op: d.ResampleOp, lanes: int) -> list[str]:
    bhwc, warp = bhwc_of(op.input), code.reader(op.warp, 1)
    return _body(code, "resample", op.input, lanes, warp=warp, height=bhwc.height, width=bhwc.width)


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
