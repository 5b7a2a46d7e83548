"""LiteRT's `CompiledModel`."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack

from ...dialects.tensors import Shape
from ...errors import ModelError
from ...frontend.loading import read_file
from ...frontend.tflite.model import Signature
from ...frontend.tflite.reader import read_model
from ...runtime.drivers.devices import select_device
from ...runtime.execution.buffers import DeviceBuffer
from ...runtime.execution.state import State
from ..model import CompiledModel as Compiled
from ..pipeline import compile_signature
from .entry_point import EntryPoint, Slot, slots
from .environment import Environment
from .options import HardwareAccelerator, Options, precision_for
from .running import Runner
from .tensor_buffer import TensorBuffer

T = TypeVar("T")

_PLACEHOLDER = "<placeholder signature>"
"""What LiteRT calls the first subgraph of a model without signatures."""
# Values of `LiteRtTensorBufferType`.
_HOST_MEMORY = 1
_OPENCL_BUFFER_PACKED = 14


class _Choices(TypedDict, total=False):
    """As for `compile_model`."""

    precision: str
    target: str | None
    device: int | str | None


def _at(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise RuntimeError(f"there is no {what} {index}: the count is {len(items)}")
    return items[index]


def _named(found: Sequence[Slot], key: str, role: str) -> Slot:
    for slot in found:
        if slot.key == key:
            return slot
    raise RuntimeError(f"{key!r} is none of the {role}s {[slot.key for slot in found]}")


def _details(found: Sequence[Slot]) -> dict[str, dict[str, Any]]:
    return {
        key: {"name": name, "index": tensor, "dtype": dtype.name, "shape": list(shape)}
        for key, name, tensor, dtype, shape in found
    }


def _requirements(slot: Slot) -> dict[str, Any]:
    return {"buffer_size": slot.nbytes, "supported_types": [_OPENCL_BUFFER_PACKED, _HOST_MEMORY]}


def _picked(buffers: Mapping[str, T], keys: Sequence[str], role: str) -> list[T]:
    if missing := [key for key in keys if key not in buffers]:
        raise RuntimeError(f"the {role}s {missing} have no buffer")
    return [buffers[key] for key in keys]


class CompiledModel:
    """Make one with `from_file` or `from_buffer`. Its signatures share weights and state."""

    def __init__(
        self,
        source: str | os.PathLike[str] | memoryview,
        environment: Environment | None,
        choices: _Choices,
    ) -> None:
        self.environment = environment or Environment.create()
        if self.environment.is_closed:
            raise ValueError("the environment has been closed")
        try:
            content = source if isinstance(source, memoryview) else read_file(source)
            model = read_model(content)
        except ModelError as problem:
            raise RuntimeError(str(problem)) from problem
        self._device = select_device(choices.get("device"))
        state = State()
        self._lock = state.lock

        def compile_for(
            key: str | None, shapes: tuple[Shape, ...], beside: Sequence[Compiled]
        ) -> Compiled:
            return compile_signature(
                content, key, input_shapes=shapes, state=state, beside=beside, **choices
            )

        self._open: dict[str, EntryPoint] = {}
        for key, signature in (model.signatures or {_PLACEHOLDER: Signature(0, {}, {})}).items():
            subgraph = model.subgraphs[signature.subgraph]
            self._open[key] = EntryPoint(
                subgraph,
                slots(subgraph, subgraph.inputs, signature.inputs),
                slots(subgraph, subgraph.outputs, signature.outputs),
                partial(compile_for, key if model.signatures else None),
            )
        self._runners = {entry: Runner(entry, self._device) for entry in self._open.values()}
        first, *others = self._open.values()
        # Otherwise it isn't known yet which signatures and shapes will be used.
        if not (others or first.has_free_axes):
            first.compiled()

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **choices: Unpack[_Choices],
    ) -> CompiledModel:
        """`precision`, `target` and `device` may be given too, as to `compile_model`."""
        precision = precision_for(hardware_accel, options)
        return cls(model_path, environment, {"precision": precision, **choices})

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **choices: Unpack[_Choices],
    ) -> CompiledModel:
        precision = precision_for(hardware_accel, options)
        return cls(memoryview(bytes(model_data)), environment, {"precision": precision, **choices})

    def close(self) -> None:
        """Release the programs, the weights and the state. Buffers stay valid."""
        self._open = {}
        self._runners = {}

    def __enter__(self) -> CompiledModel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _entries(self) -> dict[str, EntryPoint]:
        if not self._open:
            raise RuntimeError("the model has been closed")
        return self._open

    def _by_index(self, index: int) -> EntryPoint:
        return _at(list(self._entries.values()), index, "signature")

    def _by_key(self, key: str) -> EntryPoint:
        if (index := self.get_signature_index(key)) < 0:
            raise RuntimeError(f"{key!r} is none of the signatures {list(self._entries)}")
        return self._by_index(index)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": [slot.key for slot in entry.inputs], "outputs": [*entry.output_keys]}
            for key, entry in self._entries.items()
        }

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key, names = _at(list(self.get_signature_list().items()), index, "signature")
        return {"key": key, **names}

    def get_num_signatures(self) -> int:
        return len(self._entries)

    def get_signature_index(self, key: str) -> int:
        """-1 for an unknown key. The empty one stands for the first signature."""
        keys = list(self._entries)
        return keys.index(key) if key in keys else 0 if key == "" else -1

    def get_input_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        return _details(self._by_key(signature_key).inputs)

    def get_output_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        return _details(self._by_key(signature_key).outputs)

    def get_input_buffer_requirements(
        self, input_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        return _requirements(_at(self._by_index(signature_index).inputs, input_index, "input"))

    def get_output_buffer_requirements(
        self, output_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        return _requirements(_at(self._by_index(signature_index).outputs, output_index, "output"))

    def is_fully_accelerated(self) -> bool:
        """No op is ever handed to another runtime: a model that would need that is refused."""
        return bool(self._entries)

    def _buffer(self, slot: Slot) -> TensorBuffer:
        return TensorBuffer(DeviceBuffer(self._device, slot.nbytes), slot.shape, slot.dtype)

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return self._buffer(_named(self._by_key(signature_key).inputs, input_name, "input"))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return self._buffer(_named(self._by_key(signature_key).outputs, output_name, "output"))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [self._buffer(slot) for slot in self._by_index(signature_index).inputs]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [self._buffer(slot) for slot in self._by_index(signature_index).outputs]

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """`input_index` is the place in the signature. Going back to a shape compiles nothing."""
        entry = self._by_index(signature_index)
        _at(entry.inputs, input_index, "input")
        with self._lock:
            entry.resize(input_index, tuple(map(operator.index, dims)), strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        signatures = self.get_signature_list()
        if signature_key not in signatures:
            raise ValueError(f"{signature_key!r} is none of the signatures {list(signatures)}")
        if input_name not in (names := signatures[signature_key]["inputs"]):
            raise ValueError(f"{input_name!r} is none of the inputs {names}")
        index = self.get_signature_index(signature_key)
        self.resize_input_tensor(names.index(input_name), dims, index, strict)

    def run_by_index(
        self,
        signature_index: int,
        input_buffers: Sequence[TensorBuffer],
        output_buffers: Sequence[TensorBuffer],
    ) -> None:
        """An input's free axes follow its buffer. One buffer may be an input and an output."""
        with self._lock:
            self._runners[self._by_index(signature_index)](input_buffers, output_buffers)

    def run_by_name(
        self,
        signature_key: str,
        input_map: Mapping[str, TensorBuffer],
        output_map: Mapping[str, TensorBuffer],
    ) -> None:
        """An input that is left out keeps the buffer of the last run. Other names are ignored."""
        with self._lock:
            entry = self._by_key(signature_key)
            run = self._runners[entry]
            keys = [slot.key for slot in entry.inputs]
            run(
                _picked({**run.last_inputs, **input_map}, keys, "input"),
                _picked(output_map, entry.output_keys, "output"),
            )
