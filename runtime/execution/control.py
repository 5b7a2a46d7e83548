"""Follows a program's loops and branches on the host."""

import ctypes
from collections.abc import Iterator, Sequence

import pyopencl as cl

from ..drivers import enqueue
from ..programs.program import Control, Step

_LONGEST_QUEUE = 4096
"""A loop waits for the device after this many launches. That bounds the driver's memory, and
the time that Ctrl-C takes."""


class Sequencer:
    """Gives the index of each dispatch in its turn. The caller launches it before asking again."""

    def __init__(self, queue: cl.CommandQueue, memories: Sequence[cl.Buffer]) -> None:
        self._queue = queue
        self._memories = memories
        self._queued = 0
        self._flag = ctypes.c_uint8()

    def follow(self, steps: Sequence[Step]) -> Iterator[int]:
        for step in steps:
            if isinstance(step, int):
                self._queued += 1
                yield step
            elif step.kind == "repeat":
                yield from self._repeat(step)
            elif step.kind == "if":
                yield from self.follow(step.first if self._is_set(step.memory) else step.second)
            else:
                yield from self.follow(step.first)
                while self._is_set(step.memory):
                    yield from self.follow(step.second)
                    yield from self.follow(step.first)

    def _repeat(self, loop: Control) -> Iterator[int]:
        for step in range(loop.count):
            if loop.memory >= 0:
                self._queued += 1
                enqueue.perform([enqueue.set_int(self._queue, self._memories[loop.memory], step)])
            yield from self.follow(loop.first)
            if self._queued >= _LONGEST_QUEUE:
                self._wait()

    def _wait(self, *first: enqueue.Call) -> None:
        enqueue.perform([*first, enqueue.finish(self._queue)])
        self._queued = 0

    def _is_set(self, flag: int) -> bool:
        # It belongs to this object, since an interrupt may leave the read under way.
        address = ctypes.c_void_p(ctypes.addressof(self._flag))
        self._wait(enqueue.read(self._queue, self._memories[flag], 0, 1, address))
        return bool(self._flag.value)
