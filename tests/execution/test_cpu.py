"""What only the cpu target does: its own exponentials, and sources rewritten for PoCL."""

import math

import numpy as np
import pytest
from support.byte_graphs import ByteGraph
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


@pytest.mark.parametrize(
    ("dtype", "zero", "lowest", "longest"),
    [(np.int8, -128, -128, 24), (np.int8, 127, -128, 24), (np.int32, 0, -(2**31), 31)],
)
def test_two_roundings_as_one_keep_every_tie(dtype, zero, lowest, longest):
    g = Graph()
    shifts = np.resize(np.arange(1, longest + 1), 64)
    multipliers = np.r_[[2**30] * 31, 0, 2**31 - 1, g.rng.integers(2**30, 2**31, 31)]
    halves = (
        (np.arange(-300, 300)[:, None] + 0.5) * 2.0 ** (31 + shifts) / np.maximum(multipliers, 1)
    )
    near = np.concatenate([halves + step for step in range(-3, 4)]).clip(-(2**31), 2**31 - 1)
    operands = [g.given(near.astype(np.int32))]
    operands += [g.constant(multipliers, np.int32), g.constant(shifts, np.int32)]
    g.returning(g(d.RescaleOp, operands, dtype, zero, (lowest, np.iinfo(dtype).max)))
    (kernel,) = g.check(target="cpu").kernels
    assert "rescale_once" in kernel.source


@pytest.mark.parametrize(
    ("width", "window"),
    [
        (3, {"pads": (1, 1, 1, 1)}),
        (29, {"strides": (2, 2), "pads": (0, 0, 1, 1)}),
        (30, {"dilations": (2, 6), "pads": (2, 6, 2, 6)}),
        pytest.param(26, {}, marks=pytest.mark.slow),
        pytest.param(531, {"dilations": (1, 20), "pads": (3, 9, 0, 2)}, marks=pytest.mark.slow),
    ],
)
def test_depthwise_strips_at_the_ends_of_a_line(width, window):
    g = Graph()
    g.returning(g.depthwise(g.input(2, 4, width, 19), **window)).check(target="cpu")


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("lopsided", {}),
        pytest.param("signed", {"vnni": False}, marks=pytest.mark.slow),
        pytest.param("unsigned", {"vnni": True, "emulate": True}, marks=pytest.mark.slow),
    ],
)
def test_depthwise_bytes_pad_with_their_zero_point(form, options):
    g = ByteGraph(form)
    g.depthwise(g.input(2, 4, 27, 19), pads=(1, 2, 2, 1))
    g.returning(*g.sums).check(target="cpu", **options)


@pytest.mark.parametrize(("side", "avx2", "count"), [(7, True, 2), (7, False, 1), (14, True, 1)])
def test_cores_divide_the_weights_of_a_small_image(side, avx2, count):
    g = Graph()
    g.returning(g.conv(g.depthwise(g.input(1, side, side, 512), pads=(1, 1, 1, 1)), 96))
    assert len(g.program(target="cpu", avx2=avx2).dispatches) == count
