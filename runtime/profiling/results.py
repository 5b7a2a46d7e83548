"""Reads and replaces the tensor that a dispatch wrote, in whichever way it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from ...dialects.layout import Bhwc
from ...dialects.tensors import Array, Shape
from ..programs.program import Dispatch, Memory, Program
from .variants import element_bytes


@dataclass(frozen=True)
class StoredResult:
    """Its elements come and go as unsigned integers of their width."""

    queue: cl.CommandQueue
    memory: Memory
    handle: Any
    shape: Shape
    first: int
    pitch: int
    """These two count elements of a buffer."""
    element_bytes: int

    @staticmethod
    def of(
        queue: cl.CommandQueue,
        program: Program,
        memories: Sequence[Any],
        dispatch: Dispatch,
        result: int = 0,
        shape: Shape | None = None,
    ) -> "StoredResult":
        """Any result but the first needs its `shape`."""
        places = (-1, *dispatch.window, *dispatch.other_results)
        position, *window = places[4 * result : 4 * result + 4]
        first, pitch, _ = window
        index = dispatch.arguments[position]
        memory = program.memories[index]
        size = element_bytes(memory, tuple(window))
        shape = dispatch.shape if shape is None else shape
        return StoredResult(queue, memory, memories[index], shape, first, pitch, size)

    def read(self) -> Array:
        bhwc = Bhwc.of_shape(self.shape)
        raw = np.empty(self.memory.size, np.uint8)
        self._copy(raw, self.handle)
        if self.memory.kind != "image":
            return np.ascontiguousarray(self._rows(raw)).reshape(self.shape)
        pixels = self._texels(raw).reshape(*bhwc[:3], -1)
        return pixels[..., : bhwc.channels].reshape(self.shape)

    def write(self, values: Array) -> None:
        """The rest of a buffer stays, since other tensors may lie between the rows."""
        bhwc = Bhwc.of_shape(self.shape)
        raw = np.zeros(self.memory.size, np.uint8)
        if self.memory.kind == "image":
            padding = [(0, 0), (0, 0), (0, 0), (0, -bhwc.channels % 4)]
            self._texels(raw)[...] = np.pad(values.reshape(bhwc), padding).reshape(*bhwc[:3], -1, 4)
        else:
            self._copy(raw, self.handle)
            self._rows(raw)[...] = values.reshape(bhwc.rows, bhwc.channels)
        self._copy(self.handle, raw)

    def _copy(self, to: Any, source: Any) -> None:
        if self.memory.kind == "image":
            cl.enqueue_copy(self.queue, to, source, origin=(0, 0), region=self.memory.image)
        else:
            cl.enqueue_copy(self.queue, to, source)

    def _rows(self, raw: Array) -> Array:
        bhwc = Bhwc.of_shape(self.shape)
        size = self.element_bytes
        strides = (self.pitch * size, size)
        return np.ndarray((bhwc.rows, bhwc.channels), f"u{size}", raw, self.first * size, strides)

    def _texels(self, raw: Array) -> Array:
        """A view by batch, row, column, slice and lane."""
        bhwc = Bhwc.of_shape(self.shape)
        texels = raw.view(f"u{self.element_bytes}")
        return texels.reshape(bhwc.height, -1, bhwc.width, bhwc.batch, 4).transpose(3, 0, 2, 1, 4)
