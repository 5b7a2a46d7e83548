"""Pools and sampling."""

import math
import struct
from collections.abc import Iterator

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.tensors import Shape
from ...ops.padding import CUSTOM_SAME
from ...tflite.model import Unsupported
from ..writer import FLOATS, Writer, writes
from .layers import VALID, padded, padding_mode, window_options

_ARGMAX = "MaxPoolingWithArgmax2D"
_UNPOOL = "MaxUnpooling2D"
_CUSTOM_VALID = 2


def _counted(op: d.PoolOp, size: int, axis: int) -> list[int]:
    """How many elements each window averages along an axis."""
    window = op.window.data[axis]
    stride = op.strides.data[axis]
    ahead = op.pads.data[axis]
    starts = (i * stride - ahead for i in range(d.shape_of(op.result)[axis + 1]))
    return [min(start + window, size) - max(start, 0) for start in starts]


@writes(d.MaxPool2DOp, d.AveragePool2DOp)
def pool(op: d.PoolOp, out: Writer) -> SSAValue:
    x = op.input
    window = op.window.data
    is_max = isinstance(op, d.MaxPool2DOp)
    x = padded(out, x, op.zero_pads.data)
    size = d.shape_of(x)[1:3]
    mode = padding_mode(x, window, op.strides.data, op.pads.data)
    if mode is None:
        x = padded(out, x, op.pads.data, -math.inf if is_max else 0)
    options = window_options(VALID if mode is None else mode, op.strides.data)
    options |= {"filter_height": window[0], "filter_width": window[1]}
    code = "MAX_POOL_2D" if is_max else "AVERAGE_POOL_2D"
    y = out.builtin(code, x, shape=None, **options)
    if is_max or mode is not None:
        return y
    if d.is_quantized(op):
        raise Unsupported("LiteRT has only SAME and VALID padding for a quantised mean")
    counts = np.outer(*(np.maximum(_counted(op, size[axis], axis), 0) for axis in range(2)))
    return out.add(d.DivOp(y, out.like(counts[..., None] / op.taps, y)))


def _taps(window: Shape, strides: Shape, size: Shape) -> Iterator[list[range]]:
    """For each tap of a window, the rows and columns under it."""
    for tap in np.ndindex(window):
        yield [range(tap[i], tap[i] + size[i] * strides[i], strides[i]) for i in range(2)]


@writes(d.ArgMaxPool2DOp)
def argmax_pool(op: d.ArgMaxPool2DOp, out: Writer) -> SSAValue:
    x = padded(out, padded(out, op.input, op.zero_pads.data), op.pads.data, -math.inf)
    batch, *size, channels = shape = d.shape_of(op.result)
    taps = (
        out.reshape(out.slice(x, [range(batch), *under, range(channels)]), (math.prod(shape), 1))
        for under in _taps(op.window.data, op.strides.data, tuple(size))
    )
    return out.reshape(out.add(d.ArgMaxOp(out.concat(list(taps), 1), [1])), shape)


def _pool_beside(argmax: d.ArgMaxPool2DOp) -> d.MaxPool2DOp | None:
    """The one that gives the maxima themselves."""
    users = (use.operation for use in argmax.input.uses if use.operation.parent is argmax.parent)
    pools = (op for op in users if isinstance(op, d.MaxPool2DOp) and op.is_before_in_block(argmax))
    return next((op for op in pools if op.properties == argmax.properties), None)


def _mediapipe_unpool(op: d.MaxUnpool2DOp, out: Writer) -> SSAValue | None:
    """Only as a pair with its pool, since each runtime counts a window's places its own way."""
    argmax = op.indices.owner
    window = op.window.data
    if not (
        {_ARGMAX, _UNPOOL} <= {*out.file.uses}
        and isinstance(argmax, d.ArgMaxPool2DOp)
        and op.indices.has_one_use()
        and argmax.parent is op.parent
        and window == op.strides.data == argmax.window.data == argmax.strides.data
        and not any(op.pads.data + argmax.all_pads)
        and argmax.input.type == op.result.type
        and all(n % k == 0 for n, k in zip(d.shape_of(op.result)[1:3], window, strict=True))
        and (pool := _pool_beside(argmax))
    ):
        return None
    # The modes agree here, and XNNPACK takes one for each op.
    same, valid = (
        struct.pack("<5i20x", mode, *window[::-1] * 2) for mode in (CUSTOM_SAME, _CUSTOM_VALID)
    )
    early = Writer(pool, out.file)
    maxima, indices = early.custom(
        _ARGMAX, pool.input, options=same, result_types=[pool.result.type] * 2
    )
    early.replace([maxima])
    return out.custom(_UNPOOL, op.input, indices, options=valid)[0]


@writes(d.MaxUnpool2DOp, types=(*FLOATS, "int32"))
def unpool(op: d.MaxUnpool2DOp, out: Writer) -> SSAValue:
    """Each tap's values get a channel, which a transposed convolution puts in place."""
    if found := _mediapipe_unpool(op, out):
        return found
    batch, height, width, channels = d.shape_of(op.input)
    shape = d.shape_of(op.result)

    def by_channel(x: SSAValue) -> SSAValue:
        return out.reshape(out.transpose(x, [0, 3, 1, 2]), (batch * channels, height, width, 1))

    x = by_channel(op.input)
    indices = by_channel(op.indices)
    is_tap = out.add(d.EqualOp(indices, out.like(np.arange(op.taps), indices)))
    x = out.add(d.SelectOp(is_tap, x, out.like(0, x)))
    places = out.like(np.eye(op.taps).reshape(1, *op.window.data, op.taps), x)
    strides = op.strides.data
    pads = (*op.pads.data[:2], 0, 0)
    reach = [((height, width)[i] - 1) * strides[i] + op.window.data[i] for i in range(2)]
    extra = [shape[i + 1] + pads[i] - reach[i] for i in range(2)]
    y = out.add(d.TransposeConv2DOp(x, places, strides=strides, pads=pads, output_padding=extra))
    return out.transpose(out.reshape(y, (batch, channels, *shape[1:3])), [0, 2, 3, 1])


@writes(d.ResizeOp, types=None)
def resize(op: d.ResizeOp, out: Writer) -> SSAValue:
    x = op.input
    shape = d.shape_of(op.result)
    coordinates = op.coordinates.data
    method = op.method.data
    dtype = d.dtype_of(x)
    if dtype == np.float16:
        resized = out.add(d.ResizeOp(out.cast(x, np.float32), shape[1:3], method, coordinates))
        return out.cast(resized, dtype)
    if dtype.name not in ("float32", "int8", "uint8", "int16"):
        # No kernel takes the type, but one can say which pixels to gather.
        for axis in (1, 2):
            line = [1, 1, 1, 1]
            line[axis] = d.shape_of(x)[axis]
            places = out.constant(np.arange(line[axis]).reshape(line), np.float32)
            line[axis] = shape[axis]
            places = out.cast(out.add(d.ResizeOp(places, line[1:3], method, coordinates)), np.int32)
            x = out.add(d.GatherOp(x, out.reshape(places, [shape[axis]]), axis))
        return x
    return out.builtin(
        "RESIZE_BILINEAR" if method == "bilinear" else "RESIZE_NEAREST_NEIGHBOR",
        x,
        shape[1:3],
        align_corners=coordinates == "align_corners",
        half_pixel_centers=coordinates == "half_pixel",
    )


@writes(d.ResampleOp)
def resample(op: d.ResampleOp, out: Writer) -> SSAValue:
    """The custom op that it came from: TFLite has no builtin."""
    return out.custom("Resampler", op.input, op.warp)[0]
