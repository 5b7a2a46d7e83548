"""Compiles kernels, in this process or in a worker.

Drivers compile one kernel at a time in a process, so only processes use more cores. This file
imports nothing of tflgpu, which keeps their start short.
"""

import ctypes
from collections.abc import Collection
from functools import cached_property
from typing import Any

import pyopencl as cl

# pyopencl.Program would keep a pickled cache of its own; the class below it has none.
RawProgram: Any = vars(cl._cl)["_Program"]  # pyright: ignore
BUNDLED_POCL = "PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6"
"""In the platform version of the PoCL that the install brings."""
_CPU_NAME_OFFSET = 0x280
"""Of `llvm_cpu` in that one build's device record."""
_SM_90A_PREFIX = b"trap; // sm_90a: "
_QUICK_ASSEMBLY = b" -cl-nv-opt-level=1"
"""For a build of which only the PTX is kept. The option reaches only the assembler."""


def subgroup_language(device: cl.Device) -> str | None:
    """The version of OpenCL C in which the device has sub-group reductions, if there is one."""
    extensions = device.extensions.split()
    if "cl_intel_subgroups" in extensions:
        return "1.2"
    if device.version.startswith("OpenCL 3"):
        features = {feature.name for feature in device.opencl_c_features}
        if "__opencl_c_subgroups" in features:
            return "3.0"
    is_second = device.opencl_c_version.startswith("OpenCL C 2")
    return "2.0" if is_second and "cl_khr_subgroups" in extensions else None


def build_options(device: cl.Device, needs: Collection[str]) -> bytes:
    options = ["-w"]
    # Exact division where the device offers it, so that quotients are LiteRT's own.
    if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    if "khr_dot" in needs:
        options.append("-cl-std=CL3.0")
    elif "subgroups" in needs and (language := subgroup_language(device)):
        options.append(f"-cl-std=CL{language}")
    return " ".join(options).encode()


def build(program: Any, device: cl.Device, options: bytes) -> Any:
    program._build(options=options, devices=[device])
    return program


def build_for_sm_90a(program: Any, context: cl.Context, device: cl.Device, options: bytes) -> Any:
    """Builds a program from source, and again with the lines that it hides for Hopper put in.

    NVIDIA's binary is PTX text. See dialects/kernel.py.
    """
    build(program, device, options + _QUICK_ASSEMBLY)
    text = binary_of(program).replace(_SM_90A_PREFIX, b"")
    binary = text.replace(b".target sm_90", b".target sm_90a")
    if b".entry resident(" in text:
        # Or the assembler may spill registers, to make room for groups that never come.
        binary = binary.replace(b".reqntid", b".minnctapersm 1 .reqntid")
    return build(RawProgram(context, [device], [binary]), device, options)


def build_source(
    context: cl.Context, device: cl.Device, source: str, needs: Collection[str] = ()
) -> Any:
    return build(RawProgram(context, source), device, build_options(device, needs))


def binary_of(program: Any) -> bytes:
    return bytes(program.get_info(cl.program_info.BINARIES)[0])


def name_unknown_cpu(device: cl.Device) -> None:
    """Let the bundled PoCL build kernels on a CPU that is newer than its LLVM, such as Zen 5.

    LLVM calls such a CPU "generic", and then refuses that name. This PoCL has no setting for it, so
    we overwrite the name in its device record, with one that is no longer.
    """
    if BUNDLED_POCL in device.platform.version and device.version.endswith("-generic"):
        older_cpu = b"haswell\0" if device.native_vector_width_float >= 8 else b"x86-64\0"
        name = ctypes.c_void_p.from_address(device.int_ptr + _CPU_NAME_OFFSET)
        if ctypes.string_at(name) == b"generic":
            ctypes.memmove(name, older_cpu, len(older_cpu))


def device_at(platform: int, device: int) -> cl.Device:
    found = cl.get_platforms()[platform].get_devices()[device]
    name_unknown_cpu(found)
    return found


class Builder:
    """What a worker holds. A call gives a kernel's binary, or None if it does not build."""

    def __init__(self, address: tuple[int, int]) -> None:
        self._address = address

    @cached_property
    def _context(self) -> cl.Context:
        """Made at the first call, which can be cut short, as the worker's start can't."""
        return cl.Context([device_at(*self._address)])

    def __call__(self, source: str, options: bytes, is_for_sm_90a: bool) -> bytes | None:
        context = self._context
        device = context.devices[0]
        try:
            program = RawProgram(context, source)
            if is_for_sm_90a:
                return binary_of(build_for_sm_90a(program, context, device, options))
            return binary_of(build(program, device, options))
        except cl.Error:
            return None
