"""TFLite's SAME and VALID padding, as explicit amounts."""

import struct
from collections.abc import Sequence

from ...dialects.tensors import Shape, require
from ..node import Node

CUSTOM_SAME = 1
"""Custom ops store the C enumeration, in which SAME is not the schema's 0."""


def is_same(padding: int) -> bool:
    require(padding in (0, 1), f"there is no padding mode {padding}")
    return padding == 0


def image_size(shape: Shape, role: str = "input") -> Shape:
    """The height and width of an NHWC or OHWI shape."""
    require(len(shape) == 4, f"{role} must have rank 4, not {len(shape)}")
    return shape[1:3]


def window_pads(same: bool, size: Shape, window: Sequence[int], strides: Sequence[int]) -> Shape:
    """[top, left, bottom, right]. An odd total puts its extra row after the input."""
    require(min(strides) > 0, f"strides {list(strides)} must be positive")
    if not same:
        return (0, 0, 0, 0)
    totals = [max(0, window[i] - 1 - (size[i] - 1) % strides[i]) for i in range(2)]
    return (*(total // 2 for total in totals), *(total - total // 2 for total in totals))


def custom_integers(node: Node, count: int) -> tuple[int, ...]:
    """The options of MediaPipe's ops are a C struct of int32."""
    options = node.operator.custom_options
    require(options.nbytes >= 4 * count, f"has {options.nbytes} bytes of options, not {4 * count}")
    return struct.unpack_from(f"<{count}i", options.data)
