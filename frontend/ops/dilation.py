"""Ops that put a value between a tensor's elements, and around them."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from ..tflite.weights import check_generated
from .registry import Kind, translates


def spread(
    graph: Builder,
    x: SSAValue,
    fill: SSAValue,
    steps: Sequence[int],
    before: Sequence[int] | None = None,
    after: Sequence[int] | None = None,
) -> SSAValue:
    """Element `i` of an axis goes to `before + i * step`. A negative margin cuts elements off."""
    shape = d.shape_of(x)
    fill = graph.reshape(fill, ())
    before, after = ([0] * len(shape) if given is None else given for given in (before, after))
    require(
        len(shape) == len(steps) == len(before) == len(after) and min(steps, default=1) > 0,
        f"needs a positive dilation, and its padding, for each of {len(shape)} axes",
    )
    for axis, (n, step, low, high) in enumerate(zip(shape, steps, before, after, strict=True)):
        if (step, low, high) == (1, 0, 0):
            continue
        size = low + max((n - 1) * step + 1, 0) + high
        require(size >= 0, f"its padding leaves {size} elements on axis {axis}")
        check_generated(size)
        sources, rest = np.divmod(np.arange(size) - low, step)
        is_kept = (rest == 0) & (sources >= 0) & (sources < n)
        x = graph.add(d.GatherOp(x, graph.constant(np.where(is_kept, sources, -1), np.int32), axis))
        mask = graph.constant(is_kept.reshape(size, *[1] * (len(shape) - axis - 1)))
        x = graph.add(d.SelectOp(mask, x, fill))
    return x


@translates("DILATE", inputs=3, kind=Kind.COPIES)
def dilate(node: Node, graph: Builder) -> SSAValue:
    """A gather along each dilated axis. The fill need not be constant."""
    return spread(graph, node.input(0), node.input(2), node.integers(1, "dilations"))


@translates("STABLEHLO_PAD", inputs=2, kind=Kind.COPIES)
def pad(node: Node, graph: Builder) -> SSAValue:
    """Interior and negative padding too. The fill need not be constant."""
    options = node.options("StablehloPadOptions")
    margins = options.edge_padding_low.tolist(), options.edge_padding_high.tolist()
    steps = [gap + 1 for gap in options.interior_padding.tolist()]
    return spread(graph, node.input(0), node.input(1), steps, *margins)
