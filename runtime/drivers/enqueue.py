"""The calls on the hot path, made through ctypes: pyopencl would create an event for each."""

import ctypes
import math
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from ctypes import c_size_t, c_void_p
from pathlib import Path
from typing import Any

import pyopencl as cl

from ...errors import DeviceError


def _loader_of(module: Path, platform: str) -> str:
    """Where to look up functions, so that they are those of the loader that pyopencl uses."""
    if platform != "win32":
        return str(module)  # A look-up goes on into the libraries that it is linked to.
    # The wheel has a loader of its own. Any other build has loaded one by the usual name.
    return str(next(module.parents[1].glob("pyopencl.libs/[Oo]pen[Cc][Ll]*.dll"), "OpenCL.dll"))


_library = ctypes.CDLL(_loader_of(Path(sys.modules["pyopencl._cl"].__file__ or ""), sys.platform))
_OUT_OF_MEMORY = (-4, -5, -6)
_LONGEST_FILL = 1 << 30
"""NVIDIA's driver has been seen to hang on a fill of 2 GiB."""

Shape = tuple[int, ...]
"""As in `dialects`, whose import would delay the driver's start."""
Call = tuple[Callable[..., int], tuple[Any, ...]]


def failure(status: int) -> DeviceError:
    name = cl.status_code.to_string(status, "error %d")
    if status in _OUT_OF_MEMORY:
        return DeviceError(
            f"the device ran out of memory or resources ({name}). Close other programs that use "
            "it, or use a smaller input or the f16 precision"
        )
    return DeviceError(f"the device failed with {name}. Update its driver, or try another target")


@contextmanager
def device_errors() -> Generator[None]:
    try:
        yield
    except cl.Error as error:
        raise failure(error.code) from None


def clear(queue: cl.CommandQueue, buffer: cl.Buffer) -> None:
    """The queue runs in order, so whatever follows finds zeros."""
    zero = bytes(math.gcd(buffer.size, 4))
    for start in range(0, buffer.size, _LONGEST_FILL):
        size = min(buffer.size - start, _LONGEST_FILL)
        cl.enqueue_fill_buffer(queue, buffer, zero, start, size)


def start_drivers() -> None:
    """What pyopencl's first call would do too, but while holding up all other threads."""
    _library.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))


def device_sizes(device: cl.Device, query: int) -> list[int]:
    """A list of sizes, by a vendor's query that pyopencl does not know. Empty if it fails."""
    sizes = (c_size_t * 16)()
    room = c_size_t(ctypes.sizeof(sizes))
    _library.clGetDeviceInfo(c_void_p(device.int_ptr), query, room, sizes, None)
    return [size for size in sizes if size]


def perform(calls: Sequence[Call]) -> None:
    for function, arguments in calls:
        if status := function(*arguments):
            raise failure(status)


def global_size(groups: Shape, threads: Shape) -> tuple[int, ...]:
    return tuple(count * n for count, n in zip(groups, threads, strict=True))


def launch(queue: cl.CommandQueue, kernel: cl.Kernel, groups: Shape, threads: Shape) -> Call:
    sizes = (c_size_t * 3)(*global_size(groups, threads)), (c_size_t * 3)(*threads)
    handles = c_void_p(queue.int_ptr), c_void_p(kernel.int_ptr)
    return _library.clEnqueueNDRangeKernel, (*handles, 3, None, *sizes, 0, None, None)


def _transfer(
    function: Any,
    queue: cl.CommandQueue,
    buffer: cl.Buffer,
    offset: int,
    size: int,
    address: c_void_p,
) -> Call:
    handles = c_void_p(queue.int_ptr), c_void_p(buffer.int_ptr)
    span = c_size_t(offset), c_size_t(size), address
    return function, (*handles, 0, *span, 0, None, None)


def write(
    queue: cl.CommandQueue, buffer: cl.Buffer, offset: int, size: int, address: c_void_p
) -> Call:
    return _transfer(_library.clEnqueueWriteBuffer, queue, buffer, offset, size, address)


def read(
    queue: cl.CommandQueue, buffer: cl.Buffer, offset: int, size: int, address: c_void_p
) -> Call:
    return _transfer(_library.clEnqueueReadBuffer, queue, buffer, offset, size, address)


def set_int(queue: cl.CommandQueue, buffer: cl.Buffer, value: int) -> Call:
    """The buffer's first. The driver copies the value at once, so nothing waits."""
    handles = (c_void_p(queue.int_ptr), c_void_p(buffer.int_ptr))
    size = c_size_t(4)
    pattern = ctypes.byref(ctypes.c_int32(value))
    return _library.clEnqueueFillBuffer, (*handles, pattern, size, c_size_t(0), size, 0, None, None)


def flush(queue: cl.CommandQueue) -> Call:
    return _library.clFlush, (c_void_p(queue.int_ptr),)


def finish(queue: cl.CommandQueue) -> Call:
    return _library.clFinish, (c_void_p(queue.int_ptr),)
