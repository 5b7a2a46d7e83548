"""Grows a random valid .tflite graph. LiteRT runs each new op, so every value is known."""

import math

import numpy as np
from support.tflite_builder import Graph, build, constant, given, op, result
from support.tflite_runners import resolver_for, run_litert

from . import composed_recipes as composed_recipes  # It adds to `RECIPES`.
from .recipes import RECIPES, kind

_MOST_ELEMENTS = 12_000
_LARGEST_VALUE = 200
_WIDE_RANGE = 1e-15, 1e15
"""Of the peak of each result in a wide graph. Even f32 has no room for the squares of others."""
_INTEGERS = {"bool": (0, 2), "int8": (-128, 128), "uint8": (0, 256), "int16": (-(2**15), 2**15)}
_RESCALING = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"}
_RESCALING |= {"ADD", "SUB", "MUL", "MEAN", "SUM", "BATCH_MATMUL", "SQUARED_DIFFERENCE", "PRELU"}
_RESCALING |= {"ABS", "ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "RELU"}
_EXACT = {"RESHAPE", "TRANSPOSE", "STRIDED_SLICE", "CONCATENATION", "PAD", "TILE", "GATHER", "CAST"}
_EXACT |= {"ABS", "NEG", "RELU", "MAXIMUM", "MINIMUM", "REDUCE_MAX", "MAX_POOL_2D", "FLOOR"}
_AROUND_LAYERS = {"convolution", "transpose_convolution", "fully_connected"}
_AROUND_LAYERS |= {"arithmetic", "pad", "reshape"}
"""The recipes for layers, and for what the passes fold into them."""


class RandomGraph:
    def __init__(self, seed, scale=1, wide=False, packed=False, quantized=False):
        self.packed = packed
        self.quantized = quantized
        self.scale, self.wide = scale, wide
        self.rng = np.random.default_rng(seed)
        self.tensors = []
        self.exact = set()
        """The tensors that every runtime, in every precision, must get bit for bit."""

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def between(self, lowest, highest):
        return int(self.rng.integers(lowest, highest + 1))

    def axis(self, x):
        return self.between(-len(x.shape), len(x.shape) - 1)

    def activation(self):
        return self.pick([0, 0, 0, 1, 1, 2, 3])

    def channels(self):
        count = self.pick([1, 2, 3, 4, 4, 5, 7, 8, 8, 12, 13, 16, 24, 33])
        return count * self.between(1, self.scale) if self.scale > 1 else count

    def shape(self, rank):
        if rank == 4:
            return (
                self.pick([1, 1, 2, 3]),
                self.between(1, 11 * self.scale),
                self.between(1, 11 * self.scale),
                self.channels(),
            )
        return tuple(self.between(1, 3 if rank > 4 else 9 * self.scale) for _ in range(rank))

    def broadcastable(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.6):
            return self.pick([shape, shape, shape[-1:], ()])
        return tuple(self.pick([1, n]) for n in shape[self.between(0, len(shape)) :])

    def values(self, dtype, shape, spread=2.0, centre=0.0):
        """Floats that half precision holds exactly, unless the graph is wide."""
        if dtype.kind == "f":
            real = centre + spread * self.rng.uniform(-1, 1, shape)
            if self.wide:
                return np.asarray(real * self.magnitudes(shape), dtype)
            return np.asarray(real, np.float16).astype(dtype)
        lowest, highest = _INTEGERS.get(dtype.name, (-40, 40))
        return np.asarray(self.rng.integers(lowest, highest, shape)).astype(dtype)

    def magnitudes(self, shape):
        """From 1e-6 to 1e6: one for the tensor, or one for each channel. Often just 1."""
        if self.chance(0.4):
            return 1
        return 10 ** self.rng.uniform(-6, 6, shape[-1:] if self.chance(0.15) else ())

    def fresh(self, value, grid=None, constant_share=0.6):
        x = (constant if self.chance(constant_share) else given)(value, grid)
        self.exact.add(x)
        return x

    def operand(self, like, shape, spread=2.0, centre=0.0):
        """A tensor of this shape and of the other's type: an old one, a constant or an input."""
        old = [
            x for x in self.tensors if (x.shape, x.dtype, x.grid) == (shape, like.dtype, like.grid)
        ]
        if old and not centre and self.chance(0.7):
            return self.pick(old)
        return self.fresh(self.values(like.dtype, shape, spread, centre), like.grid)

    def partner(self, x, exact=False):
        """A tensor that broadcasts with `x`, which may be the one to grow."""
        old = [
            other
            for other in self.tensors
            if (other.dtype, len(other.shape) < 5) == (x.dtype, True)
            and (not exact or other in self.exact)
            and all(1 in pair or pair[0] == pair[1] for pair in _aligned(other.shape, x.shape))
        ]
        if old and self.chance(0.5):
            return self.pick(old)
        grown = tuple(self.between(1, 4) if n == 1 and self.chance(0.2) else n for n in x.shape)
        return self.fresh(self.values(x.dtype, self.broadcastable(grown)), x.grid)

    def indices(self, shape, limits):
        return self.fresh(np.asarray(self.rng.integers(0, limits, shape), np.int32))

    def parameters(self, x, shape, axis):
        """Weights that keep the size of the data, and a bias along `axis`."""
        spread, count = math.sqrt(3 * shape[axis] / math.prod(shape)), shape[axis]
        if not x.grid:
            if self.packed:
                weights = self.packed_weights(shape, axis, spread)
            else:
                weights = self.fresh(self.values(x.dtype, shape, spread), constant_share=0.9)
            return weights, self.fresh(self.values(x.dtype, (count,), 0.5), constant_share=0.95)
        scales = (spread / 127 * self.rng.uniform(0.5, 1, count)).astype(np.float32)
        if x.dtype == np.uint8:
            scales = scales[:1]
            weights = constant(self.values(x.dtype, shape), (scales, self.between(98, 158)))
        else:
            weights = constant(self.rng.integers(-127, 128, shape, np.int8), (scales, 0, axis))
        bias = self.rng.integers(-2000, 2000, count, np.int64 if x.dtype == np.int16 else np.int32)
        return weights, constant(bias, (scales * np.float32(x.grid[0]), 0))

    def packed_weights(self, shape, axis, spread):
        """Of a dynamic-range layer, a weight-only one, or a float one that only looks quantised."""
        scales = (spread / 127 * self.rng.uniform(0.5, 1, shape[axis])).astype(np.float32)
        integers = self.rng.integers(-127, 128, shape, np.int8)
        real = np.moveaxis(np.moveaxis(integers, axis, -1) * scales, -1, axis)
        weights = constant(integers, (scales, 0, axis))
        if self.chance(0.6):
            return weights
        if self.chance(0.5):
            return constant(real)
        widened = op("DEQUANTIZE", weights, out=result(shape=shape))
        widened.value = real
        return widened

    def grid_for(self, real, dtype=np.int8):
        scale = max(np.abs(real).max(), 0.1) / 127 * self.rng.uniform(0.8, 1.5)
        if dtype == np.int16:
            return float(np.float32(scale / 256)), 0
        return float(np.float32(scale)), self.between(-30, 30) + (128 if dtype == np.uint8 else 0)

    def add_input(self):
        others = [] if self.wide or self.packed else [np.int8] * 3 + [np.int32, np.int64, bool]
        dtypes = [np.int8, np.int8, np.uint8, np.int16] if self.quantized else [np.float32] * 14
        dtype = np.dtype(self.pick(dtypes if self.quantized else dtypes + others))
        shape = self.shape(self.pick([0, 1, 2, 2, 3, 3, 5, 6] + [4] * 14))
        grid = self.grid_for(2, dtype) if self.quantized or dtype == np.int8 else None
        self.tensors.append(self.fresh(self.values(dtype, shape), grid, constant_share=0))

    def add_op(self):
        """Returns whether the op proposed was kept."""
        x = self.tensors[-1] if self.chance(0.75) else self.pick(self.tensors)
        fitting = [m for m, kinds, ranks in RECIPES if kind(x) in kinds and len(x.shape) in ranks]
        if self.packed:
            fitting = [make for make in fitting if make.__name__ in _AROUND_LAYERS]
        if self.quantized:
            fitting = [make for make in fitting if make.__name__ != "change_quantisation"]
        propose = self.pick(fitting)
        if (made := propose(self, x)) is None:
            return False
        node = (made[0] if isinstance(made, list) else made).producer
        if x.grid and node.name in _RESCALING:
            node.outputs[0].grid = self.grid_for(
                x.grid[0] * np.ptp(_INTEGERS[x.dtype.name]) / 2, x.dtype
            )
        return self.keep(node)

    def keep(self, node):
        alone = Graph(node.outputs, cut=[x for x in node.inputs if x and x.producer])
        try:
            values = run_litert(build(alone), alone.values, resolver_for(alone))
        except RuntimeError:
            # LiteRT has no kernel for this mix of type and rank.
            return False
        for value in values:
            if not 0 < value.size <= _MOST_ELEMENTS * self.scale**3 or value.ndim > 6:
                return False
            peak = np.abs(value.astype(float)).max()
            lowest, highest = _WIDE_RANGE if self.wide else (0, _LARGEST_VALUE)
            if not (peak == 0 or node.outputs[0].grid or lowest <= peak <= highest):
                return False
        from_exact = node.name in _EXACT and all(x in self.exact for x in alone.inputs)
        for y, value in zip(node.outputs, values, strict=True):
            y.value, y.shape = value, value.shape
            if from_exact or kind(y) in "ib":
                self.exact.add(y)
        self.tensors += node.outputs
        return True


def _aligned(shape, other):
    return zip(shape[::-1], other[::-1], strict=False)


def random_graph(seed, most_ops=12, scale=1, wide=False, packed=False, quantized=False):
    """Its outputs are all results that nothing reads, and now and then one that is read.

    A `wide` one has inputs and constants of any size from 1e-6 to 1e6. A `packed` one has 8-bit
    weights in its float layers, on which LiteRT is not exact. A `quantized` one has no floats.
    """
    graph = RandomGraph(seed, scale, wide, packed, quantized)
    graph.add_input()
    wanted = graph.between(1, most_ops)
    while wanted:
        wanted -= graph.add_op()
    made = [x for x in graph.tensors if x.producer]
    read = {x for y in made for x in y.producer.inputs}
    extra = [graph.pick(graph.tensors)] if graph.chance(0.2) else []
    # Quantised ops need LiteRT's reference kernels, whose local response norm drops a channel.
    has_norm = any(x.producer.name == "LOCAL_RESPONSE_NORMALIZATION" for x in made)
    if has_norm and any(x.grid for x in made):
        return random_graph(seed + 2**32, most_ops, scale, wide, packed, quantized)
    return Graph([x for x in made if x not in read] + extra)
