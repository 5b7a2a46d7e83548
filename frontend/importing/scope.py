"""The value of each tensor of one subgraph, while its operators are translated."""

from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, Shape, require
from ..builder import Builder
from ..tflite.model import DTYPES, PACKED_BITS, RESOURCE, Subgraph, Tensor, UnsupportedTensor
from ..tflite.weights import checked_data, real_array, stored_array
from .empty import is_empty
from .quantization import quantized_type
from .variables import Handle, Variables, tensors_of

Value: TypeAlias = SSAValue | Array | Tensor | Handle
"""An array is a constant as the file would store it, not in the IR yet. It may be empty.

A tensor is one of the file's constants, not even decoded yet. A float tensor that is defined as a
quantised one has its real values.
"""


def _alone(variable: Tensor) -> Subgraph:
    return Subgraph([replace(variable, is_variable=False)], (), (), ())


class Scope:
    """A complex tensor's value has a last axis of 2."""

    def __init__(
        self, graph: Builder, variables: Variables, subgraph: Subgraph, number: int
    ) -> None:
        self.graph = graph
        self.variables = variables
        self._number = number
        self.tensors = subgraph.tensors
        self._constants: dict[int, Tensor] = {}
        self._arrays: dict[int, Array] = {}
        self._values: dict[int, SSAValue] = {}
        self._handles: dict[int, Handle] = {}

    def check_supported(self, index: int) -> None:
        tensor = self.tensors[index]
        if tensor.is_variable and (tensor.type == "COMPLEX64" or tensor.data is not None):
            raise UnsupportedTensor(tensor, "is a variable, but is complex or has data")
        if tensor.gap:
            raise UnsupportedTensor(tensor, tensor.gap)
        is_constant = tensor.data is not None or index in self._constants
        is_known = tensor.type in DTYPES or tensor.type == RESOURCE
        if not is_known and not (tensor.type in PACKED_BITS and is_constant):
            raise UnsupportedTensor(tensor, f"has the element type {tensor.type}")

    def _is_defined(self, index: int) -> bool:
        return any(index in each for each in (self._constants, self._arrays, self._values))

    def _variable(self, index: int) -> str:
        """The name of a variable tensor's state."""
        self.variables.declare_tensor(
            id := f"{tensors_of(self._number)}{index}", self.tensors[index]
        )
        return id

    def handle(self, index: int) -> Handle:
        name = self.tensors[index].name
        require(index in self._handles, f"tensor {name!r} is no handle from a VAR_HANDLE")
        return self._handles[index]

    def define(self, index: int, value: Value) -> None:
        """For a quantised tensor, `value` is either its integers or the f32 to round to them."""
        tensor = self.tensors[index]
        require(not self._is_defined(index), f"tensor {tensor.name!r} is written twice")
        require(
            isinstance(value, Handle) == (tensor.type == RESOURCE),
            f"tensor {tensor.name!r} is declared {tensor.type.lower()}, which its value is not",
        )
        if isinstance(value, Handle):
            self._handles[index] = value
        elif tensor.is_variable:
            own = Scope(self.graph, self.variables, _alone(tensor), self._number)
            own.define(0, value)
            self.variables.assign(self._variable(index), own.value(0))
        else:
            self._define_once(index, value)

    def redefine(self, index: int, value: SSAValue) -> None:
        for defined in (self._constants, self._arrays, self._values):
            defined.pop(index, None)
        self.define(index, value)

    def _define_once(self, index: int, value: SSAValue | Array | Tensor) -> None:
        tensor = self.tensors[index]
        if isinstance(value, Tensor):
            self._constants[index] = value
            return
        if isinstance(value, SSAValue) and is_empty(value):
            shape = d.shape_of(value)[: -1 if tensor.type == "COMPLEX64" else None]
            value = np.empty(shape, DTYPES.get(tensor.type, d.dtype_of(value)))
        if not isinstance(value, SSAValue):
            self._arrays[index] = value
            found = value.dtype
        else:
            self._values[index] = value = self._typed(tensor, value)
            found = d.dtype_of(value)
            if found == np.float32 and tensor.type == "COMPLEX64":
                return
        require(
            found == DTYPES.get(tensor.type),
            f"tensor {tensor.name!r} is declared {tensor.type.lower()}, but its value is {found}",
        )

    def _typed(self, tensor: Tensor, value: SSAValue) -> SSAValue:
        dtype = d.dtype_of(value)
        if not tensor.is_quantized:
            return self.graph.storage_cast(value, dtype) if d.quantized_type_of(value) else value
        if tensor.grid is None or tensor.type not in DTYPES:
            raise UnsupportedTensor(tensor, "is not constant, but has several scales")
        if dtype == np.float32:
            return self.graph.requantize(value, quantized_type(tensor))
        is_stored = dtype == DTYPES[tensor.type]
        return self.graph.storage_cast(value, quantized_type(tensor)) if is_stored else value

    def constant(self, index: int) -> Tensor | None:
        """The constant of the file that a tensor is, or holds the real values of."""
        tensor = self.tensors[index]
        if not self._is_defined(index) and not tensor.is_variable:
            require(tensor.type != RESOURCE, f"tensor {tensor.name!r} is a handle, not data")
            require(
                tensor.data is not None or tensor.sparsity or 0 in tensor.shape,
                f"tensor {tensor.name!r} is read before anything writes it: "
                "its data is missing, or the ops form a cycle",
            )
            checked_data(tensor)
            self._constants[index] = tensor
        return self._constants.get(index)

    def array(self, index: int) -> Array | None:
        """The stored elements of a tensor that the file or a translator gave as a constant."""
        if index not in self._arrays and (constant := self.constant(index)):
            array = stored_array(constant)
            is_real = constant.type != self.tensors[index].type
            self._arrays[index] = real_array(array, constant) if is_real else array
        return self._arrays.get(index)

    def value(self, index: int) -> SSAValue:
        """For a quantised tensor, the f32 that it stands for."""
        array = self.array(index)
        tensor = self.tensors[index]
        if tensor.is_variable:
            return self.variables.read(self._variable(index))
        if array is None:
            value = self._values[index]
            return self.graph.requantize(value, np.float32) if tensor.is_quantized else value
        if index not in self._values:
            if tensor.is_quantized:
                array = real_array(array, self._constants.get(index, tensor))
            elif array.dtype.kind == "c":
                array = np.stack([np.real(array), np.imag(array)], axis=-1)
            self._values[index] = self.graph.constant(array, name=tensor.name)
        return self._values[index]

    def typed(self, index: int) -> SSAValue:
        """For a quantised tensor, a value of its quantised type."""
        array = self.array(index)
        tensor = self.tensors[index]
        if not tensor.is_quantized:
            return self.value(index)
        if array is not None:
            return self.graph.constant(array, quantized_type(tensor), tensor.name)
        if tensor.is_variable:
            return self.graph.requantize(self.value(index), quantized_type(tensor))
        return self._values[index]

    def stored(self, index: int) -> SSAValue:
        """For a quantised tensor, its plain integers."""
        array = self.array(index)
        tensor = self.tensors[index]
        if not tensor.is_quantized:
            return self.value(index)
        if array is not None:
            return self.graph.constant(array, name=tensor.name)
        return self.graph.storage_cast(self.typed(index), DTYPES[tensor.type])

    def shape(self, index: int) -> Shape:
        if constant := self.constant(index):
            return constant.shape
        if index in self._arrays:
            return self._arrays[index].shape
        shape = d.shape_of(self._values.get(index) or self.value(index))
        return shape[:-1] if self.tensors[index].type == "COMPLEX64" else shape

    def passed(self, index: int, target: Tensor) -> Value:
        """What defines `target`, in another subgraph, as a copy of this tensor's bytes."""
        source = self.tensors[index]
        require(source.type == target.type, f"passes {source.type} as {target.type}")
        if source.type == RESOURCE:
            return self.handle(index)
        if (constant := self.constant(index)) and constant.type != source.type:
            return constant
        if constant:
            stored = {name: getattr(constant, name) for name in ("data", "shape", "sparsity")}
            return replace(target, **stored)
        if index in self._arrays:
            return self._arrays[index]
        return self.typed(index)


class Operand(NamedTuple):
    """A tensor on its way from one subgraph to another."""

    scope: Scope
    number: int

    def passed(self, target: Tensor) -> Value:
        return self.scope.passed(self.number, target)

    def stored(self) -> SSAValue:
        tensor = self.scope.tensors[self.number]
        if tensor.type == RESOURCE:
            raise UnsupportedTensor(tensor, "is a variable that is chosen at run time")
        return self.scope.stored(self.number)
