"""Runs an executable one launch at a time, to time its kernels or to see what each writes."""

import statistics
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from ...dialects.tensors import Array, Shape
from ..drivers import enqueue
from ..drivers.devices import Device
from ..drivers.enqueue import device_errors
from ..execution.control import Sequencer
from ..execution.executable import Executable
from ..execution.flags import AlarmError
from ..programs.program import Dispatch
from .results import StoredResult


@dataclass(frozen=True)
class Profile:
    """Medians, in microseconds. Kernels are timed by the device, and the rest by the host."""

    upload: float
    kernels: tuple[float, ...]
    download: float
    call: float
    """A whole ordinary call, in which launching overlaps running."""
    timeline: tuple[tuple[float, float], ...]
    """Of the last run alone: when each launch started, counted from the first, and its time."""
    order: tuple[int, ...]
    """The dispatch of each of those launches. One in a loop has its total in `kernels`."""


def timed_queue(device: Device) -> cl.CommandQueue:
    flags = cl.command_queue_properties.PROFILING_ENABLE
    return cl.CommandQueue(device.context, properties=flags)


def launch(queue: cl.CommandQueue, kernel: cl.Kernel, dispatch: Dispatch) -> Any:
    return cl.enqueue_nd_range_kernel(
        queue, kernel, enqueue.global_size(dispatch.groups, dispatch.threads), dispatch.threads
    )


def microseconds(event: Any) -> float:
    return (event.profile.end - event.profile.start) / 1000


def upload(executable: Executable, inputs: Sequence[Array]) -> None:
    executable.replace_memories({})
    in_flight: list[Array] = []
    executable.upload(dict(enumerate(inputs)), in_flight)
    executable.device.queue.finish()
    in_flight.clear()


def _launches(executable: Executable, queue: cl.CommandQueue) -> Iterator[tuple[int, Any]]:
    """Runs a call's dispatches, and gives the index and the event of each."""
    program = executable.program
    for index in Sequencer(queue, executable.memories).follow(program.steps):
        yield index, launch(queue, executable.kernels[index], program.dispatches[index])


def profile(executable: Executable, inputs: Sequence[Array], runs: int) -> Profile:
    with executable.state.preserved():
        return _profile(executable, inputs, runs)


def _profile(executable: Executable, inputs: Sequence[Array], runs: int) -> Profile:
    queue = timed_queue(executable.device)
    rows = list[list[float]]()
    events: list[tuple[int, Any]] = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        with suppress(AlarmError):
            executable(inputs, on_device=False)
        called = time.perf_counter()
        with device_errors():
            upload(executable, inputs)
            uploaded = time.perf_counter()
            events = list(_launches(executable, queue))
            queue.finish()
            finished = time.perf_counter()
            executable.download()
            host = (called - start, uploaded - called, time.perf_counter() - finished)
        totals = [0.0] * len(executable.kernels)
        for index, event in events:
            totals[index] += microseconds(event)
        rows.append([*(1e6 * seconds for seconds in host), *totals])
    call, up, down, *kernels = map(statistics.median, zip(*rows[1:], strict=True))
    timeline = [
        ((e.profile.start - events[0][1].profile.start) / 1000, microseconds(e)) for _, e in events
    ]
    return Profile(up, tuple(kernels), down, call, tuple(timeline), tuple(i for i, _ in events))


def read_result(
    executable: Executable, dispatch: Dispatch, result: int = 0, shape: Shape | None = None
) -> Array:
    """What a dispatch wrote, as unsigned integers of its elements' width.

    Any result but the first needs its `shape`.
    """
    queue = executable.device.queue
    program = executable.program
    return StoredResult.of(queue, program, executable.memories, dispatch, result, shape).read()


def trace(executable: Executable, inputs: Sequence[Array]) -> Generator[Dispatch]:
    """Stops after each dispatch that completes a tensor, so that `read_result` can see it."""
    with executable.state.preserved(), device_errors():
        upload(executable, inputs)
        for index, _ in _launches(executable, executable.device.queue):
            if (dispatch := executable.program.dispatches[index]).window:
                yield dispatch
