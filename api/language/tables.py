"""Looks tokens up on the host, for an embedder that is no more than tables.

That spares the device a launch for each token, and the tables' memory.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.utils.exceptions import VerifyException

from ...dialects.tensors import Array
from ...frontend.tflite.model import DTYPES, PACKED_BITS, Operator, Subgraph, Tensor, Unsupported
from ...frontend.tflite.weights import (
    block_parameters,
    check_quantization,
    checked_data,
    stored_array,
)
from .files import ModelFiles

_ON_TOKENS: dict[str, Callable[..., Any]] = {
    "GREATER_EQUAL": np.greater_equal,
    "GREATER": np.greater,
    "LESS_EQUAL": np.less_equal,
    "LESS": np.less,
    "LOGICAL_AND": np.logical_and,
    "SELECT": np.where,
    "SELECT_V2": np.where,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
}
"""What embedders do to keep a token within their tables."""


@dataclass(frozen=True)
class _Lookup:
    table: Tensor
    rows: Array
    """For each token."""
    factor: float = 1.0


_Value = Array | list[_Lookup]
"""A number for each token; or a vector, which is these rows side by side."""


def _option(op: Operator, name: str) -> int:
    return op.options[name] if op.options and name in op.options.fields else 0


def _trace(subgraph: Subgraph, vocabulary_size: int) -> list[_Lookup]:
    """The lookups of an embedder of one token. Raises `Unsupported` if it does anything else."""
    values: dict[int, _Value] = {subgraph.inputs[0]: np.arange(vocabulary_size, dtype=np.int32)}

    def value(index: int) -> _Value:
        if index in values:
            return values[index]
        tensor = subgraph.tensors[index]
        if tensor.data is None or math.prod(tensor.shape) != 1 or tensor.is_quantized:
            raise Unsupported
        return stored_array(tensor).reshape(())

    def result(op: Operator) -> _Value:
        if _option(op, "fused_activation_function"):
            raise Unsupported
        if op.name in ("RESHAPE", "EXPAND_DIMS", "SQUEEZE"):
            return value(op.inputs[0])
        if op.name == "EMBEDDING_LOOKUP" and not isinstance(rows := value(op.inputs[0]), list):
            return [_Lookup(subgraph.tensors[op.inputs[1]], rows)]
        operands = list(map(value, op.inputs))
        vectors = [each for each in operands if isinstance(each, list)]
        numbers = [each for each in operands if not isinstance(each, list)]
        if op.name in _ON_TOKENS and not vectors:
            return _ON_TOKENS[op.name](*numbers)
        if op.name == "MUL" and len(vectors) == len(numbers) == 1 and numbers[0].ndim == 0:
            return [replace(each, factor=each.factor * float(numbers[0])) for each in vectors[0]]
        if op.name in ("CONCATENATION", "PACK") and not numbers:
            outer = subgraph.tensors[op.outputs[0]].shape[: _option(op, "axis")]
            if math.prod(outer) == 1:
                return [lookup for vector in vectors for lookup in vector]
        raise Unsupported

    for op in subgraph.operators:
        if op.gap or op.is_custom or len(op.outputs) != 1:
            raise Unsupported
        values[op.outputs[0]] = result(op)
    if not isinstance(lookups := value(subgraph.outputs[0]), list):
        raise Unsupported
    return lookups


def _scales_and_zero_points(table: Tensor) -> tuple[Array, Array]:
    """Each as [rows, blocks]."""
    scales: Array = np.ones(1, np.float32)
    zero_points: Array | None = None
    if table.blocks:
        scales, zero_points = block_parameters(table)
    elif found := table.quantization:
        check_quantization(found, table.shape)
        if found.axis and len(found.scales) > 1:
            raise Unsupported
        scales = found.scales
        zero_points = found.zero_points
    size = max(len(scales), table.shape[0])
    scales, offsets = (
        np.broadcast_to(each, size).reshape(table.shape[0], -1)
        for each in (scales, np.zeros(1) if zero_points is None else zero_points)
    )
    return scales, offsets


class HostTables:
    """All have one shape and type, and are read at the same row."""

    def __init__(self, lookups: list[_Lookup], files: ModelFiles) -> None:
        first = lookups[0]
        table = first.table
        for each in lookups:
            is_alike = (each.table.type, each.table.shape) == (table.type, table.shape)
            if not (is_alike and each.rows is first.rows) or each.table.gap or each.table.sparsity:
                raise Unsupported
        is_float = table.type in ("FLOAT32", "FLOAT16")
        if len(table.shape) != 2 or not first.rows.ndim or not (is_float or table.is_quantized):
            raise Unsupported
        data = [checked_data(each.table) for each in lookups]
        self._row_bytes, spare = divmod(len(data[0]), table.shape[0])
        parameters = [_scales_and_zero_points(each.table) for each in lookups]
        if spare or len({scales.shape for scales, _ in parameters}) > 1:
            raise Unsupported
        self.rows = first.rows
        self.row_count = table.shape[0]
        self._scales = np.concatenate([scales for scales, _ in parameters], axis=1)
        self._zero_points = None
        if any(offsets.any() for _, offsets in parameters):
            joined = np.concatenate([offsets for _, offsets in parameters], axis=1)
            self._zero_points = joined.astype(np.float32)
        self._factors = np.array([[each.factor] for each in lookups], np.float32)
        self._dtype = DTYPES.get(table.type, DTYPES["UINT8"])
        self._of_byte = None
        if bits := PACKED_BITS.get(table.type):
            every_byte = replace(table, data=np.arange(256, dtype=np.uint8), shape=(256, 8 // bits))
            self._of_byte = stored_array(every_byte).astype(np.float32)

        mapping = np.frombuffer(files.mapping, np.uint8)
        self._file = files.file if all(np.may_share_memory(mapping, d) for d in data) else None
        if self._file:
            self._starts = np.array([each.ctypes.data - mapping.ctypes.data for each in data])
        else:
            self._tables = [each.reshape(self.row_count, -1) for each in data]

    def __call__(self, tokens: list[int]) -> Array:
        """A row of floats for each."""
        rows = self.rows[tokens]
        if len(set(tokens)) == len(tokens):
            return self._vectors(rows)
        # A text repeats most of its tokens, and padding is all one.
        distinct, places = np.unique(rows, return_inverse=True)
        return self._vectors(distinct)[places]

    def _vectors(self, rows: Array) -> Array:
        if self._file:
            offsets = self._starts + rows.astype(np.int64)[:, None] * self._row_bytes
            content = self._file.read_rows(offsets.ravel().tolist(), self._row_bytes)
            data = np.frombuffer(content, np.uint8)
        else:
            data = np.concatenate([table[rows] for table in self._tables], axis=1)
        if self._of_byte is None:
            values = data.view(self._dtype).astype(np.float32)
        else:
            values = self._of_byte.take(data, axis=0)
        blocks = values.reshape(len(rows), self._scales.shape[1], -1)
        if self._zero_points is not None:
            blocks -= self._zero_points[rows, :, None]
        blocks *= self._scales[rows, :, None]
        vectors = blocks.reshape(len(rows), len(self._factors), -1)
        vectors *= self._factors
        return vectors


def host_tables(subgraph: Subgraph, vocabulary_size: int, files: ModelFiles) -> HostTables | None:
    """None if the embedder is anything else. The compiler then runs it, or says what is wrong."""
    try:
        tables = HostTables(_trace(subgraph, vocabulary_size), files)
    except (Unsupported, VerifyException):
        return None
    return tables if tables.rows.min() >= 0 and tables.rows.max() < tables.row_count else None
