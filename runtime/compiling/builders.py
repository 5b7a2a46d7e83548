"""Worker processes that build kernels, while this process goes on with other work."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import pyopencl as cl

from ...dialects.kernel import KernelRecord
from ..drivers import pocl
from ..drivers.devices import Device
from ..worker import Worker, WorkerEndedError
from .build_worker import Builder
from .pocl_source import attempts

MOST_WORKERS = 8
_WARM_UP = KernelRecord("warm_up", "kernel void warm_up(global float *x) { *x = exp(*x); }")
"""A driver loads its compiler and its library of built-ins at the first build."""

Binary = Future[bytes | None]
"""None if no worker could build it. The failure shows itself when this process tries again."""


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Builders:
    """Each worker has a thread here, which hands it one kernel after another."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.binaries: dict[KernelRecord, Binary] = {}
        """Of every kernel that was submitted."""
        self._waiting: deque[KernelRecord] = deque()
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._workers: list[Worker] = []
        self._serving = 0
        self._expects_more = True
        self._is_closed = False

    def hire(self, count: int) -> None:
        """Have at least so many workers, which wait for kernels until `dismiss`."""
        with self._changed:
            self._expects_more = True
            for _ in range(count - self._serving):
                thread = threading.Thread(target=self._serve, args=(pocl.worker_environment(),))
                thread.start()
                self._threads.append(thread)
                self._serving += 1

    def submit(self, kernels: Iterable[KernelRecord]) -> None:
        """The longest go first, so that all end at about the same time."""
        with self._changed:
            if not self._serving:
                return
            for kernel in sorted(kernels, key=lambda kernel: -len(kernel.source)):
                if kernel not in self.binaries:
                    self.binaries[kernel] = Future()
                    self._waiting.append(kernel)
            self._changed.notify_all()

    def dismiss(self) -> None:
        """From now on a worker ends as soon as no kernel waits, and frees its share of the GPU."""
        with self._changed:
            self._expects_more = False
            self._changed.notify_all()

    def finish(self) -> None:
        """Wait until all that was submitted is built, and the workers have ended."""
        self.dismiss()
        for thread in self._threads:
            thread.join()

    def close(self) -> None:
        """End all workers, even in the middle of a build."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.kill()
        self.finish()

    def _next_kernel(self) -> KernelRecord | None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._is_closed or self._waiting or not self._expects_more
            )
            return self._waiting.popleft() if self._waiting and not self._is_closed else None

    def _build(self, worker: Callable[..., bytes | None], kernel: KernelRecord) -> bytes | None:
        source, options = next(attempts(self.device, kernel))
        return worker(source, options, kernel.is_for_sm_90a)

    def _work(self, worker: Worker) -> None:
        with self._changed:
            self._workers.append(worker)
            is_early = self._expects_more and not (self._waiting or self._is_closed)
        if is_early:
            self._build(worker, _WARM_UP)
        while kernel := self._next_kernel():
            binary = None
            try:
                binary = self._build(worker, kernel)
            finally:
                self.binaries[kernel].set_result(binary)

    def _serve(self, environment: dict[str, str]) -> None:
        try:
            with (
                suppress(WorkerEndedError, cl.Error),
                Worker(
                    Builder, self.device.address, environment=environment, is_quiet=True
                ) as worker,
            ):
                self._work(worker)
        finally:
            with self._changed:
                self._serving -= 1
                while self._waiting and not self._serving:
                    self.binaries[self._waiting.popleft()].set_result(None)


_open: ContextVar[dict[Device, Builders] | None] = ContextVar("builders", default=None)


@contextmanager
def shared_builders() -> Generator[None]:
    """Inside it each device has its `builders_of`. They end with the outermost such block."""
    if _open.get() is not None:
        yield
        return
    by_device: dict[Device, Builders] = {}
    token = _open.set(by_device)
    try:
        yield
    finally:
        _open.reset(token)
        for builders in by_device.values():
            builders.close()


def builders_of(device: Device) -> Builders | None:
    """None outside `shared_builders`, where nothing would end them."""
    by_device = _open.get()
    return None if by_device is None else by_device.setdefault(device, Builders(device))
