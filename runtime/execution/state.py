"""The tensors that stay on the device from call to call."""

import threading
from collections.abc import Generator, Iterable, Mapping, Set
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyopencl as cl

from ...errors import CompileError, DeviceError, InputError, StateError
from ..drivers import enqueue
from ..drivers.devices import Device, is_forked
from ..programs.blobs import Blob
from ..programs.program import Memory

OUT_OF_REACH = (
    "this model's state is on a device that a forked process can't reach. "
    'Start the processes with multiprocessing.get_context("spawn")'
)


class RestoreAndRepeat(Exception):
    """For a caller that can undo a call: this one went wrong, and the cause has been removed."""


class State:
    """Programs that are given the same one share their tensors by name, and take turns."""

    def __init__(
        self, contents: Mapping[str, bytes] | None = None, half_changed: Iterable[str] = ()
    ) -> None:
        """`contents`, from `saved`, replace the values that the tensors would start with."""
        self.lock = threading.RLock()
        self.half_changed = set(half_changed)
        """The tensors of calls that did not finish."""
        self.is_guarded = True
        """False if the caller itself undoes such a call, as a language model does."""
        self._contents = dict(contents or {})
        self._tensors: dict[str, tuple[Device, cl.Buffer, Blob]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        if is_forked():
            # The driver's threads are gone, and so may be the one that holds the lock.
            if self._tensors:
                raise DeviceError(OUT_OF_REACH)
            return State, (self._contents, self.half_changed)
        with self.lock:
            return State, (self.saved(), set(self.half_changed))

    @contextmanager
    def changing(self, ids: Set[str]) -> Generator[None]:
        """Surrounds a call that uses these tensors. Unless it finishes, the next is refused."""
        with self.lock:
            if not self.half_changed.isdisjoint(ids):
                raise StateError(
                    "an earlier call did not finish, and left the model's state half changed. "
                    "Reset the model, or load it again"
                )
            # Marked beforehand, since a second Ctrl-C could cut any handler short.
            self.half_changed |= ids
            try:
                yield
            except InputError:
                self.half_changed -= ids  # Nothing ran.
                raise
            self.half_changed -= ids

    def buffer(self, device: Device, memory: Memory, initial: Blob) -> cl.Buffer:
        with self.lock:
            if memory.id not in self._tensors:
                buffer = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, memory.size)
                self._tensors[memory.id] = device, buffer, initial
                self._write(memory.id, self._contents.pop(memory.id, initial.data))
            owner, buffer, _ = self._tensors[memory.id]
            if (owner, buffer.size) != (device, memory.size):
                raise CompileError(
                    f"the state {memory.id!r} has {buffer.size} bytes on {owner}, "
                    f"but this program wants {memory.size} on {device}"
                )
            return buffer

    def _write(self, id: str, content: bytes | memoryview) -> None:
        device, buffer, _ = self._tensors[id]
        if content:
            cl.enqueue_copy(device.queue, buffer, np.frombuffer(content, np.uint8))
        else:
            enqueue.clear(device.queue, buffer)

    def reset(self, prefix: str = "") -> None:
        """Give every tensor, or those whose names start so, the value that it starts with."""
        with self.lock, enqueue.device_errors():
            self._contents = {k: v for k, v in self._contents.items() if not k.startswith(prefix)}
            for id, (_, _, initial) in self._tensors.items():
                if id.startswith(prefix):
                    self._write(id, initial.data)
            self.half_changed = {id for id in self.half_changed if not id.startswith(prefix)}

    def snapshot(self, ids: Iterable[str]) -> dict[str, cl.Buffer]:
        """Copies of these tensors, which stay on the device."""
        copies: dict[str, cl.Buffer] = {}
        with self.lock, enqueue.device_errors():
            for id in self._tensors.keys() & set(ids):
                device, buffer, _ = self._tensors[id]
                copies[id] = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, buffer.size)
                cl.enqueue_copy(device.queue, copies[id], buffer)
        return copies

    def restore(self, snapshot: Mapping[str, cl.Buffer]) -> None:
        with self.lock, enqueue.device_errors():
            for id, copy in snapshot.items():
                device, buffer, _ = self._tensors[id]
                cl.enqueue_copy(device.queue, buffer, copy)

    def saved(self) -> dict[str, bytes]:
        """Each tensor's bytes, as they are stored."""
        with self.lock, enqueue.device_errors():
            contents = dict(self._contents)
            for id, (device, buffer, _) in self._tensors.items():
                cl.enqueue_copy(device.queue, raw := np.empty(buffer.size, np.uint8), buffer)
                contents[id] = raw.tobytes()
            return contents

    @contextmanager
    def preserved(self) -> Generator[None]:
        """Calls inside the block leave no trace."""
        with self.lock:
            contents = self.saved()
            half_changed = set(self.half_changed)
            try:
                yield
            finally:
                for id in self._tensors.keys() & contents.keys():
                    self._write(id, contents[id])
                self.half_changed = half_changed
