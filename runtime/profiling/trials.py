"""Tries other kernels in the places of a program's own, on the very same tensors."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from ...dialects.tensors import Array
from ...errors import DeviceError
from ..compiling.building import build_kernels
from ..drivers.enqueue import device_errors
from ..execution.executable import Executable
from ..execution.loading import bind, constant_buffer
from ..programs.program import Dispatch, Memory, Program
from .inspection import launch, microseconds, read_result, timed_queue, upload

_RUNS = 7


def _is_shared(program: Program, index: int) -> bool:
    """Whether a variant uses this memory of the base's. It has its own data and flags."""
    is_flags = program.flags and index == program.flags.memory
    return program.memories[index].kind not in ("data", "outputs") and not is_flags


def _shared_memories(program: Program) -> list[Memory]:
    return [memory for i, memory in enumerate(program.memories) if _is_shared(program, i)]


def _tensor_memories(program: Program, dispatch: Dispatch) -> list[int]:
    return sorted(i for i in dispatch.arguments if _is_shared(program, i))


def _memory_for(base: Executable, variant: Program, index: int) -> Any:
    memory = variant.memories[index]
    if memory.kind == "data":
        return constant_buffer(base.device, memory, variant.data[memory.data])
    if _is_shared(variant, index):
        return base.memories[index]
    return cl.Buffer(base.device.context, cl.mem_flags.READ_WRITE, memory.size)


def _time(queue: cl.CommandQueue, kernel: cl.Kernel, dispatch: Dispatch) -> float:
    events = [launch(queue, kernel, dispatch) for _ in range(_RUNS)]
    queue.finish()
    return statistics.median(map(microseconds, events))


def _agrees(found: Array, expected: Array, is_float: bool, is_exact: bool) -> bool:
    """Sums in another order differ by their rounding, and a quantised result by a step."""
    if np.array_equal(found, expected) or expected.itemsize == 8:
        return np.array_equal(found, expected)
    kind = "f" if is_float else "i"
    a, b = (x.view(f"{kind}{x.itemsize}").astype(np.float64) for x in (found, expected))
    finite = np.isfinite(b)
    if not np.array_equal(np.isfinite(a), finite):
        return False
    limit = (1e-4 if is_exact else 5e-3) * np.linalg.norm(b[finite])
    return bool(np.linalg.norm(a[finite] - b[finite]) <= limit)


def _poison(executable: Executable, dispatch: Dispatch, queue: cl.CommandQueue) -> None:
    """Overwrite the last result, so that a kernel can't pass by leaving part of it unwritten."""
    index = dispatch.arguments[-1]
    memory, handle = executable.program.memories[index], executable.memories[index]
    raw = np.full(memory.size, 255, np.uint8)
    if memory.kind == "image":
        cl.enqueue_copy(queue, handle, raw, origin=(0, 0), region=memory.image)
        return
    cl.enqueue_copy(queue, raw, handle)
    (first, pitch, width), channels = dispatch.window, (1, *dispatch.shape)[-1]
    shape = (int(np.prod(dispatch.shape)) // channels, channels * width)
    np.ndarray(shape, np.uint8, raw, first * width, (pitch * width, 1))[...] = 255
    cl.enqueue_copy(queue, handle, raw)


def _own_time(
    base: Executable, index: int, variant: Program, built: Sequence[Any], queue: cl.CommandQueue
) -> float | None:
    """Run the variant's dispatch on the base's tensors. None if the device refuses it."""
    dispatch = variant.dispatches[index]
    memories = {i: _memory_for(base, variant, i) for i in dispatch.arguments}
    try:
        return _time(queue, bind(variant, dispatch, built, memories), dispatch)
    except cl.Error:
        return None


def try_variant(
    base: Executable, variant: Program, inputs: Sequence[Array], floats: Sequence[bool]
) -> dict[int, tuple[float, float]]:
    """For each dispatch that the variant does otherwise and rightly: the base's time, and its own.

    `floats` says of each dispatch whether its result holds floats.
    """
    own = base.program
    if _shared_memories(own) != _shared_memories(variant) or len(own.dispatches) != len(
        variant.dispatches
    ):
        return {}
    try:
        built = build_kernels(base.device, variant.kernels)
    except DeviceError:
        return {}
    queue, times = timed_queue(base), dict[int, tuple[float, float]]()
    with base.lock, device_errors():
        upload(base, inputs)
        for index, first in enumerate(own.dispatches):
            other = variant.dispatches[index]
            same_tensors = _tensor_memories(own, first) == _tensor_memories(variant, other)
            if other.choice != first.choice and same_tensors:
                base_time = _time(queue, base.kernels[index], first)
                expected = read_result(base, first)
                _poison(base, first, queue)
                found = _own_time(base, index, variant, built, queue)
                is_exact = own.precision == "f32" and "fake_quant" not in first.covers
                if found and _agrees(read_result(base, first), expected, floats[index], is_exact):
                    times[index] = (base_time, found)
            launch(queue, base.kernels[index], first)
        queue.finish()
    return times
