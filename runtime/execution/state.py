"""The tensors that stay on the device from call to call."""

import threading
from collections.abc import Generator, Mapping
from contextlib import contextmanager

import numpy as np
import pyopencl as cl

from ...errors import CompileError
from ..drivers import enqueue
from ..drivers.devices import Device
from ..programs.blobs import Blob
from ..programs.program import Memory


class State:
    """Programs that are given the same one share their tensors by name, and take turns."""

    def __init__(self, contents: Mapping[str, bytes] | None = None) -> None:
        """`contents`, from `saved`, replace the values that the tensors would start with."""
        self.lock = threading.RLock()
        self._contents = dict(contents or {})
        self._tensors: dict[str, tuple[Device, cl.Buffer, Blob]] = {}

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
            try:
                yield
            finally:
                for id in self._tensors.keys() & contents.keys():
                    self._write(id, contents[id])
