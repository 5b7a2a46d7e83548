"""StableHLO's arithmetic, gather and scatter, which converters from JAX and PyTorch leave in."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, Shape, require
from ..builder import Builder
from ..node import Node
from ..tflite.weights import check_generated
from . import combiners
from .indexing import flat_indices
from .registry import Kind, translates
from .scatter import scatter

_ARITHMETIC: dict[str, tuple[type[d.BinaryOp], type[d.BinaryOp]]] = {
    "STABLEHLO_ADD": (d.AddOp, d.LogicalOrOp),
    "STABLEHLO_MULTIPLY": (d.MulOp, d.LogicalAndOp),
    "STABLEHLO_MAXIMUM": (d.MaximumOp, d.LogicalOrOp),
    "STABLEHLO_MINIMUM": (d.MinimumOp, d.LogicalAndOp),
}
"""On numbers, and on booleans."""


@translates(*_ARITHMETIC, inputs=2)
def arithmetic(node: Node, graph: Builder) -> SSAValue:
    """On numbers or booleans."""
    op_type = _ARITHMETIC[node.operator.name][node.tensor(0).type == "BOOL"]
    return graph.add(op_type(node.input(0), node.input(1)))


def _axes(vector: Array, rank: int, role: str) -> list[int]:
    axes: list[int] = vector[: rank + 1].tolist()
    is_valid = len(set(axes) & set(range(rank))) == len(axes)
    require(is_valid, f"its {role}, {axes}, are no axes of a tensor of rank {rank}")
    return axes


def _others(axes: Sequence[int], rank: int) -> list[int]:
    return [axis for axis in range(rank) if axis not in axes]


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _starts(node: Node, graph: Builder, vector_axis: int, depth: int) -> tuple[Shape, SSAValue]:
    """The shape of the batch of starts, and the starts as the rows of a matrix."""
    starts = node.stored(1)
    shape = node.shape(1)
    if vector_axis == len(shape):
        starts = graph.reshape(starts, shape := (*shape, 1))
    require(
        0 <= vector_axis < len(shape) and shape[vector_axis] == depth,
        f"indices of shape {list(shape)} have no axis {vector_axis} of {depth}",
    )
    require(d.dtype_of(starts).kind in "iu", "its indices must be integers")
    starts = graph.transpose(starts, [*_others([vector_axis], len(shape)), vector_axis])
    batch = d.shape_of(starts)[:-1]
    starts = graph.cast(starts, np.promote_types(d.dtype_of(starts), np.int32))
    return batch, graph.reshape(starts, (math.prod(batch), depth))


def _coordinates(graph: Builder, starts: SSAValue, window: Sequence[int]) -> SSAValue:
    """Each start plus each place in the window, as [starts, places, axes]. Missing starts are 0."""
    check_generated(math.prod(window))
    count, depth = d.shape_of(starts)
    starts = graph.pad(starts, (0, 0), (0, len(window) - depth))
    offsets = np.indices(window).reshape(len(window), math.prod(window)).T
    starts = graph.reshape(starts, (count, 1, len(window)))
    return graph.add(d.AddOp(starts, graph.like(offsets, starts)))


@translates("STABLEHLO_GATHER", inputs=2, kind=Kind.COPIES)
def gather(node: Node, graph: Builder) -> SSAValue:
    """Any axes and slice sizes. Starts are clamped so that the slice fits."""
    options = node.options("StablehloGatherOptions")
    shape = node.shape(0)
    rank = len(shape)
    sizes = options.slice_sizes[: len(shape) + 1].tolist()
    indexed = _axes(options.start_index_map, rank, "indexed axes")
    kept = _others(_axes(options.collapsed_slice_dims, rank, "collapsed axes"), rank)
    require(
        len(sizes) == rank and all(0 <= size <= n for size, n in zip(sizes, shape, strict=True)),
        f"slices of {sizes} don't fit an input of shape {list(shape)}",
    )
    batch, starts = _starts(node, graph, options.index_vector_dim, len(indexed))
    room = [shape[axis] - sizes[axis] for axis in indexed]
    starts = graph.add(d.MinimumOp(starts, graph.like(room, starts)))
    starts = graph.add(d.MaximumOp(starts, graph.like(0, starts)))

    # With the indexed axes first and merged, each place in a window names one row.
    ranges = [range(shape[axis] if axis in indexed else sizes[axis]) for axis in range(rank)]
    order = indexed + _others(indexed, rank)
    table = graph.transpose(graph.slice(node.input(0), ranges), order)
    head = d.shape_of(table)[: len(indexed)]
    row = d.shape_of(table)[len(indexed) :]
    rows = flat_indices(graph, _coordinates(graph, starts, [sizes[a] for a in indexed]), head)
    table = graph.reshape(table, (math.prod(head), math.prod(row)))
    taken = graph.add(d.GatherOp(table, rows, 0))

    found = [axis for axis in order if axis in kept]
    offsets = _axes(options.offset_dims, len(batch) + len(kept), "offset axes")
    require(len(offsets) == len(kept), f"has {len(offsets)} offset axes, not {len(kept)}")
    places = _others(offsets, len(batch) + len(kept)) + [offsets[kept.index(a)] for a in found]
    taken = graph.reshape(taken, (*batch, *(sizes[axis] for axis in found)))
    return graph.transpose(taken, _inverse(places))


@translates("STABLEHLO_SCATTER", inputs=3)
def scatter_windows(node: Node, graph: Builder) -> SSAValue:
    """Any axes and windows. The body replaces, or is one sum, product or extreme."""
    options = node.options("StablehloScatterOptions")
    shape = node.shape(0)
    given = node.shape(2)
    rank = len(shape)
    combiner = combiners.of_body(node, options.update_computation_subgraph_index)
    indexed = _axes(options.scatter_dims_to_operand_dims, rank, "indexed axes")
    kept = _others(_axes(options.inserted_window_dims, rank, "inserted axes"), rank)
    across = _axes(options.update_window_dims, len(given), "window axes")
    batch, starts = _starts(node, graph, options.index_vector_dim, len(indexed))
    batch_axes = _others(across, len(given))
    require(
        len(across) == len(kept) and tuple(given[axis] for axis in batch_axes) == batch,
        f"updates of shape {list(given)} don't fit its indices and its window axes",
    )
    in_updates = dict(zip(kept, across, strict=True))
    window = [given[in_updates[axis]] if axis in kept else 1 for axis in range(rank)]

    # The axes that every window spans go last, and make the rows of the scatter.
    named = indexed + [axis for axis in _others(indexed, rank) if window[axis] != shape[axis]]
    spanned = _others(named, rank)
    coordinates = _coordinates(graph, starts, [window[axis] for axis in named])
    order = batch_axes + [in_updates[axis] for axis in named + spanned if axis in kept]
    updates = graph.transpose(node.stored(2), order)
    updates = graph.reshape(updates, (*d.shape_of(coordinates)[:2], *(shape[a] for a in spanned)))
    x = graph.transpose(node.stored(0), named + spanned)
    x = scatter(graph, x, coordinates, updates, combiner)
    return graph.transpose(x, _inverse(named + spanned))
