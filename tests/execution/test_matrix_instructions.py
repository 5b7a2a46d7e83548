"""The product on NVIDIA's matrix instructions. Other devices run them emulated."""

import numpy as np
import pytest
from support import products
from support.graphs import Graph, kernel_names, require_feature, with_instructions
from support.layers import fused, packed, projection
from support.products import tiled

from tflgpu import dialects as d
from tflgpu.dialects.layers import ProjectOp

FEATURES = {"mma": "ptx", "wgmma": "hopper"}
TILES = {
    "mma": [
        tiled("mma", 32, 32, 2, 2, 1, 4, 1, 3),
        tiled("mma", 16, 16, 1, 1, 1, 2, 1, 2),
        tiled("mma", 16, 32, 1, 1, 4, 8, 1, 4),
        tiled("mma", 64, 16, 1, 2, 2, 4, 1, 2),
    ],
    "wgmma": [
        tiled("wgmma", 24, 64, 2, 2, 1, 8, 1, 3),
        tiled("wgmma", 8, 64, 1, 1, 4, 8, 1, 8),
        tiled("wgmma", 104, 64, 1, 1, 1, 8, 1, 2),
        tiled("wgmma", 40, 64, 1, 2, 2, 8, 1, 4),
    ],
}
FORMS = [("mma", "f16"), ("wgmma", "f32"), ("wgmma", "f16")]
LAYERS = [*products.ALL, products.whole_steps]
FORMATS = [
    {"bits": 8},
    {"bits": 4, "block": 32},
    {"bits": 4, "block": 16, "zero_points": True},
    {"bits": 2},
    {"bits": 32},
]


def check(g, instruction, precision):
    return g.check(precision, **with_instructions(FEATURES[instruction]))


@pytest.mark.slow_on_pocl
@pytest.mark.parametrize(("instruction", "precision"), FORMS)
@pytest.mark.parametrize("layer", LAYERS)
def test_each_kind_of_layer(layer, instruction, precision):
    g = Graph()
    tile = TILES[instruction][(LAYERS.index(layer) + (precision == "f16")) % 4]
    check(g.returning(layer(g, tile)), instruction, precision)


@pytest.mark.parametrize(("instruction", "precision"), FORMS)
@pytest.mark.parametrize("tile", range(4))
@pytest.mark.parametrize("layer", [products.ragged, products.transposed, products.whole_steps])
def test_each_tile_keeps_nan_to_its_windows_on_the_hardware(layer, tile, instruction, precision):
    require_feature(FEATURES[instruction])
    g = Graph()
    g.returning(layer(g, TILES[instruction][tile]))
    g.inputs[0].flat[[0, -1]] = np.nan
    check(g, instruction, precision)


@pytest.mark.slow_on_pocl
@pytest.mark.parametrize(
    ("instruction", "precision", "tile"),
    [
        ("wgmma", "f32", (16, 64, 1, 1, 2, 8, 3, 2, 2)),
        ("wgmma", "f16", (16, 64, 1, 1, 2, 8, 2, 2, 3)),
        ("mma", "f16", (16, 16, 1, 2, 1, 4, 2, 2, 3)),
    ],
)
def test_work_groups_that_share_each_sum(instruction, precision, tile):
    g = Graph()
    g.returning(products.whole_steps(g, tiled(instruction, *tile)))
    names = kernel_names(check(g, instruction, precision))
    assert names.count(f"product_{instruction}") == 2


@pytest.mark.slow
def test_reads_and_writes_inside_concatenations():
    g = Graph()
    parts = [g.stored(g.input(2, 5, 7, channels)) for channels in (4, 8, 4)]
    results = [g.conv(x, 6, (3, 3), pads=products.SAME, kernel=TILES["mma"][1]) for x in parts]
    joined = [g(d.TanhOp, g(d.ConcatOp, values, 3)) for values in (parts, results)]
    check(g.returning(*joined), "mma", "f16")


def in_floats(x, weights):
    g = Graph()
    g.returning(g(d.FullyConnectedOp, g.given(x), g.constant(weights), kernel=TILES["wgmma"][1]))
    return g.run(**with_instructions("hopper"))[0]


def test_floats_keep_their_digits_over_a_long_sum():
    x, weights = (np.abs(Graph(rows).random((rows, 4096))) for rows in (8, 16))
    np.testing.assert_allclose(in_floats(x, weights), np.float64(x) @ weights.T, rtol=2e-6)


def test_floats_keep_their_range_and_their_infinities():
    g = Graph()
    x, weights = g.random((8, 32)), g.random((16, 32))
    x[0] *= 1e30
    x[1] *= 1e-25
    x[2, 3], x[3, 4], x[4, 5], weights[:8, 3] = np.inf, -np.inf, np.nan, [1, -2, 0, 0.5] * 2
    with np.errstate(invalid="ignore"):
        expected = (np.float64(x)[:, None] * weights).sum(-1)
    np.testing.assert_allclose(in_floats(x, weights), expected, rtol=1e-4)


@pytest.mark.slow_on_pocl
@pytest.mark.parametrize("instruction", FEATURES)
@pytest.mark.parametrize("format", FORMATS, ids=str)
def test_stored_weights(format, instruction):
    tile = TILES[instruction][0]
    g = projection(21, 192, 43, gated=format["bits"] != 8, kernel=tile, **format)
    check(g, instruction, "f16")


@pytest.mark.slow_on_pocl
@pytest.mark.parametrize(("instruction", "bits"), [("mma", 2), ("wgmma", 4), ("wgmma", 8)])
def test_dequantised_bytes_keep_the_digits_of_floats(instruction, bits):
    g = Graph()
    x = g(d.DequantizeOp, g.input(21, 192, dtype=np.int8), 0.0473, -100)
    x = g(d.ReshapeOp, x, (1, 21, 192))
    y = g(ProjectOp, x, packed(g, (43, 192), bits=bits), g.constant(g.random(43)))
    check(fused(g.returning(y), TILES[instruction][0]), instruction, "f32")


@pytest.mark.parametrize("instruction", FEATURES)
@pytest.mark.parametrize("format", FORMATS, ids=str)
@pytest.mark.parametrize(
    ("rows", "depth", "outputs", "gated"),
    [(256, 384, 2112, False), (512, 320, 2048, True), (50, 4096, 510, True)],
)
def test_prompts_on_the_hardware(format, rows, depth, outputs, gated, instruction):
    require_feature(FEATURES[instruction])
    g = projection(rows, depth, outputs, gated=gated, **format)
    assert kernel_names(check(g, instruction, "f16"))[-1] in (
        "product_mma",
        f"product_{instruction}",
    )
