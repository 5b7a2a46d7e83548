"""Pools, unpooling, resizing and resampling."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d
from tflgpu.dialects import Choice

GEOMETRIES = [
    {"window": (3, 2), "strides": (2, 1), "pads": (1, 0, 1, 1)},
    {"window": (2, 3), "strides": (1, 2), "pads": (1, 0, 0, 1), "zero_pads": (2, 1, 0, 3)},
]


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=["ignored_pads", "zero_pads"])
@pytest.mark.parametrize("op", [d.MaxPool2DOp, d.AveragePool2DOp, d.ArgMaxPool2DOp])
def test_pool(op, geometry):
    g = Graph()
    # Far below the delegate's start value of -10000, and with many ties.
    x = g.given(np.float32(g.rng.integers(-3, 1, (2, 7, 5, 6)) * 20000))
    g.returning(g(op, x, **geometry)).check()
    g.inputs[0][0, 0, 0, 0] = g.inputs[0][1, 3, 2:4, 5] = np.nan
    g.inputs[0][1, :3, :3, 1] = -np.inf
    g.check()


@pytest.mark.parametrize("lanes", [1, 4])
def test_unpooling_drops_indices_out_of_range(lanes):
    g = Graph()
    indices = g.rng.integers(-2, 9, (2, 3, 5, 7)).astype(np.int32)
    indices[0, 0, 0, :2] = np.iinfo(np.int32).min, np.iinfo(np.int32).max
    x, kernel = g.input(2, 3, 5, 7), Choice.of("map", lanes=lanes)
    g.inputs[0][1, 1, 1, 1] = np.nan
    geometry = {"strides": (2, 1), "pads": (1, 0, 0, 1), "kernel": kernel}
    g.returning(g(d.MaxUnpool2DOp, x, g.given(indices), (7, 5), (3, 2), **geometry)).check()


@pytest.mark.parametrize("coordinates", ["asymmetric", "align_corners", "half_pixel"])
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_resize_up_and_down(method, coordinates):
    g = Graph()
    g.returning(g(d.ResizeOp, g.input(2, 5, 14, 6), (13, 6), method, coordinates)).check()
    g.inputs[0][0, 4, 13, 0] = g.inputs[0][1, 2, 7, 5] = np.nan
    g.check()


def test_an_infinity_right_under_a_resized_pixel_stays_one():
    g = Graph()
    x = g.given(np.float32([1, np.inf]).reshape(1, 1, 2, 1))
    g.returning(g(d.ResizeOp, x, (1, 4), "bilinear")).check()
    assert g.run()[0].ravel().tolist() == [1, np.inf, np.inf, np.inf]


def test_nearest_resize_of_integers():
    g = Graph()
    g.returning(g(d.ResizeOp, g.input(2, 3, 5, 3, dtype=np.int64), (1, 9), "nearest")).check()


def test_resampling_is_zero_outside_the_image():
    g = Graph()
    warp = g.rng.uniform(-2, 8, (2, 4, 3, 3)).astype(np.float32)
    warp[0, 0, :, 0], warp[1, 0, :, 1] = (np.nan, 1e30, -np.inf), (4, -1, 3e9)
    g.returning(g(d.ResampleOp, g.input(2, 5, 7, 6), g.given(warp))).check()


def test_a_pool_reads_through_the_ops_before_it():
    g = Graph()
    x = g(d.PadOp, g(d.ExpOp, g.input(2, 7, 5, 6)), (0, 1, 1, 0), (0, 1, 0, 3), fill=2)
    program = g.returning(g(d.AveragePool2DOp, x, (2, 2), strides=(2, 2))).check(target="generic")
    assert len(program.dispatches) == 1


@pytest.mark.parametrize(
    ("target", "channels", "multiplier", "kernel"),
    [("cpu", 1, 37, "conv_cpu"), ("cpu", 3, 8, "conv_cpu"), ("mali", 1, 6, "conv_direct")],
)
def test_a_depthwise_layer_with_a_multiplier_is_a_convolution(target, channels, multiplier, kernel):
    g = Graph()
    x = g.input(2, 5, 23, channels)
    y = g.depthwise(x, (2, 4), multiplier, strides=(1, 3), dilations=(2, 1), pads=(1, 0, 1, 2))
    assert kernel_names(g.returning(y).check(target=target)) == [kernel]
