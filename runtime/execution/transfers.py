"""Moves inputs to the device and outputs back, each by the route that suits its size."""

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, cast

import numpy as np
import pyopencl as cl

from ...dialects.layout import ceil_div, round_up
from ...dialects.tensors import Array
from ..drivers import enqueue
from ..drivers.devices import Device
from ..programs.program import Tensor

_WORTH_STAGING = 64 << 10
"""For less, the driver's own staging is as quick as a copy into pinned memory."""
_WORTH_HALVING = 400 << 10
"""From here on, the first half of an input travels while the second is copied."""
_LARGE = 6 << 20
"""Only for more than this do other threads wake soon enough to help with the copy."""
_PIECES = 8
_HELPERS = 3
_WORTH_LENDING = 32 << 10
_MOST_LENT = 3

_Piece = tuple[Array, slice, enqueue.Call]


def _pinned(device: Device, size: int) -> Array:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
    access = cl.map_flags.READ | cl.map_flags.WRITE
    buffer = cl.Buffer(device.context, flags, size)
    return cast(Any, cl).enqueue_map_buffer(device.queue, buffer, access, 0, (size,), np.uint8)[0]


@cache
def _copiers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_HELPERS, "tflgpu-copy")


def _send(raw: Array, pieces: Iterator[_Piece]) -> None:
    """Threads that share `pieces` each enqueue their own, since waking another is slow."""
    for part, span, write in pieces:
        part[:] = raw[span]
        enqueue.perform([write])


class Upload:
    """Enqueues one input's transfer. The array must live until the queue is finished."""

    def __init__(self, device: Device, buffer: cl.Buffer, tensor: Tensor) -> None:
        size = tensor.nbytes
        self._source = ctypes.c_void_p()
        self._whole = [enqueue.write(device.queue, buffer, 0, size, self._source)] if size else []
        self._pieces: list[_Piece] = []
        self._is_large = size > _LARGE
        if not device.is_cpu and (self._is_large or (size > _WORTH_STAGING and device.is_card)):
            pieces = _PIECES if self._is_large else 1 + (size > _WORTH_HALVING)
            staging = _pinned(device, size)
            length = round_up(ceil_div(size, pieces), 64)
            for start in range(0, size, length):
                span = slice(start, start + length)
                part = staging[span]
                address = ctypes.c_void_p(part.ctypes.data)
                write = enqueue.write(device.queue, buffer, start, part.size, address)
                self._pieces.append((part, span, write))

    def __call__(self, array: Array) -> Array:
        """Returns the array that is really read."""
        array = np.ascontiguousarray(array)
        if not self._pieces:
            self._source.value = array.ctypes.data
            enqueue.perform(self._whole)
            return array
        raw = array.reshape(-1).view(np.uint8)
        pieces = iter(self._pieces)
        helpers = [_copiers().submit(_send, raw, pieces) for _ in range(_HELPERS * self._is_large)]
        try:
            _send(raw, pieces)
        finally:
            for helper in helpers:
                helper.result()
        return array


class Download:
    """Reads parts of the outputs' buffer, by their offsets, in one transfer, and waits for it."""

    def __init__(
        self, device: Device, buffer: cl.Buffer, parts: Sequence[tuple[int, Tensor]]
    ) -> None:
        self._device = device
        self._buffer = buffer
        self._start = min(at for at, _ in parts)
        self._size = max(at + tensor.nbytes for at, tensor in parts) - self._start
        self._parts = [(tensor.shape, tensor.dtype, at - self._start) for at, tensor in parts]
        self._finish = enqueue.finish(device.queue)
        self._staging = _pinned(device, self._size) if self._size < _WORTH_LENDING else None
        if self._staging is not None:
            self._calls = self._calls_for(self._staging)
            self._views = self._views_of(self._staging)
        self._idle: list[Array] = []
        self._unmade = 0 if device.is_cpu else _MOST_LENT

    def _calls_for(self, memory: Array) -> list[enqueue.Call]:
        address = ctypes.c_void_p(memory.ctypes.data)
        return [
            enqueue.read(self._device.queue, self._buffer, self._start, self._size, address),
            self._finish,
        ]

    def _views_of(self, memory: Array) -> list[Array]:
        return [np.ndarray(shape, dtype, memory, offset) for shape, dtype, offset in self._parts]

    def _new_memory(self) -> Array:
        """Pinned memory on loan, which returns once the caller drops all arrays in it."""
        if not self._idle and self._unmade:
            self._unmade -= 1
            self._idle.append(_pinned(self._device, self._size))
        if not self._idle:
            return np.empty(self._size, np.uint8)
        pinned = self._idle.pop()
        loan = (ctypes.c_ubyte * self._size).from_address(pinned.ctypes.data)
        weakref.finalize(loan, self._idle.append, pinned).atexit = False
        return np.frombuffer(memoryview(loan), np.uint8)

    def __call__(self) -> list[Array]:
        if self._staging is not None:
            enqueue.perform(self._calls)
            return [view.copy() for view in self._views]
        memory = self._new_memory()
        # Whatever is done before the wait costs no time.
        views = self._views_of(memory)
        try:
            enqueue.perform(self._calls_for(memory))
        except BaseException:
            enqueue.perform([self._finish])
            raise
        return views
