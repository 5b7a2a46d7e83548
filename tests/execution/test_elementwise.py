"""Every elementwise op on every type. One kernel holds many ops, joined by a concatenation."""

from itertools import product

import numpy as np
import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.dialects import Choice
from tflgpu.dialects.tensors import ELEMENT_TYPES

UNARY = [op for op in d.TFLGPU.operations if issubclass(op, d.UnaryOp)]
BINARY = [op for op in d.TFLGPU.operations if issubclass(op, d.BinaryOp)]
DTYPES = list(ELEMENT_TYPES)


def unary_ops(dtype):
    ops = [op for op in UNARY if np.dtype(dtype).kind in op.KINDS]
    return [op for op in ops if op is not d.LeadingZerosOp or dtype == np.int32]


def one_kernel(g, results):
    """Return the results, stacked by type, from as few kernels as their number allows."""
    for dtype in dict.fromkeys(map(d.dtype_of, results)):
        alike = [y for y in results if d.dtype_of(y) == dtype]
        for start in range(0, len(alike), 22):
            parts = alike[start : start + 22]
            # A part that no kernel computes keeps the concatenation from being a mere view.
            filler = g.constant(np.zeros(d.shape_of(parts[0])), dtype)
            joined = g(d.ConcatOp, [*parts, filler], 0)
            g.returning(joined)
    return g


def assert_each_close(g):
    """Element by element, since results span all magnitudes."""
    for y, wanted in zip(g.run(), reference.run(g.module, g.inputs), strict=True):
        assert (y.shape, y.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "f":
            relative = 1e-3 if wanted.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(y, wanted, rtol=relative, atol=1e-6)
        else:
            np.testing.assert_array_equal(y, wanted)


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True, True])
    if dtype.kind == "f":
        values = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 3, -7, 20, -100, 100, 300.7, 6e4]
        return np.array([*values, np.inf, -np.inf, np.nan], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [0, 1, 2, 3, 7, 40, 64, high - 1, high, high // 3, -1, -2, -3, -7, low, low + 1, 100]
    return np.array([n for n in values if n >= low], dtype)


def all_pairs(g, dtype, channels):
    values = edge_values(dtype)
    pairs = np.array(list(product(values, values)), dtype)
    shape = (1, -(-len(pairs) // channels), channels)
    return (g.given(np.resize(column, shape)) for column in pairs.T)


@pytest.mark.parametrize("channels", [1, 7], ids=["scalars", "vectors"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_edge_values_in_all_pairs(dtype, channels):
    g = Graph()
    a, b = all_pairs(g, dtype, channels)
    results = [g(op, a) for op in unary_ops(dtype)]
    results += [g(op, a, b) for op in BINARY if dtype.kind in op.KINDS]
    results.append(g(d.SelectOp, g(d.LessOp, b, a), a, b))
    if dtype.kind == "f":
        results += [g(d.ClampOp, a, -1, 6), g(d.ClampOp, a, -np.inf, 0.75)]
    assert_each_close(one_kernel(g, results))


@pytest.mark.parametrize("dtype", [np.int32, np.int64], ids=["int32", "int64"])
def test_integers_stay_exact_in_half_precision(dtype):
    g = Graph()
    a, b = all_pairs(g, np.dtype(dtype), 7)
    stored = g.stored(a)
    g.returning(g(d.SubOp, stored, b)).check("f16")


@pytest.mark.parametrize("result", DTYPES, ids=str)
def test_casts_from_every_type(result):
    g = Graph()
    sources = [np.resize(edge_values(dtype), (1, 4, 5)) for dtype in DTYPES]
    sources.append(np.resize(np.float32([2**31, -(2**31), 2**63, -1e30, 255.9, -128.9]), (1, 4, 5)))
    assert_each_close(one_kernel(g, [g(d.CastOp, g.given(x), result) for x in sources]))


def test_quantisation_rounds_ties_to_even_and_saturates():
    g = Graph()
    values = [*np.arange(-300, 300) / 4, np.nan, np.inf, -np.inf, 1e30, -1e30]
    x = g.given(np.float32(values).reshape(1, -1, 5))
    signed, unsigned = g(d.QuantizeOp, x, np.int8, 0.5, -3), g(d.QuantizeOp, x, np.uint8, 0.3, 128)
    floats = [g(d.DequantizeOp, signed, 0.1, 5), g(d.DequantizeOp, unsigned, 0.1, 200)]
    floats.append(g(d.FakeQuantOp, x, 0.5, 7, (-128, 127)))
    one_kernel(g, floats).returning(signed, unsigned).check(exact=True)


SHAPE = (2, 3, 5, 7)
ARITHMETIC = [op for op in BINARY if "f" in op.KINDS]


@pytest.mark.parametrize("shape", [(), (7,), (3, 5, 7), (3, 1, 1)], ids=str)
def test_constants_on_either_side(shape):
    g = Graph()
    # Eighths make equal values common, and keep the floor of a quotient off the knife's edge.
    x = g.given(g.rng.integers(-24, 24, SHAPE).astype(np.float32) / 8)
    constant = g.constant(g.rng.integers(1, 12, shape) / 4)
    results = [g(op, *pair) for op in ARITHMETIC for pair in ((x, constant), (constant, x))]
    assert_each_close(one_kernel(g, results))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 1, 5, 1), (1, 3, 1, 7)),
        ((5, 1), (2, 3, 1, 7)),
        ((), (2, 7)),
        ((2, 1, 3, 1, 2, 5), (3, 1, 2, 1, 1)),
    ],
    ids=str,
)
def test_runtime_operands_broadcast_on_both_sides(left, right):
    g = Graph()
    a, b = (g.given(np.float32(g.rng.integers(-24, 24, shape) / 8)) for shape in (left, right))
    results = [g(op, a, b) for op in ARITHMETIC] + [g(d.SubOp, b, a)]
    results.append(g(d.SelectOp, g.input(*left, dtype=bool), b, a))
    assert_each_close(one_kernel(g, results))


def test_logic_with_constants():
    g = Graph()
    x = g.input(*SHAPE, dtype=bool)
    constants = [g.constant(g.random(shape, bool), bool) for shape in [(), (7,), (3, 5, 7)]]
    ops = (d.LogicalAndOp, d.LogicalOrOp, d.EqualOp)
    one_kernel(g, [g(op, *p) for op in ops for c in constants for p in ((x, c), (c, x))]).check()


def test_rank_zero():
    g = Graph()
    g.returning(g(d.MulOp, g(d.ExpOp, g.input()), g.input())).check()


def finish_with_chain_and_diamonds(g, y):
    shape = d.shape_of(y)
    swish = g(d.MulOp, y, g(d.SigmoidOp, y))
    both = g(d.SubOp, g(d.TanhOp, swish), g(d.AbsOp, swish))
    shifted = g(d.SubOp, g.constant(g.random(shape[1:])), both)
    gated = g(d.MulOp, g.input(shape[0], *[1] * (len(shape) - 2), shape[-1]), shifted)
    return g(d.SelectOp, g.input(*shape, dtype=bool), g(d.MaximumOp, gated, g.input(*shape)), y)


PRODUCERS = {
    "conv": lambda g, x: g.conv(x, 5, (2, 2)),
    "depthwise": lambda g, x: g.depthwise(x, (2, 3)),
    "tconv": lambda g, x: g.tconv(x, 3, (2, 2)),
    "matmul": lambda g, x: g(d.MatMulOp, x, g.input(7, 6)),
    "mean": lambda g, x: g(d.MeanOp, x, [1]),
    "softmax": lambda g, x: g(d.SoftmaxOp, x),
    "cumsum": lambda g, x: g(d.CumSumOp, x, 2),
    "pool": lambda g, x: g(d.MaxPool2DOp, x, (2, 2)),
}


@pytest.mark.parametrize("producer", PRODUCERS)
def test_chains_and_diamonds_fuse_into_their_producer(producer):
    g = Graph()
    y = PRODUCERS[producer](g, g.input(*SHAPE))
    program = g.returning(finish_with_chain_and_diamonds(g, y)).check(target="generic")
    assert len(program.dispatches) == 1


def test_every_op_fuses_into_a_convolution():
    g = Graph()
    y = g.conv(g.input(*SHAPE), 5, kernel=Choice("conv_direct"))
    zero = g.given(np.zeros((), np.float32))
    positive = g(d.AddOp, g(d.SigmoidOp, y), g.input(5))
    g.inputs[-1] = np.abs(g.inputs[-1]) + 1
    smooth = [op for op in unary_ops(np.float32) if op not in (d.SigmoidOp, d.CopyOp)]
    for op in smooth:
        y = g(d.AddOp, y, g(op, positive))
    assert kernel_names(g.returning(g(d.SubOp, y, zero)).check()) == ["conv_direct"]


@pytest.mark.parametrize("consumer", ["conv", "sum", "softmax", "block"])
def test_lanes_past_the_last_channel_never_leak(consumer):
    """There the quotient is 0 / 0."""
    g = Graph()
    x = g(d.DivOp, g.input(2, 3, 5, 3), g.given(1 + g.rng.random((2, 3, 5, 3), np.float32)))
    if consumer == "block":
        g.returning(g.conv(x, 5)).as_block(height=2, width=2).check(target="generic")
    elif consumer == "conv":
        g.returning(g.conv(x, 5)).check(target="mali")
    else:
        g.returning(g(d.SumOp, x, [3]) if consumer == "sum" else g(d.SoftmaxOp, x)).check()
