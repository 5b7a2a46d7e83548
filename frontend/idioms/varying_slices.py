"""A STRIDED_SLICE whose place varies and whose size does not, such as `x[i]` in a loop."""

from types import SimpleNamespace

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from ..tflite.model import Unsupported
from ..tflite.weights import check_generated
from .offsets import offsets


def _axes(options: SimpleNamespace, count: int, rank: int) -> dict[int, int]:
    """For each index that takes from an axis, that axis."""
    indexing = [
        i for i in range(count) if not (options.ellipsis_mask | options.new_axis_mask) >> i & 1
    ]
    require(len(indexing) <= rank, f"has {len(indexing)} indices for a tensor of rank {rank}")
    skipped = rank - len(indexing)
    return {i: n + skipped * bool(options.ellipsis_mask % (1 << i)) for n, i in enumerate(indexing)}


def gather_varying(
    node: Node, graph: Builder, options: SimpleNamespace, steps: list[int]
) -> tuple[SSAValue, list[int], list[int]]:
    """The input, gathered where a begin varies, and constant begins and ends for what is left."""
    for position in (1, 2):
        is_index = node.tensor(position).type in ("INT32", "INT64")
        require(
            is_index and node.shape(position) == (len(steps),), "its bounds don't fit its strides"
        )
    x = node.input(0)
    shape = node.shape(0)
    firsts = offsets(node.input(1))
    lasts = offsets(node.input(2))
    begins = [first.constant for first in firsts]
    ends = [last.constant for last in lasts]
    for i, axis in _axes(options, len(steps), len(shape)).items():
        shrinks = options.shrink_axis_mask >> i & 1
        has_end = not options.end_mask >> i & 1
        varies = firsts[i].unknown and not options.begin_mask >> i & 1
        if not varies and (shrinks or not has_end or not lasts[i].unknown):
            continue
        size = 1 if shrinks else ends[i] - (0 if options.offset else begins[i])
        moves_along = has_end and lasts[i].unknown == (
            None if options.offset else firsts[i].unknown
        )
        if not (varies and steps[i] > 0 and (shrinks or moves_along) and 0 < size <= shape[axis]):
            raise Unsupported(
                "its result's shape depends on bounds that are only known at run time"
            )
        check_generated(size)
        start = graph.slice_axis(node.input(1), 0, range(i, i + 1))
        wrapped = graph.add(d.AddOp(start, graph.like(shape[axis], start)))
        is_negative = graph.add(d.LessOp(start, graph.like(0, start)))
        start = graph.add(d.SelectOp(is_negative, wrapped, start))
        indices = graph.add(d.AddOp(start, graph.like(np.arange(size), start)))
        x = graph.add(d.GatherOp(x, indices, axis))
        begins[i] = 0
        ends[i] = size
    return x, begins, ends
