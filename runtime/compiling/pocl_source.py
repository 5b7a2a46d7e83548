"""Prints a kernel so that PoCL builds it sooner and runs it faster."""

from collections.abc import Iterator

from ...dialects.kernel import FUNCTION_IDS, JOINT_ENTRY, ONE_THREAD_IDS, KernelRecord
from ..drivers.devices import Device
from . import pocl_header
from .build_worker import build_options

_EXTREMES = """\
#undef min
#undef max
#define min(a, b) ((b) < (a) ? (b) : (a))
#define max(a, b) ((a) < (b) ? (b) : (a))
"""
"""PoCL would call its own, which spills every vector and hides the result's range."""
_GROUP = "(uint3)(get_group_id(0), get_group_id(1), get_group_id(2))"
_WITH_AVX512 = """\
#pragma clang attribute push( \\
    __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,avx512cd"))), apply_to = function)
{}
#pragma clang attribute pop
"""


def outlined(kernel: KernelRecord) -> tuple[str, str] | None:
    """A kernel whose groups are one thread, as a function and a kernel that only calls it.

    PoCL optimises and assembles three copies of a kernel, but only one of what it calls.
    """
    if not kernel.body or kernel.threads != 1 or kernel.entry == JOINT_ENTRY:
        return None
    function = kernel.as_function("__attribute__((noinline))", "one_group")
    arrays = "".join(f"  {array};\n" for array in kernel.local_arrays)
    call = kernel.call("one_group", _GROUP, [array.name for array in kernel.local_arrays])
    return (
        f"{FUNCTION_IDS}{ONE_THREAD_IDS}{_EXTREMES}{function}",
        f"#undef get_group_id\n{kernel.signature()} {{\n{arrays}  {call}\n}}\n",
    )


def attempts(device: Device, kernel: KernelRecord) -> Iterator[tuple[str, bytes]]:
    """What to give the driver, with its build options, until one builds.

    The first declares only the built-ins that the source names, and fails if a macro pastes such a
    name together.
    """
    options = build_options(device.handle, kernel.needs)
    parts = outlined(kernel) if device.is_pocl and device.is_cpu else None
    function, entry = parts or ("", kernel.source)
    # PoCL would not refuse this, but fill all memory.
    assert function or not device.hides_avx512 or "wide_functions" not in kernel.needs
    if not device.is_bundled:
        yield function + entry, options
        return
    # The built-ins are made for AVX-512, and only a function that is too can inline them. A kernel
    # can't be: PoCL copies its body into functions that are not.
    is_widened = bool(function) and device.has_wide_functions
    for declares_all in (False, True):
        header = pocl_header.header_for(function + entry, declares_all, is_widened)
        text = f"{header}\n#line 1\n{function}"
        if is_widened:
            text = _WITH_AVX512.format(text)
        yield text + entry, options + pocl_header.OPTION
