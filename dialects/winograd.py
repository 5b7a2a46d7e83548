"""The two transforms that turn a 3x3 convolution into a grouped 1x1 one.

Winograd's F(m x m, 3 x 3) computes a *tile* of m x m outputs from a *patch* of (m + 2) x (m + 2)
inputs. Transformed, each position of the patch needs one product with the weights.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyfromroots
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Int, Ints, Real
from .base import GraphOp, common_dtype
from .layout import ceil_div
from .tensors import Array, Shape, Spec, require, spec_of
from .traits import Anchor, Reads
from .windows import MAX_STEP, NO_PADS, nhwc

_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
"""Where the polynomials are evaluated, by tile. These round less than the usual 1 and 2 do."""


class Matrices(NamedTuple):
    """Along one axis, a tile is `output @ ((weights @ taps) * (input @ patch))`."""

    input: Array
    weights: Array
    output: Array


@cache
def matrices(tile: int) -> Matrices:
    """By Toom-Cook interpolation. The last position is the point at infinity."""
    points = np.array(_POINTS[tile], float)
    others = [np.delete(points, index) for index in range(len(points))]

    def powers(count: int) -> Array:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    input = [*(np.append(polyfromroots(rest), 0) for rest in others), polyfromroots(points)]
    scales = np.append(np.prod(points[:, None] - np.array(others), axis=1), 1)
    return Matrices(np.array(input), powers(3) / scales[:, None], powers(tile).T)


class WinogradOp(GraphOp, Anchor, ABC):
    """Multiplies a square of each channel by `matrix`, along both of its axes."""

    input = operand_def()

    tile = prop_def(Int)

    @property
    @abstractmethod
    def matrix(self) -> Array: ...

    @property
    @abstractmethod
    def tiled_size(self) -> Shape:
        """The height and width of the convolution's result."""

    @property
    def tile_counts(self) -> Shape:
        """Down and across."""
        return tuple(ceil_div(n, self.tile.data) for n in self.tiled_size)

    @property
    def positions(self) -> int:
        return (self.tile.data + 2) ** 2

    def check_tile(self) -> None:
        require(self.tile.data in _POINTS, f"tile must be 2 or 4, not {self.tile.data}")

    @property
    def flops(self) -> int:
        return 2 * (self.tile.data + 2) * (spec_of(self.input).size + spec_of(self.result).size)

    def reads(self, operand: SSAValue) -> Reads | None:
        return None


@irdl_op_definition
class WinogradInputOp(WinogradOp):
    """From NHWC to the transformed patch of each tile: [N, 1, tiles, positions x C].

    `pads` are the convolution's. A patch holds zeros wherever it leaves the image.
    """

    name = "tflgpu.winograd_input"

    pads = prop_def(Ints, default_value=NO_PADS)

    def __init__(self, input: SSAValue, tile: int, pads: Sequence[int] = NO_PADS.data) -> None:
        super().__init__([input], tile=Int(tile), pads=Ints.of(pads))

    @property
    def matrix(self) -> Array:
        return matrices(self.tile.data).input

    @property
    def tiled_size(self) -> Shape:
        _, height, width, _ = nhwc(self.input)
        top, left, bottom, right = self.pads.data
        return top + height + bottom - 2, left + width + right - 2

    def infer(self) -> Spec:
        self.check_tile()
        pads = self.pads.data
        batch, _, _, channels = nhwc(self.input)
        require(
            len(pads) == 4 and all(0 <= pad <= MAX_STEP for pad in pads),
            f"needs 4 pads from 0 to {MAX_STEP}, not {list(pads)}",
        )
        require(min(self.tiled_size) > 0, "a window of [3, 3] does not fit in the padded input")
        down, across = self.tile_counts
        shape = (batch, 1, down * across, self.positions * channels)
        return Spec(shape, common_dtype(self.input, kinds="f"))


@irdl_op_definition
class WinogradOutputOp(WinogradOp):
    """From products of [N, 1, tiles, positions x C] to NHWC, with the height and width `size`.

    With a `floor`, its kernel raises a flag where a tile's sums dwarf an output of that tile. An
    output counts as at least that large, as it is once it has its bias.
    """

    name = "tflgpu.winograd_output"

    size = prop_def(Ints)
    floor = prop_def(Real, default_value=Real.of(0))

    def __init__(self, input: SSAValue, tile: int, size: Sequence[int], floor: float = 0) -> None:
        super().__init__([input], tile=Int(tile), size=Ints.of(size), floor=Real.of(floor))

    @property
    def matrix(self) -> Array:
        return matrices(self.tile.data).output

    @property
    def tiled_size(self) -> Shape:
        return self.size.data

    def infer(self) -> Spec:
        self.check_tile()
        size = self.size.data
        batch, *tiles, depth = nhwc(self.input)
        require(len(size) == 2 and min(size) > 0, "size must be a positive height and width")
        down, across = self.tile_counts
        require(
            tiles == [1, down * across] and depth % self.positions == 0,
            f"the input must be [N, 1, {down * across}, a multiple of {self.positions}]",
        )
        require(self.floor.value >= 0, f"floor must be at least 0, not {self.floor.data}")
        is_in_fours = depth % (4 * self.positions) == 0
        require(is_in_fours or not self.floor.value, "a floor needs a multiple of 4 channels")
        return Spec((batch, *size, depth // self.positions), common_dtype(self.input, kinds="f"))
