"""What a half can hold, and whether an op's constants fit in it or take a tensor out of it."""

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.layers import ProjectOp
from ...dialects.quantized import quantized_constant
from ...dialects.tensors import Array

LARGEST = float(np.finfo(np.float16).max)
SMALLEST = float(np.finfo(np.float16).smallest_normal)
"""Below this a half loses a digit with each halving, and phones may read it as zero."""

_SMALLEST_PEAK = 16 * SMALLEST
"""Of a layer's weights, most of which are well below their peak."""
_MOST_FLUSHED = 0.005
"""The share of the weights' norm that a layer may lose to a device that has no denormals."""
_LARGEST_GAIN = 4096
"""A larger factor brings what a half lost near zero up among the digits that count."""
_LARGEST_SHIFT = 32
"""A larger shift may cancel the leading digits, and a half has only three."""


def _peaks(value: SSAValue | None, axis: int | None) -> Array:
    """Of a constant's finite elements: all, or each slice along an axis. Otherwise a zero.

    A quantised constant is never unpacked: its blocks stand in for the slices.
    """
    if value is None or d.dtype_of(value).kind != "f" or not d.is_constant(value):
        return np.zeros(1)
    if packed := quantized_constant(value):
        scales = np.array([packed.largest_scale]) if axis is None else np.abs(packed.block_scales)
        return scales.astype(np.float64) * 2 ** (packed.bits.data - 1)
    array = np.atleast_1d(np.asarray(d.constant_value(value)))
    others = tuple(n for n in range(array.ndim) if axis is None or n != axis % array.ndim)
    peaks = np.asarray(np.maximum(array.max(others), -array.min(others)))
    if np.isfinite(peaks).all():
        return peaks
    return np.asarray(np.abs(array).max(others, initial=0, where=np.isfinite(array)))


def peak(value: SSAValue | None) -> float:
    return float(_peaks(value, None).max())


def _halved_weights(layer: d.WeightedOp) -> SSAValue | None:
    """A projection reads its weights as they are stored, whatever their range."""
    return None if isinstance(layer, ProjectOp) else layer.weights


def _gain(op: d.GraphOp) -> float:
    """The largest constant factor that it applies, or zero."""
    if isinstance(op, d.DivOp):
        divisors = _peaks(op.rhs, -1)
        return 1 / float(divisors[divisors > 0].min(initial=np.inf))
    if isinstance(op, d.WeightedOp):
        return peak(_halved_weights(op))
    return max(map(peak, op.operands)) if isinstance(op, d.MulOp | d.MatMulOp) else 0


def leaves_range(op: d.GraphOp) -> bool:
    """Whether a constant of the op is too large for a half, or scales its operand to nothing."""
    if isinstance(op, d.MaximumOp | d.MinimumOp):
        return False  # A huge constant here is a limit that is never reached.
    if isinstance(op, d.PadOp) and LARGEST < abs(op.fill.value) < np.inf:
        return True
    smallest = _SMALLEST_PEAK if isinstance(op, d.WeightedOp | d.MatMulOp) else SMALLEST
    gain = _gain(op)
    added = op.operands[2:] if isinstance(op, d.WeightedOp) else op.operands
    return 0 < gain < smallest or max([gain, *map(peak, added)]) > LARGEST


def shift(op: d.GraphOp) -> float:
    """The largest constant that it adds, or zero."""
    if isinstance(op, d.WeightedOp | d.LayerNormOp):
        return peak(op.bias)
    return max(map(peak, op.operands)) if isinstance(op, d.AddOp | d.SubOp) else 0


def holds_exactly(value: SSAValue) -> bool:
    """Whether it is a constant that rounding to halves leaves as it is."""
    array = d.constant_value(value)
    with np.errstate(over="ignore"):
        return array is not None and np.array_equal(array.astype(np.float16), array)


def magnifies_rounding(op: d.GraphOp) -> bool:
    """Whether a constant of the op makes the rounding of its other operand matter."""
    if isinstance(op, d.AddOp | d.SubOp):
        return shift(op) > _LARGEST_SHIFT
    return _gain(op) > _LARGEST_GAIN


def _has_vanishing_channel(layer: d.WeightedOp, axis: int) -> bool:
    sizes = _peaks(_halved_weights(layer), -1 if isinstance(layer, d.DepthwiseConv2DOp) else axis)
    return bool(((sizes > 0) & (sizes < SMALLEST)).any())


def has_vanishing_output(layer: d.GraphOp) -> bool:
    """Whether all weights of some output channel are too small for halves."""
    return isinstance(layer, d.WeightedOp) and _has_vanishing_channel(layer, 0)


def flushes_weights(layer: d.GraphOp, by_channel: bool) -> bool:
    """Whether reading denormals as zeros would change its result, or any one channel of that."""
    weights = _halved_weights(layer) if isinstance(layer, d.WeightedOp) else None
    if isinstance(layer, d.MatMulOp):
        weights = next(filter(d.is_constant, layer.operands), None)
    if weights is None or (array := d.constant_value(weights)) is None:
        return False
    if isinstance(layer, d.DepthwiseConv2DOp | d.MatMulOp):
        array = np.moveaxis(array, -1, 0)
    with np.errstate(over="ignore"):
        squares = np.square(array, dtype=np.float32).reshape(len(array) if by_channel else 1, -1)
    lost = squares.sum(1, where=squares < SMALLEST**2)
    return bool((lost > _MOST_FLUSHED**2 * squares.sum(1)).any())


def standardises(layer: d.GraphOp) -> bool:
    """Whether the scaling or the centring of its input seems to be folded into the layer."""
    return isinstance(layer, d.WeightedOp) and (
        _has_vanishing_channel(layer, -1) or peak(layer.bias) > _LARGEST_SHIFT
    )
