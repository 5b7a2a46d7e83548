"""Moves inputs to the device and outputs back, each by the route that suits its size."""

import ctypes
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, cast

import numpy as np
import pyopencl as cl

from ...dialects.layout import ceil_div, round_up
from ...dialects.opencl import SMALL_INPUT_BYTES
from ...dialects.tensors import Array
from ..drivers import enqueue
from ..drivers.devices import Device
from ..programs.program import Program, Tensor

_WORTH_HALVING = 400 << 10
"""From here on, the first half of an input travels while the second is copied."""
_WORTH_SHARING = 3 << 19
"""For less, NVIDIA's driver takes longer to wake its copying thread than that would save."""
_LARGE = 6 << 20
"""Only for more than this do Python's threads wake soon enough to help with the copy."""
_CACHE_LINE = 64
_PIECES = 8
_HELPERS = 3
_WORTH_LENDING = 32 << 10
_MOST_LENT = 3

_Piece = tuple[Array, slice, enqueue.Call]
_Part = tuple[int, Tensor]
"""With its offset in a buffer."""


class _Pinned:
    """Host memory that the device reads and writes directly."""

    def __init__(self, device: Device, size: int) -> None:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
        access = cl.map_flags.READ | cl.map_flags.WRITE
        buffer = cl.Buffer(device.context, flags, size)
        mapping = cast(Any, cl).enqueue_map_buffer(device.queue, buffer, access, 0, size, np.uint8)
        self.array: Array = mapping[0]
        self.address = self.array.ctypes.data


@cache
def _copiers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_HELPERS, "tflgpu-copy")


def _send(raw: Array, pieces: Iterator[_Piece]) -> None:
    """Threads that share `pieces` each enqueue their own, since waking another is slow."""
    for part, span, write in pieces:
        part[:] = raw[span]
        enqueue.perform([write])


def _driver_share(device: Device, size: int) -> float:
    """The part of an input that the driver takes straight from the caller's array."""
    if device.is_cpu or not (device.is_card or size > _LARGE):
        return 1
    if not device.is_nvidia or size < _WORTH_SHARING:
        return 0
    # It stages that on a thread of its own, as one more copier.
    return 1 / (2 + _HELPERS) if size > _LARGE else 1 / 2


def _piece_count(size: int, direct: int) -> int:
    """Of the bytes that the driver does not take `direct`."""
    if size > _LARGE:
        return _PIECES
    return 2 if size > _WORTH_HALVING and not direct else 1


class _Upload:
    """Enqueues one large input's transfer. The array must live until the queue is finished."""

    def __init__(self, device: Device, buffer: cl.Buffer, size: int) -> None:
        queue = device.queue
        direct = min(round_up(int(size * _driver_share(device, size)), _CACHE_LINE), size)
        self._source = ctypes.c_void_p()
        self._direct = [enqueue.write(queue, buffer, 0, direct, self._source)] if direct else []
        self._pieces: list[_Piece] = []
        self._is_large = size > _LARGE and direct < size
        if direct == size:
            return
        length = round_up(ceil_div(size - direct, _piece_count(size, direct)), _CACHE_LINE)
        staging = _Pinned(device, size - direct).array
        for start in range(direct, size, length):
            part = staging[start - direct :][:length]
            address = ctypes.c_void_p(part.ctypes.data)
            write = enqueue.write(queue, buffer, start, part.size, address)
            self._pieces.append((part, slice(start, start + length), write))

    def __call__(self, array: Array) -> None:
        """The array must be contiguous."""
        if self._direct:
            self._source.value = array.ctypes.data
            enqueue.perform(self._direct)
        raw = np.frombuffer(array, np.uint8)
        pieces = iter(self._pieces)
        if not self._is_large:
            _send(raw, pieces)
            return
        helpers = [_copiers().submit(_send, raw, pieces) for _ in range(_HELPERS)]
        try:
            _send(raw, pieces)
        finally:
            for helper in helpers:
                helper.result()


class _SmallUploads:
    """Sends the inputs that share a buffer in one transfer, since each costs the host alike."""

    def __init__(self, device: Device, buffer: cl.Buffer, parts: Mapping[int, _Part]) -> None:
        """The parts go by the inputs' positions."""
        staging = _Pinned(device, buffer.size)
        address = ctypes.c_void_p(staging.address)
        self._write = [enqueue.write(device.queue, buffer, 0, buffer.size, address)]
        self._views: dict[int, Array] = {
            position: np.ndarray(tensor.shape, tensor.dtype, staging.array, at)
            for position, (at, tensor) in parts.items()
        }

    def __call__(self, arrays: Mapping[int, Array]) -> None:
        given = self._views.keys() & arrays.keys()
        for position in given:
            self._views[position][...] = arrays[position]
        if given:
            enqueue.perform(self._write)


class Uploads:
    """Enqueues the transfers of a program's inputs."""

    def __init__(self, device: Device, program: Program, memories: Sequence[Any]) -> None:
        by_buffer = defaultdict[int, dict[int, _Part]](dict)
        self._others: dict[int, _Upload] = {}
        for position, tensor in enumerate(program.inputs):
            view = program.memories[tensor.source]
            if tensor.nbytes <= SMALL_INPUT_BYTES:
                by_buffer[view.parent][position] = (view.offset, tensor)
            else:
                self._others[position] = _Upload(device, memories[tensor.source], tensor.nbytes)
        self._small = [_SmallUploads(device, memories[i], parts) for i, parts in by_buffer.items()]

    def __call__(self, arrays: Mapping[int, Array], in_flight: list[Array]) -> None:
        """By position. It adds to `in_flight` what must live until the queue is finished."""
        for send in self._small:
            send(arrays)
        for position, upload in self._others.items():
            if position in arrays:
                in_flight.append(np.ascontiguousarray(arrays[position]))
                upload(in_flight[-1])


class Download:
    """Reads parts of the outputs' buffer, by their offsets, in one transfer, and waits for it."""

    def __init__(self, device: Device, buffer: cl.Buffer, parts: Sequence[_Part]) -> None:
        self._device = device
        self._buffer = buffer
        self._start = min(at for at, _ in parts)
        self._size = max(at + tensor.nbytes for at, tensor in parts) - self._start
        self._parts = [(tensor.shape, tensor.dtype, at - self._start) for at, tensor in parts]
        self._target = ctypes.c_void_p()
        self._read = [enqueue.read(device.queue, buffer, self._start, self._size, self._target)]
        self._finish = [enqueue.finish(device.queue)]
        self._idle: list[_Pinned] = []
        self._unmade = 0 if device.is_cpu else _MOST_LENT
        self._staged: list[Array] = []
        """Small outputs, which each call copies."""
        if self._size < _WORTH_LENDING:
            staging = _Pinned(device, self._size)
            self._target.value = staging.address
            self._staged = self._views_of(staging.array)

    def _views_of(self, memory: Array) -> list[Array]:
        return [np.ndarray(shape, dtype, memory, offset) for shape, dtype, offset in self._parts]

    def _start_reading(self) -> Array:
        """Into pinned memory on loan, if any is free. It returns once its arrays are dropped."""
        if not self._idle and self._unmade:
            self._unmade -= 1
            self._idle.append(_Pinned(self._device, self._size))
        if not self._idle:
            memory = np.empty(self._size, np.uint8)
            self._target.value = memory.ctypes.data
            enqueue.perform(self._read)
            return memory
        pinned = self._idle.pop()
        self._target.value = pinned.address
        enqueue.perform(self._read)
        loan = (ctypes.c_ubyte * self._size).from_address(pinned.address)
        weakref.finalize(loan, self._idle.append, pinned).atexit = False
        return np.frombuffer(memoryview(loan), np.uint8)

    def __call__(self) -> list[Array]:
        if self._staged:
            enqueue.perform(self._read + self._finish)
            return [view.copy() for view in self._staged]
        try:
            # Whatever is done between the start and the wait costs no time.
            return self._views_of(self._start_reading())
        finally:
            enqueue.perform(self._finish)
