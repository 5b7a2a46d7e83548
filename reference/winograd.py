"""NumPy meaning of Winograd's transforms."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..dialects.tensors import Array, shape_of
from ..dialects.winograd import WinogradInputOp, WinogradOutputOp
from .registry import meaning


def _transformed(matrix: Array, squares: Array) -> Array:
    """Of [N, down, across, y, x, C]. A zero of the matrix skips its term, even a NaN."""
    for axis in (3, 4):
        lines = np.moveaxis(squares, axis, -1)
        squares = np.stack([lines[..., row != 0] @ row[row != 0] for row in matrix], axis)
    return squares


@meaning(WinogradInputOp)
def winograd_input(op: WinogradInputOp, x: Array) -> Array:
    tile = op.tile.data
    top, left, bottom, right = op.pads.data
    height, width = op.tiled_size
    x = np.pad(x, [(0, 0), (top, bottom + -height % tile), (left, right + -width % tile), (0, 0)])
    patches = sliding_window_view(x, (tile + 2, tile + 2), (1, 2))[:, ::tile, ::tile]
    return _transformed(op.matrix, np.moveaxis(patches, 3, -1)).reshape(shape_of(op.result))


@meaning(WinogradOutputOp)
def winograd_output(op: WinogradOutputOp, x: Array) -> Array:
    tile = op.tile.data
    down, across = op.tile_counts
    batch, height, width, channels = shape_of(op.result)
    tiles = _transformed(op.matrix, x.reshape(batch, down, across, tile + 2, tile + 2, channels))
    image = tiles.swapaxes(2, 3).reshape(batch, down * tile, across * tile, channels)
    return image[:, :height, :width]
