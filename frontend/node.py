"""One operator as its translator sees it: operands, results and options."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Protocol

from xdsl.ir import SSAValue

from .. import dialects as d
from ..dialects.tensors import Array, DType, Shape, require
from .importing.scope import Operand, Scope
from .importing.variables import Handle
from .schema import Table
from .tflite.model import ABSENT, DTYPES, Model, Operator, Subgraph, Tensor, Unsupported

_LONGEST_PARAMETER = 2**16


def wrap_axis(axis: int, rank: int) -> int:
    """Negative axes count from the end."""
    require(-rank <= axis < rank, f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank


def options_of(operator: Operator, options_type: str) -> SimpleNamespace:
    """The builtin options. As in LiteRT, a missing table means zeros, whatever the defaults."""
    table = operator.options
    if table is None or table.kind != options_type:
        empty = Table.empty(options_type)
        return SimpleNamespace(
            **{name: 0 if field.default else empty[name] for name, field in empty.fields.items()}
        )
    return SimpleNamespace(**{name: table[name] for name in table.fields})


class Subgraphs(Protocol):
    """What the importer does for an operator that names other subgraphs."""

    model: Model

    def subgraph(self, index: int) -> Subgraph: ...

    def call(self, index: int, arguments: Sequence[Operand | SSAValue]) -> list[Operand]:
        """Translate a subgraph in place. A value among the arguments is in its stored type."""
        ...

    def initial_values(self) -> Mapping[str, Array]:
        """Of the variables that CALL_ONCE assigns."""
        ...


class Node:
    """Methods take the position of an input among the operator's."""

    def __init__(self, operator: Operator, scope: Scope, subgraphs: Subgraphs) -> None:
        self.operator = operator
        self.subgraphs = subgraphs
        self.variables = scope.variables
        self.intermediates = [scope.tensors[index] for index in operator.intermediates]
        self.outputs = [scope.tensors[index] for index in operator.outputs]
        self.positions = range(len(operator.inputs))
        self.is_integer = False
        """Whether the op is being translated with quantised types, and not in floats."""
        self.copies = False
        """Whether its inputs then take its output's type, whatever their own scales."""
        self._scope = scope

    def has(self, position: int) -> bool:
        return position in self.positions and self.operator.inputs[position] != ABSENT

    def _index(self, position: int) -> int:
        require(self.has(position), f"input {position} is missing")
        return self.operator.inputs[position]

    def tensor(self, position: int) -> Tensor:
        return self._scope.tensors[self._index(position)]

    def shape(self, position: int) -> Shape:
        return self._scope.shape(self._index(position))

    def input(self, position: int) -> SSAValue:
        """Unless the op `is_integer`, a quantised input arrives as the f32 that it stands for."""
        index = self._index(position)
        if not self.is_integer:
            return self._scope.value(index)
        if self.copies and self.tensor(position).type == self.outputs[0].type:
            graph = self._scope.graph
            return graph.storage_cast(self.stored(position), graph.result_type or self.result_dtype)
        return self.typed(position)

    def typed(self, position: int) -> SSAValue:
        """A quantised input keeps its quantised type."""
        return self._scope.typed(self._index(position))

    def stored(self, position: int) -> SSAValue:
        """A quantised input arrives as its plain integers."""
        return self._scope.stored(self._index(position))

    @property
    def operands(self) -> list[Operand]:
        return [Operand(self._scope, self._index(position)) for position in self.positions]

    def handle(self, position: int) -> Handle:
        return self._scope.handle(self._index(position))

    def assign(self, position: int, value: SSAValue) -> None:
        """Give a variable tensor its next value."""
        require(self.tensor(position).is_variable, f"input {position} must be a variable tensor")
        self._scope.define(self._index(position), value)

    def overwrite(self, position: int, value: SSAValue) -> None:
        """Give any input a new value, which later ops read."""
        self._scope.redefine(self._index(position), value)

    def quantized_constant(self, position: int) -> Tensor | None:
        """The quantised constant of the file that an input is, or is the DEQUANTIZE of."""
        found = self._scope.constant(self._index(position))
        return found if found and found.is_quantized else None

    def known(self, position: int) -> Array | None:
        """The stored elements of an input, if they are known at compile time."""
        array = self._scope.array(self._index(position))
        return d.constant_value(self.stored(position)) if array is None else array

    def constant(self, position: int, role: str) -> Array:
        if (array := self.known(position)) is None:
            raise Unsupported(f"its {role} must be known once the input shapes are")
        return array

    def integers(self, position: int, role: str, count: int | None = None) -> list[int]:
        array = self.constant(position, role)
        require(array.dtype.kind in "iu", f"its {role} must be of integers, not {array.dtype}")
        require(
            array.size <= _LONGEST_PARAMETER and count in (None, array.size),
            f"its {role} has {array.size} values" + ("" if count is None else f", not {count}"),
        )
        return array.reshape(-1).tolist()

    def axis(self, position: int, rank: int) -> int:
        return wrap_axis(self.integers(position, "axis", 1)[0], rank)

    @property
    def result_dtype(self) -> DType:
        require(self.outputs[0].type in DTYPES, f"can't give {self.outputs[0].type}")
        return DTYPES[self.outputs[0].type]

    def options(self, options_type: str) -> SimpleNamespace:
        return options_of(self.operator, options_type)
