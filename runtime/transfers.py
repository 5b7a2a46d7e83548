"""Moves inputs to the device and outputs back, each by the route that suits its size."""

import ctypes
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, cast

import numpy as np
import pyopencl as cl

from ..dialects.tensors import Array
from . import enqueue
from .devices import Device
from .program import Tensor

_LARGE = 6 << 20
"""Up to this, the driver's own staging is best, since it runs beside the launches. Above it,
several threads copy into pinned memory, and the transfer overlaps them."""
_PIECES, _COPY_THREADS = 8, 4
_WORTH_LENDING = 128 << 10
_MOST_LENT = 3


def _pinned(device: Device, size: int) -> Array:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
    access = cl.map_flags.READ | cl.map_flags.WRITE
    buffer = cl.Buffer(device.context, flags, size)
    return cast(Any, cl).enqueue_map_buffer(device.queue, buffer, access, 0, (size,), np.uint8)[0]


@cache
def _copiers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_COPY_THREADS, "tflgpu-copy")


class Upload:
    """Enqueues one input's transfer. The array must live until the queue is finished."""

    def __init__(self, device: Device, buffer: cl.Buffer, tensor: Tensor) -> None:
        self._queue, self._buffer, self._size = device.queue, buffer, tensor.nbytes
        is_staged = not device.is_cpu and self._size > _LARGE
        self._staging = _pinned(device, self._size) if is_staged else None

    def _write(self, offset: int, size: int, start: int) -> None:
        enqueue.perform([enqueue.write(self._queue, self._buffer, offset, size, start + offset)])

    def __call__(self, array: Array) -> Array:
        """Returns the array that is really read."""
        array = np.ascontiguousarray(array)
        if self._staging is None:
            self._write(0, self._size, array.ctypes.data)
            return array
        to, piece = self._staging.ctypes.data, -(-self._size // _PIECES)
        spans = [(at, min(piece, self._size - at)) for at in range(0, self._size, piece)]
        copies = [_copiers().submit(_copy_span, array, self._staging, *span) for span in spans]
        for copied, span in zip(copies, spans, strict=True):
            copied.result()
            self._write(*span, to)
        return array


def _copy_span(source: Array, destination: Array, offset: int, size: int) -> None:
    ctypes.memmove(destination.ctypes.data + offset, source.ctypes.data + offset, size)


class Download:
    """Reads the buffer that holds all outputs in one transfer, and waits for it."""

    def __init__(
        self, device: Device, buffer: cl.Buffer, parts: Sequence[tuple[int, Tensor]]
    ) -> None:
        self._device, self._buffer, self._size = device, buffer, buffer.size
        self._parts = [(tensor.shape, tensor.dtype, offset) for offset, tensor in parts]
        self._finish = enqueue.finish(device.queue)
        self._staging = _pinned(device, self._size) if self._size < _WORTH_LENDING else None
        if self._staging is not None:
            self._calls, self._views = self._calls_for(self._staging), self._views_of(self._staging)
        self._idle: list[Array] = []
        self._unmade = 0 if device.is_cpu else _MOST_LENT

    def _calls_for(self, memory: Array) -> list[enqueue.Call]:
        read = enqueue.read(self._device.queue, self._buffer, 0, self._size, memory.ctypes.data)
        return [read, self._finish]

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
        try:
            enqueue.perform(self._calls_for(memory))
        except BaseException:
            enqueue.perform([self._finish])
            raise
        return self._views_of(memory)
