"""The layers that run as an implicit matrix product, at sizes that fill no tile.

Each takes a graph and the kernel to pin, and gives the layer's result.
"""

from tflgpu import dialects as d
from tflgpu.dialects.winograd import WinogradInputOp, WinogradOutputOp

SAME = (1, 1, 1, 1)
SIZES = (
    "rows",
    "columns",
    "row_units",
    "column_units",
    "splits",
    "pieces",
    "steps",
    "buffers",
    "parts",
)


def tiled(instruction, *sizes):
    """The product with that instruction, and so many of its sizes."""
    return d.Choice.of(f"product_{instruction}", **dict(zip(SIZES, sizes, strict=False)))


def ragged(g, kernel):
    return g(d.ReluOp, g.conv(g.input(2, 7, 5, 7), 21, (3, 3), pads=(1, 0, 1, 2), kernel=kernel))


def deep(g, kernel):
    x = g.stored(g.input(2, 9, 7, 40))
    return g(d.AddOp, g.conv(x, 40, (3, 3), pads=SAME, kernel=kernel), x)


def pointwise(g, kernel):
    return g.conv(g.stored(g.input(3, 5, 11, 72)), 70, kernel=kernel)


def dilated(g, kernel):
    steps = {"strides": (2, 1), "dilations": (2, 3), "pads": (2, 1, 0, 3)}
    return g.conv(g.stored(g.input(2, 11, 9, 12)), 9, (3, 2), kernel=kernel, **steps)


def grouped(g, kernel):
    return g.conv(g.stored(g.input(2, 5, 7, 24)), 36, (2, 3), 3, pads=SAME, kernel=kernel)


def runtime_weights(g, kernel):
    return g.conv(g.input(2, 5, 3, 6), 7, (2, 2), runtime=True, pads=SAME, kernel=kernel)


def fully_connected(g, kernel):
    return g.dense(g.input(3, 67), 35, kernel=kernel)


def transposed(g, kernel):
    shape = {"strides": (2, 3), "pads": (1, 2, 0, 1), "output_padding": (1, -1)}
    return g.tconv(g.stored(g.input(2, 5, 7, 16)), 18, (3, 4), kernel=kernel, **shape)


def transposed_with_gaps(g, kernel):
    """The stride exceeds the window, so some phases have no tap at all."""
    return g.tconv(g.input(2, 3, 5, 5), 6, (2, 1), (3, 2), runtime=True, kernel=kernel)


def batched(g, kernel):
    return g(d.MatMulOp, g.stored(g.input(2, 3, 19, 24)), g.input(3, 24, 21), kernel=kernel)


def batched_with_fused_reads(g, kernel):
    lhs = g(d.TransposeOp, g.input(3, 13, 9), (0, 2, 1))
    return g(d.MatMulOp, lhs, g(d.TanhOp, g.input(3, 13, 6)), kernel=kernel)


def whole_steps(g, kernel):
    """Deep enough that the taps become the inner loop."""
    return g.conv(g.stored(g.input(2, 5, 6, 128)), 132, (3, 2), pads=SAME, kernel=kernel)


FORWARD = [ragged, deep, pointwise, dilated, grouped, runtime_weights, fully_connected]
TRANSPOSED = [transposed, transposed_with_gaps]
BATCHED = [batched, batched_with_fused_reads]
ALL = FORWARD + TRANSPOSED + BATCHED


def thin(g, kernel):
    """Its lines are longer than one work item takes."""
    steps = {"strides": (2, 2), "pads": (1, 0, 1, 2)}
    y = g.conv(g(d.TanhOp, g.input(2, 3, 519, 11)), 3, (3, 3), kernel=kernel, **steps)
    return g(d.AddOp, y, g.input(*d.shape_of(y)))


def thin_wide_window(g, kernel):
    steps = {"dilations": (1, 2), "pads": (2, 1, 0, 3)}
    return g.conv(g.stored(g.input(2, 5, 9, 24)), 4, (4, 3), kernel=kernel, **steps)


def thin_transposed(g, kernel):
    shape = {"strides": (2, 3), "pads": (1, 2, 0, 1), "output_padding": (1, -1)}
    return g(d.SigmoidOp, g.tconv(g.input(2, 5, 7, 19), 1, (3, 2), kernel=kernel, **shape))


def thin_batched(g, kernel):
    return g(d.MatMulOp, g.input(2, 3, 19, 37), g.input(3, 37, 2), kernel=kernel)


THIN = [thin, thin_wide_window, thin_transposed, thin_batched]


def winograd(g, tile, channels, **sizes):
    """Both transforms, of an image whose tiles hang over its edges."""
    kernel = d.Choice.of("winograd", **sizes)
    patches = g(WinogradInputOp, g.input(2, 5, 6, channels), tile, (1, 0, 1, 1), kernel=kernel)
    return g(WinogradOutputOp, patches, tile, (5, 5), kernel=kernel)
