"""A short test with known answers, for a driver's first use.

It runs in a process of its own, since a faulty driver may crash.
"""

import errno
import tempfile
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from .. import cache
from ..compiling.build_worker import build_source, device_at
from ..worker import Worker, WorkerEndedError, WorkerStalledError
from . import pocl

SOURCE = Path(__file__).with_suffix(".cl")
_PATIENCE_SECONDS = 60
_BYTES_FOR_A_BUILD = 4 << 20
"""More than a driver writes to the disk while it builds these kernels."""

_TESTS: dict[str, tuple[int, int, Callable[[Any], Any]]] = {
    "loops": (8, 1, lambda x: x[:4].repeat(8, axis=0)),
    "local_memory": (1, 32, lambda x: x[::-1].reshape(32, 16, 4).cumsum(axis=1)),
    "functions": (16, 32, lambda x: np.exp(x) + np.tanh(x) + np.where(x < 0, 7, abs(x) ** 0.5)),
    "conversions": (
        16,
        32,
        lambda x: x.astype(np.float16) + np.trunc(np.rint(x * 128).clip(-128, 127) / 3),
    ),
}
"""For each kernel: its groups, their threads, and its answer."""


class _Tester:
    """Takes one step at each call, and says whether it went right. None if the device is busy."""

    def __init__(self, address: tuple[int, int], source: str) -> None:
        self._address = address
        self._source = source

    def __call__(self, step: str) -> bool | None:
        try:
            return self._build() if step == "build" else self._answers_rightly(step)
        except cl.Error as error:
            return False if error.code == cl.status_code.BUILD_PROGRAM_FAILURE else None

    def _build(self) -> bool:
        device = device_at(*self._address)
        self._context = cl.Context([device])
        self._queue = cl.CommandQueue(self._context)
        self._program = build_source(self._context, device, self._source)
        return True

    def _answers_rightly(self, name: str) -> bool:
        groups, threads, answer = _TESTS[name]
        x = np.random.default_rng(0).standard_normal((32, 64), np.float32)
        y = np.full_like(x, np.nan)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(self._context, flags, hostbuf=array) for array in (x, y)]
        cl.Kernel(self._program, name)(self._queue, (groups * threads,), (threads,), *buffers)
        cl.enqueue_copy(self._queue, y, buffers[1])
        # Wide enough for the embedded profile's functions, and for halves rounded toward zero.
        return np.allclose(y, answer(x).reshape(y.shape), rtol=2e-3, atol=2e-3)


class _Verdict(NamedTuple):
    fault: str
    """Empty if the device may be used."""
    is_certain: bool
    """Whether the device gave answers, right or wrong. All else may be the host's doing."""


_UNTESTED = _Verdict("", is_certain=False)


def _blaming_disk_or_driver(symptom: str) -> _Verdict:
    """A compiler that can't write its files fails or aborts, as a faulty one does."""
    for folder in (pocl.worker_environment().get(pocl.FOLDER), None):
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(_BYTES_FOR_A_BUILD))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                fault = f"there is no room on the disk to build kernels ({error.strerror})"
                return _Verdict(f"{fault}. Free some, and try again", is_certain=False)
    return _Verdict(f"{symptom}. If that happens again, update its driver", is_certain=False)


def _run(address: tuple[int, int]) -> _Verdict:
    step = None
    try:
        with Worker(
            _Tester,
            address,
            SOURCE.read_text(),
            environment=pocl.worker_environment(),
            is_quiet=True,
            patience=_PATIENCE_SECONDS,
        ) as tester:
            for step in ("build", *_TESTS):
                is_right = tester(step)
                if is_right is None:
                    return _UNTESTED
                if not is_right and step == "build":
                    return _blaming_disk_or_driver("it could not build its self-test")
                if not is_right:
                    fault = f"it failed its self-test at the step '{step}'. Update its driver"
                    return _Verdict(fault, is_certain=True)
    except WorkerEndedError as ending:
        if step is None:
            return _UNTESTED
        if isinstance(ending, WorkerStalledError):
            fault = f"its self-test stalled for {_PATIENCE_SECONDS} s, as on a busy machine"
            return _Verdict(f"{fault}. Try again", is_certain=False)
        return _blaming_disk_or_driver(f"it crashed in its self-test at the step '{step}'")
    return _Verdict("", is_certain=True)


def _pass_key(identity: str) -> str:
    return cache.key("self-test", identity, SOURCE.read_bytes())


def has_passed(identity: str) -> bool:
    return cache.has(_pass_key(identity))


def fault_of(identity: str, address: tuple[int, int]) -> str:
    """Why the device can't be trusted; empty if it can.

    A pass is remembered for good, and a wrong answer for a day. Nothing else is remembered.
    """
    passed = _pass_key(identity)
    failed = cache.key("wrong answer", passed, date.today())
    if cache.load(passed) is not None:
        return ""
    if stored := cache.load(failed):
        return stored.decode()
    verdict = _run(address)
    if verdict.is_certain:
        cache.store(failed if verdict.fault else passed, verdict.fault.encode())
    return verdict.fault
