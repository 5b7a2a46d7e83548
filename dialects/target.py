"""What the lowering writes into the IR: the module's target, and where each tensor is stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from .attributes import BareAttr, Int, parse_text, quote
from .tensors import ELEMENT_TYPES, DType

Setting: TypeAlias = tuple[str, str | int | bool]


def _parse_setting(parser: AttrParser) -> Setting:
    name = parser.parse_identifier()
    parser.parse_punctuation("=")
    text = parser.parse_optional_str_literal()
    if text is not None:
        return name, text
    truth = parser.parse_optional_boolean()
    return name, Int.parse_bare(parser) if truth is None else truth


@irdl_attr_definition
class TargetAttr(BareAttr[tuple[Setting, ...]]):
    """`#tflgpu.target<"mali", precision = "f16", images = true>`: a vendor, then the options."""

    name = "tflgpu.target"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[Setting, ...]:
        vendor = parser.parse_optional_identifier() or parse_text(parser)
        settings: list[Setting] = [("target", vendor)]
        while parser.parse_optional_punctuation(","):
            settings.append(_parse_setting(parser))
        return tuple(settings)

    def bare(self) -> str:
        (_, vendor), *settings = (
            (name, quote(value) if isinstance(value, str) else str(value).lower())
            for name, value in self.data
        )
        return ", ".join([vendor, *(f"{name} = {value}" for name, value in settings)])


ROLES = ("input", "outputs", "arena", "image", "state")


@dataclass(frozen=True)
class Allocation:
    """Memory for one tensor, or for several that are views of it."""

    role: str
    number: int
    """Tells it from the function's other allocations."""
    dtype: DType
    """As stored."""
    elements: int

    @property
    def nbytes(self) -> int:
        return self.elements * self.dtype.itemsize


@dataclass(frozen=True)
class Storage:
    """Where in an allocation a tensor starts, and the elements from one pixel to the next."""

    allocation: Allocation
    offset: int
    pitch: int


@irdl_attr_definition
class StorageAttr(BareAttr[Storage]):
    """`#tflgpu.storage<arena 3, 1024 of f16, offset 0, pitch 16>`"""

    name = "tflgpu.storage"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Storage:
        role = parser.parse_identifier()
        if role not in ROLES:
            parser.raise_error(f"expected one of {', '.join(ROLES)}")
        number = Int.parse_bare(parser)
        parser.parse_punctuation(",")
        elements = Int.parse_bare(parser)
        parser.parse_keyword("of")
        element = parser.parse_type()
        dtype = next((dtype for dtype, type_ in ELEMENT_TYPES.items() if type_ == element), None)
        if dtype is None:
            parser.raise_error(f"element type {element} is not supported")
        place: list[int] = []
        for keyword in ("offset", "pitch"):
            parser.parse_punctuation(",")
            parser.parse_keyword(keyword)
            place.append(Int.parse_bare(parser))
        return Storage(Allocation(role, number, np.dtype(dtype), elements), *place)

    def bare(self) -> str:
        whole = self.data.allocation
        place = f"offset {self.data.offset}, pitch {self.data.pitch}"
        size = f"{whole.elements} of {ELEMENT_TYPES[whole.dtype]}"
        return f"{whole.role} {whole.number}, {size}, {place}"


_FLOATS = "tflgpu.floats"
_RESULT = StringAttr("result")
_ALL = StringAttr("all")


def mark_floats(op: Operation, computes: bool) -> None:
    """Exempt a group's or a lone op's results from half precision, and perhaps its arithmetic."""
    op.attributes[_FLOATS] = _ALL if computes or computes_floats(op) else _RESULT


def stores_floats(op: Operation) -> bool:
    return _FLOATS in op.attributes


def computes_floats(op: Operation) -> bool:
    """Whether its kernel is that of f32: float weights, products and sums."""
    return op.attributes.get(_FLOATS) == _ALL
