"""One signature of a `CompiledModel`: its tensors, its present shapes, and a program for each."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...dialects.tensors import DType, Shape
from ...errors import ModelError
from ...frontend.importing.ports import named_ports
from ...frontend.tflite.model import Subgraph
from ..interpreter_details import scalar_type
from ..model import CompiledModel as Compiled

Compile = Callable[[tuple[Shape, ...], Sequence[Compiled]], Compiled]
"""From the inputs' shapes, and the programs for other shapes, whose weights it may share."""


class Slot(NamedTuple):
    """An input or an output. `key` is its name in the signature, and `name` that in the graph."""

    key: str
    name: str
    tensor: int
    dtype: DType
    shape: Shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.key!r}, {self.dtype}{list(self.shape)}"


def slots(subgraph: Subgraph, indices: Sequence[int], names: dict[str, int]) -> list[Slot]:
    return [
        Slot(
            port.signature_name or port.name,
            port.name,
            port.index,
            np.dtype(scalar_type(tensor := subgraph.tensors[port.index])),
            tensor.shape,
        )
        for port in named_ports(subgraph, indices, names)
    ]


class EntryPoint:
    """Errors have the type that LiteRT gives them, `RuntimeError`."""

    def __init__(
        self, subgraph: Subgraph, inputs: list[Slot], outputs: list[Slot], compile_for: Compile
    ) -> None:
        self.inputs = inputs
        self.output_keys = [slot.key for slot in outputs]
        self._declared = [subgraph.tensors[slot.tensor].shape_signature for slot in inputs]
        self._stored_outputs = outputs
        self._compile_for = compile_for
        self._compiled: dict[tuple[Shape, ...], tuple[Compiled, list[Slot]]] = {}

    @property
    def has_free_axes(self) -> bool:
        return any(-1 in declared for declared in self._declared)

    def _resized(self, position: int, shape: Shape, strict: bool) -> Slot:
        slot = self.inputs[position]
        declared = self._declared[position]
        if shape == slot.shape:
            return slot
        pairs = zip(declared, shape, strict=False)
        if not shape or min(shape) < 0:
            raise RuntimeError(f"{list(shape)} is no shape to resize the input {slot.key!r} to")
        if strict and (len(shape) != len(declared) or any(n not in (-1, m) for n, m in pairs)):
            raise RuntimeError(
                f"the input {slot.key!r}, {list(declared)}, can't become {list(shape)}: only the "
                "axes marked -1 are free, unless it is resized with strict=False"
            )
        return slot._replace(shape=shape)

    def resize(self, position: int, shape: Shape, strict: bool) -> None:
        self.inputs[position] = self._resized(position, shape, strict)

    def follow(self, shapes: Sequence[Shape]) -> None:
        """Take the shapes of a run's buffers. A flat buffer of the right size changes nothing."""
        self.inputs = [
            slot if shape == (math.prod(slot.shape),) else self._resized(position, shape, True)
            for position, (slot, shape) in enumerate(zip(self.inputs, shapes, strict=True))
        ]

    def compiled(self) -> tuple[Compiled, list[Slot]]:
        """The program for the present shapes, and its outputs."""
        shapes = tuple(slot.shape for slot in self.inputs)
        if shapes not in self._compiled:
            try:
                model = self._compile_for(shapes, [each for each, _ in self._compiled.values()])
            except ModelError as problem:
                raise RuntimeError(str(problem)) from problem
            pairs = zip(self._stored_outputs, model.outputs, strict=True)
            self._compiled[shapes] = model, [slot._replace(shape=y.shape) for slot, y in pairs]
        return self._compiled[shapes]

    @property
    def outputs(self) -> list[Slot]:
        return self.compiled()[1]
