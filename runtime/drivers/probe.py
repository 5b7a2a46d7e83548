"""Measures a GPU's speed at its first use. The compiler's cost model works from these figures.

It runs in a process of its own, as the self-test does, and no launch takes more than milliseconds.
"""

import json
import math
import time
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyopencl as cl

from .. import cache
from ..compiling.build_worker import build_source, device_at
from ..worker import Worker, WorkerEndedError
from . import pocl

SOURCE = Path(__file__).with_suffix(".cl")
_PATIENCE_SECONDS = 60
_VECTORS = 1 << 20
"""16 MB, about what a layer reads. A large card has that in its cache, and a phone has not."""
_THREADS = 128
_GROUPS_A_UNIT = 16
_ENOUGH_NANOSECONDS = 250_000
"""Longer launches would be interrupted for other programs that use the device."""
_MOST_ROUNDS = 1 << 16
_REPEATS = 5
"""The best counts, since whatever else runs on the device can only slow it."""
_LAUNCHES = 50


def rounded(figure: float, steps: int = 3) -> int:
    """To the nearest of a few steps for each doubling, so that noise seldom changes a program."""
    step = 2 ** (round(steps * math.log2(figure)) / steps)
    return max(round(float(f"{step:.2g}")), 1)


class _Prober:
    def __init__(self, address: tuple[int, int], has_halves: bool, units: int, source: str) -> None:
        self._source = source
        self._units = units
        self._device = device_at(*address)
        self._has_halves = has_halves

    def _start(self) -> None:
        device = self._device
        self._context = cl.Context([device])
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self._queue = cl.CommandQueue(self._context, properties=profiling)
        defines = {"VECTORS": _VECTORS, "HALF": self._has_halves, "IMAGES": device.image_support}
        head = "".join(f"#define {name} {int(value)}\n" for name, value in defines.items())
        self._program = build_source(self._context, device, head + self._source)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self._memory = cl.Buffer(self._context, flags, hostbuf=np.zeros(4 * _VECTORS, np.float32))
        self._group = min(_THREADS, device.max_work_group_size)
        self._all_threads = self._group * _GROUPS_A_UNIT * self._units

    def _kernel(self, name: str, rounds: int, *more: Any) -> cl.Kernel:
        kernel = cl.Kernel(self._program, name)
        kernel.set_args(self._memory, np.int32(rounds), *more)
        return kernel

    def _launch(self, kernel: cl.Kernel, threads: int) -> Any:
        group = min(threads, self._group)
        return cl.enqueue_nd_range_kernel(self._queue, kernel, (threads,), (group,))

    def _nanoseconds(self, kernel: cl.Kernel, threads: int) -> int:
        event = self._launch(kernel, threads)
        event.wait()
        return max(event.profile.end - event.profile.start, 1)

    def _round_time(self, name: str, threads: int, *more: Any) -> float:
        """The nanoseconds of one round, in a launch that is long enough to hide its own start."""
        rounds = 4
        while True:
            kernel = self._kernel(name, rounds, *more)
            best = min(self._nanoseconds(kernel, threads) for _ in range(_REPEATS))
            if best >= _ENOUGH_NANOSECONDS or rounds >= _MOST_ROUNDS:
                return best / rounds
            rounds *= 4

    def _rate(self, name: str, amount: int, *more: Any) -> float:
        """For a compute unit and a nanosecond, of what each thread does `amount` of in a round."""
        nanoseconds = self._round_time(name, self._all_threads, *more)
        return amount * self._all_threads / self._units / nanoseconds

    def _launch_time(self) -> float:
        """In nanoseconds, in a queue of many, whether the host or the device is the slower."""
        kernel = self._kernel("nothing", 0)
        start = time.perf_counter_ns()
        for _ in range(_LAUNCHES):
            self._launch(kernel, self._group)
        self._queue.finish()
        return (time.perf_counter_ns() - start) / _LAUNCHES

    def _image_rate(self) -> float:
        texel = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        flags = cl.mem_flags.READ_ONLY
        image = cast(Any, cl).create_image(self._context, flags, texel, shape=(128, 8))
        return self._rate("image_reads", 8 * 16, image)

    def __call__(self) -> dict[str, int] | None:
        try:
            self._start()
            figures = {
                "float_gflops": self._rate("floats", 2 * 64),
                "instruction_ps": 1000 * self._round_time("chain", 1) / 16,
                "latency_ns": self._round_time("latency", 1),
                "memory_gbps": self._rate("global_reads", 4 * 16),
                "local_gbps": self._rate("local_reads", 8 * 16),
            }
            if self._has_halves:
                figures["half_gflops"] = self._rate("halves", 2 * 64)
            if self._device.image_support:
                figures["image_gbps"] = self._image_rate()
            launch = min(self._launch_time() for _ in range(_REPEATS)) / 1000
        except cl.Error:
            return None
        if self._device.local_mem_type != cl.device_local_mem_type.LOCAL:
            # It is only global memory, which this small test has found in a cache.
            figures["local_gbps"] = min(figures["local_gbps"], figures["memory_gbps"])
        # A launch depends on the host too, and so varies far more.
        return {"launch_us": rounded(launch, 1)} | {k: rounded(v) for k, v in figures.items()}


def _key(identity: str) -> str:
    return cache.key("probe", identity, SOURCE.read_bytes())


def has_figures(identity: str) -> bool:
    return cache.has(_key(identity))


def figures_of(
    identity: str, address: tuple[int, int], has_halves: bool, units: int
) -> dict[str, int]:
    """As options of the compiler's passes. None at all if the probe fails: the vendor's typical
    figures then stand in, and the next process tries again."""
    key = _key(identity)
    if stored := cache.load(key):
        return json.loads(stored)
    try:
        with Worker(
            _Prober,
            address,
            has_halves,
            units,
            SOURCE.read_text(),
            environment=pocl.worker_environment(),
            is_quiet=True,
            patience=_PATIENCE_SECONDS,
        ) as prober:
            figures = prober()
    except WorkerEndedError:
        return {}
    if figures:
        cache.store(key, json.dumps(figures).encode())
    return figures or {}
