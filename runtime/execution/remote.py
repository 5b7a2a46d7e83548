"""Runs a program in a fresh process, for a forked one, where the OpenCL driver is of no use."""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...errors import DeviceError, TflgpuError
from ..drivers.devices import select_device
from ..programs.program import Program
from .executable import Executable
from .flags import AlarmError


class RemoteExecutable:
    def __init__(self, program: Program, device: int | str | None) -> None:
        self._greeting, self._lock = (program, device), threading.Lock()
        self._start()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._stop = weakref.finalize(self, _stop, self._process, os.getpid())
        self._ask(self._greeting)

    def _ask(self, request: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            pickle.dump(request, requests)
            requests.flush()
            reply = pickle.load(replies)
            if isinstance(reply, TflgpuError) and not isinstance(reply, AlarmError):
                raise reply
        except BaseException as problem:
            # After an interruption, the next call would get this one's answer.
            self._stop()
            if isinstance(problem, BrokenPipeError | EOFError | pickle.UnpicklingError):
                raise DeviceError("the process that runs the model has ended; try again") from None
            raise
        if isinstance(reply, AlarmError):
            raise reply
        return reply

    def __call__(self, inputs: Sequence[Any], on_device: object) -> list[Any]:
        if on_device:
            raise DeviceError("a forked process can't keep arrays on the device")
        with self._lock:
            if not self._stop.alive:
                self._start()
            return self._ask(inputs)


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError), process:
            process.kill()


def _serve() -> None:
    # Whatever a driver prints must not land among the replies.
    executable, replies = None, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            request, reply = pickle.load(sys.stdin.buffer), None
            try:
                if executable is None:
                    executable = Executable(request[0], select_device(request[1]))
                else:
                    reply = executable(request, on_device=False)
            except TflgpuError as error:
                reply = error
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
