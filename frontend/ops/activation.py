"""The activations that other ops carry as an option."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder

_NONE = 0
_TANH = 4
_SIGN_BIT = 5
_SIGMOID = 6
_RANGES = {1: (0, math.inf), 2: (-1, 1), 3: (0, 6)}


def clamp(graph: Builder, x: SSAValue, lowest: float, highest: float) -> SSAValue:
    dtype = d.dtype_of(x)
    kind = "f" if d.quantized_type_of(x) else dtype.kind
    if kind in "fi" and (lowest, highest) == (0, math.inf):
        return graph.add(d.ReluOp(x))
    if kind not in "iu":
        return graph.add(d.ClampOp(x, lowest, highest))
    limits = np.iinfo(dtype)
    raised = graph.add(d.MaximumOp(x, graph.like(max(lowest, limits.min), x)))
    return graph.add(d.MinimumOp(raised, graph.like(min(highest, limits.max), x)))


def activate(graph: Builder, x: SSAValue, activation: int) -> SSAValue:
    """`activation` is the schema's code, or the one for sigmoid that custom ops add."""
    if activation == _NONE:
        return x
    if activation in _RANGES:
        return clamp(graph, x, *_RANGES[activation])
    require(not d.quantized_type_of(x), "only a clamp can follow a quantised result exactly")
    if activation == _SIGN_BIT:
        bits = graph.add(d.BitcastOp(graph.cast(x, np.float32)))
        return graph.cast(graph.add(d.LessOp(bits, graph.like(0, bits))), d.dtype_of(x))
    require(activation in (_TANH, _SIGMOID), f"there is no fused activation {activation}")
    return graph.add(d.TanhOp(x) if activation == _TANH else d.SigmoidOp(x))
