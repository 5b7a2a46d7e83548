"""One part, as a node of LiteRT's graph."""

from collections.abc import Callable

import numpy as np

from ...dialects.tensors import Array, Shape
from ...errors import ModelError
from ...frontend.partitioning import Part
from ...frontend.partitioning.identity import RUNTIME_TYPES
from ...runtime.programs.program import Tensor
from ..model import CompiledModel
from . import abi

_WORTH_LENDING = 128 << 10
"""Bytes. A result this large takes some 10 microseconds to copy."""


class DelegateNode:
    def __init__(
        self, part: Part, compile_part: Callable[..., CompiledModel], final_outputs: set[int]
    ) -> None:
        """No op reads `final_outputs`, so it is no matter where their memory is."""
        self._part = part
        self._compile = compile_part
        self._final_outputs = final_outputs
        self._compiled: dict[tuple[Shape, ...], CompiledModel] = {}
        self._model: CompiledModel | None = None
        self._lent: dict[int, Array] = {}
        """Results that serve as their tensors' memory, in place of LiteRT's arena."""
        self._views: dict[int, tuple[int, Array]] = {}
        """Of LiteRT's memory, each with the address that it had."""

    def prepare(self, context: abi.Context) -> None:
        """Compile for the inputs' present shapes, and give the outputs theirs."""
        shapes = tuple(abi.elements(context.tensors[index].dims) for index in self._part.inputs)
        if shapes not in self._compiled:
            earlier = list(self._compiled.values())
            self._compiled[shapes] = self._compile(input_shapes=shapes, beside=earlier)
        self._model = self._compiled[shapes]
        self._views.clear()
        self.return_memory(context)
        for index, output in zip(self._part.outputs, self._model.outputs, strict=True):
            tensor = context.tensors[index]
            if tensor.is_variable:
                continue
            tensor.type = RUNTIME_TYPES[output.element.upper()]
            shape = abi.int_array_to_keep(output.shape)
            if context.resize_tensor(context, tensor, shape) != abi.OK:
                raise ModelError(f"LiteRT can't give {output.name!r} the shape {output.shape}")
            is_final = index in self._final_outputs and tensor.allocation_type == abi.ARENA
            if is_final and output.nbytes >= _WORTH_LENDING:
                self._lend(tensor, index, np.zeros(output.shape, output.dtype))

    def invoke(self, context: abi.Context) -> None:
        model = self._model
        assert model is not None
        tensors = context.tensors
        ports = zip(self._part.inputs, model.inputs, strict=True)
        results = model(*[self._view(tensors[index], index, port) for index, port in ports])
        for index, port, result in zip(self._part.outputs, model.outputs, results, strict=True):
            if index in self._lent:
                self._lend(tensors[index], index, result)
            else:
                self._view(tensors[index], index, port)[...] = result

    def return_memory(self, context: abi.Context) -> None:
        """Leave no tensor that points into an array of ours."""
        for index in self._lent:
            tensor = context.tensors[index]
            tensor.allocation_type = abi.ARENA
            tensor.data = None
        self._lent.clear()

    def _lend(self, tensor: abi.Tensor, index: int, array: Array) -> None:
        self._lent[index] = array
        tensor.allocation_type = abi.CUSTOM_MEMORY
        tensor.data = array.ctypes.data

    def _view(self, tensor: abi.Tensor, index: int, port: Tensor) -> Array:
        address = tensor.data
        if not address:
            # It is empty, or only its shape is read.
            return np.zeros(port.shape, port.dtype)
        known = self._views.get(index)
        if known is None or known[0] != address:
            if tensor.bytes < port.nbytes:
                raise ModelError(f"{port.name!r} has {tensor.bytes} bytes, not {port.nbytes}")
            memory = abi.memory(address, port.nbytes)
            known = self._views[index] = address, np.ndarray(port.shape, port.dtype, memory)
        return known[1]
