"""What a model keeps between calls, as SSA values: the present one of each variable."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, Spec, spec_of
from ..builder import Builder
from ..tflite.model import DTYPES, Tensor, Unsupported
from ..tflite.weights import check_shape


@dataclass(frozen=True)
class Handle:
    """The value of a RESOURCE tensor: which variable it means."""

    id: str


def tensors_of(subgraph: int) -> str:
    """How the state's names start for a subgraph's variable tensors. Their index follows."""
    return f"tensor {subgraph}."


def _described(spec: Spec) -> str:
    return f"{spec.dtype} {list(spec.shape)}"


class Variables:
    def __init__(self, graph: Builder, initial: Callable[[], Mapping[str, Array]]) -> None:
        """`initial` gives what the model's CALL_ONCE assigns."""
        self.assigned: dict[str, SSAValue] = {}
        """Those that have changed since the call began. Loops and branches save and restore it."""
        self._graph = graph
        self._initial = initial
        self._states: dict[str, SSAValue] = {}

    def _declare(self, id: str, spec: Spec, initial: Array | None) -> None:
        self._graph.append(op := d.ReadStateOp(id, spec, initial))
        self._states[id] = op.result

    def declare(self, id: str, otherwise: Spec) -> None:
        """A resource has the type of its first value; if it is given none, it starts as zeros."""
        if id not in self._states:
            first = self._initial().get(id)
            self._declare(id, otherwise if first is None else Spec(first.shape, first.dtype), first)

    def declare_tensor(self, id: str, tensor: Tensor) -> None:
        """A quantised one is kept as the floats that it stands for."""
        if id in self._states:
            return
        check_shape(tensor)
        dtype = np.dtype(np.float32) if tensor.is_quantized else DTYPES[tensor.type]
        start = None
        # LiteRT resets int8 to its zero point, and all else to bytes of zero.
        if tensor.type != "INT8" and tensor.grid and tensor.grid.zero_point:
            start = np.full(tensor.shape, -tensor.grid.zero_point * np.float32(tensor.grid.scale))
        self._declare(id, Spec(tensor.shape, dtype), start)

    def read(self, id: str) -> SSAValue:
        return self.assigned.get(id, self._states[id])

    def assign(self, id: str, value: SSAValue) -> None:
        old = spec_of(self._states[id])
        new = spec_of(value)
        if new != old:
            raise Unsupported(f"it changes the {id} from {_described(old)} to {_described(new)}")
        self.assigned[id] = value

    def changed_since(self, before: Mapping[str, SSAValue]) -> list[str]:
        return [id for id, value in self.assigned.items() if value is not before.get(id)]

    def write_back(self) -> None:
        """Ends the call."""
        for id, value in self.assigned.items():
            self._graph.append(d.WriteStateOp(self._states[id], value))
