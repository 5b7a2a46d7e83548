"""Ops that write, or sum, into places that a tensor names. Each is one `tflgpu.scatter`."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.scatter import ScatterOp
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from ..tflite.model import Unsupported
from .combiners import ON_BOOLEANS
from .indexing import flat_indices
from .registry import Kind, translates

_SEGMENT_OPS = {"SUM": "add", "PROD": "mul", "MAX": "maximum", "MIN": "minimum"}
_SUM, _MEAN, _SQRTN = range(3)


def scatter(
    graph: Builder, x: SSAValue, coordinates: SSAValue, updates: SSAValue, combine: str
) -> SSAValue:
    """The last axis of `coordinates` names a place along the first axes of `x`."""
    shape = d.shape_of(x)
    *places, depth = d.shape_of(coordinates)
    require(
        d.shape_of(updates) == (*places, *shape[depth:]),
        f"updates of shape {list(d.shape_of(updates))} don't fit indices of shape "
        f"{[*places, depth]} into {list(shape)}",
    )
    count = math.prod(places)
    row = math.prod(shape[depth:])
    indices = graph.reshape(flat_indices(graph, coordinates, shape), (count,))
    if d.dtype_of(x) == np.bool_:
        combine = ON_BOOLEANS.get(combine, combine)
    matrix = graph.reshape(x, (math.prod(shape[:depth]), row))
    op = ScatterOp(matrix, indices, graph.reshape(updates, (count, row)), combine)
    return graph.reshape(graph.add(op), shape)


def _filled(graph: Builder, shape: Sequence[int], value: float, like: SSAValue) -> SSAValue:
    return graph.broadcast(graph.like(value, like), shape)


@translates("SCATTER_ND", inputs=3)
def scatter_nd(node: Node, graph: Builder) -> SSAValue:
    """Updates to one place add up, in their order. A quantised tensor's integers are added."""
    require(node.shape(0), "its indices need an axis")
    updates = node.stored(1)
    zeros = _filled(graph, node.integers(2, "shape"), 0, updates)
    return scatter(graph, zeros, node.stored(0), updates, "add")


@translates("SPARSE_TO_DENSE", inputs=4, kind=Kind.COPIES)
def sparse_to_dense(node: Node, graph: Builder) -> SSAValue:
    """One value for all indices, or one each. Of repeated indices, the last stands."""
    shape = node.integers(1, "shape")
    given = node.shape(0)
    count, depth = (*given, 1, 1)[:2]
    require(
        len(given) <= 2 and depth == len(shape),
        f"indices of shape {list(given)} don't fit an output of shape {shape}",
    )
    default = graph.broadcast(graph.reshape(node.input(3), ()), shape)
    values = graph.broadcast(node.input(2), (count,))
    return scatter(graph, default, graph.reshape(node.stored(0), (count, depth)), values, "replace")


def _segments(node: Node, graph: Builder, count: int, combine: str) -> SSAValue:
    x = node.input(0)
    places = node.shape(1)
    dtype = d.dtype_of(x)
    require(dtype.kind in "fiu", f"does not take {dtype}")
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    start = {"add": 0, "mul": 1, "maximum": limits.min, "minimum": limits.max}[combine]
    empty = _filled(graph, (count, *node.shape(0)[len(places) :]), start, x)
    return scatter(graph, empty, graph.reshape(node.stored(1), (*places, 1)), x, combine)


@translates("SEGMENT_SUM", inputs=2)
def segment_sum(node: Node, graph: Builder) -> SSAValue:
    """The last id sets the result's size, so the ids must be known at compile time."""
    if (ids := node.known(1)) is None:
        raise Unsupported("its result's size depends on the data")
    require(ids.ndim == 1 and ids.dtype.kind == "i", "its ids must be a vector of integers")
    return _segments(node, graph, int(ids.max(initial=-1)) + 1, "add")


@translates(*(f"UNSORTED_SEGMENT_{name}" for name in _SEGMENT_OPS), inputs=3)
def unsorted_segment(node: Node, graph: Builder) -> SSAValue:
    """Ids of any rank. One that is negative, or too large, drops its row."""
    (count,) = node.integers(2, "number of segments", 1)
    return _segments(node, graph, count, _SEGMENT_OPS[node.operator.name.rpartition("_")[2]])


@translates("EMBEDDING_LOOKUP_SPARSE", inputs=5)
def sparse_lookup(node: Node, graph: Builder) -> SSAValue:
    """A gather and a weighted scatter, with any combiner."""
    combiner = node.options("EmbeddingLookupSparseOptions").combiner
    dense = node.integers(2, "shape")
    require(combiner in (_SUM, _MEAN, _SQRTN), f"there is no combiner {combiner}")
    require(
        len(node.shape(0)) == 1 and node.shape(1) == (*node.shape(0), len(dense)) and dense,
        f"indices of shape {list(node.shape(1))} don't fit its ids and a shape of {dense}",
    )
    bags = dense[:-1]
    entry = node.shape(4)[1:]
    coordinates = graph.slice_axis(node.stored(1), 1, range(len(bags)))
    weights = graph.reshape(node.input(3), node.shape(0) + (1,) * len(entry))

    def by_bag(x: SSAValue, start: float = 0, combine: str = "add") -> SSAValue:
        empty = _filled(graph, (*bags, *d.shape_of(x)[1:]), start, x)
        return scatter(graph, empty, coordinates, x, combine)

    rows = graph.add(d.GatherOp(node.input(4), node.stored(0), 0))
    total = by_bag(graph.add(d.MulOp(rows, weights)))
    if combiner == _SUM:
        return total
    norm = by_bag(weights if combiner == _MEAN else graph.add(d.SquareOp(weights)))
    norm = norm if combiner == _MEAN else graph.add(d.SqrtOp(norm))
    is_empty = by_bag(_filled(graph, d.shape_of(weights), 0, weights), 1, "replace")
    return graph.add(d.DivOp(total, graph.add(d.AddOp(norm, is_empty))))
