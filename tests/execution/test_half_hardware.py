"""Half arithmetic, which only some devices have."""

import numpy as np
import pytest
from support import products
from support.graphs import Graph, require_feature
from support.layers import projection

from tflgpu import dialects as d
from tflgpu.dialects import Choice


class HalfInputs(Graph):
    """A layer multiplies in halves only if its input is stored in them."""

    def input(self, *shape):
        return self.stored(super().input(*shape))


@pytest.mark.parametrize(
    ("layer", "kernel"),
    [(layer, "product_fma") for layer in products.ALL]
    + [(layer, "conv_direct") for layer in products.FORWARD + products.BATCHED]
    + [(layer, "tconv_generic") for layer in products.TRANSPOSED],
)
def test_half_arithmetic_in_products(layer, kernel):
    require_feature("half")
    g = HalfInputs()
    needs = g.returning(layer(g, Choice(kernel))).check("f16-fast").needs
    assert "half" in needs or (kernel, layer) == ("conv_direct", products.batched_with_fused_reads)


@pytest.mark.parametrize("format", [{"bits": 8}, {"bits": 4, "block": 32}, {"bits": 32}], ids=str)
def test_half_arithmetic_in_a_prompt(format):
    require_feature("half")
    g = projection(21, 192, 43, gated=True, kernel=Choice("product_fma"), **format)
    assert "half" in g.check("f16-fast", "amd").needs


@pytest.mark.parametrize(
    ("kernel", "outputs", "window", "pad"),
    [
        (Choice.of("tconv_thin"), 3, 2, 0),
        (Choice.of("tconv_3x3_thin"), 7, 3, 1),
        (Choice.of("tconv_3x3", staged=0), 9, 3, 0),
        (Choice.of("tconv_3x3", staged=1), 9, 3, 1),
        (Choice.of("tconv_4x4", staged=0), 9, 4, 1),
        (Choice.of("tconv_4x4", staged=1), 9, 4, 1),
    ],
    ids=str,
)
def test_half_arithmetic_in_transposed_convolutions(kernel, outputs, window, pad):
    require_feature("half")
    g = HalfInputs()
    y = g.tconv(g.input(2, 5, 3, 7), outputs, (window, window), pads=[pad] * 4, kernel=kernel)
    g.returning(y).check("f16-fast")


def test_half_arithmetic_in_depthwise_and_in_a_block():
    require_feature("half")
    g = HalfInputs()
    strips = Choice.of("depthwise", columns=3)
    g.returning(g.depthwise(g.input(2, 5, 7, 7), pads=products.SAME, kernel=strips))
    g.check("f16-fast")
    g = Graph()
    g.returning(g.conv(g.depthwise(g.conv(g.input(2, 5, 7, 7), 18), pads=products.SAME), 6))
    g.as_block(height=2, width=3, slices=2, threads=64).check("f16-fast")


def test_reductions_still_sum_in_float():
    require_feature("half")
    g = Graph()
    x = g.stored(g.given(np.full((1, 50, 70, 3), 100, np.float32)))
    g.returning(g(d.MeanOp, x, (1, 2))).check("f16-fast")
