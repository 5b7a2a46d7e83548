"""Turns kernel sources into OpenCL programs, from the cache or on several cores."""

import base64
import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import pyopencl as cl

from ..errors import DeviceError
from . import build_worker, cache
from .build_worker import RawProgram, binary_of, build, build_options
from .devices import Device
from .program import KernelSource

_KERNELS_PER_WORKER = 5
_MAX_WORKERS = 8


def _key(device: Device, kernel: KernelSource) -> str:
    return cache.key("binary", device.identity, build_options(device.handle), kernel.source)


def _from_binary(device: Device, binary: bytes | None) -> Any:
    with suppress(cl.Error):
        if binary:
            return build(RawProgram(device.context, [device.handle], [binary]), device.handle)
    return None


def _from_source(device: Device, kernel: KernelSource) -> Any:
    program = RawProgram(device.context, kernel.source)
    try:
        build(program, device.handle)
    except cl.Error:
        log = program.get_build_info(device.handle, cl.program_build_info.LOG).strip()
        raise DeviceError(
            f"{device} could not build the kernel {kernel.entry}. Update its driver, or try the "
            f"generic target. Its compiler said:\n{log[:4000]}"
        ) from None
    cache.store(_key(device, kernel), binary_of(program))
    return program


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


def _worker_count(kernels: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(cores or 1, kernels // _KERNELS_PER_WORKER, _MAX_WORKERS)
    return count if count > 1 and not getattr(sys, "frozen", False) else 0


def _build_in_workers(
    device: Device, kernels: Sequence[KernelSource], done: Callable[[], None]
) -> dict[KernelSource, bytes]:
    """The binaries that they managed. A failure shows itself when this process tries again."""
    waiting = deque(sorted(kernels, key=lambda kernel: -len(kernel.source)))
    binaries: dict[KernelSource, bytes] = {}
    command = [sys.executable, "-P", build_worker.__file__, *map(str, device.address)]

    def serve() -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            suppress(OSError, IndexError, ValueError),
            subprocess.Popen(command, stderr=subprocess.DEVNULL, **pipes) as worker,
        ):
            assert worker.stdin and worker.stdout
            reply = worker.stdout.readline()
            while reply:
                kernel = waiting.popleft()
                print(json.dumps(kernel.source), file=worker.stdin, flush=True)
                if (reply := worker.stdout.readline()).endswith("\n"):
                    binaries[kernel] = base64.b64decode(reply)
                    cache.store(_key(device, kernel), binaries[kernel])
                    done()

    if count := _worker_count(len(kernels)):
        with ThreadPoolExecutor(count) as pool:
            try:
                for future in [pool.submit(serve) for _ in range(count)]:
                    future.result()
            finally:
                waiting.clear()
    return binaries


def build_kernels(device: Device, kernels: Sequence[KernelSource]) -> list[Any]:
    """One built `cl_program` for each kernel."""
    built = {kernel: _from_binary(device, cache.load(_key(device, kernel))) for kernel in kernels}
    if missing := [kernel for kernel, program in built.items() if program is None]:
        with _progress(len(missing)) as done:
            binaries = _build_in_workers(device, missing, done)
            for kernel in missing:
                built[kernel] = _from_binary(device, binaries.get(kernel)) or _from_source(
                    device, kernel
                )
                if kernel not in binaries:
                    done()
        cache.trim()
    return [built[kernel] for kernel in kernels]
