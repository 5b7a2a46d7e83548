"""Reads any table of a .tflite file by the names of its fields, on demand and without copying."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from ...errors import ModelError
from .names import UNIONS
from .tables import TABLES, Field

NUMBERS = {
    "bool": "?",
    "i8": "b",
    "u8": "B",
    "u16": "<H",
    "i32": "<i",
    "u32": "<I",
    "i64": "<q",
    "u64": "<Q",
    "f32": "<f",
}
"""The format of each type of number, as both `struct` and NumPy spell it."""

_DTYPES = {name: np.dtype(code) for name, code in NUMBERS.items()}
_EMPTY_TABLE = memoryview(bytes([4, 0, 4, 0, 4, 0, 0, 0]))
_MOST_SLOTS = 64
"""Over three times the longest table's, and a bound on the work that a damaged file can cause."""


def _outside() -> ModelError:
    return ModelError("the model is truncated or damaged: an offset points outside the file")


def _unpack(format_: str, file: memoryview, position: int) -> tuple[Any, ...]:
    if position < 0:
        raise _outside()
    try:
        return struct.unpack_from(format_, file, position)
    except struct.error:
        raise _outside() from None


def _follow(file: memoryview, position: int) -> int:
    return position + _unpack("<I", file, position)[0]


class Table:
    """`table["name"]` is a number, a view of a string or vector, a `Table`, or `Tables`.

    An absent number has its default, an absent string or vector is empty, and an absent table is
    None. So is a union's table of a type that the schema lacks.
    """

    __slots__ = ("_offsets", "fields", "file", "kind", "position")

    ROOT: ClassVar[str] = "Model"
    TABLES: ClassVar[dict[str, dict[str, Field]]] = TABLES
    UNIONS: ClassVar[dict[str, dict[int, str]]] = UNIONS
    """The schema. A subclass reads another one."""

    def __init__(self, kind: str, file: memoryview, position: int) -> None:
        self.kind = kind
        self.fields = self.TABLES[kind]
        self.position = position
        self.file = file
        vtable = position - _unpack("<i", file, position)[0]
        slots = max(0, _unpack("<H", file, vtable)[0] // 2 - 2)
        self._offsets: tuple[int, ...] = _unpack(f"<{min(slots, _MOST_SLOTS)}H", file, vtable + 4)

    @classmethod
    def root(cls, file: memoryview) -> Table:
        return cls(cls.ROOT, file, _follow(file, 0))

    @staticmethod
    def empty(kind: str) -> Table:
        return Table(kind, _EMPTY_TABLE, 4)

    def __contains__(self, name: str) -> bool:
        """Whether the file states the field."""
        return bool(self._offset(self.fields[name]))

    def unknown_slots(self) -> list[int]:
        """The fields that a newer schema has added, and that the file states."""
        known = next(reversed(self.fields.values())).slot + 1 if self.fields else 0
        return [slot for slot in range(known, len(self._offsets)) if self._offsets[slot]]

    def _offset(self, field: Field) -> int:
        return self._offsets[field.slot] if field.slot < len(self._offsets) else 0

    def __getitem__(self, name: str) -> Any:
        field = self.fields[name]
        file = self.file
        offset = self._offset(field)
        if field.type in NUMBERS and not field.is_vector:
            position = self.position + offset
            return _unpack(NUMBERS[field.type], file, position)[0] if offset else field.default
        target = _follow(file, self.position + offset) if offset else None
        if field.is_vector or field.type == "string":
            return self._vector(field.type, target)
        kind = field.type
        if kind in self.UNIONS:
            kind = self.UNIONS[kind].get(self[f"{name}_type"], "NONE")
        return None if target is None or kind == "NONE" else type(self)(kind, file, target)

    def _vector(self, element: str, position: int | None) -> Any:
        file = self.file
        start, count = (
            (0, 0) if position is None else (position + 4, *_unpack("<I", file, position))
        )
        dtype = _DTYPES["u8" if element == "string" else element if element in NUMBERS else "u32"]
        if start + count * dtype.itemsize > len(file):
            raise _outside()
        if element == "string":
            return file[start : start + count]
        if element in NUMBERS:
            return np.frombuffer(file, dtype, count, start)
        return Tables(type(self), element, file, range(start, start + 4 * count, 4))


class Tables:
    """A vector of tables. Its length is known before any is read."""

    def __init__(self, reader: type[Table], kind: str, file: memoryview, places: range) -> None:
        self._reader = reader
        self._kind = kind
        self._file = file
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Table:
        return self._reader(self._kind, self._file, _follow(self._file, self._places[index]))

    def __iter__(self) -> Iterator[Table]:
        return map(self.__getitem__, range(len(self)))
