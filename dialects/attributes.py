"""The attributes of both dialects. After an op's keyword they print bare: `strides [2, 2]`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from .external import LONGEST_INLINE, Reference, current_store

T = TypeVar("T")

_SAMPLE = 1024
"""Bytes. A hash reads three such runs, and data no longer than one is not worth a view."""
_COMPARED_AT_ONCE = 2**18
"""Bytes. Unequal data differs early, and the comparison's temporary stays in the cache."""


class BareAttr(Data[T], ABC, Generic[T]):
    """An attribute with a short form, which the generic syntax wraps in angle brackets."""

    @classmethod
    @abstractmethod
    def parse_bare(cls, parser: AttrParser) -> T: ...

    @abstractmethod
    def bare(self) -> str: ...

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> T:
        with parser.in_angle_brackets():
            return cls.parse_bare(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.bare()}>")


def _parse_int(parser: AttrParser) -> int:
    value = parser.parse_integer(allow_boolean=False)
    if abs(value) >= 2**63:
        parser.raise_error("integer does not fit in 64 bits")
    return value


def parse_real(parser: AttrParser) -> float:
    sign = -1.0 if parser.parse_optional_punctuation("-") else 1.0
    word = parser.parse_optional_keyword_in({"inf", "nan"})
    return math.copysign(float(word or parser.parse_number()), sign)


def format_real(value: float) -> str:
    """The shortest text that MLIR's lexer reads back as the same float32."""
    text = str(np.float32(value))
    return text.replace("e", ".0e") if "e" in text and "." not in text else text


def quote(text: str) -> str:
    """A string literal in MLIR's escapes."""
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return '"' + "".join(escaped).replace("\\0A", "\\n") + '"'


def parse_text(parser: AttrParser) -> str:
    # xDSL's lexer takes a literal with hex escapes for bytes.
    text = parser.parse_optional_str_literal()
    return parser.parse_bytes_literal().decode(errors="replace") if text is None else text


@irdl_attr_definition
class Int(BareAttr[int]):
    name = "tflgpu.int"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> int:
        return _parse_int(parser)

    def bare(self) -> str:
        return str(self.data)


@irdl_attr_definition
class Ints(BareAttr[tuple[int, ...]]):
    name = "tflgpu.ints"

    @staticmethod
    def of(values: Iterable[int]) -> Ints:
        return Ints(tuple(int(value) for value in values))

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[int, ...]:
        square = parser.Delimiter.SQUARE
        return tuple(parser.parse_comma_separated_list(square, lambda: _parse_int(parser)))

    def bare(self) -> str:
        return str(list(self.data))


@irdl_attr_definition
class Real(BareAttr[str]):
    """A float32, held as text so that NaN equals itself and -0.0 differs from 0.0."""

    name = "tflgpu.real"

    @staticmethod
    def of(value: float) -> Real:
        with np.errstate(over="ignore"):
            return Real(format_real(value))

    @property
    def value(self) -> float:
        return float(np.float32(self.data))

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> str:
        return cls.of(parse_real(parser)).data

    def bare(self) -> str:
        return self.data


@irdl_attr_definition
class Word(BareAttr[str]):
    """One of a few keywords, which the op's verifier lists."""

    name = "tflgpu.word"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()

    def bare(self) -> str:
        return self.data


@irdl_attr_definition
class Text(BareAttr[str]):
    name = "tflgpu.text"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> str:
        return parse_text(parser)

    def bare(self) -> str:
        return quote(self.data)


@irdl_attr_definition
class Texts(BareAttr[tuple[str, ...]]):
    name = "tflgpu.texts"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[str, ...]:
        square = parser.Delimiter.SQUARE
        return tuple(parser.parse_comma_separated_list(square, lambda: parse_text(parser)))

    def bare(self) -> str:
        return f"[{', '.join(map(quote, self.data))}]"


@irdl_attr_definition
class Rows(BareAttr[tuple[tuple[str | int, ...], ...]]):
    """A small table of strings and integers."""

    name = "tflgpu.rows"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[tuple[str | int, ...], ...]:
        square = parser.Delimiter.SQUARE

        def cell() -> str | int:
            number = parser.parse_optional_integer(allow_boolean=False)
            return parse_text(parser) if number is None else number

        def row() -> tuple[str | int, ...]:
            return tuple(parser.parse_comma_separated_list(square, cell))

        return tuple(parser.parse_comma_separated_list(square, row))

    def bare(self) -> str:
        cells = ([quote(x) if isinstance(x, str) else str(x) for x in row] for row in self.data)
        return "[" + ", ".join(f"[{', '.join(row)}]" for row in cells) + "]"


@irdl_attr_definition
class Bytes(BareAttr[bytes | memoryview]):
    """Little-endian element data. xDSL's `dense` attribute alters some floats on a round trip.

    It may be a read-only view of a whole model, so hashing reads only a sample of it.
    """

    name = "tflgpu.bytes"

    @staticmethod
    def of(array: NDArray[Any]) -> Bytes:
        """A view of a long array that is read-only and in order; a copy of any other."""
        flags = array.flags
        if array.nbytes <= _SAMPLE or flags.writeable or not (flags.c_contiguous and flags.aligned):
            return Bytes(array.tobytes())
        return Bytes(array.reshape(-1).view(np.uint8).data)

    def __hash__(self) -> int:
        data = self.data
        middle = len(data) // 2
        parts = (data[:_SAMPLE], data[middle : middle + _SAMPLE], data[-_SAMPLE:])
        return hash((len(data), *map(bytes, parts)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Bytes) or len(self.data) != len(other.data):
            return False
        if isinstance(self.data, bytes) and isinstance(other.data, bytes):
            return self.data == other.data
        ours, theirs = (np.frombuffer(each.data, np.uint8) for each in (self, other))
        parts = (slice(at, at + _COMPARED_AT_ONCE) for at in range(0, len(ours), _COMPARED_AT_ONCE))
        is_same_memory = ours.ctypes.data == theirs.ctypes.data
        return is_same_memory or all(np.array_equal(ours[part], theirs[part]) for part in parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bytes, (bytes(self.data),)

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> bytes | memoryview:
        start = parser.pos
        if parser.parse_optional_keyword("external"):
            try:
                return current_store().get(Reference(parse_text(parser), parse_text(parser)))
            except LookupError as error:
                parser.raise_error(error.args[0], start)
        try:
            return bytes.fromhex(parser.parse_str_literal().removeprefix("0x"))
        except ValueError:
            parser.raise_error("expected hexadecimal data", start)

    def bare(self) -> str:
        return data_text(np.frombuffer(self.data, np.uint8))


def data_text(array: NDArray[Any]) -> str:
    """Its bytes in hex; or where they are, if weights are being written to a file of their own."""
    if array.nbytes > LONGEST_INLINE and (stored := current_store().put(array)):
        return f"external {quote(stored.file)} {quote(stored.key)}"
    return f'"0x{array.data.hex().upper()}"'


@dataclass(frozen=True)
class Choice:
    """A kernel's name and its tile sizes."""

    kernel: str
    sizes: tuple[tuple[str, int], ...] = ()

    @staticmethod
    def of(kernel: str, /, **sizes: int) -> Choice:
        return Choice(kernel, tuple(sizes.items()))

    @staticmethod
    def parse(text: str) -> Choice:
        """The reverse of `str`."""
        kernel, *sizes = text.split(", ")
        pairs = (size.split(" = ") for size in sizes)
        return Choice(kernel, tuple((name, int(number)) for name, number in pairs))

    def __str__(self) -> str:
        return ", ".join([self.kernel, *(f"{name} = {size}" for name, size in self.sizes)])


@irdl_attr_definition
class KernelAttr(BareAttr[Choice]):
    """The kernel chosen for an op: `#tflgpu.kernel<conv_direct, rows = 2, slices = 4>`."""

    name = "tflgpu.kernel"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Choice:
        kernel = parser.parse_identifier()
        sizes: dict[str, int] = {}
        while parser.parse_optional_punctuation(","):
            name = parser.parse_identifier()
            parser.parse_punctuation("=")
            sizes[name] = _parse_int(parser)
        return Choice.of(kernel, **sizes)

    def bare(self) -> str:
        return str(self.data)


@dataclass(frozen=True)
class Port:
    """How the model file describes one of its inputs or outputs."""

    name: str
    index: int
    """The tensor's index in the file."""
    scale: float = 0.0
    """Zero for a tensor that is not quantised."""
    zero_point: int = 0
    signature_name: str = ""
    """What the model's signature calls it, if it has one."""

    @property
    def names(self) -> tuple[str, ...]:
        """Each name that it answers to."""
        return (
            (self.name,)
            if self.signature_name in ("", self.name)
            else (self.name, self.signature_name)
        )


@irdl_attr_definition
class PortAttr(BareAttr[Port]):
    """`#tflgpu.port<"image", 0>`, then any `signature "x"` and `scale 0.5 zero_point 128`."""

    name = "tflgpu.port"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Port:
        name = parse_text(parser)
        parser.parse_punctuation(",")
        index = _parse_int(parser)
        alias = parse_text(parser) if parser.parse_optional_keyword("signature") else ""
        if not parser.parse_optional_keyword("scale"):
            return Port(name, index, signature_name=alias)
        scale = Real.of(parse_real(parser)).value
        parser.parse_keyword("zero_point")
        return Port(name, index, scale, _parse_int(parser), alias)

    def bare(self) -> str:
        port = self.data
        quantization = f" scale {format_real(port.scale)} zero_point {port.zero_point}"
        alias = f" signature {quote(port.signature_name)}" if port.signature_name else ""
        return f"{quote(port.name)}, {port.index}{alias}{quantization if port.scale else ''}"
