"""Turns kernel sources into OpenCL programs, from the cache or on several cores."""

import functools
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from queue import SimpleQueue
from typing import Any
from weakref import WeakKeyDictionary

import pyopencl as cl
import pyopencl.invoker

from ...dialects.kernel import KernelRecord
from ...errors import DeviceError
from .. import cache
from ..drivers import pocl
from ..drivers.devices import Device
from ..worker import Worker
from .build_worker import Builder, RawProgram, binary_of, build, build_options, for_sm_90a
from .pocl_source import attempts

_SOURCE_PER_WORKER = 35_000
"""Characters that take about twice as long to compile as a worker takes to start."""
_LONGEST_LOG = 4000
_ERROR_PLACE = re.compile(r"error: \S*:(\d+):\d+|:(\d+):\d+: (?:fatal )?error")
"""As PoCL prints it, and as the other compilers that are built on clang do."""
_MAX_WORKERS = 8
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
            build(program, device.handle, options)
            if kernel.is_for_sm_90a:
                program = for_sm_90a(program, device.context, device.handle, options)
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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    worth = sum(len(kernel.source) for kernel in kernels) // _SOURCE_PER_WORKER
    count = min(cores or 1, len(kernels), worth, _MAX_WORKERS)
    return count if count > 1 else 0


def _build_in_workers(
    device: Device, kernels: Sequence[KernelRecord]
) -> Generator[tuple[KernelRecord, bytes]]:
    """Their binaries, as they come. A failure shows itself when this process tries again."""
    waiting = deque(sorted(kernels, key=lambda kernel: -len(kernel.source)))
    binaries: SimpleQueue[tuple[KernelRecord, bytes] | None] = SimpleQueue()
    environment = pocl.worker_environment()

    def serve() -> None:
        """Until no kernel waits, or anything goes wrong."""
        with Worker(Builder, device.address, environment=environment, is_quiet=True) as builder:
            while True:
                kernel = waiting.popleft()
                if binary := builder(*next(attempts(device, kernel)), kernel.is_for_sm_90a):
                    binaries.put((kernel, binary))

    if count := _worker_count(kernels):
        with ThreadPoolExecutor(count) as pool:
            try:
                for _ in range(count):
                    pool.submit(serve).add_done_callback(lambda _: binaries.put(None))
                for _ in range(count):
                    yield from iter(binaries.get, None)
            finally:
                waiting.clear()


def build_kernels(device: Device, kernels: Sequence[KernelRecord]) -> list[Any]:
    """One built `cl_program` for each kernel."""
    built = {
        k: _in_use.get(k, {}).get(device) or _from_binary(device, k, cache.load(_key(device, k)))
        for k in kernels
    }
    if missing := [kernel for kernel, program in built.items() if program is None]:
        with _progress(len(missing)) as done, closing(_build_in_workers(device, missing)) as ready:
            for kernel, binary in ready:
                cache.store(_key(device, kernel), binary)
                built[kernel] = _from_binary(device, kernel, binary)
                done()
            for kernel in (kernel for kernel in missing if built[kernel] is None):
                built[kernel] = _from_source(device, kernel)
                done()
        cache.trim()
    for kernel, program in built.items():
        _in_use.setdefault(kernel, {})[device] = program
    return [built[kernel] for kernel in kernels]
