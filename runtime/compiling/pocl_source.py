"""Rewrites a kernel's source, with the same meaning, for PoCL to build sooner and run faster."""

import re
from collections.abc import Iterator

from ..drivers.devices import Device
from . import pocl_header
from .build_worker import build_options

_PARAMETERS = re.compile(r"^#define PARAMETERS ((?:.*\\\n)*.*)", re.MULTILINE)
_ARRAYS = r"  local (\S+) (\w+\[[^=;]*\]);\n"
_ENTRY = re.compile(rf"^KERNEL\((\w+)\) (\w+)\(PARAMETERS\) \{{\n((?:{_ARRAYS})*)", re.MULTILINE)
_LOCAL_VARIABLE = re.compile(r"^ *local \S+ [^=;]*;", re.MULTILINE)
_IDS = """\
#undef barrier
#define barrier(fences)
#define get_local_id(axis) ((size_t)0)
#define get_group_id(axis) ((size_t)own_group[axis])
#define get_global_id(axis) get_group_id(axis)
"""
_EXTREMES = """\
#undef min
#undef max
#define min(a, b) ((b) < (a) ? (b) : (a))
#define max(a, b) ((a) < (b) ? (b) : (a))
"""
"""PoCL would call its own, which spills every vector and hides the result's range."""
_REAL_IDS = "#undef get_group_id\n"
_GROUP = "(uint3)(get_group_id(0), get_group_id(1), get_group_id(2))"
_WITH_AVX512 = """\
#pragma clang attribute push( \\
    __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,avx512cd"))), apply_to = function)
{}
#pragma clang attribute pop
"""


def outlined(source: str) -> tuple[str, str] | None:
    """A kernel whose groups are one thread, as a function and a kernel that only calls it.

    PoCL optimises and assembles three copies of a kernel, but only one of what it calls. A kernel
    that is `JOINABLE` promises to need nothing of OpenCL that a function can't be given.
    """
    entry, parameters = _ENTRY.search(source), _PARAMETERS.search(source)
    if not (entry and parameters and "\n#define JOINABLE 1\n" in source):
        return None
    threads, name, declarations = entry.group(1, 2, 3)
    head, body = source[: entry.start()], source[entry.end() :]
    if not (threads == "1" or f"\n#define {threads} 1\n" in head) or _LOCAL_VARIABLE.search(body):
        return None
    arrays = [
        f"local {type_} {array}"
        for type_, listed in re.findall(_ARRAYS, declarations)
        for array in re.split(r"(?<=\]), ", listed)
    ]
    names = re.findall(r"(\w+)(?:,|$)", parameters[1])
    names += [array.partition("[")[0].split()[-1] for array in arrays]
    head = head.replace("#define PARAMETERS ", "#define PARAMETERS uint3 own_group, ")
    head = head.replace("#define CONTEXT ", "#define CONTEXT own_group, ")
    declared = ", ".join(["PARAMETERS", *arrays])
    call = f"one_group({', '.join([_GROUP, *names])});"
    return (
        f"{_IDS}{_EXTREMES}{head}__attribute__((noinline)) void one_group({declared}) {{\n{body}",
        f"{_REAL_IDS}KERNEL(1) {name}({parameters[1]}) {{\n{declarations}  {call}\n}}\n",
    )


def attempts(device: Device, source: str) -> Iterator[tuple[str, bytes]]:
    """What to give the driver, with its build options, until one builds.

    The first declares only the built-ins that the source names, and fails if a macro pastes such a
    name together.
    """
    options = build_options(device.handle, source)
    function, kernel = (device.is_pocl and device.is_cpu and outlined(source)) or ("", source)
    # PoCL would not refuse this, but fill all memory.
    assert function or not device.hides_avx512 or "\n#define STAYS_ALONE 1\n" not in source
    if not device.is_bundled:
        yield function + kernel, options
        return
    # The built-ins are made for AVX-512, and only a function that is too can inline them. A kernel
    # can't be: PoCL copies its body into functions that are not.
    is_widened = bool(function) and device.has_wide_functions
    for declares_all in (False, True):
        header = pocl_header.header_for(function + kernel, declares_all, is_widened)
        text = f"{header}\n#line 1\n{function}"
        text = _WITH_AVX512.format(text) if is_widened else text
        yield text + kernel, options + pocl_header.OPTION
