"""Ops that take evenly spaced parts of a tensor."""

import itertools
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import MAX_RANK, Shape, require
from ..builder import Builder
from ..idioms.varying_slices import gather_varying
from ..importing.scope import Value
from ..node import Node, wrap_axis
from ..tflite.model import Unsupported
from ..tflite.weights import check_generated
from .registry import Kind, translates


def _take(
    node: Node,
    graph: Builder,
    position: int,
    ranges: Sequence[range],
    shape: Sequence[int] | None = None,
) -> Value:
    """Part of an input, in `shape` if that is given."""
    shape = [len(taken) for taken in ranges] if shape is None else shape
    return graph.reshape(graph.slice(node.input(position), ranges), shape)


@translates("SLICE", inputs=3, kind=Kind.COPIES)
def slice_(node: Node, graph: Builder) -> Value:
    """A start that is only known at run time becomes a gather, with zeros outside the input."""
    shape = node.shape(0)
    sizes = node.integers(2, "size", len(shape))
    if node.known(1) is None:
        return _slice_at_run_time(node, graph, sizes)
    ranges: list[range] = []
    for n, start, size in zip(shape, node.integers(1, "start", len(shape)), sizes, strict=True):
        stop = n if size == -1 else start + size
        require(0 <= start <= stop <= n, f"{size} elements from {start} exceed an axis of {n}")
        ranges.append(range(start, stop))
    return _take(node, graph, 0, ranges)


def _slice_at_run_time(node: Node, graph: Builder, sizes: list[int]) -> SSAValue:
    if -1 in sizes:
        raise Unsupported("its result's shape depends on a start that is only known at run time")
    x = node.input(0)
    starts = graph.reshape(node.input(1), [len(sizes)])
    for axis, (n, size) in enumerate(zip(node.shape(0), sizes, strict=True)):
        require(0 < size <= n, f"can't take {size} elements from an axis of {n}")
        if size < n:
            check_generated(size)
            start = graph.slice_axis(starts, 0, range(axis, axis + 1))
            indices = graph.add(d.AddOp(start, graph.like(np.arange(size), start)))
            x = graph.add(d.GatherOp(x, indices, axis))
    return x


def _strided_range(
    options: SimpleNamespace, bit: int, n: int, begin: int, end: int, step: int
) -> range:
    require(step, "a stride is zero")
    start = None if options.begin_mask & bit else begin
    if options.shrink_axis_mask & bit:
        index = _wrap_index(begin, n) if start is not None else range(n)[::step].start
        return range(index, index + 1)
    if options.offset:
        end += range(n)[start::step].start
    return range(n)[start : None if options.end_mask & bit else end : step]


def _wrap_index(index: int, n: int) -> int:
    require(-n <= index < n, f"index {index} is outside an axis of {n}")
    return index % n


@translates("STRIDED_SLICE", inputs=4, kind=Kind.COPIES)
def strided_slice(node: Node, graph: Builder) -> Value:
    """All masks, negative strides, `offset`. `x[i]` and `x[i:i + n]` may move, as in `SLICE`."""
    options = node.options("StridedSliceOptions")
    source = node.shape(0)
    steps = node.integers(3, "strides")
    x = None
    count = len(steps)
    require(count <= 2 * MAX_RANK, f"has {count} indices")
    if node.known(1) is None or node.known(2) is None:
        x, begins, ends = gather_varying(node, graph, options, steps)
        source = d.shape_of(x)
    else:
        begins = node.integers(1, "begin", count)
        ends = node.integers(2, "end", count)
    ellipses = options.ellipsis_mask & ((1 << count) - 1)
    indexed = sum(not (ellipses | options.new_axis_mask) >> i & 1 for i in range(count))
    require(ellipses.bit_count() <= 1, "has more than one ellipsis")
    require(indexed <= len(source), f"has {indexed} indices for a tensor of rank {len(source)}")
    ranges: list[range] = []
    shape: list[int] = []
    for i, index in enumerate(zip(begins, ends, steps, strict=True)):
        bit = 1 << i
        rest = source[len(ranges) :]
        if ellipses & bit:
            skipped = rest[: len(source) - indexed]
            ranges += map(range, skipped)
            shape += skipped
        elif options.new_axis_mask & bit:
            shape.append(1)
        else:
            ranges.append(_strided_range(options, bit, rest[0], *index))
            if not options.shrink_axis_mask & bit:
                shape.append(len(ranges[-1]))
    rest = source[len(ranges) :]
    ranges = [*ranges, *map(range, rest)]
    shape = [*shape, *rest]
    if x is None or 0 in shape:
        return _take(node, graph, 0, ranges, shape)
    return graph.reshape(graph.slice(x, ranges), shape)


@translates("REVERSE_V2", inputs=2, kind=Kind.COPIES)
def reverse(node: Node, graph: Builder) -> Value:
    """Any axes."""
    shape = node.shape(0)
    axes = {wrap_axis(axis, len(shape)) for axis in node.integers(1, "axes")}
    ranges = [range(n)[:: -1 if axis in axes else 1] for axis, n in enumerate(shape)]
    return _take(node, graph, 0, ranges)


def _along(shape: Shape, axis: int, start: int, stop: int) -> list[range]:
    return [range(start, stop) if i == axis else range(n) for i, n in enumerate(shape)]


def _parts(node: Node, graph: Builder, position: int, axis: int, sizes: list[int]) -> list[Value]:
    shape = node.shape(position)
    require(
        min(sizes) >= 0 and sum(sizes) == shape[axis],
        f"can't split an axis of {shape[axis]} into parts of {sizes[:16]}",
    )
    bounds = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [_take(node, graph, position, _along(shape, axis, *bound)) for bound in bounds]


@translates("SPLIT", inputs=2, kind=Kind.COPIES)
def split(node: Node, graph: Builder) -> list[Value]:
    """Equal parts, along any axis."""
    shape = node.shape(1)
    count = len(node.outputs)
    axis = node.axis(0, len(shape))
    return _parts(node, graph, 1, axis, [shape[axis] // count] * count)


@translates("SPLIT_V", inputs=3, kind=Kind.COPIES)
def split_by_sizes(node: Node, graph: Builder) -> list[Value]:
    """Along any axis. One size may be -1."""
    shape = node.shape(0)
    sizes = node.integers(1, "sizes", len(node.outputs))
    axis = node.axis(2, len(shape))
    if -1 in sizes:
        sizes[sizes.index(-1)] = shape[axis] - sum(sizes) - 1
    return _parts(node, graph, 0, axis, sizes)


@translates("UNPACK", inputs=1, kind=Kind.COPIES)
def unpack(node: Node, graph: Builder) -> list[Value]:
    """Any axis."""
    shape = node.shape(0)
    count = len(node.outputs)
    axis = wrap_axis(node.options("UnpackOptions").axis, len(shape))
    require(shape[axis] == count, f"can't unpack an axis of {shape[axis]} into {count} outputs")
    rest = shape[:axis] + shape[axis + 1 :]
    return [_take(node, graph, 0, _along(shape, axis, i, i + 1), rest) for i in range(count)]
