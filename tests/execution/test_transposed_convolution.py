"""The five kernels for transposed convolution."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d
from tflgpu.dialects import Choice

# The kernel, outputs, window, strides, pads and output padding.
SHAPES = [
    (Choice.of("tconv_generic"), 9, (3, 4), (2, 3), (1, 2, 0, 1), (1, -1)),
    (Choice.of("tconv_generic", rows=2, slices=3), 14, (5, 1), (1, 2), (3, 0, 2, 0), (-1, 2)),
    (Choice.of("tconv_generic", rows=1, threads=16), 2, (2, 2), (3, 3), (4, 1, 0, 0), (3, 0)),
    (Choice.of("tconv_thin"), 3, (2, 3), (2, 3), (0, 0, 0, 0), (1, -1)),
    (Choice.of("tconv_thin", threads=32), 1, (1, 2), (1, 2), (0, 0, 0, 0), (-1, 3)),
    (Choice.of("tconv_3x3_thin"), 7, (3, 3), (2, 2), (1, 1, 1, 1), (0, 1)),
    (Choice.of("tconv_3x3_thin", threads=32), 2, (3, 3), (2, 2), (1, 1, 1, 1), (3, -1)),
    (Choice.of("tconv_3x3", staged=0), 9, (3, 3), (2, 2), (0, 0, 1, 0), (0, 1)),
    (Choice.of("tconv_3x3", staged=1, threads=32), 9, (3, 3), (2, 2), (1, 0, 1, 1), (1, -1)),
    (Choice.of("tconv_3x3", staged=0, threads=16), 5, (3, 3), (2, 2), (2, 1, 0, 0), (-1, 3)),
    (Choice.of("tconv_3x3", staged=1, threads=64), 3, (3, 3), (2, 2), (3, 1, 0, 2), (0, 0)),
    (Choice.of("tconv_4x4", staged=0), 9, (4, 4), (2, 2), (1, 1, 1, 1), (0, -1)),
    (Choice.of("tconv_4x4", staged=1, threads=32), 6, (4, 4), (2, 2), (1, 1, 0, 3), (2, 1)),
]
CASES = [(*shape, False) for shape in SHAPES]
CASES += [(*SHAPES[i], True) for i in (0, 5, 8, 9, 11, 12)]


@pytest.mark.parametrize(
    ("kernel", "outputs", "window", "strides", "pads", "extra", "runtime"), CASES, ids=str
)
def test_kernel(kernel, outputs, window, strides, pads, extra, runtime):
    g = Graph()
    geometry = {"strides": strides, "pads": pads, "output_padding": extra}
    y = g.tconv(g.input(2, 5, 7, 7), outputs, window, runtime=runtime, kernel=kernel, **geometry)
    program = g.returning(g(d.PreluOp, y, g.constant(g.random(outputs)))).check()
    assert kernel_names(program) == ["repack"] * runtime + [kernel.kernel]
    g.inputs[0][0, 0, 0, 0] = g.inputs[0][1, 4, 6, 6] = np.nan
    g.inputs[0][1, 2, 0, 3] = np.inf
    g.check()


@pytest.mark.parametrize(("index", "runtime"), [(0, True), (3, False), (5, False), (8, True)])
def test_half_weights_between_images(index, runtime):
    kernel, outputs, window, strides, pads, extra = SHAPES[index]
    g = Graph()
    geometry = {"strides": strides, "pads": pads, "output_padding": extra}
    x = g.stored(g.input(2, 5, 7, 7))
    y = g.tconv(x, outputs, window, runtime=runtime, kernel=kernel, **geometry)
    assert "images" in g.returning(g.stored(y)).check("f16", "adreno").needs
