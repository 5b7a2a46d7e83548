"""Depthwise and pointwise convolution in one launch, as the cpu target runs them."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d

SAME = (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("channels", "window", "geometry"),
    [
        (11, (3, 3), {"pads": SAME}),
        (3, (5, 5), {"pads": (1, 2, 2, 2), "strides": (2, 2)}),
        (16, (2, 3), {"dilations": (2, 5), "pads": (0, 4, 1, 3)}),
    ],
)
@pytest.mark.parametrize(("precision", "compute_units"), [("f32", 1), ("f16", 8)])
def test_pair(channels, window, geometry, precision, compute_units):
    g = Graph()
    x = g(d.ReluOp, g.depthwise(g.stored(g.input(3, 7, 11, channels)), window, **geometry))
    y = g.conv(x, 21)
    g.inputs[0][1, 0, 10, channels - 1] = np.nan
    g.returning(g(d.AddOp, y, g.input(*d.shape_of(y))))
    program = g.check(precision, "cpu", compute_units=compute_units)
    assert kernel_names(program) == ["map", "separable_cpu"]


def test_long_lines_have_unguarded_strips_and_tiles_of_their_own():
    g = Graph()
    g.returning(g.conv(g.depthwise(g.input(2, 5, 47, 12), pads=SAME), 16))
    (kernel,) = g.check(target="cpu", compute_units=1).kernels
    assert "#define IN_LINE 1\n" in kernel.source and "#define GUARDS_OTHERS 0\n" in kernel.source


@pytest.mark.parametrize(
    "after",
    [
        lambda g, x: [g.conv(x, 8), x],
        lambda g, x: [g(d.AddOp, g.conv(x, 8), x)],
        lambda g, x: [g.conv(x, 8, strides=(2, 2))],
        lambda g, x: [g.conv(x, 8, pads=SAME)],
        lambda g, x: [g.conv(x, 8, groups=2)],
        lambda g, x: [g.conv(x, 8, (3, 3))],
        lambda g, x: [g.conv(x, 8, runtime=True)],
    ],
)
def test_what_stays_apart(after):
    g = Graph()
    g.returning(*after(g, g.depthwise(g.input(1, 6, 6, 8))))
    assert kernel_names(g.program(target="cpu"))[0] == "depthwise"


def test_a_row_must_fit_in_local_memory():
    g = Graph()
    g.returning(g.conv(g.depthwise(g.input(1, 6, 10, 8), pads=SAME), 8))
    assert kernel_names(g.program(target="cpu", local_bytes=320)) == ["separable_cpu"]
    assert kernel_names(g.program(target="cpu", local_bytes=319)) == ["depthwise", "conv_cpu"]
