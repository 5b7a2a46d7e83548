"""Finds the address of a tensor that is only a slice, reshape or transpose of one in memory."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, Shape
from ...reference.registry import MEANINGS
from .accessors import BufferAccessor
from .prelude import Prelude

_ORIGIN = np.zeros(1, np.uint8)
"""NumPy works the strides out, on views of this byte that nothing ever reads."""


@dataclass(frozen=True)
class Strided:
    pointer: str
    offset: int
    strides: Shape
    """In elements, for each axis; zero for an axis of size 1."""


def _follow(code: Prelude, value: SSAValue) -> tuple[BufferAccessor, Array] | None:
    if buffer := code.buffer(value):
        rows = as_strided(_ORIGIN, (buffer.bhwc.rows, buffer.bhwc.channels), (buffer.pitch, 1))
        return buffer, rows.reshape(d.shape_of(value))
    op = code.computing(value)
    if not isinstance(op, d.ReshapeOp | d.SliceOp | d.TransposeOp):
        return None
    if not (found := _follow(code, op.input)):
        return None
    buffer, view = found
    if not isinstance(op, d.ReshapeOp):
        return buffer, MEANINGS[type(op)](op, view)
    try:
        return buffer, np.reshape(view, d.shape_of(value), copy=False)
    except ValueError:
        return None


def packed_halves(code: Prelude, value: SSAValue) -> Strided | None:
    """If the value lies in memory as halves, with its last axis in aligned runs of eight."""
    found = _follow(code, value)
    if found is None or found[0].dtype != np.float16 or found[0].space != "global":
        return None
    buffer, view = found
    offset = buffer.offset + view.ctypes.data - _ORIGIN.ctypes.data
    strides = tuple(step if n > 1 else 0 for step, n in zip(view.strides, view.shape, strict=True))
    if strides[-1:] != (1,) or any(n % 8 for n in (offset, view.shape[-1], *strides[:-1])):
        return None
    return Strided(buffer.pointer, offset, strides)
