"""Ops that read, compute or change shapes."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.tensors import MAX_RANK, Array, broadcast_shapes, require
from ..builder import Builder
from ..node import Node, wrap_axis
from ..tflite.weights import check_generated
from .registry import Kind, translates


def _reshaped(node: Node, graph: Builder, shape: Sequence[int]) -> SSAValue:
    is_complex = node.tensor(0).type == "COMPLEX64"
    require(is_complex == (node.outputs[0].type == "COMPLEX64"), "changes the element type")
    return graph.reshape(node.input(0), [*shape, 2] if is_complex else shape)


def _listed(vector: Array) -> list[int]:
    require(len(vector) <= MAX_RANK, f"rank {len(vector)} is above the limit of {MAX_RANK}")
    return vector.tolist()


@translates("RESHAPE", inputs=2, kind=Kind.COPIES, takes_complex=True)
def reshape(node: Node, graph: Builder) -> SSAValue:
    """The shape comes from the second input or from the options, and may hold one -1."""
    if node.has(1) and len(node.shape(1)) == 1 and node.tensor(1).type in ("INT32", "INT64"):
        shape = node.integers(1, "shape")
    else:
        shape = _listed(node.options("ReshapeOptions").new_shape)
        # Old converters wrote a scalar's shape as [0].
        shape = [] if shape == [0] else shape
    if shape.count(-1) == 1:
        size = math.prod(node.shape(0))
        rest = -math.prod(shape)
        require(rest > 0 and size % rest == 0, f"can't reshape {list(node.shape(0))} to {shape}")
        shape[shape.index(-1)] = size // rest
    return _reshaped(node, graph, shape)


@translates("SQUEEZE", inputs=1, kind=Kind.COPIES, takes_complex=True)
def squeeze(node: Node, graph: Builder) -> SSAValue:
    """The axes listed, or else all of size 1."""
    shape = node.shape(0)
    listed = _listed(node.options("SqueezeOptions").squeeze_dims)
    ones = {axis for axis, n in enumerate(shape) if n == 1}
    axes = {wrap_axis(axis, len(shape)) for axis in listed} or ones
    require(axes <= ones, f"can't squeeze axes {listed} of shape {list(shape)}")
    return _reshaped(node, graph, [n for axis, n in enumerate(shape) if axis not in axes])


@translates("EXPAND_DIMS", inputs=2, kind=Kind.COPIES, takes_complex=True)
def expand_dims(node: Node, graph: Builder) -> SSAValue:
    """Any axis."""
    shape = node.shape(0)
    axis = node.axis(1, len(shape) + 1)
    return _reshaped(node, graph, (*shape[:axis], 1, *shape[axis:]))


def _sizes(node: Node, sizes: Sequence[int] | int) -> Array:
    require(node.outputs[0].type in ("INT32", "INT64"), "its output must be int32 or int64")
    return np.array(sizes, node.result_dtype)


@translates("SHAPE", "RANK", inputs=1, takes_complex=True)
def shape_or_rank(node: Node, _graph: Builder) -> Array:
    """Constants, since the input shapes are fixed at import."""
    return _sizes(node, node.shape(0) if node.operator.name == "SHAPE" else len(node.shape(0)))


@translates("BROADCAST_ARGS", inputs=2)
def broadcast_args(node: Node, _graph: Builder) -> Array:
    """Folds at import."""
    shapes = [tuple(node.integers(position, "shape")) for position in range(2)]
    for shape in shapes:
        require(
            len(shape) <= MAX_RANK and all(0 <= n < 2**31 for n in shape),
            f"{list(shape[:16])} is no shape",
        )
    return _sizes(node, broadcast_shapes(*shapes))


@translates("BROADCAST_TO", inputs=2, kind=Kind.COPIES)
def broadcast_to(node: Node, graph: Builder) -> SSAValue:
    """A large result is made on the device, even from a constant."""
    return graph.broadcast(node.input(0), node.integers(1, "shape"))


@translates("FILL", inputs=2, kind=Kind.COPIES)
def fill(node: Node, graph: Builder) -> SSAValue:
    """The value need not be constant."""
    return graph.broadcast(graph.reshape(node.input(1), ()), node.integers(0, "shape"))


@translates("ZEROS_LIKE", inputs=1)
def zeros_like(node: Node, graph: Builder) -> SSAValue:
    """A broadcast zero."""
    return graph.broadcast(graph.constant(0, node.result_dtype), node.shape(0))


@translates("RANGE", inputs=3)
def arange(node: Node, _graph: Builder) -> Array:
    """Folds at import, so its inputs must be known at compile time."""
    bounds = [node.constant(i, role) for i, role in enumerate(("start", "limit", "step"))]
    dtype = node.result_dtype
    require(
        dtype.kind in "fi" and all(x.size == 1 and x.dtype == dtype for x in bounds),
        "takes three numbers of its output's type",
    )
    start, limit, step = (x.reshape(())[()] if dtype.kind == "f" else x.item() for x in bounds)
    with np.errstate(all="ignore"):
        require(step and 0 <= (limit - start) / step < math.inf, "never reaches its limit")
        count = (
            math.ceil((limit - start) / step) if dtype.kind == "f" else -((start - limit) // step)
        )
        check_generated(int(count))
        # LiteRT adds step by step, which rounds differently from multiplying.
        steps = np.full(count, step, dtype)
        steps[:1] = start
        return np.cumsum(steps, dtype=dtype)
