"""Reads the flatbuffer, and checks every index and length in it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...dialects.interface import MAX_OPS
from ...dialects.tensors import Array, Shape
from ...errors import ModelError
from ..schema import OPERATORS, TENSOR_TYPES, Table, Tables
from .bundle import is_bundle, read_bundle
from .float_layers import with_float_layers
from .formats import check_format
from .model import (
    ABSENT,
    Blocks,
    Level,
    Model,
    ModelParts,
    Operator,
    Quantization,
    Signature,
    Source,
    Sparsity,
    Subgraph,
    Tensor,
)
from .overrides import OVERRIDING_OPS, overridden_tensors
from .placeholders import with_length
from .rewriting import with_subgraphs
from .unimplemented import operator_gap, tensor_gap

T = TypeVar("T")
_Buffer: TypeAlias = tuple[Table, Array | None]
_Code: TypeAlias = tuple[str, bool, int]
"""An op's name, whether it is custom, and its version."""

MAX_TENSORS = 5 * MAX_OPS
_LONGEST_SHAPE = 64
_LONGEST_NAME = 4096
_MOST_OPERANDS = 2**16
_DENSE = 0


def read_model(source: Source | ModelParts) -> Model:
    """Raises `ModelError` for anything but a well-formed TFLite flatbuffer, or a bundle of one.

    Tensors and operators are read at their first use, which raises it for a damaged one.
    """
    if not isinstance(source, ModelParts):
        view = memoryview(source).cast("B")
        source = read_bundle(view).model() if is_bundle(view) else ModelParts(view)
    check_format(bytes(source.file[:64]))
    model = _Reader(source.file, source.weights).model()
    if source.has_float_layers:
        model = with_subgraphs(model, with_float_layers)
    return with_length(model, *source.lengths) if source.lengths else model


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise ModelError(f"the model is damaged: {problem}")


def _integers(values: Array, longest: int, what: str) -> Shape:
    if len(values) > longest:
        raise ModelError(f"the model is damaged: {what} has {len(values):,} entries")
    return tuple(values.tolist())


def _text(found: memoryview) -> str:
    return str(found[:_LONGEST_NAME], "utf-8", "replace")


def _check_indices(indices: Iterable[int], count: int, owner: str) -> None:
    for index in indices:
        _expect(0 <= index < count, f"{owner} names tensor {index}, but there are {count}")


class _OnDemand(Sequence[T]):
    """A vector of tables, each read at its first use: a signature needs only part of a file."""

    def __init__(self, table: Table, field: str, read: Callable[[Table, int], T]) -> None:
        self._entries: Tables = table[field]
        self._read = read
        self._found = dict[int, T]()
        _expect(len(self) <= MAX_TENSORS, f"its {field} has {len(self):,} entries")

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        if index not in self._found:
            self._found.setdefault(index, self._read(self._entries[index], index))
        return self._found[index]


class _Reader:
    def __init__(self, file: memoryview, weights: memoryview | None) -> None:
        self.file = file
        self.weights = weights
        self.root = Table.root(file)
        self.codes: Sequence[_Code] = _OnDemand(self.root, "operator_codes", _operator_code)
        self.buffers: Sequence[_Buffer] = _OnDemand(self.root, "buffers", self.buffer)
        self.has_overrides = any(
            self.codes[index][0] in OVERRIDING_OPS for index in range(len(self.codes))
        )
        self.operator_count = self.tensor_count = 0

    def model(self) -> Model:
        version = self.root["version"]
        _expect(version == 3, f"its schema version is {version}, not 3")
        subgraphs = tuple[Subgraph, ...](_OnDemand(self.root, "subgraphs", self.subgraph))
        _expect(subgraphs, "it has no subgraph")
        signatures = dict(_OnDemand(self.root, "signature_defs", _signature))
        for key, signature in signatures.items():
            _expect(signature.subgraph < len(subgraphs), f"signature {key!r} names no subgraph")
            named = [*signature.inputs.values(), *signature.outputs.values()]
            _check_indices(named, len(subgraphs[signature.subgraph].tensors), f"signature {key!r}")
        return Model(subgraphs, signatures, self.root)

    def appended(self, offset: int, size: int, what: str) -> Array:
        """Large models keep their data after the flatbuffer, by offset in the file."""
        if offset + size > len(self.file):
            raise ModelError(f"the model is truncated: {what} lies past the end of the file")
        return np.frombuffer(self.file, np.uint8, size, offset)

    def buffer(self, table: Table, index: int) -> _Buffer:
        if (offset := table["offset"]) > 1:
            data = self.appended(offset, table["size"], f"buffer {index}")
        else:
            data = table["data"]
        return table, data if index and len(data) else None

    @cached_property
    def external_buffers(self) -> dict[int, Table]:
        tables = _OnDemand(self.root, "external_buffers", lambda table, _index: table)
        return {table["id"]: table for table in tables}

    def external(self, number: int, index: int) -> tuple[Array | None, str]:
        """A tensor's data from beside the file, or else the reason that there is none."""
        if self.weights is None:
            return None, "keeps its data in an external buffer, outside the file"
        _expect(number in self.external_buffers, f"tensor {index} names no external buffer")
        table = self.external_buffers[number]
        if (packing := _text(table["packing"])) not in ("", "unpacked"):
            return None, f"has external data that is packed as {packing!r}"
        if table["offset"] + table["length"] > len(self.weights):
            raise ModelError(f"the model is truncated: tensor {index} lies past its weights' end")
        return np.frombuffer(self.weights, np.uint8, table["length"], table["offset"]), ""

    def subgraph(self, table: Table, _index: int) -> Subgraph:
        self.operator_count += len(table["operators"])
        self.tensor_count += len(table["tensors"])
        if self.operator_count > MAX_OPS or self.tensor_count > MAX_TENSORS:
            raise ModelError(
                f"the model lists {self.operator_count:,} ops and {self.tensor_count:,} tensors; "
                f"the limits are {MAX_OPS:,} and {MAX_TENSORS:,}"
            )
        tensors = _OnDemand(table, "tensors", partial(self.tensor, siblings=table["tensors"]))
        operators = _OnDemand(table, "operators", partial(self.operator, tensors=len(tensors)))
        inputs = _integers(table["inputs"], _MOST_OPERANDS, "the list of inputs")
        outputs = _integers(table["outputs"], _MOST_OPERANDS, "the list of outputs")
        _check_indices(inputs + outputs, len(tensors), "an input or output")
        subgraph = Subgraph(tensors, operators, inputs, outputs)
        if self.has_overrides:
            return replace(subgraph, tensors=overridden_tensors(subgraph))
        return subgraph

    def tensor(self, table: Table, index: int, siblings: Tables) -> Tensor:
        """One that is quantised by blocks comes with the tensors of its scales and zero points."""
        tensor = self.plain_tensor(table, index)
        quantization = table["quantization"]
        details = quantization and quantization["details"]
        if tensor.gap or not details:
            return tensor
        scales = details["scales"]
        zero_points = details["zero_points"]
        named = [scales] if zero_points == ABSENT else [scales, zero_points]
        _check_indices(named, len(siblings), f"the quantisation of tensor {index}")
        shape = _integers(details["block_shape"], _LONGEST_SHAPE, f"a block of tensor {index}")
        shape = shape or (*[1] * (len(tensor.shape) - 1), details["block_size"])
        blocks = Blocks(shape, *(self.plain_tensor(siblings[i], i) for i in named))
        return replace(tensor, quantization=None, blocks=blocks)

    def plain_tensor(self, table: Table, index: int) -> Tensor:
        number: int = table["buffer"]
        code = table["type"]
        quantization = table["quantization"]
        _expect(
            number < max(len(self.buffers), 1),
            f"tensor {index} names buffer {number}, but there are {len(self.buffers)}",
        )
        buffer, data = self.buffers[number] if number else (None, None)
        gap = ""
        if table["external_buffer"]:
            data, gap = self.external(table["external_buffer"], index)
        what = f"the shape of tensor {index}"
        shape = _integers(table["shape"], _LONGEST_SHAPE, what)
        return Tensor(
            name=_text(table["name"]),
            type=TENSOR_TYPES.get(code, f"type {code}"),
            shape=shape,
            shape_signature=_integers(table["shape_signature"], _LONGEST_SHAPE, what) or shape,
            data=data,
            quantization=quantization and _quantization(quantization, index),
            sparsity=_sparsity(table["sparsity"]),
            is_variable=table["is_variable"],
            gap=gap or tensor_gap(table, quantization, buffer),
        )

    def operator(self, table: Table, index: int, tensors: int) -> Operator:
        code: int = table["opcode_index"]
        _expect(
            code < len(self.codes),
            f"op {index} names operator code {code}, but there are {len(self.codes)}",
        )
        name, is_custom, version = self.codes[code]
        options = table["builtin_options_2"] or table["builtin_options"]
        custom_options = table["custom_options"]
        if (offset := table["large_custom_options_offset"]) > 1:
            size = table["large_custom_options_size"]
            custom_options = self.appended(offset, size, f"op {index}")
        inputs, outputs, intermediates = (
            _integers(table[field], _MOST_OPERANDS, f"op {index}")
            for field in ("inputs", "outputs", "intermediates")
        )
        _check_indices(
            [*(i for i in inputs if i != ABSENT), *outputs, *intermediates], tensors, f"op {index}"
        )
        return Operator(
            name,
            is_custom,
            inputs=inputs,
            outputs=outputs,
            options=options,
            custom_options=custom_options,
            gap=operator_gap(table, "CUSTOM" if is_custom else name, version, options),
            intermediates=intermediates,
        )


def _operator_code(table: Table, _index: int) -> _Code:
    # Old converters fill only the deprecated field, and some new tools only the other.
    code = max(table["builtin_code"], table["deprecated_builtin_code"])
    name = OPERATORS.get(code, f"builtin {code}")
    is_custom = name == "CUSTOM"
    return _text(table["custom_code"]) if is_custom else name, is_custom, table["version"]


def _signature(table: Table, _index: int) -> tuple[str, Signature]:
    def named(entry: Table, _index: int) -> tuple[str, int]:
        return _text(entry["name"]), entry["tensor_index"]

    inputs, outputs = (dict(_OnDemand(table, field, named)) for field in ("inputs", "outputs"))
    return _text(table["signature_key"]), Signature(table["subgraph_index"], inputs, outputs)


def _quantization(table: Table, index: int) -> Quantization | None:
    # Old converters leave an empty table, or a scale of zero, on tensors that have none.
    if "scale" not in table or not (scales := table["scale"]).any():
        return None
    zero_points = table["zero_point"]
    _expect(
        len(zero_points) in (1, len(scales)),
        f"tensor {index} has {len(scales)} scales but {len(zero_points)} zero points",
    )
    zero_points = np.broadcast_to(zero_points, scales.shape)
    return Quantization(scales, zero_points, table["quantized_dimension"])


def _sparsity(table: Table | None) -> Sparsity | None:
    if table is None:
        return None
    levels = tuple(_OnDemand(table, "dim_metadata", _level))
    return Sparsity(table["traversal_order"], table["block_map"], levels)


def _level(table: Table, _index: int) -> Level:
    if table["format"] == _DENSE:
        return Level(table["dense_size"], None, None)
    segments = table["array_segments"]
    indices = table["array_indices"]
    _expect(segments and indices, "a sparse tensor lacks its indices")
    return Level(0, segments["values"], indices["values"])
