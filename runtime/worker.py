"""An object in a Python process of its own, for work that may crash, or that needs a fresh driver.

Run as a script, this file is that process. It imports nothing of tflgpu, so it starts quickly.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import module_from_spec, spec_from_file_location
from typing import IO, Any, Self


class WorkerEndedError(Exception):
    """The process could not start, or ended before it answered."""


class WorkerStalledError(WorkerEndedError):
    """The process was ended, for it took too long."""


class Worker:
    """Holds `make(*arguments)` in a new process. A call goes to that object, as do its errors.

    All must be picklable. It serves one thread at a time, and ends with this object.
    """

    def __init__(
        self,
        make: Callable[..., Callable[..., Any]],
        *arguments: object,
        environment: Mapping[str, str] | None = None,
        is_quiet: bool = False,
        patience: float | None = None,
    ) -> None:
        """`patience` is the seconds that each answer may take. `is_quiet` drops what it prints."""
        self._patience = patience
        if getattr(sys, "frozen", False):
            raise WorkerEndedError("a frozen application has no Python to start")
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if is_quiet else None,
                env=environment,
            )
        except OSError as error:
            raise WorkerEndedError(str(error)) from None
        self.stop = weakref.finalize(self, _stop, self._process, os.getpid())
        try:
            self(*sys.path)
            self(make, *arguments)
        except BaseException:
            self.stop()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    def kill(self) -> None:
        """From any thread. A call that waits for an answer raises `WorkerEndedError`."""
        self._process.kill()

    def __call__(self, *arguments: object) -> Any:
        try:
            result, error = self._exchange(arguments)
        except BaseException:
            # After an interruption, the next call would get this one's answer.
            self.stop()
            raise
        if error:
            raise error
        return result

    def _exchange(self, arguments: object) -> tuple[Any, Exception | None]:
        requests = self._process.stdin
        replies = self._process.stdout
        assert requests and replies
        watchdog = threading.Timer(self._patience or 0, self.kill)
        if self._patience:
            watchdog.start()
        started = time.monotonic()
        try:
            _send(arguments, requests)
            return pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            if self._patience and time.monotonic() - started >= self._patience:
                raise WorkerStalledError from None
            raise WorkerEndedError from None
        finally:
            watchdog.cancel()


def made_by_script(path: str) -> Callable[..., Any]:
    """Calls the file's own `make`, and spares the worker the import of the file's package."""
    spec = spec_from_file_location("script", path)
    assert spec and spec.loader
    spec.loader.exec_module(script := module_from_spec(spec))
    return script.make()


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # And not a forked child.
        with suppress(OSError), process:
            process.kill()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    # Ctrl-C is for the parent, which ends this process if it interrupts a call.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a driver prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def answer(function: Callable[..., Any]) -> None:
        arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = function(*arguments), None
        except Exception as error:  # It is raised again on the other side.
            reply = None, error
        _send(reply, replies)

    def set_path(*folders: str) -> None:
        sys.path[:] = folders

    def create(make: Callable[..., Callable[..., Any]], *arguments: object) -> None:
        held.append(make(*arguments))

    held: list[Callable[..., Any]] = []
    with suppress(EOFError, BrokenPipeError):
        answer(set_path)
        answer(create)
        while held:
            answer(held[0])


if __name__ == "__main__":
    _serve()
