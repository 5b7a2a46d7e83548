"""Builds the flatbuffer of a .tflite file from tables given as dictionaries."""

import importlib
from typing import Any, TypeAlias

import numpy as np

from .flatbuffer import NUMBERS
from .names import UNIONS
from .tables import TABLES, Field

Fields: TypeAlias = dict[str, Any]
"""A table by its fields' names. None leaves one out, and a union is its table's kind and fields."""

ALIGNMENT = 16
"""Of a buffer's data, as the schema demands."""

_flatbuffers: Any = importlib.import_module("flatbuffers")
"""It has no type annotations."""

_SLOTS = {
    "bool": "Bool",
    "f32": "Float32",
    **{f"i{bits}": f"Int{bits}" for bits in (8, 32, 64)},
    **{f"u{bits}": f"Uint{bits}" for bits in (8, 16, 32, 64)},
}
UNION_CODES = {name: {kind: code for code, kind in kinds.items()} for name, kinds in UNIONS.items()}


def pack(model: Fields, capacity: int = 1024) -> memoryview:
    """`capacity` is the size expected. A low guess costs a copy of all that is built so far."""
    builder = _flatbuffers.Builder(capacity)
    builder.Finish(_table(builder, "Model", model), file_identifier=b"TFL3")
    return memoryview(builder.Bytes)[builder.Head() :]


def _table(builder: Any, kind: str, fields: Fields) -> int:
    schema = TABLES[kind]
    numbers = dict[Field, Any]()
    offsets = dict[Field, int]()
    for name, value in fields.items():
        field = schema[name]
        if value is None:
            continue
        if field.is_vector:
            offsets[field] = _vector(builder, field.type, value, kind == "Buffer")
        elif field.type in NUMBERS:
            numbers[field] = value
        elif field.type == "string":
            offsets[field] = builder.CreateString(value)
        elif field.type in UNIONS:
            numbers[schema[f"{name}_type"]] = UNION_CODES[field.type][value[0]]
            offsets[field] = _table(builder, *value)
        else:
            offsets[field] = _table(builder, field.type, value)
    builder.StartObject(max((field.slot + 1 for field in schema.values()), default=0))
    for field, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(field.slot, offset, 0)
    for field, value in numbers.items():
        getattr(builder, f"Prepend{_SLOTS[field.type]}Slot")(field.slot, value, field.default)
    return builder.EndObject()


def _vector(builder: Any, element: str, values: Any, is_aligned: bool) -> int:
    if element not in NUMBERS:
        offsets = [_table(builder, element, fields) for fields in values]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    is_raw = isinstance(values, bytes | memoryview)
    array = (np.frombuffer if is_raw else np.ascontiguousarray)(values, NUMBERS[element])
    builder.StartVector(array.itemsize, array.size, ALIGNMENT if is_aligned else array.itemsize)
    builder.head -= array.nbytes
    np.frombuffer(builder.Bytes, array.dtype, array.size, builder.head)[:] = array
    return builder.EndVector()
