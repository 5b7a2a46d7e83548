"""NumPy meaning of attention, norms, the rotary embedding and the update of a slice."""

import numpy as np

from ..dialects.base import GraphOp
from ..dialects.tensors import Array
from ..dialects.transformer import (
    HIDDEN,
    AttendingOp,
    AttentionOp,
    LayerNormOp,
    RmsNormOp,
    RopeOp,
    UpdateSliceOp,
)
from .registry import meaning


def _normalised(x: Array, epsilon: float) -> Array:
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + epsilon)


@meaning(RmsNormOp)
def rms_norm(op: RmsNormOp, x: Array, scale: Array) -> Array:
    return _normalised(x.astype(np.float64), op.epsilon.value) * scale


@meaning(LayerNormOp)
def layer_norm(op: LayerNormOp, x: Array, scale: Array, bias: Array) -> Array:
    return _normalised(x - x.mean(-1, np.float64, keepdims=True), op.epsilon.value) * scale + bias


@meaning(RopeOp)
def rope(op: RopeOp, x: Array, cos: Array, sin: Array) -> Array:
    within_pair = -1 if op.interleaved.data else -2

    def in_pairs(array: Array) -> Array:
        sizes = [x.shape[-1] // 2] * 2
        sizes[within_pair] = -1
        return array.reshape(*array.shape[:-1], *sizes)

    first, second = np.split(in_pairs(x), 2, within_pair)
    rotated = np.concatenate([-second, first], within_pair)
    return (in_pairs(x) * in_pairs(cos) + rotated * in_pairs(sin)).reshape(x.shape)


@meaning(UpdateSliceOp)
def update_slice(_op: GraphOp, x: Array, update: Array, starts: Array) -> Array:
    corner = np.clip(starts.astype(np.int64), 0, np.subtract(x.shape, update.shape))
    result = x.copy()
    result[tuple(map(slice, corner, corner + update.shape))] = update
    return result


def _permuted(array: Array, axes: str, wanted: str) -> Array:
    return array.transpose([axes.index(axis) for axis in wanted])


def _masked(op: AttendingOp, scores: Array, mask: Array) -> Array:
    if op.has_boolean_mask:
        return np.where(mask, scores, op.fill.value)
    if op.selects.data:
        return np.where(mask <= np.float32(HIDDEN), mask, scores + mask)
    return scores + mask


@meaning(AttentionOp)
def attention(
    op: AttendingOp, query: Array, key: Array, value: Array, mask: Array | None = None, *_: Array
) -> Array:
    batch, time, heads, depth = op.query_shape
    # The query heads that share a key head become more rows of one product.
    rows = (batch, op.key_shape.heads, -1)
    query = _permuted(query, "bthd", "bhtd").reshape(*rows, depth)
    scores = query @ _permuted(key, op.key_axes.data, "bhdt") * op.scale.value
    scores = scores.reshape(batch, heads, time, -1)
    if cap := op.softcap.value:
        scores = cap * np.tanh(scores / cap)
    if mask is not None:
        scores = _masked(op, scores, mask)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    mixed = weights.reshape(*rows, op.key_shape.time) @ _permuted(value, op.value_axes.data, "bhtd")
    return _permuted(mixed.reshape(batch, heads, time, -1), "bhtd", "bthd")
