"""Resizing and warping."""

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from ..tflite.weights import check_generated
from .padding import image_size
from .parameters import float_input
from .registry import Kind, translates


def _coordinates(align_corners: bool, half_pixel: bool) -> str:
    return "align_corners" if align_corners else "half_pixel" if half_pixel else "asymmetric"


@translates("RESIZE_BILINEAR", inputs=2, kind=Kind.COPIES)
def resize_bilinear(node: Node, graph: Builder) -> SSAValue:
    """Plain, `align_corners` or `half_pixel_centers`."""
    options = node.options("ResizeBilinearOptions")
    size = node.integers(1, "size", 2)
    modes = (options.align_corners, options.half_pixel_centers)
    require(not all(modes), "align_corners and half_pixel_centers exclude each other")
    return graph.add(d.ResizeOp(float_input(node, 0), size, "bilinear", _coordinates(*modes)))


@translates("RESIZE_NEAREST_NEIGHBOR", inputs=2, kind=Kind.COPIES)
def resize_nearest(node: Node, graph: Builder) -> SSAValue:
    """Plain, `align_corners`, `half_pixel_centers` or both."""
    options = node.options("ResizeNearestNeighborOptions")
    size = node.integers(1, "size", 2)
    x = node.input(0)
    modes = (options.align_corners, options.half_pixel_centers)
    if not all(modes):
        return graph.add(d.ResizeOp(x, size, "nearest", _coordinates(*modes)))
    for axis, (source, result) in enumerate(zip(image_size(node.shape(0)), size, strict=True), 1):
        require(result > 0, f"size {size} must be positive")
        check_generated(result)
        corner = int(result > 1)
        scale = np.float32(source - corner) / np.float32(result - corner)
        places = (np.arange(result, dtype=np.float32) + 0.5) * scale
        nearest = np.minimum(np.floor(places.astype(float) + 0.5), source - 1)
        x = graph.add(d.GatherOp(x, graph.constant(nearest, np.int32), axis))
    return x


@translates("Resampler", inputs=2, custom=True)
def resampler(node: Node, graph: Builder) -> SSAValue:
    """Bilinear, at absolute pixel coordinates; zero outside the image."""
    return graph.add(d.ResampleOp(node.input(0), node.input(1)))
