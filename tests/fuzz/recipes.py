"""Recipes that each propose one random op on a given tensor.

A recipe returns None where it does not apply. `graph` is the `RandomGraph` being grown.
"""

import math

import numpy as np
from support.tflite_builder import SAME, VALID, constant, op, result

RECIPES = []
"""Each recipe, as often as its weight."""

_COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]


def recipe(kinds, weight=1, ranks=range(7)):
    """`kinds` holds f for floats, i for integers, b for booleans and q for quantised tensors."""

    def register(function):
        RECIPES.extend([(function, kinds, ranks)] * weight)
        return function

    return register


def kind(x):
    return "q" if x.grid else x.dtype.kind


def _window(graph, activation=True):
    return {
        "stride_h": graph.pick([1, 1, 2, 2, 3]),
        "stride_w": graph.pick([1, 1, 2, 2, 3]),
        "padding": graph.pick([SAME, SAME, VALID]),
        "fused_activation_function": graph.activation() if activation else 0,
    }


def _fits(x, reach, options):
    return options["padding"] == SAME or all(np.less_equal(reach, x.shape[1:3]))


@recipe("fq", weight=9, ranks=[4])
def convolution(graph, x):
    size, options, channels = graph.pick([1, 1, 3, 3, 2, 5]), _window(graph), x.shape[3]
    kernel = (size, size if graph.chance(0.8) else graph.between(1, 4))
    if graph.chance(0.6):
        options["stride_w"] = options["stride_h"]
    dilations = [graph.between(1, 3) for _ in range(2)] if graph.chance(0.15) else [1, 1]
    options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    if not _fits(x, (np.array(kernel) - 1) * dilations + 1, options):
        return None
    if graph.chance(0.35):
        shape = (1, *kernel, channels * graph.pick([1, 1, 1, 2, 3]))
        weights, bias = graph.parameters(x, shape, axis=3)
        return op("DEPTHWISE_CONV_2D", x, weights, bias, **options)
    divisors = [n for n in (2, 3, 4) if channels % n == 0]
    groups = graph.pick(divisors) if divisors and graph.chance(0.15) else 1
    outputs = channels if groups == 1 and graph.chance(0.3) else groups * graph.channels()
    weights, bias = graph.parameters(x, (outputs, *kernel, channels // groups), axis=0)
    return op("CONV_2D", x, weights, bias, **options)


@recipe("fq", weight=2, ranks=[4])
def transpose_convolution(graph, x):
    options, kernel = _window(graph), [graph.between(1, 5) for _ in range(2)]
    if graph.chance(0.6):
        options["stride_h"] = options["stride_w"] = 2
        kernel = [graph.between(2, 4)] * 2
    size = []
    strides = (options["stride_h"], options["stride_w"])
    for n, k, stride in zip(x.shape[1:3], kernel, strides, strict=True):
        least = (n - 1) * stride + (1 if options["padding"] == SAME else k)
        size.append(least + graph.between(0, stride - 1))
    outputs = graph.channels()
    weights, bias = graph.parameters(x, (outputs, *kernel, x.shape[3]), axis=0)
    return op(
        "TRANSPOSE_CONV", [x.shape[0], *size, outputs], weights, x, bias, **options, out=_as(x)
    )


def _as(x):
    return result(x.dtype, x.grid)


@recipe("fq", weight=3, ranks=[4])
def pool(graph, x):
    window, options = [graph.between(1, 4) for _ in range(2)], _window(graph, kind(x) == "f")
    if graph.chance(0.2):
        window, options["padding"] = x.shape[1:3], VALID
    name = graph.pick(["MAX_POOL_2D", "AVERAGE_POOL_2D"])
    if not _fits(x, window, options):
        return None
    return op(name, x, filter_height=window[0], filter_width=window[1], **options)


@recipe("fq", weight=2, ranks=[4])
def resize(graph, x):
    size = [graph.pick([2 * n, graph.between(1, 2 * n)]) for n in x.shape[1:3]]
    mode = graph.pick(["align_corners", "half_pixel_centers"])
    name = graph.pick(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
    return op(name, x, size, **{mode: graph.chance(0.7)})


@recipe("fq", weight=3, ranks=range(1, 6))
def fully_connected(graph, x):
    weights, bias = graph.parameters(x, (graph.channels(), x.shape[-1]), axis=0)
    options = {"keep_num_dims": graph.chance(0.7), "fused_activation_function": graph.activation()}
    return op("FULLY_CONNECTED", x, weights, bias if graph.chance(0.8) else None, **options)


@recipe("fq", weight=2, ranks=range(2, 6))
def matrix_product(graph, x):
    adj_x, adj_y = graph.chance(0.3), graph.chance(0.3)
    if graph.chance(0.2):
        return op("BATCH_MATMUL", x, x, adj_x=adj_x, adj_y=not adj_x)
    matrix = [x.shape[-2 if adj_x else -1], graph.channels()][:: -1 if adj_y else 1]
    other = graph.operand(x, (*graph.broadcastable(x.shape[:-2]), *matrix), spread=0.5)
    return op("BATCH_MATMUL", x, other, adj_x=adj_x, adj_y=adj_y)


@recipe("f", weight=6)
def smooth_function(graph, x):
    names = ["ABS", "NEG", "COS", "SIN", "ELU", "GELU", "HARD_SWISH", "LOGISTIC", "TANH", "SQUARE"]
    names += ["RELU", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "LEAKY_RELU", "EXP"]
    name = graph.pick(["LOG", "SQRT", "RSQRT"] if x.value.min() > 0.2 else names)
    options = {"GELU": {"approximate": graph.chance(0.5)}, "LEAKY_RELU": {"alpha": 0.25}}
    return op(name, x, **options.get(name, {}))


@recipe("q", weight=5)
def quantised_function(graph, x):
    name = graph.pick(["ABS", "ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "RELU", "LOGISTIC"])
    if name == "LOGISTIC":
        return op(name, x, out=_probabilities(x))
    return op(name, x, **({"alpha": 0.25} if name == "LEAKY_RELU" else {}))


@recipe("q", weight=5)
def gate(graph, x):
    """A function's result meets its operand again, as in a swish."""
    if not x.producer or len(x.producer.inputs) != 1 or not x.producer.inputs[0].grid:
        return None
    (source,) = x.producer.inputs
    is_alike = (source.shape, source.dtype) == (x.shape, x.dtype)
    return op(graph.pick(["MUL", "MUL", "ADD", "SUB"]), source, x) if is_alike else None


@recipe("q", ranks=range(1, 5))
def quantised_softmax(graph, x):
    """LiteRT aborts if a row's exponentials add up to 512."""
    beta = graph.pick([1.0, 0.5])
    return op("SOFTMAX", x, out=_probabilities(x), beta=beta) if x.shape[-1] < 512 else None


def _probabilities(x):
    return result(
        x.dtype, (2.0**-15, 0) if x.dtype == np.int16 else (1 / 256, np.iinfo(x.dtype).min)
    )


@recipe("q", weight=2, ranks=range(5))
def quantised_binary(graph, x):
    name = graph.pick(["SQUARED_DIFFERENCE", "MAXIMUM", "PRELU"])
    if name == "PRELU" and x.dtype == np.int16:
        # LiteRT reads these slopes as bytes, whatever their type.
        slopes = graph.values(np.dtype(np.int8), x.shape[-1:])
        return op(name, x, graph.fresh(slopes, graph.grid_for(2)))
    return op(name, x, graph.operand(x, x.shape[-1:]))


@recipe("fi", ranks=range(6))
def step_function(graph, x):
    """Only on exact values, where no rounding error can cross a step."""
    if x not in graph.exact:
        return None
    if graph.chance(0.4):
        other = graph.partner(x, exact=True)
        return (
            op(graph.pick(_COMPARISONS), x, other, out=result(bool)) if x.value.ndim < 5 else None
        )
    if x.value.ndim and x.dtype != np.int64 and graph.chance(0.4):
        name = graph.pick(["ARG_MAX", "ARG_MIN"])
        return op(name, x, graph.axis(x), out=result(np.int32), output_type=2)
    if kind(x) == "f" and graph.chance(0.7):
        return op(graph.pick(["FLOOR", "CEIL", "ROUND", "SIGN"]), x)
    return op("CAST", x, out=result(graph.pick([np.int32, np.int64, bool])))


@recipe("fiq", weight=9, ranks=range(6))
def arithmetic(graph, x):
    names = ["ADD", "ADD", "SUB", "MUL", "MUL"]
    name = graph.pick(names if x.grid else [*names, "MAXIMUM", "MINIMUM"])
    operands = [x, graph.partner(x)][:: graph.pick([1, 1, -1])]
    options = {"fused_activation_function": graph.activation()} if name in names else {}
    return op(name, *operands, **options)


@recipe("fi", weight=2, ranks=range(5))
def other_binary(graph, x):
    shape = graph.broadcastable(x.shape)
    if kind(x) == "i":
        divisor = constant(graph.rng.choice([-3, -2, 2, 7], shape).astype(x.dtype))
        name = graph.pick(["DIV", "FLOOR_DIV", "FLOOR_MOD"])
        return op(name, x, divisor) if x.dtype == np.int32 else None
    name = graph.pick(["DIV", "PRELU", "SQUARED_DIFFERENCE", "POW"])
    if name == "DIV":
        return op(name, x, graph.operand(x, shape, spread=0.5, centre=1.5))
    if name == "POW":
        return op(name, x, graph.operand(x, shape) if x.value.min() > 0.2 else 2.0)
    return op(name, x, graph.operand(x, shape)) if x.value.ndim else None


@recipe("b", weight=8, ranks=range(5))
def logic(graph, x):
    choice = graph.between(0, 3)
    if choice == 0:
        return op("LOGICAL_NOT", x)
    if choice == 1:
        return op(graph.pick(["LOGICAL_AND", "LOGICAL_OR"]), x, graph.partner(x))
    branch = graph.partner(result(shape=x.shape))
    return op(
        "SELECT_V2", x, branch, graph.operand(branch, graph.broadcastable(x.shape)), out=result()
    )


@recipe("ib", weight=5)
def to_float(graph, x):
    return op("CAST", x, out=result())


@recipe("fq")
def change_quantisation(graph, x):
    if x.grid:
        return op("DEQUANTIZE", x, out=result())
    return op("QUANTIZE", x, out=result(np.int8, graph.grid_for(x.value)))


@recipe("fibq", weight=4, ranks=range(1, 7))
def reduction(graph, x):
    names = {
        "f": ["MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"],
        "i": ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"],
        "b": ["REDUCE_ANY", "REDUCE_ALL"],
        "q": ["MEAN", "SUM", "REDUCE_MAX"],
    }
    axes = [graph.axis(x) for _ in range(graph.between(1, 3))]
    axes = [1, 2] if len(x.shape) == 4 and graph.chance(0.4) else axes
    return op(graph.pick(names[kind(x)]), x, axes, keep_dims=graph.chance(0.6))


@recipe("f", weight=2, ranks=range(1, 5))
def along_an_axis(graph, x):
    name = graph.pick(["SOFTMAX", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "CUMSUM"])
    if name == "CUMSUM":
        return op(name, x, graph.axis(x), exclusive=graph.chance(0.5), reverse=graph.chance(0.5))
    if name == "L2_NORMALIZATION" and np.abs(x.value).max(axis=-1).min() < 0.2:
        return None
    return op(name, x, **({"beta": graph.pick([1.0, 0.5])} if name == "SOFTMAX" else {}))


@recipe("fibq", weight=4)
def reshape(graph, x):
    shape, rest = [], x.value.size
    for _ in range(graph.pick([0, 1, 2, 3, 3, 3, 4, 5])):
        shape.append(graph.pick([n for n in range(1, 13) if rest % n == 0]))
        rest //= shape[-1]
    if graph.chance(0.4) and x.shape:
        return op("RESHAPE", x, [*[1] * graph.between(0, 2), -1, x.shape[-1]])
    return op("RESHAPE", x, [*shape, -1] if shape or rest > 1 else [])


@recipe("fibq", weight=2, ranks=range(2, 7))
def transpose(graph, x):
    return op("TRANSPOSE", x, graph.rng.permutation(len(x.shape)).astype(np.int32))


@recipe("fiq", weight=4, ranks=range(1, 6))
def pad(graph, x):
    amounts = graph.rng.integers(0, 3, (len(x.shape), 2), np.int32)
    if len(x.shape) == 4 and graph.chance(0.8):
        amounts *= graph.pick([[[0], [1], [1], [0]], [[0], [1], [1], [0]], [[0, 0]] * 3 + [[0, 4]]])
    if graph.chance(0.15):
        amounts = np.minimum(amounts, np.int32(x.shape)[:, None] - 1)
        return op("MIRROR_PAD", x, amounts, mode=graph.between(0, 1))
    if graph.chance(0.15):
        return op("PADV2", x, amounts, graph.operand(x, ()))
    return op("PAD", x, amounts)


@recipe("fibq", weight=3, ranks=range(1, 6))
def strided_slice(graph, x):
    bounds = []
    for n in x.shape:
        first, last = sorted(graph.between(0, n - 1) for _ in range(2))
        step = graph.pick([1, 1, 2, -1])
        whole, backward = (0, n, 1), (last, first - n - 1, -1)
        bounds.append(whole if graph.chance(0.5) else backward if step < 0 else (first, n, step))
    shrink = sum(1 << i for i, bound in enumerate(bounds) if bound[2] > 0 and graph.chance(0.1))
    return op("STRIDED_SLICE", x, *map(list, zip(*bounds, strict=True)), shrink_axis_mask=shrink)


@recipe("fibq", weight=3, ranks=range(1, 6))
def concatenation(graph, x):
    axis = graph.pick([len(x.shape) - 1, graph.between(0, len(x.shape) - 1)])
    parts = [x]
    for _ in range(graph.between(1, 2)):
        shape = (*x.shape[:axis], graph.pick([x.shape[axis], 1, 4, 5]), *x.shape[axis + 1 :])
        parts.insert(graph.between(0, len(parts)), graph.operand(x, shape))
    return op("CONCATENATION", *parts, axis=axis, out=_as(x))


@recipe("fiq", ranks=range(1, 5))
def split(graph, x):
    axis = graph.axis(x)
    counts = [n for n in (2, 3) if x.shape[axis] % n == 0]
    if not counts:
        return op("PACK", x, graph.operand(x, x.shape), axis=axis, values_count=2)
    count = graph.pick(counts)
    return op("SPLIT", axis, x, num_splits=count, out=[_as(x)] * count)


@recipe("fibq", ranks=range(1, 6))
def repeat(graph, x):
    if graph.chance(0.6):
        return op("TILE", x, [graph.pick([1, 1, 2, 3]) for _ in x.shape])
    return op("BROADCAST_TO", x, [2, *(graph.between(1, 5) if n == 1 else n for n in x.shape)])


@recipe("fibq", ranks=range(1, 5))
def gather(graph, x):
    axis, places = graph.axis(x), graph.shape(graph.between(0, 2))
    if graph.chance(0.7):
        return op("GATHER", x, graph.indices(places, x.shape[axis]), axis=axis)
    depth = graph.between(1, len(x.shape))
    return op("GATHER_ND", x, graph.indices((*places, depth), x.shape[:depth]))


@recipe("fq", ranks=[4])
def shuffle(graph, x):
    batch, height, width, channels = x.shape
    if channels % 4 == 0:
        return op("DEPTH_TO_SPACE", x, block_size=2)
    if math.gcd(height, width) % 2 == 0:
        return op("SPACE_TO_DEPTH", x, block_size=2)
    if batch % 2 == 0:
        return op("BATCH_TO_SPACE_ND", x, [2, 1], [[0, 1], [0, 0]])
    return op("SPACE_TO_BATCH_ND", x, [2, 2], [[height % 2, 0], [0, width % 2]])
