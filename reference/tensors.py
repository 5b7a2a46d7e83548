"""NumPy meaning of products, reductions and data movement."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np

from .. import dialects as d
from ..dialects.layers import ProjectOp
from ..dialects.tensors import Array
from .registry import meaning

Product: TypeAlias = Callable[[Any, Array, Array], Array]


@meaning(d.ConstantOp, d.QuantizedConstantOp)
def constant(op: d.Constant) -> Array:
    return op.array


def contraction(*op_types: type[d.ContractionOp]) -> Callable[[Product], Product]:
    """Gives the ops a meaning from their sums of products, with no bias.

    Integers go through doubles, which hold their sums exactly and multiply them quickly.
    """

    def register(product: Product) -> Product:
        @meaning(*op_types)
        def _evaluate(op: d.ContractionOp, x: Array, weights: Array, *bias: Array) -> Array:
            if x.dtype.kind == "f":
                return product(op, x, weights) + sum(bias)
            first, second = map(np.float64, op.zero_points.data)
            return product(op, x - first, weights - second).astype(np.int64) + sum(bias)

        return product

    return register


@contraction(d.FullyConnectedOp, ProjectOp)
def fully_connected(_op: d.WeightedOp, x: Array, weights: Array) -> Array:
    return np.tensordot(x, weights, (-1, 1))


@contraction(d.MatMulOp)
def matmul(_op: d.MatMulOp, lhs: Array, rhs: Array) -> Array:
    return lhs @ rhs


@meaning(d.SumOp)
def total(op: d.ReductionOp, x: Array) -> Array:
    return x.sum(op.axes.data, np.float64 if x.dtype.kind == "f" else np.int64, keepdims=True)


@meaning(d.MeanOp)
def mean(op: d.MeanOp, x: Array) -> Array:
    summed = total(op, x)
    count = math.prod(x.shape[axis] for axis in op.axes.data)
    return summed / count if x.dtype.kind == "f" else (summed - np.fmod(summed, count)) // count


@meaning(d.ProductOp)
def product(op: d.ProductOp, x: Array) -> Array:
    return x.prod(op.axes.data, keepdims=True)


@meaning(d.ReduceMaxOp, d.ReduceMinOp)
def extreme(op: d.ReductionOp, x: Array) -> Array:
    return (x.max if isinstance(op, d.ReduceMaxOp) else x.min)(op.axes.data, keepdims=True)


@meaning(d.ArgMaxOp, d.ArgMinOp)
def place_of_extreme(op: d.ReductionOp, x: Array) -> Array:
    return (x.argmax if isinstance(op, d.ArgMaxOp) else x.argmin)(op.axes.data[0], keepdims=True)


@meaning(d.SoftmaxOp)
def softmax(_op: d.SoftmaxOp, x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@meaning(d.CumSumOp)
def cumsum(op: d.CumSumOp, x: Array) -> Array:
    return x.cumsum(op.axis.data)


@meaning(d.ReshapeOp)
def reshape(op: d.ReshapeOp, x: Array) -> Array:
    return x.reshape(d.shape_of(op.result))


@meaning(d.BroadcastOp)
def broadcast(op: d.BroadcastOp, x: Array) -> Array:
    return np.broadcast_to(x, d.shape_of(op.result))


@meaning(d.TransposeOp)
def transpose(op: d.TransposeOp, x: Array) -> Array:
    return x.transpose(op.permutation.data)


@meaning(d.SliceOp)
def strided_slice(op: d.SliceOp, x: Array) -> Array:
    rest = x[tuple(map(slice, op.starts.data, [None] * x.ndim, op.steps.data))]
    return rest[tuple(map(slice, op.sizes.data))]


@meaning(d.TileOp)
def tile(op: d.TileOp, x: Array) -> Array:
    return np.tile(x, op.multiples.data)


@meaning(d.PadOp)
def pad(op: d.PadOp, x: Array) -> Array:
    amounts = list(zip(op.before.data, op.after.data, strict=True))
    if not amounts:
        return x
    if op.mode.data == "constant":
        return np.pad(x, amounts, constant_values=np.float32(op.fill.value).astype(x.dtype))
    return np.pad(x, amounts, cast(Any, op.mode.data))


@meaning(d.ConcatOp)
def concat(op: d.ConcatOp, *parts: Array) -> Array:
    return np.concatenate(parts, op.axis.data)


@meaning(d.GatherOp)
def gather(op: d.GatherOp, x: Array, indices: Array) -> Array:
    axis = op.axis.data
    batch = op.batch_dims.data
    batches = math.prod(x.shape[:batch])
    size = x.shape[axis]
    table = x.reshape(batches, -1, size, math.prod(x.shape[axis + 1 :]))
    wanted = indices.reshape(batches, 1, -1, 1).astype(np.int64)
    inside = (wanted >= 0) & (wanted < size)
    taken = np.take_along_axis(table, np.where(inside, wanted, 0), axis=2)
    return np.where(inside, taken, x.dtype.type(0)).reshape(d.shape_of(op.result))


@meaning(d.ZeroExtendedAddOp)
def zero_extended_add(_op: d.ZeroExtendedAddOp, wide: Array, narrow: Array) -> Array:
    missing = wide.shape[-1] - narrow.shape[-1]
    return wide + np.pad(narrow, [(0, 0)] * (wide.ndim - 1) + [(0, missing)])
