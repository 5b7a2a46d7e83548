"""Several layers in one launch, with tiles that overhang the image and split its channels."""

import numpy as np
import pytest
from support import blocks
from support.graphs import Graph, kernel_names, with_instructions

from tflgpu.dialects import Choice

TILES = [
    {"height": 2, "width": 4, "slices": 2, "threads": 64},
    {"height": 6, "width": 3, "threads": 24},
]


@pytest.mark.parametrize("tile", TILES, ids=["split_channels", "all_channels"])
@pytest.mark.parametrize("layers", blocks.ALL)
def test_block(layers, tile):
    g = Graph()
    program = g.returning(layers(g)).as_block(**tile).check(target="generic")
    assert kernel_names(program) == ["block"]
    g.inputs[0].flat[-1] = np.nan
    g.check(target="generic")


@pytest.mark.parametrize("layers", [blocks.inverted_residual, blocks.instance_norm])
def test_half_weights(layers):
    g = Graph()
    g.returning(layers(g)).as_block(**TILES[0]).check("f16", "generic")


@pytest.mark.slow_on_pocl
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_stages_on_the_matrix_instruction(precision):
    g = Graph()
    g.returning(g.conv(g.conv(g.input(1, 7, 9, 40), 36, (3, 3), pads=(1, 1, 1, 1)), 44))
    g.as_block(height=4, width=5, slices=6, threads=96)
    (kernel,) = g.check(precision, **with_instructions()).kernels
    assert "multiply_floats(CONTEXT, sums" in kernel.source


@pytest.mark.parametrize("slices", [1, 3])
def test_one_layer_whose_sums_are_split(slices):
    g = Graph()
    kernel = Choice.of("block", height=1, width=2, slices=slices, threads=64)
    g.returning(g.dense(g.input(3, 203), 18, kernel=kernel)).check(target="generic")


@pytest.mark.parametrize("layers", [blocks.pool_and_pad_shortcut, blocks.squeeze_and_excite])
def test_the_blocks_that_the_cost_model_cuts(layers):
    g = Graph()
    program = g.returning(layers(g)).check(target="nvidia", compute_units=16)
    assert "block" in kernel_names(program)
