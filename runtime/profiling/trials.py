"""Times a variant of a program beside the program itself, where their results agree.

`runtime/c/trials.c` does the same in exported C.
"""

import statistics
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from ...dialects.tensors import Array
from ...errors import DeviceError
from ..compiling.building import build_kernels
from ..drivers.devices import Device
from ..drivers.enqueue import device_errors
from ..execution.executable import Executable
from ..execution.flags import AlarmError
from ..execution.loading import allocate, bind, check_needs, realigned
from ..execution.state import State
from ..execution.transfers import Uploads
from ..programs.program import Program
from .inspection import launch, timed_queue
from .results import StoredResult
from .variants import CALL_TOLERANCE, Layer, Round, site_launches

WORTH_CHANGING = 0.97
"""Timings are noisy, so a candidate must beat the present choice by a margin."""
_RUNS = 7
_QUICK_CALLS_SECONDS = 0.2
"""Quick calls are the noisiest, so they are repeated for this long."""


class Times(NamedTuple):
    present: float
    candidate: float


def _agrees(found: Array, expected: Array, is_float: bool, tolerance: float) -> bool:
    """For floats the tolerance is a relative error. For others, it is the share that may differ."""
    if not is_float:
        return int(np.count_nonzero(found != expected)) <= tolerance * expected.size
    a, b = (x.view(f"f{x.itemsize}").astype(np.float64) for x in (found, expected))
    finite = np.isfinite(b)
    if not np.array_equal(np.isfinite(a), finite):
        return False
    return bool(np.linalg.norm(a[finite] - b[finite]) <= tolerance * np.linalg.norm(b[finite]))


def _call_seconds(executable: Executable, inputs: Sequence[Array]) -> float:
    start = time.perf_counter()
    with suppress(AlarmError):
        executable(inputs, on_device=False)
    return time.perf_counter() - start


def _first_results(executable: Executable, inputs: Sequence[Array]) -> list[Array]:
    """As the device leaves them, since rounding may reorder the detections that the host picks."""
    executable.state.reset()
    _call_seconds(executable, inputs)
    return executable.download()[: len(executable.program.reads)]


def time_whole_calls(base: Executable, rival: Executable, inputs: Sequence[Array]) -> Times | None:
    """None if their results differ. They take turns, so a changing clock favours neither."""
    tolerance = CALL_TOLERANCE[base.program.precision]
    pairs = zip(_first_results(rival, inputs), _first_results(base, inputs), strict=True)
    if not all(_agrees(a, b, b.dtype.kind == "f", tolerance) for a, b in pairs):
        return None
    deadline = time.monotonic() + _QUICK_CALLS_SECONDS
    rows: list[Times] = []
    while len(rows) < _RUNS or time.monotonic() < deadline:
        rows.append(Times(_call_seconds(base, inputs), _call_seconds(rival, inputs)))
    return Times(*map(statistics.median, zip(*rows, strict=True)))


class _Stepper:
    """A program in memory of its own, which runs a site at a time."""

    def __init__(
        self, program: Program, device: Device, queue: cl.CommandQueue, inputs: Sequence[Array]
    ) -> None:
        check_needs(program, device)
        self.program = realigned(program, device.alignment)
        self.sites = site_launches(program)
        self._queue = queue
        self._built = build_kernels(device, program.kernels)
        self._memories = allocate(self.program, device, State())
        upload = Uploads(device, self.program, self._memories)
        in_flight: list[Array] = []
        upload(dict(enumerate(inputs)), in_flight)
        device.queue.finish()
        in_flight.clear()

    def result(self, site: int) -> StoredResult:
        last = self.program.dispatches[self.sites[site][-1]]
        return StoredResult.of(self._queue, self.program, self._memories, last)

    def run(self, site: int, runs: int = 1) -> float:
        """Gives the median nanoseconds, from its first launch's start to its last one's end."""
        dispatches = [self.program.dispatches[index] for index in self.sites[site]]
        bound = [(bind(self.program, d, self._built, self._memories), d) for d in dispatches]
        events: list[list[Any]] = [
            [launch(self._queue, kernel, dispatch) for kernel, dispatch in bound]
            for _ in range(runs)
        ]
        self._queue.finish()
        spans = (run[-1].profile.end - run[0].profile.start for run in events)
        return max(statistics.median(spans), 1)


def _try_layer(base: _Stepper, variant: _Stepper, site: int, layer: Layer) -> Times | None:
    """Leaves the base's result in both, so every later candidate has the very same operands."""
    present = base.run(site, _RUNS)
    expected = base.result(site).read()
    result = variant.result(site)
    # Overwritten first, so that a kernel can't pass by leaving a part of it unwritten.
    result.write(np.full_like(expected, np.iinfo(expected.dtype).max))
    try:
        candidate = variant.run(site, _RUNS)
    except cl.Error:
        candidate = None  # The device refuses it, as for the size of its group.
    is_right = _agrees(result.read(), expected, layer.is_float, layer.tolerance)
    result.write(expected)
    return Times(present, candidate) if candidate and is_right else None


def time_round(
    present: Program, round_: Round, device: Device, inputs: Sequence[Array]
) -> dict[Layer, Times]:
    """For each of the round's layers that its candidate computes rightly."""
    queue = timed_queue(device)
    times: dict[Layer, Times] = {}
    with device_errors():
        base = _Stepper(present, device, queue, inputs)
    # A round that this device can't build or hold has no winners.
    with suppress(DeviceError), device_errors():
        variant = _Stepper(round_.programs[0], device, queue, inputs)
        for site in range(max(round_.layers) + 1):
            if site not in round_.layers:
                base.run(site)
                variant.run(site)
            elif found := _try_layer(base, variant, site, round_.layers[site]):
                times[round_.layers[site]] = found
    return times
