"""Quantised TFLite ops with random scales, in each type that LiteRT has a kernel for."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .tflite_builder import RELU, RELU6, SAME, VALID, constant, given, op, result

INT8, UINT8, INT16 = map(np.dtype, (np.int8, np.uint8, np.int16))
ALL = (INT8, UINT8, INT16)
SIGNED = (INT8, INT16)
BYTES = (INT8, UINT8)

CASES = {}
"""By name: a function from a `Draw` to a graph's outputs, and the types that it is for."""


def case(*dtypes):
    def register(function):
        CASES[function.__name__] = function, dtypes
        return function

    return register


def every_case():
    return [(name, dtype.name) for name, (_, dtypes) in CASES.items() for dtype in dtypes]


def draw_case(name, dtype, seed=0):
    return CASES[name][0](Draw(np.random.default_rng(seed), np.dtype(dtype)))


class Draw:
    def __init__(self, rng, dtype):
        self.rng, self.dtype, self.limits = rng, dtype, np.iinfo(dtype)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def grid(self, span=8.0):
        """One that covers about this much."""
        scale = span * self.rng.uniform(0.6, 1.6) / (self.limits.max - self.limits.min)
        middle = (self.limits.min + self.limits.max + 1) // 2
        return scale, 0 if self.dtype == INT16 else middle + int(self.rng.integers(-60, 60))

    def integers(self, *shape):
        return self.rng.integers(self.limits.min, self.limits.max + 1, shape).astype(self.dtype)

    def input(self, *shape, span=8.0):
        return given(self.integers(*shape), self.grid(span))

    def every_value(self, span=8.0, above=None):
        """With `above`, only those that many steps over the zero point, or more."""
        grid = self.grid(span)
        lowest = self.limits.min if above is None else grid[1] + above
        return given(np.arange(lowest, self.limits.max + 1).astype(self.dtype), grid)

    def result(self, span=8.0):
        return result(self.dtype, self.grid(span))

    def weights(self, *shape, axis=0, bits=8, by_channel=True):
        if self.dtype == UINT8:
            return constant(self.integers(*shape), self.grid(2))
        highest = 2 ** (bits - 1) - 1
        values = self.rng.integers(-highest, highest + 1, shape).astype(np.int8)
        scales = self.rng.uniform(0.5, 1.5, shape[axis] if by_channel else 1) / highest
        if bits == 8:
            return constant(values, (scales, 0, axis))
        nibbles = np.pad(values.reshape(-1), (0, values.size % 2)).view(np.uint8) & 15
        packed = nibbles[::2] | nibbles[1::2] << 4
        weights = constant(packed, (scales, 0, axis), type=schema.TensorType.INT4)
        weights.shape = shape
        return weights

    def bias(self, x, weights, count, dtype=None):
        dtype = dtype or (np.int64 if self.dtype == INT16 else np.int32)
        scales = np.float32(x.grid[0]) * np.float32(weights.grid[0])
        return constant((self.rng.normal(size=count) / scales).astype(dtype), (scales, 0))

    def layer(self, name, x, weights, outputs, bias_type=None, **options):
        depth = np.prod(weights.shape) / outputs
        bias = self.bias(x, weights, outputs, bias_type)
        options["fused_activation_function"] = self.pick(0, 0, RELU, RELU6)
        return op(name, x, weights, bias, out=self.result(8 * depth**0.5), **options)

    def window(self):
        strides = {"stride_h": self.pick(1, 2), "stride_w": self.pick(1, 2)}
        return {"padding": self.pick(SAME, SAME, VALID), **strides}

    def convolution(self, x, outputs, size, groups=1, bits=8, **options):
        weights = self.weights(outputs, size, size, x.shape[3] // groups, bits=bits)
        return self.layer("CONV_2D", x, weights, outputs, **self.window() | options)

    def depthwise(self, x, size, multiplier=1, **options):
        outputs = x.shape[3] * multiplier
        weights = self.weights(1, size, size, outputs, axis=3)
        options = self.window() | {"depth_multiplier": multiplier} | options
        return self.layer("DEPTHWISE_CONV_2D", x, weights, outputs, **options)


@case(*ALL)
def convolution(draw):
    return draw.convolution(draw.input(2, 9, 7, draw.pick(3, 8, 21)), draw.pick(5, 16, 40), 3)


@case(*ALL)
def pointwise(draw):
    return draw.convolution(draw.input(1, 6, 7, 32), 24, 1)


@case(INT8)
def dilated_groups(draw):
    x = draw.input(1, 9, 9, draw.pick(6, 16))
    return draw.convolution(x, draw.pick(6, 16), 3, groups=2, dilation_h_factor=2)


@case(*SIGNED)
def four_bits(draw):
    x = draw.input(1, 5, 5, draw.pick(6, 24))
    weights = draw.weights(10, x.shape[3], bits=4)
    return [draw.convolution(x, 12, 3, bits=4), draw.layer("FULLY_CONNECTED", x, weights, 10)]


@case(INT16)
def narrow_sums(draw):
    options = {"bias_type": np.int32, "quantized_bias_type": schema.TensorType.INT32}
    x = draw.input(1, 5, 5, 8)
    dense = draw.layer("FULLY_CONNECTED", x, draw.weights(6, 8), 6, **options)
    return [draw.convolution(x, 6, 3, **options), dense]


@case(*ALL)
def depthwise(draw):
    return draw.depthwise(draw.input(2, 9, 11, draw.pick(6, 32)), draw.pick(3, 5))


@case(*ALL)
def depth_multiplier(draw):
    return draw.depthwise(draw.input(1, 6, 6, 3), 3, multiplier=2)


@case(*ALL)
def transposed_convolution(draw):
    x = draw.input(1, 4, 5, 6)
    size = draw.pick(2, 3, 4)
    weights = draw.weights(7, size, size, 6)
    inputs = ([1, 8, 10, 7], weights, x, draw.bias(x, weights, 7))
    return op("TRANSPOSE_CONV", *inputs, out=draw.result(40), padding=SAME, stride_h=2, stride_w=2)


@case(*ALL)
def fully_connected(draw):
    x = draw.input(draw.pick(1, 9), draw.pick(30, 128))
    weights = draw.weights(22, x.shape[1], by_channel=draw.pick(True, False))
    return draw.layer("FULLY_CONNECTED", x, weights, 22)


@case(INT8)
def fully_connected_at_ties(draw):
    """A double holds a sixth only nearly, and its products round to ties or just miss them."""
    x = given(draw.integers(64, 4), (0.5, 0))
    weights = constant(draw.rng.integers(-3, 4, (16, 4)).astype(np.int8), (0.5, 0))
    ratios = (1.5, 3.5, 24.5)
    return [op("FULLY_CONNECTED", x, weights, None, out=result(INT8, (s, 0))) for s in ratios]


@case(INT8)
def weights_given_at_run_time(draw):
    x = draw.input(1, 5, 5, 6)
    filters = given(draw.integers(4, 3, 3, 6), (0.01, 0))
    matrix = given(draw.integers(7, 6), (0.01, 0))
    taps = given(draw.integers(1, 3, 3, 6), (0.01, 0))
    return [
        draw.layer("CONV_2D", x, filters, 4, **draw.window()),
        draw.layer("FULLY_CONNECTED", x, matrix, 7),
        draw.layer("DEPTHWISE_CONV_2D", x, taps, 6, depth_multiplier=1, **draw.window()),
    ]


@case(*SIGNED)
def matrix_product(draw):
    depth = draw.pick(12, 300)
    a, b = draw.input(2, 3, 5, depth), draw.input(3, 6, depth)
    return op("BATCH_MATMUL", a, b, out=draw.result(30 * depth**0.5), adj_y=True)


@case(INT8)
def product_with_a_constant(draw):
    b = constant(draw.integers(16, 9), draw.grid())
    return op("BATCH_MATMUL", draw.input(2, 5, 16), b, out=draw.result(100), adj_y=False)


@case(*ALL)
def arithmetic(draw):
    a, b = draw.input(3, 20, 17), draw.input(20, 1, span=draw.pick(1, 8, 30))
    activation = {"fused_activation_function": draw.pick(0, RELU)}
    return [op(name, a, b, out=draw.result(20), **activation) for name in ("ADD", "SUB", "MUL")]


@case(*BYTES)
def division(draw):
    """With a coarser result, LiteRT would shift a small quotient by more than its 32 bits."""
    a = draw.every_value()
    b = draw.every_value(above=1)
    b = given(b.value[b.value != 0, None], b.grid)
    return op("DIV", a, b, out=draw.result(0.5))


@case(INT8)
def squared_difference(draw):
    return op("SQUARED_DIFFERENCE", draw.input(9, 40), draw.input(9, 1), out=draw.result(50))


@case(*BYTES)
def comparisons(draw):
    a, b = draw.input(30, 1, span=2), draw.input(40, span=2)
    return [op(name, a, b, out=result(bool)) for name in ("LESS", "EQUAL", "GREATER_EQUAL")]


@case(*ALL)
def extremes(draw):
    """LiteRT compares the stored integers, whatever their scales."""
    a, b = draw.input(5, 7), draw.input(7)
    return [op(name, a, b, out=draw.result()) for name in ("MAXIMUM", "MINIMUM")]


@case(*BYTES)
def prelu(draw):
    slopes = constant(draw.integers(10), draw.grid(1))
    return op("PRELU", draw.input(1, 6, 6, 10), slopes, out=draw.result())


@case(INT16)
def prelu_with_slopes_of_bytes(draw):
    slopes = draw.weights(10, by_channel=False)
    return op("PRELU", draw.input(1, 6, 6, 10), slopes, out=draw.result())


@case(*ALL)
def rectifiers(draw):
    x = draw.every_value(span=16)
    leaky = op("LEAKY_RELU", x, out=draw.result(12), alpha=draw.pick(0.1, 0.3))
    return [leaky, op("RELU", x, out=draw.result()), op("RELU", x)]


@case(*ALL)
def clamped_difference_of_rank_5(draw):
    """It is written with a reshape between the two, so the activation stands alone."""
    operands = draw.input(2, 3, 1, 2, 4), draw.input(4)
    return op("SUB", *operands, out=draw.result(), fused_activation_function=2)


@case(*ALL)
def shared_sum_of_rank_5(draw):
    """Written with reshapes, the second sum could overwrite the first before the pad reads it."""
    first = op("ADD", draw.input(2, 4, 5, 4, 3), draw.input(1), out=draw.result(16))
    second = op("ADD", first, draw.input(4, 3), out=draw.result(24))
    return [second, op("PAD", first, [[1, 0]] * 5, out=result(draw.dtype, first.grid))]


@case(*BYTES)
def clamps(draw):
    x = draw.every_value(span=16)
    return [op(name, x, out=draw.result()) for name in ("RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")]


@case(*BYTES)
def hard_swish(draw):
    span = draw.pick(1, 4, 16, 100)
    return op("HARD_SWISH", draw.every_value(span), out=draw.result(span))


def _unit(draw, is_signed):
    """The grids that LiteRT demands for results from -1 or 0 to 1."""
    if draw.dtype == INT16:
        return result(INT16, (2.0**-15, 0))
    return result(
        draw.dtype, (1 / 128, draw.limits.min + 128) if is_signed else (1 / 256, draw.limits.min)
    )


@case(*ALL)
def sigmoids(draw):
    x = draw.every_value(span=draw.pick(6, 24))
    if draw.dtype == INT16:
        x.grid = draw.pick(x.grid, x.grid, (2.0**-12, 0), (2.0**-11, 0))
    return [op("LOGISTIC", x, out=_unit(draw, False)), op("TANH", x, out=_unit(draw, True))]


@case(*ALL)
def swish(draw):
    x = draw.every_value(span=12)
    return op("MUL", x, op("LOGISTIC", x, out=_unit(draw, False)), out=draw.result())


@case(INT8)
def tables(draw):
    x = draw.every_value()
    gelus = [op("GELU", x, out=draw.result(), approximate=flag) for flag in (False, True)]
    return [*gelus, op("ELU", x, out=draw.result())]


@case(*SIGNED)
def powers(draw):
    x = draw.every_value()
    positive = draw.every_value(above=0)
    roots = [op(name, positive, out=draw.result()) for name in ("SQRT", "RSQRT", "LOG")]
    return [*roots, op("EXP", x, out=draw.result(60)), op("ABS", x, out=draw.result())]


@case(*ALL)
def softmax(draw):
    x = draw.input(3, 5, draw.pick(2, 10, 300), span=draw.pick(4, 20, 90))
    return op("SOFTMAX", x, out=_unit(draw, False), beta=draw.pick(1.0, 1.0, 0.7))


@case(*ALL)
def pools(draw):
    x = draw.input(2, 9, 8, 6)
    window = {"filter_height": draw.pick(2, 3), "filter_width": 3, **draw.window()}
    whole = {"filter_height": 9, "filter_width": 8, "stride_h": 1, "stride_w": 1, "padding": VALID}
    pooled = [op(name, x, **window) for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D")]
    return [*pooled, op("AVERAGE_POOL_2D", x, **whole)]


@case(*ALL)
def reductions(draw):
    x = draw.input(2, 7, 5, 6)
    axes = draw.pick([1, 2], [3], [0, 2])
    return [
        op("MEAN", x, axes, out=draw.result(3), keep_dims=draw.pick(True, False)),
        op("SUM", x, axes, out=draw.result(100), keep_dims=False),
        op("REDUCE_MAX", x, axes, keep_dims=True),
    ]


@case(*ALL)
def resizes(draw):
    x = draw.input(1, 5, 7, 6)
    mode = draw.pick({"align_corners": False}, {"align_corners": True}, {"half_pixel_centers": 1})
    size = draw.pick([10, 14], [13, 4])
    return [op(name, x, size, **mode) for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")]


@case(*ALL)
def padded_layers(draw):
    x = draw.input(1, 6, 6, 4)
    pads = [[0, 0], [1, 2], [2, 0], [0, 0]]
    window = {"filter_height": 3, "filter_width": 3, **draw.window()}
    padded = [op("PAD", x, pads, out=result(draw.dtype, x.grid, (1, 9, 8, 4))) for _ in range(3)]
    return [
        draw.convolution(padded[0], 8, 3),
        draw.depthwise(padded[1], 3),
        op("MAX_POOL_2D", padded[2], **window),
        op("PADV2", x, pads, constant(draw.integers(), x.grid)),
    ]


@case(*BYTES)
def movement(draw):
    x = draw.input(2, 6, 4)
    joined = op("CONCATENATION", x, op("REVERSE_V2", x, [1]), axis=2)
    picked = op("GATHER", op("TRANSPOSE", joined, [2, 0, 1]), given(np.int32([5, 0, 7])), axis=0)
    return [
        op("RESHAPE", picked, [-1, 3]),
        op("ARG_MAX", x, 1, out=result(np.int32), output_type=2),
    ]


@case(UINT8)
def concatenation_of_two_scales(draw):
    return op("CONCATENATION", draw.every_value(), draw.every_value(), out=draw.result(), axis=0)


@case(*ALL)
def conversions(draw):
    grid = draw.grid()
    # Just at each tie between two steps, and one float to either side.
    ties = ((np.arange(-300, 300) + 0.5) * np.float32(grid[0])).astype(np.float32)
    floats = np.stack([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    x = draw.every_value()
    others = [Draw(draw.rng, dtype) for dtype in ALL if (draw.dtype, dtype) != (INT16, UINT8)]
    return [
        op("QUANTIZE", given(floats), out=result(draw.dtype, grid)),
        op("DEQUANTIZE", x, out=result()),
        *(op("QUANTIZE", x, out=other.result(draw.pick(3, 8, 20))) for other in others),
    ]
