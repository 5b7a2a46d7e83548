"""The kernels on Hopper's warp-group products. Other devices run them with those emulated."""

from pathlib import Path

import numpy as np
import pytest
from support import products
from support.graphs import Graph, kernel_names, require_feature
from support.layers import projection

from tflgpu import dialects as d
from tflgpu.dialects import Choice
from tflgpu.lowering.kernels.wgmma import product
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution import executable

SIZES = ("rows", "row_teams", "column_teams", "splits", "buffers", "steps", "parts")
TILES = [(24, 2, 2, 1, 3), (8, 1, 1, 4, 8), (104, 1, 1, 1, 2), (40, 1, 2, 2, 4)]
EMULATION = Path(__file__).parents[1] / "support" / "tensor_cores.cl"


@pytest.fixture
def hopper(monkeypatch):
    """The features to compile for."""
    if select_device().features["hopper"]:
        return {}
    if not select_device().is_cpu:
        pytest.skip("the emulation needs a CPU's local memory")
    read = product.cl_file
    monkeypatch.setattr(product, "cl_file", lambda name: "" if "cores" in name else read(name))
    monkeypatch.setattr(product, "_instructions", lambda *_: EMULATION.read_text())
    monkeypatch.setattr(executable, "check_needs", lambda *_: None)
    return {"target": "nvidia", "hopper": True}


def wgmma(tile):
    return Choice.of("conv_wgmma", **dict(zip(SIZES, tile, strict=False)))


def whole_stages(g, kernel):
    """Deep enough that the taps become the inner loop."""
    x = g.stored(g.input(2, 5, 6, 128))
    return g.conv(x, 132, (3, 2), pads=products.SAME, kernel=kernel)


LAYERS = [*products.ALL, whole_stages]


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("layer", LAYERS)
def test_each_kind_of_layer(hopper, layer, precision):
    g, tile = Graph(), TILES[(LAYERS.index(layer) + (precision == "f16")) % len(TILES)]
    assert "hopper" in g.returning(layer(g, wgmma(tile))).check(precision, **hopper).needs


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("tile", TILES, ids=str)
@pytest.mark.parametrize("layer", [products.deep, products.transposed, whole_stages])
def test_each_tile_on_the_hardware(layer, tile, precision):
    require_feature("hopper")
    g = Graph()
    g.returning(layer(g, wgmma(tile))).check(precision)


@pytest.mark.parametrize(("precision", "steps", "parts"), [("f32", 3, 2), ("f16", 2, 3)])
def test_work_groups_that_share_each_sum(hopper, precision, steps, parts):
    g = Graph()
    y = whole_stages(g, wgmma((16, 1, 1, 2, 2, steps, parts)))
    assert kernel_names(g.returning(y).check(precision, **hopper)).count("conv_wgmma") == 2


def test_floats_keep_their_digits_over_a_long_sum(hopper):
    g = Graph()
    x, weights = np.abs(g.random((8, 4096))), np.abs(g.random((16, 4096)))
    g.returning(g(d.FullyConnectedOp, g.given(x), g.constant(weights), kernel=wgmma(TILES[1])))
    np.testing.assert_allclose(g.run(**hopper)[0], np.float64(x) @ weights.T, rtol=2e-6)


def test_floats_keep_their_range_and_their_infinities(hopper):
    g = Graph()
    x, weights = g.random((8, 32)), g.random((16, 32))
    x[0] *= 1e30
    x[1] *= 1e-25
    x[2, 3], x[3, 4], x[4, 5], weights[:8, 3] = np.inf, -np.inf, np.nan, [1, -2, 0, 0.5] * 2
    g.returning(g(d.FullyConnectedOp, g.given(x), g.constant(weights), kernel=wgmma(TILES[1])))
    with np.errstate(invalid="ignore"):
        expected = (np.float64(x)[:, None] * weights).sum(-1)
    np.testing.assert_allclose(g.run(**hopper)[0], expected, rtol=1e-4)


@pytest.mark.parametrize(
    "format",
    [{"bits": 8}, {"bits": 4, "block": 32}, {"bits": 4, "block": 16}, {"bits": 2}, {"bits": 32}],
    ids=str,
)
@pytest.mark.parametrize(
    ("rows", "depth", "outputs", "gated"),
    [(21, 320, 43, True), (256, 384, 2112, False), (512, 320, 2048, True), (50, 4096, 510, True)],
)
def test_stored_weights(format, rows, depth, outputs, gated):
    require_feature("hopper")
    g = projection(rows, depth, outputs, gated=gated, **format)
    assert kernel_names(g.check("f16"))[-1] == "project_wgmma"
