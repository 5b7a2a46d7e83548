"""What only the cpu target does: its own exponentials, and sources rewritten for PoCL."""

import math

import numpy as np
import pytest
from support.graphs import Graph, kernel_names
from support.layers import attention, projection

from tflgpu import dialects as d
from tflgpu.lowering.codegen.expressions import FLOAT_EXPRESSIONS
from tflgpu.runtime.compiling.pocl_source import outlined

TAKE_KEYWORDS = (d.ReshapeOp, d.ClampOp, d.DequantizeOp)
UNARY = [
    op for op, text in FLOAT_EXPRESSIONS.items() if "{b}" not in text and op not in TAKE_KEYWORDS
]
BINARY = [d.FloorDivOp, d.FloorModOp, d.PowOp, d.Atan2Op, d.MaximumOp, d.PreluOp]


def passed_through_a_layer(g, values):
    """An identity layer, so that what follows is computed in its widest vectors."""
    identity = np.eye(values.shape[-1], dtype=np.float32)
    return g(d.FullyConnectedOp, g.given(values), g.constant(identity), None)


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_built_ins_in_a_layers_widest_vectors(precision):
    g = Graph()
    x = total = passed_through_a_layer(g, np.arange(1, 38, dtype=np.float32)[None] / 16)
    for op in UNARY if precision == "f32" else ():
        total = g(d.AddOp, total, g(d.CastOp, g(op, x), np.float32))
    for op in BINARY if precision == "f32" else ():
        total = g(d.AddOp, total, g(op, x, g.constant(np.full(37, 0.75, np.float32))))
    whole = g(d.CastOp, g(d.CastOp, x, np.int8), np.float32)
    g.returning(
        g(d.AddOp, g(d.AddOp, total, whole), g(d.CastOp, g(d.CastOp, x, np.float16), np.float32))
    )
    assert "conv_cpu" in kernel_names(g.check(precision, "cpu"))


@pytest.mark.parametrize(
    "layer",
    [
        lambda g, x, kernel: g.conv(x, 11, kernel=kernel),
        lambda g, x, kernel: g.conv(
            x, 11, (3, 3), strides=(1, 2), pads=(1, 1, 1, 1), kernel=kernel
        ),
        lambda g, x, kernel: g.conv(x, 11, (5, 5), pads=(2, 2, 2, 2), kernel=kernel),
        lambda g, x, kernel: g.tconv(x, 11, (3, 3), (2, 2), kernel=kernel),
    ],
)
@pytest.mark.parametrize("width", [72, 81])
def test_tiles_that_stay_within_a_line(layer, width):
    g = Graph()
    y = layer(g, g.input(2, 3, width, 4), d.Choice.of("conv_cpu", lanes=8, rows=6, vectors=2))
    (kernel,) = g.returning(g(d.AddOp, y, g.input(*d.shape_of(y)))).check(target="cpu").kernels
    assert "#define IN_LINE 1\n" in kernel.source


@pytest.mark.parametrize(
    ("depth", "outputs", "groups", "expected"),
    [(16, 2, 1, "conv_thin_cpu"), (8, 2, 1, "conv_cpu"), (64, 5, 1, "conv_cpu"), (64, 4, 2, "map")],
)
def test_long_sums_to_few_outputs_are_dot_products(depth, outputs, groups, expected):
    g = Graph()
    g.returning(g.conv(g.input(1, 3, 5, depth), outputs, groups=groups))
    assert kernel_names(g.check(target="cpu")) == [expected]


def test_exponentials_keep_their_digits_over_the_whole_range():
    x = np.linspace(-87, 88.7, 4001, dtype=np.float32)
    edges = np.array([-np.inf, -200, 89, 200, np.inf, np.nan], np.float32)
    g = Graph()
    g.returning(g(d.ExpOp, g.given(x)), g(d.ExpOp, g.given(edges)), g(d.GeluOp, g.given(x / 11)))
    ordinary, extreme, gelu = g.run(target="cpu")
    np.testing.assert_allclose(ordinary, np.exp(np.float64(x)), rtol=3e-7)
    np.testing.assert_array_equal(extreme, [0, 0, np.inf, np.inf, np.inf, np.nan])
    exact = [0.5 * v * math.erfc(-v / math.sqrt(2)) for v in (x / 11).tolist()]
    np.testing.assert_allclose(gelu, exact, rtol=4e-6)


def test_only_kernels_of_one_thread_become_functions():
    g = Graph()
    g.returning(passed_through_a_layer(g, np.ones((3, 8), np.float32)))
    for target, expected in (("cpu", True), ("generic", False)):
        (kernel,) = g.program(target=target).kernels
        assert (outlined(kernel) is not None) == expected


def test_blocks_of_queries_share_their_keys():
    g = attention(150, 170, 8, heads=(3, 1), cached_at=11)
    program = g.check(target="cpu", compute_units=1)
    (source,) = (k.source for k in program.kernels if k.entry == "attention_cpu")
    assert "#define BLOCKS 1\n" not in source


def test_a_norm_counts_its_one_row_once_in_a_tile_of_several():
    kernel = d.Choice.of("project_cpu", lanes=4, rows=3)
    projection(1, 32, 8, normed=True, kernel=kernel).check(target="cpu")
