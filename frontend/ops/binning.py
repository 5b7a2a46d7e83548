"""Ops that sort numbers into ranges."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from .parameters import float_input
from .registry import translates


@translates("BUCKETIZE", inputs=1)
def bucketize(node: Node, graph: Builder) -> SSAValue:
    """Counts the boundaries that are not above each element."""
    boundaries = node.options("BucketizeOptions").boundaries
    shape = node.shape(0)
    require(not (boundaries[1:] < boundaries[:-1]).any(), "its boundaries must ascend")
    if not len(boundaries):
        return graph.broadcast(graph.constant(0, np.int32), shape)
    x = graph.reshape(graph.cast(node.stored(0), np.float32), (math.prod(shape),))
    is_below = graph.add(d.LessOp(x, graph.constant(boundaries[:, None])))
    above = graph.add(d.SumOp(graph.cast(is_below, np.int32), [0]))
    return graph.reshape(graph.add(d.SubOp(graph.like(len(boundaries), above), above)), shape)


@translates("FAKE_QUANT", inputs=1)
def fake_quant(node: Node, graph: Builder) -> SSAValue:
    """2 to 16 bits, with or without `narrow_range`. A tie rounds up, as in TensorFlow."""
    options = node.options("FakeQuantOptions")
    x = float_input(node, 0)
    require(2 <= options.num_bits <= 16, f"takes 2 to 16 bits, not {options.num_bits}")
    require(0 < options.max - options.min < 2.0**127, "its range must be positive and finite")
    lowest = int(options.narrow_range)
    highest = 2**options.num_bits - 1
    scale = (np.float32(options.max) - np.float32(options.min)) / np.float32(highest - lowest)
    require(scale >= 2.0**-126, "its range is too small")
    # The range moves a little, so that zero is one of its steps.
    unrounded = np.clip(np.float32(lowest) - np.float32(options.min) / scale, lowest, highest)
    zero = math.floor(float(unrounded) + 0.5)
    start, end = (float(np.float32(step - zero) * scale) for step in (lowest, highest))
    x = graph.add(d.SubOp(graph.add(d.ClampOp(x, start, end)), graph.like(start, x)))
    steps = graph.add(d.MulOp(x, graph.like(1 / scale, x)))
    steps = graph.add(d.FloorOp(graph.add(d.AddOp(steps, graph.like(0.5, x)))))
    return graph.add(d.AddOp(graph.add(d.MulOp(steps, graph.like(scale, x))), graph.like(start, x)))
