"""Runs a program in a fresh process, for a forked one, where the OpenCL driver is of no use."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..errors import DeviceError, TflgpuError
from .devices import select_device
from .executable import Executable
from .program import Program


class RemoteExecutable:
    def __init__(self, program: Program, device: int | str | None) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._lock = threading.Lock()
        self._ask((program, device))

    def _ask(self, request: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with self._lock:
            try:
                pickle.dump(request, requests)
                requests.flush()
                reply = pickle.load(replies)
            except (OSError, EOFError):
                raise DeviceError("the process that runs the model has ended") from None
        if isinstance(reply, TflgpuError):
            raise reply
        return reply

    def __call__(self, inputs: Sequence[Any], on_device: bool) -> list[Any]:
        if on_device:
            raise DeviceError("a forked process can't keep arrays on the device")
        return self._ask(inputs)


def _serve() -> None:
    executable = None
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
            pickle.dump(reply, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
