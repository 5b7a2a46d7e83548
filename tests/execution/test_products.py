"""The portable kernels for convolutions and matrix products."""

import numpy as np
import pytest
from support import products
from support.graphs import Graph, kernel_names
from support.products import tiled

from tflgpu import dialects as d
from tflgpu.dialects import Choice


def in_turn(layers, choices):
    return [(layer, choices[i % len(choices)]) for i, layer in enumerate(layers)]


CASES = [
    *in_turn(
        products.ALL,
        [
            tiled("fma", 2, 4, 16, 4, 1, 2),
            tiled("fma", 4, 12, 8, 2, 1, 4),
            tiled("fma", 2, 8, 4, 2, 8, 8),
            tiled("fma", 1, 8, 64, 1, 1, 1),
            tiled("fma", 1, 4, 8, 8, 1, 8, 1, 3),
            tiled("fma", 4, 4, 2, 4, 4, 4),
        ],
    ),
    *in_turn(
        products.FORWARD + products.BATCHED,
        [
            Choice.of("conv_direct", rows=2, slices=3, constant=1, threads=16),
            Choice.of("conv_direct", rows=4, slices=2, threads=32),
            Choice.of("conv_direct", rows=1, slices=8, threads=64),
            Choice.of("conv_direct", rows=8, slices=1, threads=1),
            Choice.of("conv_direct", rows=1, slices=2, constant=1, threads=16),
            Choice.of("conv_direct", rows=2, slices=1, threads=16),
        ],
    ),
    *in_turn(
        products.ALL,
        [
            Choice.of("conv_cpu", lanes=4, rows=3, vectors=2),
            Choice.of("conv_cpu", lanes=16, rows=5, vectors=1),
            Choice.of("conv_cpu", lanes=8, rows=4, vectors=3),
            Choice.of("conv_cpu", lanes=8, rows=2, vectors=1),
        ],
    ),
    *in_turn(products.THIN, [Choice.of("conv_thin_cpu", lanes=n) for n in (8, 16, 4)]),
    (products.whole_steps, tiled("fma", 2, 4, 4, 4, 2, 4, 2, 2, 3)),
]


@pytest.mark.parametrize(("layer", "kernel"), CASES, ids=lambda x: getattr(x, "__name__", str(x)))
def test_product_with_and_without_nan(layer, kernel):
    g = Graph()
    g.returning(layer(g, kernel)).check()
    # The first and last elements are the ones that clamped or overhanging reads would pick up.
    g.inputs[0].flat[0], g.inputs[0].flat[-1] = np.nan, np.nan
    g.check()


@pytest.mark.parametrize("kernel", ["conv_direct", "product_fma", "conv_cpu"])
@pytest.mark.parametrize("layer", [products.deep, products.runtime_weights])
def test_half_storage(layer, kernel):
    g = Graph()
    g.returning(layer(g, Choice(kernel))).check("f16")


def test_groups_and_multipliers_that_no_vector_lines_up_with():
    g = Graph()
    x = g.input(2, 5, 7, 6)
    grouped = g.conv(x, 9, (3, 2), 3, strides=(2, 1), pads=(1, 0, 1, 1))
    multiplied = g.depthwise(x, (2, 3), 3, dilations=(2, 1), pads=products.SAME, runtime=True)
    program = g.returning(grouped, g(d.TanhOp, multiplied)).check(target="generic")
    assert kernel_names(program) == ["map", "map"]


@pytest.mark.parametrize(
    ("sizes", "window", "keywords"),
    [
        ({"lanes": 4, "columns": 3, "threads": 32}, (3, 3), {"pads": (1, 1, 1, 1)}),
        ({"lanes": 8, "columns": 2, "threads": 1}, (3, 3), {"pads": (1, 2, 1, 0)}),
        ({"lanes": 8, "columns": 7, "threads": 1}, (5, 5), {"pads": (2, 2, 2, 2)}),
        (
            {"lanes": 4, "columns": 5, "threads": 1},
            (2, 3),
            {"strides": (1, 2), "dilations": (2, 2)},
        ),
        ({"lanes": 16, "columns": 1, "threads": 1}, (5, 2), {"strides": (2, 3)}),
        ({"lanes": 4, "columns": 4, "threads": 16}, (2, 3), {"dilations": (3, 2), "runtime": True}),
    ],
)
def test_depthwise(sizes, window, keywords):
    g = Graph()
    y = g.depthwise(
        g.input(2, 7, 11, 19), window, kernel=Choice.of("depthwise", **sizes), **keywords
    )
    g.inputs[0][1, 3, 0, 18] = np.nan
    g.returning(y).check()


@pytest.mark.parametrize("target", ["cpu", "mali"])
def test_matrix_products_broadcast_both_batches(target):
    g = Graph()
    g.returning(g(d.MatMulOp, g.input(2, 1, 3, 5, 7), g.input(4, 1, 7, 6)))
    g.returning(g(d.MatMulOp, g.constant(g.random((3, 5))), g.input(2, 5, 1))).check(target=target)


def test_more_matrices_than_a_grid_has_layers():
    g = Graph()
    g.returning(g(d.MatMulOp, g.input(66000, 1, 2), g.input(66000, 2, 2))).check()
