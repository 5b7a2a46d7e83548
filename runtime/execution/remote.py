"""Runs a program in a fresh process, for a forked one, where the OpenCL driver is of no use."""

import threading
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any

from ...errors import DeviceError
from ..drivers.devices import select_device
from ..programs.program import Program
from ..worker import Worker, WorkerEndedError
from .executable import Executable


def _load(program: Program, device: int | str | None) -> Executable:
    return Executable(program, select_device(device))


@contextmanager
def _worker_errors() -> Generator[None]:
    try:
        yield
    except WorkerEndedError:
        raise DeviceError("the process that runs the model has ended; try again") from None


class RemoteExecutable:
    def __init__(self, program: Program, device: int | str | None) -> None:
        self._program = program
        self._device = device
        self._lock = threading.Lock()
        with _worker_errors():
            self._worker = Worker(_load, program, device)

    def __call__(self, inputs: Sequence[Any], on_device: object) -> list[Any]:
        if on_device:
            raise DeviceError("a forked process can't keep arrays on the device")
        with self._lock, _worker_errors():
            if not self._worker.stop.alive:
                self._worker = Worker(_load, self._program, self._device)
            return self._worker(inputs, False)
