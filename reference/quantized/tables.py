"""The tables in which LiteRT keeps a real function, with an entry for each stored integer."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...dialects.quantized_type import Quantization
from ...dialects.tensors import Array
from ..fixed_point import round_away

Function: TypeAlias = Callable[[Array], Array]

_SEGMENTS = 512
"""Of a function of 16 bits, which is a straight line along each."""
_LOWEST = -(2**15)
_HIGHEST = 2**15 - 1


def saturated(steps: Array, result: Quantization) -> Array:
    stored = np.nan_to_num(steps) + result.zero_point
    return np.clip(stored, result.lowest, result.highest).astype(result.dtype)


def real_values(source: Quantization) -> Array:
    stored = np.arange(source.lowest, source.highest + 1)
    return source.float_scale * (stored - source.zero_point).astype(np.float32)


def table_of(function: Function, source: Quantization, result: Quantization) -> Array:
    if source.bits == 8:
        inverse = np.float32(1) / result.float_scale
        return saturated(round_away(function(real_values(source)) * inverse), result)
    return interpolated(function, source.float_scale, source.zero_point, result.float_scale)


def interpolated(
    function: Function, scale: np.floating, zero_point: int, result_scale: np.floating
) -> Array:
    """From and to 16 bits, computed in the precision of the scales."""
    real = scale.dtype.type
    first = scale * real(_LOWEST - zero_point)
    last = scale * real(_HIGHEST - zero_point)
    length = (last - first) / real(_SEGMENTS)
    to_steps = real(2**16) / (result_scale * real(_HIGHEST) - result_scale * real(_LOWEST))
    places = first + np.arange(_SEGMENTS + 1, dtype=real) * length
    ends = function(places) * to_steps
    middles = round_away(function(places[:-1] + length / real(2)) * to_steps)
    starts = round_away(ends[:-1])
    # Each knot takes half the error that its segment would have in the middle.
    errors = round_away((ends[1:] + starts) / real(2)) - middles
    corrections = np.nan_to_num(round_away(errors / real(2)), posinf=0, neginf=0)
    knots = np.append(starts - corrections, round_away(function(np.array([last])) * to_steps))
    knots = np.clip(np.nan_to_num(knots), _LOWEST, _HIGHEST).astype(np.int16)
    rises = np.diff(knots).astype(np.int32)[:, None]
    return (knots[:-1, None] + ((rises * np.arange(128) + 64) >> 7)).astype(np.int16).reshape(-1)


def sigmoid_knots() -> Array:
    """The sigmoid of `i / 24` in 16 bits, each raised by half its segment's error in the middle."""

    def exact(places: Array) -> Array:
        return 2**16 / (1 + np.exp(-places / 24))

    places = np.arange(256)
    errors = exact(places + 0.5) - (exact(places) + exact(places + 1)) / 2
    knots = np.floor(exact(places) + errors / 2 + 0.5).astype(np.int64)
    knots[-1] = 2**16 - 1
    return knots
