"""Puts a program on a device: checks its needs, allocates its memory and binds its kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyopencl as cl

from ...dialects.layout import round_up
from ...dialects.opencl import ALIGNMENT
from ...dialects.scaled_data import as_floats
from ...errors import CompileError, DeviceError
from ..compiling.building import make_room
from ..drivers import enqueue, matrix_units
from ..drivers.devices import Device
from ..programs.blobs import Blob
from ..programs.needs import amounts_of, is_half_image
from ..programs.program import Dispatch, Memory, Program
from .state import State


class GroupTooLargeError(DeviceError):
    """A kernel needs so many registers that the device can't run a whole group of it."""

    max_threads = 0
    """The size to compile for instead."""


def _megabytes(size: int) -> str:
    return f"{size / 2**20:,.0f} MB"


def _has_int64(device: Device) -> bool:
    """They are optional in OpenCL's embedded profile."""
    handle = device.handle
    return handle.profile == "FULL_PROFILE" or "cles_khr_int64" in handle.extensions


def check_needs(program: Program, device: Device) -> None:
    wide_functions = device.has_wide_functions or device.features["wide_vectors"]
    features = device.features | {"wide_functions": wide_functions, "int64": _has_int64(device)}
    if "int64" in program.needs and not features["int64"]:
        raise DeviceError(
            f"this model computes with 64-bit integers, which {device} lacks. Convert it with "
            "int32 tensors, or use another device"
        )
    missing = [need for need in program.needs if not features.get(need)]
    amounts = amounts_of(program)
    missing += [
        f"{name} {n} (it has {features[name]})" for name, n in amounts.items() if n > features[name]
    ]
    if missing:
        raise DeviceError(
            f"{device} lacks what this program was compiled for: {', '.join(missing)}. "
            "Compile the model for this device"
        )
    for need in set(program.needs).intersection(matrix_units.FEATURES + matrix_units.DOTS):
        if not matrix_units.gives_known_answer(device.queue, device.identity, need):
            raise DeviceError(
                f"{device} failed the test of {need}, which this program was compiled for. "
                f"Update its driver, or compile the model with {need}=false"
            )
    sizes = [memory.size for memory in program.memories if memory.kind != "view"]
    handle = device.handle
    if sum(sizes) > handle.global_mem_size or max(sizes, default=0) > handle.max_mem_alloc_size:
        raise DeviceError(
            f"the model needs {_megabytes(sum(sizes))} of device memory, {_megabytes(max(sizes))} "
            f"in one piece; {device} has {_megabytes(handle.global_mem_size)}, and "
            f"{_megabytes(handle.max_mem_alloc_size)} in one piece. Use a smaller input or the "
            "f16 precision"
        )


def check_group_sizes(program: Program, kernels: Mapping[int, cl.Kernel], device: Device) -> None:
    """A kernel's own limit is known only once it is built, and may be far below the device's."""
    if device.is_nvidia:
        # Its compiler fits the registers to the group that a kernel declares.
        return
    query = cl.kernel_work_group_info.WORK_GROUP_SIZE
    too_large = [
        (limit, dispatch.threads[0], program.kernels[dispatch.kernel].entry)
        for kernel, dispatch in ((k, program.dispatches[index]) for index, k in kernels.items())
        if (limit := kernel.get_work_group_info(query, device.handle)) < dispatch.threads[0]
    ]
    if too_large:
        limit, threads, entry = min(too_large)
        fitting = 1 << max(limit.bit_length() - 1, 0)
        error = GroupTooLargeError(
            f"{device} runs the kernel {entry!r} in groups of at most {limit} threads, and this "
            f"program has {threads}. Compile the model on this device, or with "
            f"max-threads={fitting}"
        )
        error.max_threads = fitting
        raise error


def realigned(program: Program, alignment: int) -> Program:
    """The program with its views moved apart, for drivers such as Apple's that align to pages."""
    if alignment <= ALIGNMENT:
        return program
    memories = list(program.memories)
    shifts = dict[int, int]()
    views = [(index, memory) for index, memory in enumerate(memories) if memory.kind == "view"]
    # A later view moves at least as far as an earlier one, so those that were apart stay apart.
    for index, view in sorted(views, key=lambda pair: pair[1].offset):
        offset = round_up(view.offset + shifts.get(view.parent, 0), alignment)
        shifts[view.parent] = offset - view.offset
        memories[index] = replace(view, offset=offset)
    for parent, shift in shifts.items():
        memories[parent] = replace(memories[parent], size=memories[parent].size + shift)
    # A joint kernel has the old offsets in its source.
    return replace(program, memories=tuple(memories), joins=())


def constant_buffer(device: Device, memory: Memory, blob: Blob) -> cl.Buffer:
    key = device, memory.is_scaled
    if key not in blob.buffers:
        content = as_floats(blob.data) if memory.is_scaled else blob.data
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        blob.buffers[key] = cl.Buffer(device.context, flags, hostbuf=content)
    return blob.buffers[key]


def allocate(program: Program, device: Device, state: State) -> list[Any]:
    """One OpenCL object for each of the program's memories."""
    make_room(device, sum(memory.size for memory in program.memories if memory.kind != "view"))
    objects: list[Any] = []
    flags = cl.mem_flags.READ_WRITE
    for memory in program.memories:
        if memory.kind == "data":
            objects.append(constant_buffer(device, memory, program.data[memory.data]))
        elif memory.kind == "state":
            objects.append(state.buffer(device, memory, program.data[memory.data]))
        elif memory.kind == "view":
            whole = objects[memory.parent]
            is_all = memory.size == whole.size
            objects.append(whole if is_all else whole.get_sub_region(memory.offset, memory.size))
        elif memory.kind == "image":
            channel = cl.channel_type.HALF_FLOAT if is_half_image(memory) else cl.channel_type.FLOAT
            texel = cl.ImageFormat(cl.channel_order.RGBA, channel)
            objects.append(
                cast(Any, cl).create_image(device.context, flags, texel, shape=memory.image)
            )
        else:
            objects.append(cl.Buffer(device.context, flags, memory.size))
            if not device.is_cpu:
                # Until a whole buffer is on the device, NVIDIA's driver reconciles overlapping
                # sub-buffers at every launch, which triples its cost.
                enqueue.clear(device.queue, objects[-1])
    return objects


def bind(program: Program, dispatch: Dispatch, built: Any, memories: Any) -> cl.Kernel:
    """A kernel object of the dispatch's own, with its arguments set for good."""
    given = [*(memories[index] for index in dispatch.arguments), *map(np.int32, dispatch.scalars)]
    return bound_kernel(built[dispatch.kernel], program.kernels[dispatch.kernel].entry, given)


def bound_kernel(built: Any, entry: str, given: Sequence[Any]) -> cl.Kernel:
    try:
        kernel = cl.Kernel(built, entry)
    except cl.LogicError:
        raise CompileError(f"the source of the kernel {entry!r} does not define it") from None
    if kernel.num_args != len(given):
        raise CompileError(
            f"the kernel {entry!r} takes {kernel.num_args} arguments, "
            f"and a dispatch gives it {len(given)}"
        )
    for position, argument in enumerate(given):
        kernel.set_arg(position, argument)
    return kernel
