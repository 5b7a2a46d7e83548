"""Memory that a caller keeps from run to run, on a device or on the host."""

import math
from typing import Any, cast

import numpy as np
import pyopencl as cl

from ...dialects.tensors import Array, DType, Shape
from ...errors import DeviceError
from ..drivers import enqueue
from ..drivers.devices import Device
from .executable import DeviceArray


class DeviceBuffer:
    """Starts as zeros. Reads and writes cover its first bytes, and wait until they are done."""

    def __init__(self, device: Device, size: int) -> None:
        if size > (most := device.handle.max_mem_alloc_size):
            raise DeviceError(f"a buffer of {size:,} bytes is larger than {device}'s {most:,}")
        self.device = device
        self.size = size
        self._arrays: dict[tuple[Shape, DType], DeviceArray] = {}
        with enqueue.device_errors():
            # OpenCL has no empty buffers.
            self._memory = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, max(size, 1))
            enqueue.clear(device.queue, self._memory)

    def array(self, shape: Shape, dtype: DType) -> DeviceArray:
        """A view of the first bytes. It is kept, since making one costs as much as a launch."""
        if (key := (shape, dtype)) not in self._arrays:
            self._arrays[key] = DeviceArray(self.device.queue, shape, dtype, data=self._memory)
        return self._arrays[key]

    def _copy(self, destination: Any, source: Any, **span: int) -> None:
        with enqueue.device_errors():
            cast(Any, cl).enqueue_copy(self.device.queue, destination, source, **span).wait()

    def read(self, destination: Array) -> None:
        if destination.size:
            self._copy(destination.reshape(-1).view(np.uint8), self._memory)

    def write(self, source: Array) -> None:
        if source.size:
            self._copy(self._memory, source.reshape(-1).view(np.uint8))

    def receive(self, source: DeviceArray) -> None:
        if size := cast(Any, source).nbytes:
            self._copy(self._memory, cast(Any, source).data, byte_count=size)


class HostBuffer:
    """The same operations on a C-contiguous array that stays the caller's."""

    def __init__(self, array: Array) -> None:
        self._bytes = array.reshape(-1).view(np.uint8)
        self.size = array.nbytes

    def array(self, shape: Shape, dtype: DType) -> Array:
        return self._bytes[: math.prod(shape) * dtype.itemsize].view(dtype).reshape(shape)

    def read(self, destination: Array) -> None:
        destination[...] = self.array(destination.shape, destination.dtype)

    def write(self, source: Array) -> None:
        self.array(source.shape, source.dtype)[...] = source

    def receive(self, source: DeviceArray) -> None:
        with enqueue.device_errors():
            self.write(cast(Any, source).get())
