"""Chains of layers that can run as one block. Each takes a graph and gives its result."""

from tflgpu import dialects as d

SAME = (1, 1, 1, 1)


def inverted_residual(g):
    x = g.input(2, 7, 9, 10)
    wide = g(d.ClampOp, g.conv(x, 22), 0, 6)
    return g(d.AddOp, g.conv(g(d.HardSwishOp, g.depthwise(wide, pads=SAME)), 10), x)


def strided_expansion(g):
    """It ends in a depthwise layer, so a share of its channels needs only that share before it."""
    wide = g(d.SigmoidOp, g.conv(g.input(2, 11, 13, 5), 19, (3, 3), pads=SAME))
    return g.depthwise(wide, (5, 3), strides=(2, 2), dilations=(1, 2), pads=(2, 1, 2, 2))


def pool_and_pad_shortcut(g):
    x = g(d.TanhOp, g.conv(g.input(2, 10, 14, 3), 8))
    main = g.conv(g.depthwise(x, strides=(2, 2), pads=(0, 0, 1, 1)), 14)
    pooled = g(d.MaxPool2DOp, x, (2, 2), strides=(2, 2))
    return g(d.ReluOp, g(d.ZeroExtendedAddOp, main, pooled))


def padded_channels(g):
    x = g.conv(g.input(2, 5, 7, 3), 6)
    padded = g(d.PadOp, x, (0, 0, 0, 0), (0, 0, 0, 7), fill=0.5)
    return g(d.MulOp, g.conv(x, 13, (3, 3), pads=SAME), padded)


def squeeze_and_excite(g):
    x = g.depthwise(g.input(2, 5, 7, 14), pads=SAME)
    gate = g.conv(g(d.ReluOp, g.conv(g(d.MeanOp, x, (1, 2)), 3)), 14)
    return g(d.MulOp, x, g(d.SigmoidOp, gate))


def _normalised(g, x, axes):
    centred = g(d.SubOp, x, g(d.MeanOp, x, axes))
    variance = g(d.MeanOp, g(d.SquareOp, centred), axes)
    scaled = g(d.MulOp, centred, g(d.RsqrtOp, g(d.AddOp, variance, g.constant(1e-3))))
    return g(d.AddOp, scaled, g.constant(g.random(d.shape_of(x)[-1])))


def layer_norm(g):
    return _normalised(g, g.dense(g.input(3, 7, 9), 18), [2])


def instance_norm(g):
    return _normalised(g, g.conv(g.input(2, 5, 7, 3), 10), [1, 2])


def decoder(g):
    x = g(d.ResizeOp, g.conv(g.input(2, 5, 3, 6), 9), (10, 9), "bilinear", "half_pixel")
    return g.depthwise(g(d.AddOp, x, g.input(2, 10, 9, 9)), pads=SAME)


def nearest_decoder(g):
    x = g(d.ResizeOp, g.conv(g.input(2, 5, 3, 6), 9), (15, 6), "nearest")
    return g.conv(x, 10, (2, 2))


def joined_branches(g):
    x = g.input(1, 5, 7, 3)
    branches = [g.conv(x, 5), g.conv(x, 6, (3, 3), pads=SAME)]
    return g.conv(g(d.TransposeOp, g(d.ConcatOp, branches, 3), (0, 2, 1, 3)), 9)


ALL = [
    inverted_residual,
    strided_expansion,
    pool_and_pad_shortcut,
    padded_channels,
    squeeze_and_excite,
    layer_norm,
    instance_norm,
    decoder,
    nearest_decoder,
    joined_branches,
]
