"""NumPy meaning of convolutions, pools and sampling."""

from collections.abc import Iterator

import numpy as np

from .. import dialects as d
from ..dialects.sampling import BLEND_UNIT
from ..dialects.tensors import Array, Shape
from .fixed_point import round_away
from .registry import meaning
from .tensors import contraction


def _padded(x: Array, pads: Shape, fill: float = 0) -> Array:
    top, left, bottom, right = pads
    return np.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=fill)


def _taps(
    x: Array, size: Shape, window: Shape, strides: Shape, dilations: Shape = (1, 1)
) -> Iterator[tuple[int, int, Array]]:
    """For each tap of a window, a view of the pixels under it at all `size` positions."""
    for ky, kx in np.ndindex(window):
        under = x[:, ky * dilations[0] :: strides[0], kx * dilations[1] :: strides[1]]
        yield ky, kx, under[:, : size[0], : size[1]]


def _convolution_taps(op: d.ConvolutionOp, x: Array) -> Iterator[tuple[int, int, Array]]:
    size = d.shape_of(op.result)[1:3]
    return _taps(_padded(x, op.pads.data), size, op.window, op.strides.data, op.dilations.data)


@contraction(d.Conv2DOp)
def conv2d(op: d.Conv2DOp, x: Array, weights: Array) -> Array:
    groups = op.groups
    depth = weights.shape[3]
    by_group = weights.reshape(groups, -1, *weights.shape[1:])
    total = sum(
        pixels.reshape(-1, groups, depth).swapaxes(0, 1) @ by_group[:, :, ky, kx].swapaxes(1, 2)
        for ky, kx, pixels in _convolution_taps(op, x)
    )
    return np.swapaxes(total, 0, 1).reshape(d.shape_of(op.result))


@contraction(d.DepthwiseConv2DOp)
def depthwise(op: d.DepthwiseConv2DOp, x: Array, weights: Array) -> Array:
    taps = _convolution_taps(op, np.repeat(x, op.multiplier, axis=3))
    return np.asarray(sum(pixels * weights[0, ky, kx] for ky, kx, pixels in taps))


def _scatter(
    op: d.TransposeConv2DOp | d.MaxUnpool2DOp, window: Shape, taps: Iterator[Array]
) -> Array:
    """Add each tap's contribution, one per input pixel, where that tap lands."""
    n, height, width, channels = d.shape_of(op.result)
    size = d.shape_of(op.input)[1:3]
    strides = op.strides.data
    top, left = op.pads.data[:2]
    reach = [(size[i] - 1) * strides[i] + window[i] for i in range(2)]
    shape = (n, max(reach[0], top + height), max(reach[1], left + width), channels)
    full = np.zeros(shape, np.float32 if d.dtype_of(op.result).kind == "f" else np.float64)
    for (_, _, under), tap in zip(_taps(full, size, window, strides), taps, strict=True):
        under += tap
    return full[:, top : top + height, left : left + width]


@contraction(d.TransposeConv2DOp)
def transpose_conv2d(op: d.TransposeConv2DOp, x: Array, weights: Array) -> Array:
    taps = (np.tensordot(x, weights[:, ky, kx], (3, 1)) for ky, kx in np.ndindex(op.window))
    return _scatter(op, op.window, taps)


@meaning(d.MaxUnpool2DOp)
def max_unpool2d(op: d.MaxUnpool2DOp, x: Array, indices: Array) -> Array:
    height, width = op.window.data
    taps = (np.where(indices == tap, x, 0) for tap in range(height * width))
    return _scatter(op, op.window.data, taps)


def _windows(op: d.PoolOp, padded: Array) -> Array:
    """[N, H, W, C, window height, window width], without a copy."""
    windows = np.lib.stride_tricks.sliding_window_view(padded, op.window.data, axis=(1, 2))
    return windows[:, :: op.strides.data[0], :: op.strides.data[1]]


def _candidates(op: d.PoolOp, x: Array) -> Array:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return _windows(op, _padded(_padded(x, op.zero_pads.data), op.pads.data, lowest))


@meaning(d.MaxPool2DOp)
def max_pool2d(op: d.MaxPool2DOp, x: Array) -> Array:
    return _candidates(op, x).max(axis=(4, 5))


@meaning(d.ArgMaxPool2DOp)
def argmax_pool2d(op: d.ArgMaxPool2DOp, x: Array) -> Array:
    return _candidates(op, x).reshape(*d.shape_of(op.result), -1).argmax(axis=4)


@meaning(d.AveragePool2DOp)
def average_pool2d(op: d.AveragePool2DOp, x: Array) -> Array:
    counted = _padded(_padded(np.ones_like(x[:1, :, :, :1]), op.zero_pads.data, 1), op.pads.data)
    total = _windows(op, _padded(x, op.all_pads)).sum(axis=(4, 5), dtype=np.float64)
    mean = total / _windows(op, counted).sum(axis=(4, 5))
    return mean if x.dtype.kind == "f" else round_away(np.nan_to_num(mean))


def _resize_axis(op: d.ResizeOp, x: Array, axis: int) -> Array:
    coordinates = op.coordinates.data
    last = x.shape[axis] - 1
    shift = np.float32(0.5 if coordinates == "half_pixel" else 0)
    place = (np.arange(d.shape_of(op.result)[axis], dtype=np.float32) + shift) * op.scale(axis)
    if op.method.data == "nearest":
        rounding = 0.5 if coordinates == "align_corners" else 0
        return x.take(np.minimum(np.floor(place.astype(float) + rounding), last).astype(int), axis)
    place = np.clip(place - shift, 0, last)
    low = x.take(np.floor(place).astype(int), axis)
    high = x.take(np.ceil(place).astype(int), axis)
    fraction = (place - np.floor(place)).reshape(-1, *[1] * (3 - axis))
    return np.where(fraction > 0, low * (1 - fraction) + high * fraction, low)


def _neighbours(op: d.ResizeOp, axis: int) -> list[tuple[Array, Array]]:
    """For integers: the pixel before each output along an axis and the one after, with weights."""
    outputs = np.arange(d.shape_of(op.result)[axis])
    is_centred = op.coordinates.data == "half_pixel"
    if d.dtype_of(op.input).kind == "u":
        one = np.float32(1)
        shift = np.float32(0.5 if is_centred else 0)
        place = (outputs.astype(np.float32) + shift) * op.scale(axis) - shift
    else:
        one = np.int64(BLEND_UNIT)
        step = op.whole_scale(axis)
        place = outputs * step + (step // 2 - one // 2 if is_centred else 0)
    before = np.maximum(place // one, 0)
    weight = (place - before * one).reshape(-1, *[1] * (3 - axis))
    pixels = np.minimum([before, -(-place // one)], d.shape_of(op.input)[axis] - 1).astype(int)
    return [(pixels[0], one - weight), (pixels[1], weight)]


def _blend_integers(op: d.ResizeOp, x: Array) -> Array:
    total = np.zeros((), np.float32 if x.dtype.kind == "u" else np.int64)
    for columns, across in _neighbours(op, 2):
        for rows, down in _neighbours(op, 1):
            total = total + x[:, rows][:, :, columns] * down * across
    return np.trunc(total + 0.5) if x.dtype.kind == "u" else round_away(total / BLEND_UNIT**2)


@meaning(d.ResizeOp)
def resize(op: d.ResizeOp, x: Array) -> Array:
    if op.method.data == "bilinear" and x.dtype.kind != "f":
        return _blend_integers(op, x)
    return _resize_axis(op, _resize_axis(op, x, 2), 1)


@meaning(d.ResampleOp)
def resample(_op: d.ResampleOp, x: Array, warp: Array) -> Array:
    batch = np.arange(len(x))[:, None, None]
    height, width = x.shape[1:3]
    total = np.zeros((*warp.shape[:3], x.shape[3]), np.float32)
    for dy, dx in np.ndindex(2, 2):
        px = np.floor(warp[..., 0]) + dx
        py = np.floor(warp[..., 1]) + dy
        inside = (px >= 0) & (px < width) & (py >= 0) & (py < height)
        weight = (1 - np.abs(warp[..., 0] - px)) * (1 - np.abs(warp[..., 1] - py))
        rows, columns = (np.where(inside, p, 0).astype(int) for p in (py, px))
        total += np.where(inside[..., None], x[batch, rows, columns] * weight[..., None], 0)
    return total
