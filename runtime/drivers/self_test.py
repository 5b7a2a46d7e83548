"""A short test with known answers, for a driver's first use.

It runs in a process of its own, since a faulty driver may crash. That process prints the name of
each step before it takes it, so its last line says where it failed.
"""

import signal
import subprocess
import sys
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from .. import cache
from ..compiling.build_worker import build_source, device_at
from . import pocl

SOURCE = Path(__file__).with_suffix(".cl")
_PASSED = "passed"
_WRONG_ANSWER = 3
_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGILL, -signal.SIGFPE)
_PATIENCE_SECONDS = 60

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


def _run(address: tuple[int, int]) -> str | None:
    """The fault, which is empty if there is none. None if the test could not be held."""
    command = [sys.executable, "-P", "-m", __name__, *map(str, address), str(SOURCE)]
    try:
        ended = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=pocl.worker_environment(),
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"it did not finish its self-test in {_PATIENCE_SECONDS} s"
    except OSError:
        return None
    step = ended.stdout.decode(errors="replace").strip().rpartition("\n")[2]
    if step == _PASSED:
        return ""
    if ended.returncode == _WRONG_ANSWER:
        return f"it failed its self-test at the step '{step}'"
    if step and ended.returncode in _CRASHES:
        return f"it crashed in its self-test at the step '{step}'"
    return None


def fault_of(identity: str, address: tuple[int, int]) -> str:
    """Why the device can't be trusted; empty if it can.

    A pass is remembered for good. A failure is for a day, as its cause may have been a full disk.
    """
    passed = cache.key("self-test", identity, SOURCE.read_bytes())
    failed = cache.key(passed, date.today())
    if getattr(sys, "frozen", False) or cache.load(passed) is not None:
        return ""
    if stored := cache.load(failed):
        fault = stored.decode()
    elif (fault := _run(address)) is not None:
        cache.store(failed if fault else passed, fault.encode())
    return f"{fault}. Update its driver" if fault else ""


def _answers_rightly(device: cl.Device, source: str) -> bool:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    print("build", flush=True)
    try:
        program = build_source(context, device, source)
    except cl.Error as error:
        if error.code == cl.status_code.BUILD_PROGRAM_FAILURE:
            return False
        raise
    x = np.random.default_rng(0).standard_normal((32, 64), np.float32)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    for name, (groups, threads, answer) in _TESTS.items():
        print(name, flush=True)
        y = np.full_like(x, np.nan)
        buffers = [cl.Buffer(context, flags, hostbuf=array) for array in (x, y)]
        cl.Kernel(program, name)(queue, (groups * threads,), (threads,), *buffers)
        cl.enqueue_copy(queue, y, buffers[1])
        # Wide enough for the embedded profile's functions, and for halves rounded toward zero.
        if not np.allclose(y, answer(x).reshape(y.shape), rtol=2e-3, atol=2e-3):
            return False
    return True


if __name__ == "__main__":
    if not _answers_rightly(device_at(*sys.argv[1:3]), Path(sys.argv[3]).read_text()):
        sys.exit(_WRONG_ANSWER)
    print(_PASSED, flush=True)
