"""A program that is ready to run on a device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard, cast

import numpy as np
import pyopencl as cl
import pyopencl.array

from ...dialects import Port
from ...dialects.opencl import GAVE_UP, GRID_BARRIER_BYTES, RECORD_BYTES
from ...dialects.tensors import Array
from ...errors import InputError
from ...reference.detection import suppress
from ..drivers import enqueue
from ..drivers.devices import Device
from ..programs.program import Program, Tensor
from .flags import AlarmError, alarms_in, has_suspect
from .launcher import Launcher
from .loading import allocate, check_needs, realigned
from .state import RestoreAndRepeat, State
from .transfers import Download, Uploads

DeviceArray = pyopencl.array.Array
OnDevice = bool | Sequence[DeviceArray]
"""For `api.litert`, the arrays to write into: of the outputs' types, and overlapping nothing."""
_ARRAYS = (np.ndarray, np.generic, DeviceArray)


def is_on_device(value: object) -> TypeGuard[DeviceArray]:
    return isinstance(value, DeviceArray)


def checked_inputs(program: Program, given: Sequence[Any]) -> list[Any]:
    """The arguments of a call as arrays. Nothing is cast or reshaped."""
    if len(given) != len(program.inputs):
        names = ", ".join(repr(tensor.name) for tensor in program.inputs)
        raise InputError(
            f"the model takes {len(program.inputs)} inputs ({names}), not {len(given)}"
        )
    arrays: list[Any] = []
    for index, (tensor, value) in enumerate(zip(program.inputs, given, strict=True)):
        is_array = isinstance(value, _ARRAYS)
        if not is_array and hasattr(value, "__array__"):
            value = np.asarray(value)
            is_array = True
        array = cast(Any, value)
        if not is_array or array.shape != tensor.shape or array.dtype != tensor.dtype:
            found = (
                f"{array.dtype} {list(array.shape)}" if is_array else f"a {type(array).__name__}"
            )
            raise InputError(
                f"input {index} ({tensor.name!r}) must be an array of {tensor.element} "
                f"{list(tensor.shape)}, not {found}"
            )
        arrays.append(array)
    return arrays


class _GaveUpError(Exception):
    """A wait inside a joint kernel ran out, so the call did not finish."""


class Executable:
    def __init__(self, program: Program, device: Device, state: State | None = None) -> None:
        state = state or State()
        program = realigned(program, device.alignment)
        may_give_up = any(join.groups > 1 for join in program.joins)
        if may_give_up and not program.repeatable and state.is_guarded:
            program = replace(program, joins=())  # Nobody would undo such a call.
        self.program = program
        self.device = device
        self.state = state
        self.lock = self.state.lock
        check_needs(program, device)
        with enqueue.device_errors():
            self.memories = allocate(program, device, self.state)
            self.launcher = Launcher(program, device, self.memories)
            self.upload = Uploads(device, program, self.memories)
            self._flags = program.flags if program.flags and program.flags.tensors else None
            # What the kernels have to say comes back in the same transfer as the outputs.
            news = {join.arguments[-1]: GRID_BARRIER_BYTES for join in program.joins[:1]}
            news |= (
                {self._flags.memory: len(self._flags.sites) * RECORD_BYTES} if self._flags else {}
            )
            for index in news:
                enqueue.clear(device.queue, self.memories[index])
            fetched = [
                Tensor((size,), "uint8", Port("", -1), index) for index, size in news.items()
            ]
            self.download = self._downloader([*program.reads, *fetched])
            self._download_news = self._downloader(fetched)
        distinct_reads = len({tensor.source for tensor in program.reads}) == len(program.reads)
        self._returns_reads = distinct_reads and program.outputs == tuple(
            Tensor(t.shape, t.element, o.port, i)
            for i, (t, o) in enumerate(zip(program.reads, program.outputs, strict=False))
        )

    def _downloader(self, tensors: Sequence[Tensor]) -> Callable[[], list[Array]]:
        """With nothing to download, as when a call only changes the state, it just waits."""
        views = [self.program.memories[tensor.source] for tensor in tensors]
        if not views:
            finish = [enqueue.finish(self.device.queue)]
            return lambda: enqueue.perform(finish) or []
        parts = [(view.offset, tensor) for view, tensor in zip(views, tensors, strict=True)]
        return Download(self.device, self.memories[views[0].parent], parts)

    @property
    def kernels(self) -> list[cl.Kernel]:
        """One for each dispatch, whether or not a call launches it by itself."""
        return self.launcher.kernels()

    def replace_memories(self, replacements: Mapping[int, Any]) -> None:
        self.launcher.replace_memories(replacements)

    def _flags_in(self, news: Sequence[Array]) -> Array | None:
        if self.launcher.is_joined and news[0].view(np.uint32)[0] & GAVE_UP:
            raise _GaveUpError
        return news[-1] if self._flags else None

    def _borrow(self, array: DeviceArray, tensor: Tensor) -> Any:
        """The buffer to read a device array from."""
        given = cast(Any, array)
        queue = self.device.queue
        if given.context != queue.context or not given.flags.c_contiguous:
            raise InputError(
                f"input {tensor.name!r} must be C-contiguous, and in model.queue's context"
            )
        given.finish()
        if given.queue is not None and given.queue != queue:
            given.queue.finish()
        if not given.offset:
            return given.base_data
        own = self.memories[tensor.source]
        cl.enqueue_copy(
            queue, own, given.base_data, byte_count=tensor.nbytes, src_offset=given.offset
        )
        return own

    def _send(self, inputs: Sequence[Any], in_flight: list[Array]) -> dict[int, Any]:
        """Start the uploads, and give the buffers of the inputs that are on the device already."""
        on_host = {position: x for position, x in enumerate(inputs) if not is_on_device(x)}
        if on_host:
            self.upload(on_host, in_flight)
        if len(on_host) == len(inputs):
            return {}
        pairs = zip(inputs, self.program.inputs, strict=True)
        return {tensor.source: self._borrow(x, tensor) for x, tensor in pairs if is_on_device(x)}

    def _run_on_device(
        self, borrowed: dict[int, Any], into: OnDevice
    ) -> tuple[list[Any], Array | None]:
        queue = self.device.queue
        reads = self.program.reads
        if not self._returns_reads:
            outputs, raised = self._run(borrowed)
            return [cast(Any, pyopencl.array).to_device(queue, y) for y in outputs], raised
        if not isinstance(into, Sequence):
            into = [DeviceArray(queue, tensor.shape, tensor.dtype) for tensor in reads]
        results = {tensor.source: y for tensor, y in zip(reads, into, strict=True)}
        self.replace_memories(borrowed | {index: y.data for index, y in results.items()})
        enqueue.perform(self.launcher.calls)
        return list(results.values()), self._flags_in(self._download_news())

    def _run(self, borrowed: dict[int, Any]) -> tuple[list[Array], Array | None]:
        """Gives the outputs and the flags."""
        self.launcher.replace_memories(borrowed)
        enqueue.perform(self.launcher.calls)
        fetched = self.download()
        count = len(self.program.reads)
        reads = fetched[:count]
        raised = self._flags_in(fetched[count:])
        if self._returns_reads:
            return reads, raised
        for step in self.program.host_steps:
            reads += suppress(step.options, reads[step.boxes], reads[step.scores])
        return [
            reads[tensor.source].copy() if tensor.nbytes else np.empty(tensor.shape, tensor.dtype)
            for tensor in self.program.outputs
        ], raised

    def _report(self, raised: Array, inputs: Sequence[Any], outputs: list[Any]) -> None:
        assert self._flags
        enqueue.clear(self.device.queue, self.memories[self._flags.memory])
        if alarms := alarms_in(raised, self._flags, inputs):
            raise AlarmError(alarms, outputs)

    def __call__(self, inputs: Sequence[Any], on_device: OnDevice) -> list[Any]:
        """Run on checked inputs. Raises `AlarmError` if a tensor did not fit in halves."""
        with self.lock:
            in_flight: list[Array] = []
            try:
                borrowed = self._send(inputs, in_flight)
                outputs, raised = (
                    self._run_on_device(borrowed, on_device) if on_device else self._run(borrowed)
                )
                if raised is not None and has_suspect(raised):
                    self._report(raised, inputs, outputs)
                return outputs
            except _GaveUpError:
                self.launcher.stop_joining(
                    "did not run a kernel's groups side by side, perhaps because another program "
                    "uses it"
                )
                if self._flags:
                    enqueue.clear(self.device.queue, self.memories[self._flags.memory])
                if not self.program.repeatable:
                    raise RestoreAndRepeat from None
                return self(inputs, on_device)
            except BaseException as error:
                # The device may still be reading the caller's arrays.
                function, arguments = enqueue.finish(self.device.queue)
                function(*arguments)
                if isinstance(error, cl.Error):
                    raise enqueue.failure(error.code) from None
                raise
