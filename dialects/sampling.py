"""Ops that sample NHWC images between their pixels."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Word
from .base import GraphOp, common_dtype
from .tensors import Spec, require, shape_of, spec_of, tensor_type
from .traits import EVERYWHERE, Access, IdleIfTypeIsKept, KeepsScale, Reach, Reads, Windowed
from .windows import nhwc

BLEND_UNIT = 1024
"""One pixel, in the places and weights with which signed integers blend."""
_CORNERS = 4
_BLENDED_INTEGERS = ("int8", "uint8", "int16")


@irdl_op_definition
class ResizeOp(GraphOp, Windowed, IdleIfTypeIsKept, KeepsScale):
    """Scales to the result's height and width, by TFLite's rules.

    `method` is `bilinear` or `nearest`. `coordinates` is `asymmetric`, `align_corners` or
    `half_pixel`. Signed integers blend with weights of 10 bits, and unsigned ones in floats.
    """

    name = "tflgpu.resize"

    input = operand_def()
    method = prop_def(Word)
    coordinates = prop_def(Word, default_value=Word("asymmetric"))

    def __init__(
        self, input: SSAValue, size: Sequence[int], method: str, coordinates: str = "asymmetric"
    ) -> None:
        declared = tensor_type((1, *size, 1))
        super().__init__([input], declared, method=Word(method), coordinates=Word(coordinates))

    def _spans(self, axis: int) -> tuple[int, int]:
        source = shape_of(self.input)[axis]
        result = shape_of(self.result)[axis]
        corner = int(self.coordinates.data == "align_corners" and result > 1)
        return source - corner, result - corner

    def scale(self, axis: int) -> np.float32:
        """Input pixels per output pixel, rounded as TFLite rounds it."""
        source, result = self._spans(axis)
        return np.float32(source) / np.float32(result)

    def whole_scale(self, axis: int) -> int:
        """The same, in parts of `BLEND_UNIT`."""
        source, result = self._spans(axis)
        return (BLEND_UNIT * source + result // 2) // result

    def infer(self) -> Spec:
        method = self.method.data
        coordinates = self.coordinates.data
        require(method in ("bilinear", "nearest"), f"unknown method '{method}'")
        require(
            coordinates in ("asymmetric", "align_corners", "half_pixel"),
            f"unknown coordinates '{coordinates}'",
        )
        source = nhwc(self.input)
        size = nhwc(self.result, "result")[1:3]
        dtype = common_dtype(self.input, kinds="fiu" if method == "bilinear" else "fiub")
        require(
            method == "nearest" or dtype.kind == "f" or dtype.name in _BLENDED_INTEGERS,
            f"can't blend {dtype}",
        )
        return Spec((source[0], *size, source[3]), dtype)

    @property
    def taps(self) -> int:
        return _CORNERS

    def reads(self, operand: SSAValue) -> Reads:
        corners = 1 if self.method.data == "nearest" else _CORNERS
        return Reads(corners * spec_of(self.result).size, corners)

    def access(self, index: int) -> Access:
        def reach(axis: int) -> Reach:
            factor, rest = divmod(shape_of(self.result)[axis], shape_of(self.input)[axis])
            is_regular = not rest and self.coordinates.data != "align_corners"
            return Reach(pad=1, window=3, scale=factor) if is_regular else EVERYWHERE

        return Access(reach(1), reach(2), same_channel=True, same_batch=True)


@irdl_op_definition
class ResampleOp(GraphOp, Windowed):
    """Samples bilinearly at the pixel (x, y) in channels 0 and 1 of `warp`; zero outside."""

    name = "tflgpu.resample"

    input = operand_def()
    warp = operand_def()

    def __init__(self, input: SSAValue, warp: SSAValue) -> None:
        super().__init__([input, warp])

    def infer(self) -> Spec:
        source = nhwc(self.input)
        warp = nhwc(self.warp, "warp")
        require(
            warp[0] == source[0] and warp[3] >= 2,
            f"warp must be [{source[0]}, H, W, at least 2], not {list(warp)}",
        )
        return Spec((*warp[:3], source[3]), common_dtype(self.input, self.warp, kinds="f"))

    @property
    def taps(self) -> int:
        return _CORNERS

    def reads(self, operand: SSAValue) -> Reads:
        return Reads(_CORNERS * spec_of(self.result).size, _CORNERS)
