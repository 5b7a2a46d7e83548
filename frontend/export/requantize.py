"""Finds the integers and scales behind floats that were quantised."""

from collections.abc import Sequence

import numpy as np

from ...dialects.tensors import Array
from ..tflite.model import Quantization

_ROUNDING = 2.0**-21
"""Relative: what a few products in f32 lose, as when a pass has folded a scale into the weights."""
_MOST_STEPS = 255
_SAMPLE = 16
"""Elements of a row that must fit a scale before the rest is tried."""


def requantize(
    array: Array, widths: Sequence[int], axis: int, is_symmetric: bool = False
) -> tuple[int, Array, Quantization] | None:
    """The least of `widths` that holds it, with one scale or else one for each index on `axis`."""
    if not np.isfinite(array).all():
        return None
    by_channel = np.moveaxis(array, axis, 0)
    for count in (1, len(by_channel)) if array.ndim > 1 else (1,):
        rows = by_channel.reshape(count, -1)
        if (scales := _scales(rows)) is None:
            continue
        steps = np.rint(rows / scales[:, None])
        lowest = steps.min(axis=1)
        highest = steps.max(axis=1)
        for bits in widths:
            half = 2 ** (bits - 1)
            offsets = np.clip(0, -half - lowest, half - 1 - highest)
            if is_symmetric and offsets.any():
                continue
            if (highest - lowest < 2 * half).all() and (np.abs(offsets + 0.5) < half).all():
                integers = (steps + offsets[:, None]).astype(np.int8).reshape(by_channel.shape)
                found = Quantization(scales, offsets.astype(np.int64), axis if count > 1 else 0)
                return bits, np.moveaxis(integers, 0, axis), found
    return None


def _fits(rows: Array, scales: Array) -> Array:
    nearest = np.rint(rows / scales[:, None]) * scales[:, None]
    return np.asarray((np.abs(nearest - rows) <= _ROUNDING * np.abs(rows)).all(axis=1))


def _scales(rows: Array) -> Array | None:
    """The largest step of which each row's elements are all multiples."""
    peaks = np.abs(rows).max(axis=1)
    if (peaks[peaks > 0] < _MOST_STEPS * np.finfo(np.float32).smallest_normal).any():
        return None
    scales = np.ones_like(peaks)
    open_ = peaks > 0
    for steps in range(1, _MOST_STEPS + 1):
        tried = np.flatnonzero(open_)
        if not len(tried):
            break
        tried = tried[_fits(rows[tried, :_SAMPLE], peaks[tried] / steps)]
        found = tried[_fits(rows[tried], peaks[tried] / steps)]
        scales[found] = peaks[found] / steps
        open_[found] = False
    return None if open_.any() else scales
