"""The object that goes into `experimental_delegates`."""

import ctypes
import os
import warnings
from functools import partial

from ...errors import DeviceError, ModelError
from ...frontend.loading import read_file
from ...frontend.partitioning import MIN_FLOPS, Plan, partition
from ...frontend.tflite.reader import read_model
from ...runtime.drivers.devices import select_device
from ...runtime.execution.state import State
from ..pipeline import compile_signature, compiler_for
from . import abi, graph
from .callbacks import REGISTRATION, native_delegate
from .node import DelegateNode


class GpuDelegate:
    """Make one with `gpu_delegate`. It may serve several interpreters of its model."""

    def __init__(
        self,
        file: memoryview,
        precision: str,
        target: str | None,
        device: int | str | None,
        tune: bool | float,
        tuning: str | os.PathLike[str] | None,
        min_flops: int,
    ) -> None:
        self._model = read_model(file)
        self._compile = partial(
            compile_signature,
            file,
            None,
            precision=precision,
            target=target,
            device=device,
            tune=tune,
            tuning=tuning,
        )
        self.report: Plan = partition(self._model, min_flops=min_flops, may_be_resized=True)
        """Its `parts`, and the ops that stay `on_cpu`, each with its `reason`. Print it."""
        self._no_device = _why_unusable(device, target, precision)
        self._native = native_delegate(self)
        self._states: dict[int | None, State | None] = {}
        """For each interpreter, by its first subgraph's address. None if it was declined."""

    def _get_native_delegate_pointer(self) -> int:
        """LiteRT's `Interpreter` calls this."""
        return ctypes.addressof(self._native)

    def claim(self, context: abi.Context) -> None:
        """LiteRT calls this for each subgraph in turn, and again after some resizes."""
        index = self._index_of(context)
        interpreter = graph.address_of_subgraph(context, 0)
        if index == 0 and not self._has_served(context):
            reason = self._no_device or graph.mismatch(context, self.report)
            self._states[interpreter] = None if reason else State()
            if reason:
                warnings.warn(f"the model runs on the CPU: {reason}", RuntimeWarning, stacklevel=6)
        if index is not None and self._states.get(interpreter):
            operators = abi.int_array(graph.claimed(self.report, index))
            native = self._get_native_delegate_pointer()
            if context.replace_nodes(context, REGISTRATION, operators, native) != abi.OK:
                raise ModelError("LiteRT would not hand over the ops")

    def node_for(self, context: abi.Context, params: abi.DelegateParams) -> DelegateNode:
        index = self._index_of(context)
        part = None if index is None else graph.part_for(self.report, index, params)
        if part is None:
            raise ModelError("LiteRT handed over other ops than it had announced")
        state = self._states[graph.address_of_subgraph(context, 0)]
        subgraph = self._model.subgraphs[part.subgraph]
        read = {tensor for operator in subgraph.operators for tensor in operator.inputs}
        compile_part = partial(self._compile, part=part, state=state)
        return DelegateNode(part, compile_part, set(subgraph.outputs) - read)

    def _index_of(self, context: abi.Context) -> int | None:
        """None for a subgraph that has no parts, except the first."""
        for index in sorted({0, *(part.subgraph for part in self.report.parts)}):
            if graph.address_of_subgraph(context, index) == ctypes.addressof(context):
                return index
        return None

    def _has_served(self, context: abi.Context) -> bool:
        """A new interpreter may have an old one's address, but only the old has marked tensors."""
        for part in self.report.parts:
            with graph.subgraph(context, part.subgraph) as found:
                marks = (
                    found.tensors[index].delegate
                    for index in part.outputs
                    if found and index < found.tensors_size
                )
                if self._get_native_delegate_pointer() in marks:
                    return True
        return False


def _why_unusable(device: int | str | None, target: str | None, precision: str) -> str | None:
    """A device that was asked for must exist, and the options must be valid for it."""
    try:
        found = select_device(device)
    except DeviceError as error:
        if device is not None:
            raise
        return str(error)
    compiler_for(found, target, precision)
    return None


def gpu_delegate(
    model: str | os.PathLike[str] | bytes,
    precision: str = "f32",
    target: str | None = None,
    device: int | str | None = None,
    tune: bool | float = False,
    *,
    tuning: str | os.PathLike[str] | None = None,
    min_flops: int = MIN_FLOPS,
) -> GpuDelegate:
    """A delegate for LiteRT's `Interpreter` of the same model, given as a path or as bytes.

    It takes the ops that tflgpu runs, and leaves the rest to LiteRT's CPU. A part needs `min_flops`
    of work, unless it is its subgraph's largest. The other options are those of `compile_model`.
    """
    is_path = isinstance(model, str | os.PathLike)
    file = read_file(model) if is_path else memoryview(bytes(model))
    return GpuDelegate(file, precision, target, device, tune, tuning, min_flops)
