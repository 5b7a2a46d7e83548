"""Turns kernel sources into OpenCL programs, from the cache or on several cores."""

import functools
import re
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

import pyopencl as cl
import pyopencl.invoker

from ...dialects.kernel import KernelRecord
from ...errors import DeviceError
from .. import cache
from ..drivers.devices import Device
from .build_worker import RawProgram, binary_of, build, build_for_sm_90a, build_options
from .builders import MOST_WORKERS, Builders, builders_of, core_count, shared_builders
from .pocl_source import attempts

_SOURCE_PER_WORKER = 35_000
"""Characters that take about twice as long to compile as a worker takes to start."""
_OPS_PER_WORKER = 32
"""Of an imported graph, with its constants. They make about `_SOURCE_PER_WORKER` or more."""
_BUSY_CORES = 2
"""With the passes, and with the device's self-test."""
_LONGEST_LOG = 4000
_ERROR_PLACE = re.compile(r"error: \S*:(\d+):\d+|:(\d+):\d+: (?:fatal )?error")
"""As PoCL prints it, and as the other compilers that are built on clang do."""
_KEPT_PROGRAMS = 128
"""Drivers leak up to 11 kB at each build, so reloading a model should build nothing. A kept
program costs up to 0.7 MB."""
_in_use = WeakKeyDictionary[KernelRecord, dict[Device, Any]]()
"""While a model lives, another with the same kernel, as after a resize, loads nothing for it."""

# pyopencl writes a Python module for each kernel object, and linecache keeps them all for good.
# A module depends only on the kernel's name and arguments, so one of each will do.
_GENERATOR = "_generate_enqueue_and_set_args_module"
setattr(pyopencl.invoker, _GENERATOR, functools.cache(getattr(pyopencl.invoker, _GENERATOR)))


def _key(device: Device, kernel: KernelRecord) -> str:
    options = build_options(device.handle, kernel.needs)
    return cache.key("binary", device.identity, options, kernel.source)


@functools.lru_cache(_KEPT_PROGRAMS)
def _loaded(device: Device, binary: bytes, options: bytes) -> Any:
    return build(RawProgram(device.context, [device.handle], [binary]), device.handle, options)


def _from_binary(device: Device, kernel: KernelRecord, binary: bytes | None) -> Any:
    with suppress(cl.Error):
        if binary:
            return _loaded(device, binary, build_options(device.handle, kernel.needs))
    return None


def _from_source(device: Device, kernel: KernelRecord) -> Any:
    """A quick build may lack a declaration, so a failure counts only in the plain one."""
    source = log = ""
    for source, options in attempts(device, kernel):
        program = RawProgram(device.context, source)
        try:
            if kernel.is_for_sm_90a:
                program = build_for_sm_90a(program, device.context, device.handle, options)
            else:
                build(program, device.handle, options)
        except cl.Error as error:
            said = program.get_build_info(device.handle, cl.program_build_info.LOG)
            log = said.strip() if "error" in said else str(error)
        else:
            cache.store(_key(device, kernel), binary_of(program))
            return program
    raise DeviceError(_failure(device, kernel, source, log))


def _failure(device: Device, kernel: KernelRecord, source: str, log: str) -> str:
    """A log that points into the source blames the source, and any other the driver."""
    said = f"Its compiler said:\n{log[:_LONGEST_LOG]}"
    if not (place := _ERROR_PLACE.search(log)):
        advice = "Update its driver, or try the generic target"
        return f"{device} could not build the kernel {kernel.entry}. {advice}. {said}"
    lines = source.rpartition("#line 1\n")[2].splitlines()
    number = int(place[1] or place[2])
    quoted = f"\nLine {number} is: {lines[number - 1].strip()}" if 0 < number <= len(lines) else ""
    return (
        f"the kernel {kernel.entry} has an error in its OpenCL C, so {device} could not build it. "
        "If it is a plugin's or was edited, correct it there; else try the generic target. "
        f"{said}{quoted}"
    )


@contextmanager
def _progress(total: int) -> Generator[Callable[[], None]]:
    """Gives the function to call for each kernel done. It draws only on a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Compiling kernels", total=total)
        yield lambda: bar.advance(task)


def _worker_count(kernels: Sequence[KernelRecord]) -> int:
    worth = sum(len(kernel.source) for kernel in kernels) // _SOURCE_PER_WORKER
    count = min(core_count(), len(kernels), worth, MOST_WORKERS)
    return count if count > 1 else 0


def expect_kernels(device: Device, ops: int) -> None:
    """Start workers on idle cores, to be ready when the passes have lowered so many ops.

    Like `start_building`, it has an effect only inside `shared_builders`.
    """
    if builders := builders_of(device):
        idle_cores = core_count() - _BUSY_CORES
        builders.hire(min(idle_cores, ops // _OPS_PER_WORKER, MOST_WORKERS))


def _submit(builders: Builders, kernels: Sequence[KernelRecord]) -> None:
    new = [kernel for kernel in kernels if kernel not in builders.binaries]
    unfinished = [kernel for kernel, binary in builders.binaries.items() if not binary.done()]
    builders.hire(_worker_count([*unfinished, *new]))
    builders.submit(new)


def start_building(device: Device, kernels: Sequence[KernelRecord]) -> None:
    """Give workers those that the cache lacks, for `build_kernels` to collect."""
    if builders := builders_of(device):
        unloaded = (k for k in dict.fromkeys(kernels) if device not in _in_use.get(k, {}))
        _submit(builders, [k for k in unloaded if not cache.has(_key(device, k))])


def make_room(device: Device, size: int) -> None:
    """Each worker's context takes device memory, which a program of so many bytes may need."""
    if 2 * size > device.handle.global_mem_size and (builders := builders_of(device)):
        builders.finish()


def _build_missing(device: Device, kernels: Sequence[KernelRecord]) -> dict[KernelRecord, Any]:
    built: dict[KernelRecord, Any] = {}
    with _progress(len(kernels)) as done, shared_builders():
        builders = builders_of(device)
        assert builders
        _submit(builders, kernels)
        builders.dismiss()
        coming = {builders.binaries[k]: k for k in kernels if k in builders.binaries}
        for future in as_completed(coming):
            kernel = coming[future]
            if binary := future.result():
                cache.store(_key(device, kernel), binary)
            if program := _from_binary(device, kernel, binary):
                built[kernel] = program
                done()
        for kernel in kernels:
            if kernel not in built:
                built[kernel] = _from_source(device, kernel)
                done()
    cache.trim()
    return built


def build_kernels(device: Device, kernels: Sequence[KernelRecord]) -> list[Any]:
    """One built `cl_program` for each kernel."""
    built = {
        k: _in_use.get(k, {}).get(device) or _from_binary(device, k, cache.load(_key(device, k)))
        for k in kernels
    }
    if missing := [kernel for kernel, program in built.items() if program is None]:
        built |= _build_missing(device, missing)
    for kernel, program in built.items():
        _in_use.setdefault(kernel, {})[device] = program
    return [built[kernel] for kernel in kernels]
