"""Graphs with known candidates, for the tuners in Python and in C."""

from dataclasses import replace

from support.graphs import Graph

from tflgpu import dialects as d
from tflgpu.api.tuning import variants
from tflgpu.lowering.kernels import KERNELS

GOOD, BEST = (d.Choice.of("conv_direct", rows=2, slices=1, constant=0, threads=n) for n in (16, 32))
"""By the clocks that the tests rig."""


def offer_candidates(monkeypatch):
    """Each convolution gets those two, and nothing else gets any."""
    monkeypatch.setattr(
        variants,
        "candidates",
        lambda site: [GOOD, BEST] if isinstance(site.anchor, d.Conv2DOp) else [],
    )


def spoil_the_best(monkeypatch, fault):
    kernel = KERNELS["conv_direct"]
    real_emit = kernel.emit

    def emit(site, sizes, code):
        launch = real_emit(site, sizes, code)
        if sizes != dict(BEST.sizes):
            return launch
        if fault == "wrong values":
            code.define(PAD_X=-1)
            return launch
        return replace(launch, groups=(launch.groups[0] - 1, *launch.groups[1:]))

    monkeypatch.setattr(kernel, "emit", emit)


def one_layer(seed=0):
    g = Graph(seed)
    return g.returning(g(d.ReluOp, g.conv(g.input(1, 6, 7, 5), 40, (3, 3))))


def two_layers():
    """Between them is a tensor with a batch, whose last slice of channels is not full."""
    g = Graph()
    return g.returning(g.depthwise(g(d.ReluOp, g.conv(g.input(2, 6, 7, 5), 38, (3, 3)))))
