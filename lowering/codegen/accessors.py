"""The bodies of the functions that load and store channel vectors at `(Place p, int c)`."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...dialects.layout import Bhwc
from ...dialects.tensors import DType, Shape
from .ctext import FLOAT, STORED_TYPES, lane, register_type, splat, vector, vector_of


class Accessor(Protocol):
    def load(self, lanes: int) -> list[str]:
        """Statements that return the vector, with zeros past the last channel."""
        ...

    def store(self, lanes: int) -> list[str]:
        """Statements that store the vector `value`, up to the last channel."""
        ...


def masked(value: str, channels: int, dtype: DType, lanes: int, fill: str = "0") -> str:
    """The variable `value`, with `fill` in its lanes past the last channel."""
    kept = channels % lanes
    if not kept:
        return value
    parts = [lane(value, i, lanes) if i < kept else fill for i in range(lanes)]
    tail = vector_of(dtype, lanes, parts)
    return f"(c < {channels - kept} ? {value} : {tail})" if channels > lanes else tail


def _pieces(channels: int) -> list[tuple[int, int]]:
    """The first lane and the width of each access that a ragged last vector takes."""
    fours = channels // 4 * 4
    return [(i, 4) for i in range(0, fours, 4)] + [(i, 1) for i in range(fours, channels)]


@dataclass(frozen=True)
class BufferAccessor:
    pointer: str
    bhwc: Bhwc
    dtype: DType
    """As stored."""
    offset: int
    pitch: int
    """Elements from one place to the next, more than its channels inside a concatenation."""
    space: str = "global"
    first_row: str = "0"
    """An expression for the first place that it holds."""
    offset_text: str = ""
    """What stands for `offset` in the source, if that may become an argument."""

    @property
    def element(self) -> str:
        return STORED_TYPES[self.dtype.name]

    def is_aligned(self, lanes: int) -> bool:
        return self.offset % lanes == 0 and (self.pitch % lanes == 0 or self.bhwc.rows == 1)

    @property
    def address(self) -> str:
        row = f"(row_of(p, {self.bhwc.height}, {self.bhwc.width}) - {self.first_row})"
        return f"{self.pointer} + ({self.offset_text or self.offset} + {row} * {self.pitch} + c)"

    def _vector_at(self, at: str, lanes: int) -> str | None:
        """What a plain access can read and assign, where that is possible."""
        if self.is_aligned(lanes):
            return f"*({self.space} {vector(self.element, lanes)} *)({at})"
        is_loose = lanes > 4 and self.dtype == np.float32
        return f"(({self.space} Loose{lanes} *)({at}))->v" if is_loose else None

    def read(self, at: str, lanes: int) -> str:
        if self.dtype == np.float16:
            wide = lanes == 4 and self.is_aligned(4) and self.space == "global"
            return f"load_half4({at})" if wide else f"vload_{vector('half', lanes)}(0, {at})"
        raw = self._vector_at(at, lanes) or f"vload{lanes}(0, {at})"
        if self.element == register_type(self.dtype):
            return raw
        widened = f"convert_{register_type(self.dtype, lanes)}({raw})"
        # Any byte but 0 is true in a caller's array.
        ones = splat(1, self.dtype, lanes)
        return f"min({widened}, {ones})" if self.dtype == np.bool_ else widened

    def _write(self, at: str, value: str, lanes: int) -> str:
        if self.dtype == np.float16:
            if lanes == 4 and self.is_aligned(4):
                return f"store_half4({value}, {at});"
            return f"vstore_{vector('half', lanes)}({value}, 0, {at});"
        if self.element != register_type(self.dtype):
            value = f"convert_{vector(self.element, lanes)}({value})"
        place = self._vector_at(at, lanes)
        return f"{place} = {value};" if place else f"vstore{lanes}({value}, 0, {at});"

    def load(self, lanes: int) -> list[str]:
        whole, kept = divmod(self.bhwc.channels, lanes)
        start = f"{self.space} const {self.element} *from = {self.address};"
        full = f"return {self.read('from', lanes)};"
        if not kept:
            return [start, full]
        parts = [self.read(f"from + {i}", n) for i, n in _pieces(kept)] + ["0"] * (lanes - kept)
        tail = f"return {vector_of(self.dtype, lanes, parts)};"
        return [start, f"if (c < {whole * lanes}) {full}", tail] if whole else [start, tail]

    def store(self, lanes: int) -> list[str]:
        whole, kept = divmod(self.bhwc.channels, lanes)
        start = f"{self.space} {self.element} *to = {self.address};"
        full = self._write("to", "value", lanes)
        if not kept:
            return [start, full]
        tail = [self._write(f"to + {i}", lane("value", i, lanes, n), n) for i, n in _pieces(kept)]
        early = [f"if (c < {whole * lanes}) {{ {full} return; }}"] if whole else []
        return [start, *early, *tail]


def dense(pointer: str, shape: Shape, dtype: DType, space: str = "global") -> BufferAccessor:
    """For an array that has its memory to itself."""
    bhwc = Bhwc.of_shape(shape)
    return BufferAccessor(pointer, bhwc, dtype, 0, bhwc.channels, space)


def _from_four(texel: str, lanes: int, type_: str = "float4") -> list[str]:
    if lanes == 4:
        return [f"return {texel};"]
    assert lanes == 1
    return [
        f"const {type_} v = {texel};",
        "return c & 2 ? (c & 1 ? v.w : v.z) : c & 1 ? v.y : v.x;",
    ]


def image_size(bhwc: Bhwc) -> tuple[int, int]:
    return bhwc.width * bhwc.batch, bhwc.height * bhwc.slices()


@dataclass(frozen=True)
class ImageAccessor:
    image: str
    bhwc: Bhwc
    dtype: DType

    @property
    def texel(self) -> str:
        return f"(int2)(p.x * {self.bhwc.batch} + p.b, p.y * {self.bhwc.slices()} + (c >> 2))"

    def load(self, lanes: int) -> list[str]:
        return _from_four(f"read_imagef({self.image}, {self.texel})", lanes)

    def store(self, lanes: int) -> list[str]:
        assert lanes == 4
        value = masked("value", self.bhwc.channels, FLOAT, 4)
        return [f"write_imagef({self.image}, {self.texel}, {value});"]


@dataclass(frozen=True)
class TileAccessor:
    """The part of a tensor that one work group keeps in local memory: floats, or bytes."""

    channels: int
    offset: int
    origin: tuple[str, str, str]
    """The first row, column and channel."""
    width: int
    pitch: int
    dtype: DType = FLOAT

    @property
    def _index(self) -> str:
        top, left, first = self.origin
        pixel = f"(p.y - ({top})) * {self.width} + p.x - ({left})"
        return f"({pixel}) * {self.pitch} + ((c - ({first})) >> 2)"

    @property
    def word(self) -> str:
        """Of a tile of bytes."""
        return f"((local int *)(tiles + {self.offset}))[{self._index}]"

    def load(self, lanes: int) -> list[str]:
        if self.dtype.itemsize == 1:
            widened = f"convert_int4(as_{STORED_TYPES[self.dtype.name]}4({self.word}))"
            return _from_four(widened, lanes, "int4")
        return _from_four(f"tiles[{self.offset} + {self._index}]", lanes)

    def store(self, lanes: int) -> list[str]:
        assert lanes == 4
        kept = masked("value", self.channels, self.dtype, 4)
        if self.dtype.itemsize == 1:
            return [f"{self.word} = as_int(convert_uchar4({kept}));"]
        return [f"tiles[{self.offset} + {self._index}] = {kept};"]
