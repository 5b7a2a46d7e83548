"""How a delegate knows its model. LiteRT shows it the graph, but never the file.

A subgraph's checksum is the CRC-32 of these, in which an integer takes four bytes, lowest first:

1. For each operator, its builtin code; the number of its inputs, and each of them; the same for its
   outputs; then a custom op's options, or the first `OPTION_BYTES` of a builtin's `builtin_data`.
2. For each tensor, its `TfLiteType`; its scales, as floats, unless all are zero; its zero point,
   if it has one such scale; and the bytes of a constant.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...dialects.tensors import Array
from ..schema import OPERATORS, TENSOR_TYPES, Table
from ..tflite.model import Model, Operator, Tensor

Chunk: TypeAlias = bytes | memoryview

_IN_RUNTIME_ORDER = """
    NONE FLOAT32 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT16 FLOAT64 COMPLEX128
    UINT64 RESOURCE VARIANT UINT32 UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2
"""
RUNTIME_TYPES = {name: code for code, name in enumerate(_IN_RUNTIME_ORDER.split())}
"""The `TfLiteType` of each type in the schema, which numbers them in another way."""

_ACTIVATION = "fused_activation_function"
_WINDOW = "padding stride_w stride_h"
_DILATION = "dilation_w_factor dilation_h_factor"
_LEADING_FIELDS = {
    "CONV_2D": ("6i", f"{_WINDOW} {_ACTIVATION} {_DILATION}"),
    "DEPTHWISE_CONV_2D": ("7i", f"{_WINDOW} depth_multiplier {_ACTIVATION} {_DILATION}"),
    "TRANSPOSE_CONV": ("3i", _WINDOW),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": (
        "6i",
        f"{_WINDOW} filter_width filter_height {_ACTIVATION}",
    ),
    "FULLY_CONNECTED": ("2i?", f"{_ACTIVATION} weights_format keep_num_dims"),
    "ADD SUB MUL DIV L2_NORMALIZATION RNN": ("i", _ACTIVATION),
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM": ("i2f", f"{_ACTIVATION} cell_clip proj_clip"),
    "BATCH_MATMUL": ("2?", "adj_x adj_y"),
    "CONCATENATION": ("2i", f"axis {_ACTIVATION}"),
    "CUMSUM": ("2?", "exclusive reverse"),
    "DEPTH_TO_SPACE SPACE_TO_DEPTH": ("i", "block_size"),
    "GATHER": ("2i", "axis batch_dims"),
    "GELU": ("?", "approximate"),
    "LEAKY_RELU": ("f", "alpha"),
    "LOCAL_RESPONSE_NORMALIZATION": ("i3f", "radius bias alpha beta"),
    "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL": ("?", "keep_dims"),
    "MIRROR_PAD": ("i", "mode"),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": ("2?", "align_corners half_pixel_centers"),
    "SOFTMAX": ("f", "beta"),
    "STRIDED_SLICE": ("5i", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"),
}
"""How each builtin's C struct starts (`builtin_op_data.h`), in the schema's names."""
_LAYOUTS = {
    code: (struct.Struct(f"<{layout}"), fields.split())
    for codes, (layout, fields) in _LEADING_FIELDS.items()
    for code in codes.split()
}
_COUNTED_FROM_ONE = ("padding", "mode")
"""In C, zero means that these are unknown."""
_CODES = {name: code for code, name in OPERATORS.items()}

CUSTOM = _CODES["CUSTOM"]
OPTION_BYTES = {_CODES[name]: layout.size for name, (layout, _) in _LAYOUTS.items()}
"""By builtin code. No byte of any other op's `builtin_data` counts."""


class Identity(NamedTuple):
    subgraph: int
    operators: int
    tensors: int
    checksum: int


def reached_from(model: Model, entries: Iterable[int]) -> list[int]:
    """These subgraphs and all that they call, less any that the file lacks."""
    found: set[int] = set()
    pending = list(entries)
    while pending:
        index = pending.pop()
        if index not in found and 0 <= index < len(model.subgraphs):
            found.add(index)
            pending += [each for op in model.subgraphs[index].operators for each in op.subgraphs]
    return sorted(found)


def operator_chunks(
    code: int, inputs: Sequence[int], outputs: Sequence[int], options: Chunk
) -> Iterator[Chunk]:
    yield np.array([code, len(inputs), *inputs, len(outputs), *outputs], "<i4").tobytes()
    yield options


def tensor_chunks(type_: int, scales: Array, zero_point: int, data: Chunk) -> Iterator[Chunk]:
    yield struct.pack("<i", type_)
    if scales.any():
        yield scales.astype("<f4").tobytes()
        if len(scales) == 1:
            yield np.int64(zero_point).astype("<i4").tobytes()
    yield data


def checksum_of(chunks: Iterable[Chunk]) -> int:
    checksum = 0
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
    return checksum


def _options(operator: Operator) -> Chunk:
    if operator.is_custom:
        return operator.custom_options.tobytes()
    if operator.name not in _LAYOUTS:
        return b""
    layout, fields = _LAYOUTS[operator.name]
    table = operator.options
    if table is None or not set(fields) <= table.fields.keys():
        return bytes(layout.size)
    return layout.pack(*(table[name] + (name in _COUNTED_FROM_ONE) for name in fields))


def _of_operator(operator: Operator) -> Iterator[Chunk]:
    name = "CUSTOM" if operator.is_custom else operator.name
    code = _CODES[name] if name in _CODES else int(name.removeprefix("builtin "))
    return operator_chunks(code, operator.inputs, operator.outputs, _options(operator))


def _of_tensor(tensor: Tensor, table: Table) -> Iterator[Chunk]:
    """With the type that the file states, which the reader corrects for a detection's outputs."""
    found = tensor.quantization
    return tensor_chunks(
        RUNTIME_TYPES.get(TENSOR_TYPES.get(table["type"], ""), 0),
        found.scales if found else np.empty(0),
        found.zero_points[0] if found else 0,
        b"" if tensor.data is None else tensor.data.data,
    )


def identity_of(model: Model, index: int) -> Identity:
    subgraph = model.subgraphs[index]
    tables = model.table["subgraphs"][index]["tensors"]
    items = (*map(_of_operator, subgraph.operators), *map(_of_tensor, subgraph.tensors, tables))
    checksum = checksum_of(chunk for chunks in items for chunk in chunks)
    return Identity(index, len(subgraph.operators), len(subgraph.tensors), checksum)
