"""A .tflite file as plain data. Its arrays are views of the file, not copies."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ...dialects.tensors import Array, DType, Shape
from ...errors import ModelError
from ..schema import Table

Source: TypeAlias = bytes | bytearray | memoryview | mmap.mmap

DTYPES: dict[str, DType] = {
    name: np.dtype(name.lower())
    for name in (
        *("FLOAT32", "FLOAT16", "COMPLEX64", "BOOL"),
        *("INT64", "INT32", "INT16", "INT8", "UINT32", "UINT16", "UINT8"),
    )
}
"""The supported element types, by their names in the schema."""

PACKED_BITS = {"INT2": 2, "INT4": 4, "UINT4": 4}
"""The types that only constants may have: several elements share a byte, the first lowest."""

QUANTIZED_TYPES = ("INT16", "INT8", "UINT8", *PACKED_BITS)

RESOURCE = "RESOURCE"
"""The type of a variable's handle."""

ABSENT = -1
"""Stands for an optional input that an operator leaves out."""


@dataclass(frozen=True, eq=False)
class ModelParts:
    """A .tflite file, with what a bundle or its user adds to it."""

    file: memoryview
    weights: memoryview | None = None
    """The data of its external buffers."""
    lengths: tuple[int, int] | None = None
    """A placeholder, and the length that replaces it."""
    has_float_layers: bool = False
    """See float_layers.py."""


class Unsupported(Exception):
    """An operator is valid, but beyond tflgpu. The importer collects the reasons."""


class UnsupportedTensor(Unsupported):
    """The cause lies in a tensor, whichever op uses it."""

    def __init__(self, tensor: Tensor, cause: str) -> None:
        super().__init__(f"tensor {tensor.name!r} {cause}")
        self.cause = cause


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
class Blocks:
    """A scale, and perhaps a zero point, for each block of a constant. Other tensors hold them."""

    shape: Shape
    scales: Tensor
    zero_points: Tensor | None = None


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
    gap: str = ""
    """What the file says of the tensor that tflgpu does not implement, if anything."""
    blocks: Blocks | None = None
    """In place of `quantization`."""

    @property
    def is_quantized(self) -> bool:
        return bool(self.quantization or self.blocks) and self.type in QUANTIZED_TYPES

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
    options: Table | None
    custom_options: Array
    gap: str = ""
    """What the file says of the op that tflgpu does not implement, if anything."""
    intermediates: tuple[int, ...] = ()
    """Tensors with no data, whose scales an integer LSTM computes in."""

    @property
    def subgraphs(self) -> list[int]:
        """Those that its options name. A damaged file may lack them."""
        if (options := self.options) is None:
            return []
        if "branch_subgraph_indices" in options.fields:
            return options["branch_subgraph_indices"].tolist()
        return [options[name] for name in options.fields if name.endswith("subgraph_index")]


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: Sequence[Tensor]
    operators: Sequence[Operator]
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
    subgraphs: Sequence[Subgraph]
    signatures: dict[str, Signature]
    table: Table
    """The root of the flatbuffer, which reaches all the rest: metadata, descriptions and names."""

    def entry(self, signature: str | None) -> int:
        """The index of the subgraph that a signature runs; with none, the first."""
        if signature is None:
            return 0
        if signature not in self.signatures:
            known = ", ".join(map(repr, self.signatures)) or "none"
            raise ModelError(f"the model has no signature {signature!r}; it has {known}")
        return self.signatures[signature].subgraph
