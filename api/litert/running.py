"""Runs a signature from the caller's buffers into the caller's buffers."""

from collections.abc import Sequence
from typing import Any

from ...runtime.drivers.devices import Device
from ...runtime.execution.buffers import DeviceBuffer, HostBuffer
from .entry_point import EntryPoint, Slot
from .tensor_buffer import TensorBuffer


def _check_buffers(role: str, keys: Sequence[str], buffers: Sequence[Any], device: Device) -> None:
    if len(buffers) != len(keys):
        raise RuntimeError(f"got {len(buffers)} buffers for the {role}s {list(keys)}")
    for key, buffer in zip(keys, buffers, strict=True):
        if not isinstance(buffer, TensorBuffer):
            raise TypeError(f"the {role} {key!r} takes a TensorBuffer, not {type(buffer).__name__}")
        if buffer.is_destroyed:
            raise ValueError(f"the buffer for the {role} {key!r} has been destroyed")
        if isinstance(buffer.storage, DeviceBuffer) and buffer.storage.device is not device:
            raise RuntimeError(
                f"the buffer for the {role} {key!r} is on {buffer.storage.device}, "
                f"and the model on {device}"
            )


class Runner:
    def __init__(self, entry: EntryPoint, device: Device) -> None:
        self._entry = entry
        self._device = device
        self._spares: dict[int, DeviceBuffer] = {}
        self.last_inputs: dict[str, TensorBuffer] = {}

    def _spare(self, position: int, slot: Slot) -> DeviceBuffer:
        """Takes an output that kernels can't write straight into the caller's buffer."""
        if position not in self._spares or self._spares[position].size < slot.nbytes:
            self._spares[position] = DeviceBuffer(self._device, slot.nbytes)
        return self._spares[position]

    def __call__(self, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]) -> None:
        entry = self._entry
        keys = [slot.key for slot in entry.inputs]
        _check_buffers("input", keys, inputs, self._device)
        _check_buffers("output", entry.output_keys, outputs, self._device)
        for slot, buffer in zip(entry.inputs, inputs, strict=True):
            if buffer.dtype != slot.dtype:
                raise RuntimeError(f"the input {slot}, was given a buffer of {buffer.dtype}")
        entry.follow([buffer.shape for buffer in inputs])
        model, slots = entry.compiled()

        # A kernel may write an output before a later one has read the input in the same buffer.
        taken = {buffer.storage for buffer in inputs}
        destinations: list[Any] = []
        for position, (slot, buffer) in enumerate(zip(slots, outputs, strict=True)):
            storage = buffer.storage
            if storage.size < slot.nbytes:
                raise RuntimeError(
                    f"the output {slot}, has {slot.nbytes} bytes, and its buffer {storage.size}"
                )
            if storage in taken or isinstance(storage, HostBuffer):
                storage = self._spare(position, slot)
            taken.add(storage)
            destinations.append(storage.array(slot.shape, slot.dtype))

        self.last_inputs = dict(zip(keys, inputs, strict=True))
        pairs = zip(entry.inputs, inputs, strict=True)
        arrays = [buffer.storage.array(slot.shape, slot.dtype) for slot, buffer in pairs]
        results = model(*arrays, on_device=destinations or True)
        for slot, buffer, result in zip(slots, outputs, results, strict=True):
            if result is not buffer.storage.array(slot.shape, slot.dtype):
                buffer.storage.receive(result)
