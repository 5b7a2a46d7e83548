"""A .tflite file as plain data. Its arrays are views of the file, not copies."""

import mmap
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..dialects.tensors import Array, DType, Shape
from ..errors import ModelError

Source: TypeAlias = bytes | bytearray | memoryview | mmap.mmap

DTYPES: dict[str, DType] = {
    name: np.dtype(name.lower())
    for name in ("FLOAT32", "FLOAT16", "INT64", "INT32", "INT8", "UINT8", "BOOL", "COMPLEX64")
}
"""The supported element types, by their names in the schema."""

ABSENT = -1
"""Stands for an optional input that an operator leaves out."""


class Unsupported(Exception):
    """An operator is valid, but beyond tflgpu. The importer collects the reasons."""


class Grid(NamedTuple):
    """The integer `q` stands for `(q - zero_point) * scale`."""

    scale: float
    zero_point: int


@dataclass(frozen=True, eq=False)
class Quantization:
    """One scale and zero point for the whole tensor, or one for each index along `axis`."""

    scales: Array
    zero_points: Array
    axis: int


@dataclass(frozen=True, eq=False)
class Level:
    """One level of a sparse tensor's tree: dense with `size`, or compressed rows."""

    size: int
    segments: Array | None
    indices: Array | None


@dataclass(frozen=True, eq=False)
class Sparsity:
    traversal_order: Array
    block_map: Array
    levels: tuple[Level, ...]


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    type: str
    shape: Shape
    """As stored, which only inputs and constants can be trusted for."""
    shape_signature: Shape
    data: Array | None
    """The bytes of a constant."""
    quantization: Quantization | None
    sparsity: Sparsity | None
    is_variable: bool
    has_custom_quantization: bool

    @property
    def is_quantized(self) -> bool:
        return self.quantization is not None and self.type in ("INT8", "UINT8", "INT4")

    @property
    def grid(self) -> Grid | None:
        """None unless the tensor is quantised with one scale."""
        found = self.quantization
        if found is None or not self.is_quantized or len(found.scales) > 1:
            return None
        return Grid(float(found.scales[0]), int(found.zero_points[0]))


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    """A builtin's name in the schema, or a custom op's own."""
    is_custom: bool
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options_type: str
    options: dict[str, Any]
    """The fields of the builtin options, by their names in the schema."""
    custom_options: Array


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Signature:
    """An entry point: a subgraph, and a name for each of its input and output tensors."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True, eq=False)
class Model:
    subgraphs: tuple[Subgraph, ...]
    signatures: dict[str, Signature]

    def entry(self, signature: str | None) -> int:
        """The index of the subgraph that a signature runs; with none, the first."""
        if signature is None:
            return 0
        if signature not in self.signatures:
            known = ", ".join(map(repr, self.signatures)) or "none"
            raise ModelError(f"the model has no signature {signature!r}; it has {known}")
        return self.signatures[signature].subgraph
