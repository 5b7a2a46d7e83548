"""Winograd's form of a convolution gives what the direct one does, and is used where it may be."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import compile_model
from tflgpu.dialects.winograd import WinogradInputOp
from tflgpu.lowering import UseWinogradPass
from tflgpu.lowering.vendor import WinogradRule
from tflgpu.lowering.vendors import TARGETS

SAME = (1, 1, 1, 1)


@pytest.fixture
def everywhere(monkeypatch):
    """Gives a target a rule that even a tiny layer meets."""

    def allow(target, tile):
        rules = tuple(WinogradRule(tile, 1, 1, 1, in_halves=halves) for halves in (False, True))
        monkeypatch.setitem(TARGETS, target, TARGETS[target].changed(winograd=rules))

    return allow


def rewritten(g, target="mali", precision="f32"):
    module = g.module.clone()
    UseWinogradPass(target=target, precision=precision).apply(Context(), module)
    module.verify()
    return module


def tiles_in(module):
    return [op.tile.data for op in module.walk() if isinstance(op, WinogradInputOp)]


@pytest.mark.parametrize("tile", [2, 4])
@pytest.mark.parametrize("pads", [SAME, (0, 0, 0, 0), (2, 0, 1, 3)])
@pytest.mark.parametrize("size", [(12, 12), (13, 18), (9, 15)])
def test_the_rewrite_keeps_the_result(everywhere, tile, pads, size):
    everywhere("mali", tile)
    g = Graph()
    g.returning(g.conv(g.input(2, *size, 8), 12, (3, 3), pads=pads))
    module = rewritten(g)
    assert tiles_in(module) == [tile]
    g.assert_right(reference.run(module, g.inputs))


@pytest.mark.parametrize(
    ("target", "tile", "precision"), [("nvidia", 4, "f32"), ("mali", 4, "f32"), ("mali", 2, "f16")]
)
def test_a_residual_layer_takes_three_kernels(everywhere, target, tile, precision):
    everywhere(target, tile)
    g = Graph()
    x = g.stored(g.input(2, 7, 11, 8))
    g.returning(g(d.ReluOp, g(d.AddOp, g.conv(x, 8, (3, 3), pads=SAME), x)))
    _, first, _, last = kernel_names(g.check(precision, target))
    assert first == last == "winograd"


def test_a_nan_spreads_no_further_than_its_tile_and_its_neighbours(everywhere):
    everywhere("mali", 4)
    g, x = Graph(), np.ones((1, 12, 12, 4), np.float32)
    x[0, 4, 6, 1] = np.nan
    g.returning(g.conv(g.given(x), 4, (3, 3), pads=SAME))
    expected = np.zeros(x.shape, bool)
    expected[0, 3:8, 4:8] = True
    for (y,) in g.run(target="mali"), reference.run(rewritten(g), g.inputs):
        np.testing.assert_array_equal(np.isnan(y), expected)


def test_a_patch_that_outgrows_halves_is_repaired(everywhere):
    everywhere("mali", 2)
    g = Graph()
    x = g.stored(g.given(np.full((1, 4, 4, 4), 30000, np.float32)))
    g.returning(g(d.Conv2DOp, x, g.constant(g.random((4, 3, 3, 4)) / 100), pads=SAME))
    model = compile_model(g.module, precision="f16", target="mali")
    with pytest.warns(Warning, match="half"):
        g.assert_right(model(*g.inputs), "f16")


def with_weights(value):
    return lambda g, x: g(d.Conv2DOp, x, g.constant(np.full((8, 3, 3, 8), value)))


DIRECT = {
    "strided": lambda g, x: g.conv(x, 8, (3, 3), strides=(1, 2)),
    "dilated": lambda g, x: g.conv(x, 8, (3, 3), dilations=(2, 1)),
    "grouped": lambda g, x: g.conv(x, 8, (3, 3), groups=2),
    "wider": lambda g, x: g.conv(x, 8, (3, 5)),
    "ragged": lambda g, x: g.conv(x, 6, (3, 3)),
    "runtime_weights": lambda g, x: g.conv(x, 8, (3, 3), runtime=True),
    "pinned": lambda g, x: g.conv(x, 8, (3, 3), kernel=d.Choice.of("conv_direct")),
    "one_row": lambda g, _: g.conv(g.input(1, 1, 64, 8), 8, (3, 3), pads=SAME),
    "quantised": lambda g, x: g(
        d.FakeQuantOp, g(d.ReluOp, g.conv(x, 8, (3, 3))), 0.1, 0, (-128, 127)
    ),
    "infinite_weights": with_weights(np.inf),
}


@pytest.mark.parametrize("layer", DIRECT)
def test_some_layers_stay_direct(everywhere, layer):
    everywhere("mali", 4)
    g = Graph()
    x = g.input(1, 18, 18, 8)
    g.returning(DIRECT[layer](g, x), g.conv(x, 8, (3, 3)))
    assert tiles_in(rewritten(g)) == [4]


def test_weights_that_vanish_in_halves_stay_direct_there(everywhere):
    everywhere("mali", 2)
    g = Graph()
    g.returning(with_weights(1e-6)(g, g.input(1, 18, 18, 8)))
    assert [tiles_in(rewritten(g, precision=p)) for p in ("f32", "f16")] == [[2], []]


@pytest.mark.parametrize(
    ("target", "side", "channels", "tiles"),
    [
        ("nvidia", 56, 128, [4]),
        ("nvidia", 56, 64, []),
        ("nvidia", 14, 512, [2]),
        ("adreno", 48, 128, [4]),
        ("adreno", 40, 128, []),
        ("generic", 56, 128, []),
    ],
)
def test_a_target_chooses_by_shape(target, side, channels, tiles):
    g = Graph()
    g.returning(g.conv(g.input(1, side, side, channels), channels, (3, 3), pads=SAME))
    assert tiles_in(rewritten(g, target)) == tiles
