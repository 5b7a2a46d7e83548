"""Ops whose indices may be known only at run time."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Shape, require
from ..builder import Builder
from ..node import Node, wrap_axis
from ..tflite.weights import check_generated
from . import parameters
from .registry import Kind, translates


@translates("GATHER", inputs=2, kind=Kind.COPIES)
def gather(node: Node, graph: Builder) -> SSAValue:
    """Any axis, index rank and `batch_dims`. An index out of range gives zeros."""
    options = node.options("GatherOptions")
    shape = node.shape(0)
    indices = node.shape(1)
    batch = options.batch_dims + (len(indices) if options.batch_dims < 0 else 0)
    axis = wrap_axis(options.axis, len(shape))
    return graph.add(d.GatherOp(parameters.table(node, graph, 0), node.stored(1), axis, batch))


@translates("EMBEDDING_LOOKUP", inputs=2, kind=Kind.COPIES)
def embedding_lookup(node: Node, graph: Builder) -> SSAValue:
    """A gather of rows. A quantised table may give floats."""
    if node.outputs[0].type == "FLOAT32":
        table = parameters.weights(node, graph, 1, graph.constant(0, np.float32))
    else:
        table = node.input(1)
    return graph.add(d.GatherOp(table, node.stored(0), 0))


def flat_indices(graph: Builder, coordinates: SSAValue, shape: Shape) -> SSAValue:
    """Row-major indices into the first axes of `shape`, from a last axis of coordinates.

    If any coordinate is out of range, so is the index.
    """
    given = d.shape_of(coordinates)
    require(
        given and given[-1] <= len(shape) and d.dtype_of(coordinates).kind == "i",
        f"indices of shape {list(given)} don't fit a tensor of shape {list(shape)}",
    )
    *places, depth = given
    x = coordinates
    rows = math.prod(shape[:depth])
    if depth != 1:
        if d.dtype_of(x) != np.int64:
            x = graph.cast(x, np.int32 if depth * rows < 2**31 else np.int64)
        strides = [math.prod(shape[axis + 1 : depth]) for axis in range(depth)]
        from_zero = graph.add(d.GreaterEqualOp(x, graph.like(0, x)))
        below_size = graph.add(d.LessOp(x, graph.like(shape[:depth], x)))
        inside = graph.add(d.LogicalAndOp(from_zero, below_size))
        offsets = graph.add(d.MulOp(x, graph.like(strides, x)))
        # One bad component makes the sum negative, so that it can't alias a good row.
        offsets = graph.add(d.SelectOp(inside, offsets, graph.like(-rows, x)))
        x = graph.add(d.SumOp(offsets, [len(places)]))
    return graph.reshape(x, places)


@translates("GATHER_ND", inputs=2, kind=Kind.COPIES)
def gather_nd(node: Node, graph: Builder) -> SSAValue:
    """A gather by flattened index. Any component out of range gives zeros."""
    shape = node.shape(0)
    indices = flat_indices(graph, node.stored(1), shape)
    depth = node.shape(1)[-1]
    table = graph.reshape(node.input(0), (math.prod(shape[:depth]), *shape[depth:]))
    return graph.add(d.GatherOp(table, indices, 0))


@translates("REVERSE_SEQUENCE", inputs=2, kind=Kind.COPIES)
def reverse_sequence(node: Node, graph: Builder) -> SSAValue:
    """Any two axes. The lengths may vary."""
    options = node.options("ReverseSequenceOptions")
    shape = node.shape(0)
    batch, time = (wrap_axis(axis, len(shape)) for axis in (options.batch_dim, options.seq_dim))
    require(
        batch != time and node.shape(1) == (shape[batch],),
        f"needs two axes, and one length for each index along axis {batch}",
    )
    check_generated(shape[time])
    lengths = graph.reshape(graph.cast(node.stored(1), np.int32), (shape[batch], 1))
    steps = np.arange(shape[time], dtype=np.int32)
    mirrored = graph.add(d.SubOp(lengths, graph.constant(steps + 1)))
    is_within = graph.add(d.GreaterOp(lengths, graph.constant(steps)))
    sources = graph.add(d.SelectOp(is_within, mirrored, graph.constant(steps)))
    order = [batch, *(axis for axis in range(len(shape)) if axis != batch)]
    x = graph.add(d.GatherOp(graph.transpose(node.input(0), order), sources, order.index(time), 1))
    return graph.transpose(x, [order.index(axis) for axis in range(len(shape))])


@translates("ONE_HOT", inputs=4, kind=Kind.COPIES)
def one_hot(node: Node, graph: Builder) -> SSAValue:
    """Any axis. The on and off values need not be constant."""
    indices = node.stored(0)
    shape = node.shape(0)
    (depth,) = node.integers(1, "depth", 1)
    require(node.tensor(0).type in ("INT32", "INT64"), "its indices must be int32 or int64")
    require(depth >= 0, f"its depth, {depth}, is negative")
    check_generated(depth)
    axis = wrap_axis(node.options("OneHotOptions").axis, len(shape) + 1)
    classes = graph.like(np.arange(depth).reshape(depth, *[1] * (len(shape) - axis)), indices)
    indices = graph.reshape(indices, (*shape[:axis], 1, *shape[axis:]))
    on, off = (graph.reshape(node.input(position), ()) for position in (2, 3))
    return graph.add(d.SelectOp(graph.add(d.EqualOp(indices, classes)), on, off))
