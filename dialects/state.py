"""Tensors that outlast a call. Functions that use the same name share the tensor.

A read gives the value at the start of the call and a write sets that for the next one, so their
order does not matter, and the graph between them stays pure.
"""

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import MemoryWriteEffect, Pure

from .attributes import Bytes, Int, Text
from .base import KeywordOp
from .tensors import Array, Spec, require, spec_of, tensor_type

_ZEROS = Bytes(b"")


@irdl_op_definition
class ReadStateOp(KeywordOp):
    """The state called `id`, as the last call left it. It starts as `initial`, or as zeros.

    With `narrow 1`, the half precisions store it in halves, as they do the tensors of a call.
    """

    name = "tflgpu.read_state"

    id = prop_def(Text)
    initial = prop_def(Bytes, default_value=_ZEROS)
    narrow = prop_def(Int, default_value=Int(0))
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(
        self, id: str, spec: Spec, initial: Array | None = None, narrow: bool = False
    ) -> None:
        data = b"" if initial is None else np.asarray(initial, spec.dtype).tobytes()
        start = Bytes(data) if data.strip(b"\0") else _ZEROS
        properties = {"id": Text(id), "initial": start, "narrow": Int(int(narrow))}
        super().__init__(result_types=[tensor_type(*spec)], properties=properties)

    @property
    def initial_array(self) -> Array:
        shape, dtype = spec_of(self.result)
        data = self.initial.data
        return np.frombuffer(data, dtype).reshape(shape) if data else np.zeros(shape, dtype)

    def verify_(self) -> None:
        spec = spec_of(self.result)
        found = len(self.initial.data)
        spec.check_limits()
        require(found in (0, spec.nbytes), f"holds {found} bytes, but its type needs {spec.nbytes}")
        require(isinstance(self.parent_op(), FuncOp), "belongs in the body of a function")


@irdl_op_definition
class WriteStateOp(KeywordOp):
    """Makes `value` the state that the next call reads, in place of `old`, a `read_state`."""

    name = "tflgpu.write_state"

    old = operand_def(TensorType)
    value = operand_def(TensorType)

    traits = traits_def(MemoryWriteEffect())

    def __init__(self, old: SSAValue, value: SSAValue) -> None:
        super().__init__(operands=[old, value])

    @property
    def state(self) -> ReadStateOp:
        assert isinstance(self.old.owner, ReadStateOp)
        return self.old.owner

    def verify_(self) -> None:
        require(isinstance(self.old.owner, ReadStateOp), "takes a tflgpu.read_state first")
        require(self.value.type == self.old.type, f"the new value must be a {self.old.type}")
        writes = [use for use in self.old.uses if isinstance(use.operation, WriteStateOp)]
        require(sum(use.index == 0 for use in writes) == 1, "a state is written at most once")
        require(isinstance(self.parent_op(), FuncOp), "belongs in the body of a function")
