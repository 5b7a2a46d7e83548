"""Graphs of layers that multiply bytes, built by the same calls as those of floats."""

import math

import numpy as np

from tflgpu import dialects as d

from .graphs import Graph

FORMS = {
    "signed": (np.int8, np.int8, (-37, 0), 8),
    "unsigned": (np.uint8, np.uint8, (120, 131), 8),
    "lopsided": (np.uint8, np.uint8, (0, 0), 8),
    "nibbles": (np.int8, np.int8, (-128, 0), 4),
}
"""The types of inputs and weights, their zero points, and the bits of a weight."""


class ByteGraph(Graph):
    """Each layer's sums are scaled back to bytes. `sums` has them as they were."""

    def __init__(self, form):
        super().__init__()
        self.dtype, self.weights_dtype, self.zero_points, self.bits = FORMS[form]
        self.sums = []

    def input(self, *shape, dtype=None):
        return super().input(*shape, dtype=dtype or self.dtype)

    def stored(self, x):
        return self(
            d.MaximumOp, x, self.constant(1, self.dtype), kernel=d.Choice.of("map", lanes=4)
        )

    def layer(self, op_type, x, shape, **keywords):
        is_depthwise = op_type is d.DepthwiseConv2DOp
        outputs = shape[-1] if is_depthwise else shape[0]
        weights = self.constant(self.random(shape, self.weights_dtype) >> 8 - self.bits, None)
        bias = self.constant(self.random(outputs, np.int16), np.int32)
        sums = self(op_type, x, weights, bias, **keywords)
        sums.owner.zero_points = d.attributes.Ints(self.zero_points)
        self.sums.append(sums)
        shift = self.bits + int(math.log2(math.prod(shape) / outputs) / 2) - 1
        multipliers = self.constant(self.rng.integers(2**30, 2**31, outputs), np.int32)
        limits = np.iinfo(self.dtype)
        factor = [multipliers, self.constant(shift, np.int32)]
        return self(d.RescaleOp, [sums, *factor], self.dtype, 9, (limits.min, limits.max))
