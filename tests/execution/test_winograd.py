"""Winograd's form of a convolution gives what the direct one does, and is used where it may be."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import CompiledModel, PrecisionError, PrecisionWarning, compile_model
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


def layer_on(x, scale=1.0):
    g = Graph()
    weights, bias = g.constant(g.random((8, 3, 3, 8)) / 8), g.constant(scale * g.random(8))
    return g.returning(g(d.Conv2DOp, g.given(x), weights, bias, pads=SAME))


def noise():
    return Graph(1).random((1, 11, 13, 8))


@pytest.mark.parametrize(
    ("target", "tile", "place", "value", "scale"),
    [
        ("mali", 4, (5, 6), -3.4e38, 1),
        ("mali", 4, (5, 6, 3), 1e6, 1),
        ("mali", 4, (10, 12), np.nan, 1),
        ("mali", 4, (3, slice(None)), -1e7, 1),
        pytest.param("mali", 4, (slice(None), 4), 1, 1e-6, marks=pytest.mark.slow),
        pytest.param("nvidia", 4, (0, 0, 7), np.inf, 1, marks=pytest.mark.slow),
        pytest.param("nvidia", 2, (5, slice(4, 7)), -3.4e38, 1, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_an_outlier_spoils_no_window_but_its_own(everywhere, target, tile, place, value, scale):
    everywhere(target, tile)
    x = noise() * np.float32(scale)
    x[0][place] = value
    g = layer_on(x, scale)
    model = compile_model(g.module, target=target)
    with pytest.warns(PrecisionWarning, match="too far apart .* now convolves directly"):
        (y,) = model(x)
    (expected,) = reference.run(g.module, g.inputs)
    is_ordinary = np.abs(expected).max(-1) < 10 * scale
    assert is_ordinary.mean() > 0.6
    np.testing.assert_allclose(y[is_ordinary], expected[is_ordinary], atol=1e-5 * scale)
    assert np.isfinite(y[np.abs(expected) < 1e37]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [0, 1])
def test_ordinary_data_and_black_borders_keep_the_form(everywhere, scale):
    everywhere("mali", 4)
    bordered = noise()
    bordered[:, :5] = 0
    model = compile_model(layer_on(bordered, scale).module, target="mali")
    for x in (bordered, 1e4 * noise(), 0 * bordered):
        layer_on(x, scale).assert_right(model(x))


def test_a_stored_program_refuses_an_outlier_and_takes_the_next_call(everywhere):
    everywhere("mali", 4)
    g = layer_on(x := noise())
    model = CompiledModel(g.program(target="mali"), None)
    x = x.copy()
    x[0, 5, 6] = -3.4e38
    with pytest.raises(PrecisionError, match="--disable=use-winograd"):
        model(x)
    g.assert_right(model(*g.inputs))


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
