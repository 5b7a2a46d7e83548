"""Constants, and a `dense<...>` syntax for them that keeps every bit."""

from __future__ import annotations

from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .attributes import Bytes, data_text, format_real
from .base import GraphOp
from .quantized_type import QuantizedType
from .tensors import Array, DType, Element, Spec, quantized_type_of, require, spec_of, tensor_type
from .traits import Constant

_LONGEST_LIST = 64


class ElidingPrinter(Printer):
    """Prints `dense<elided>` in place of long constants. The text does not parse back."""


def _literal(array: Array) -> str:
    if array.ndim:
        return f"[{', '.join(_literal(np.asarray(row)) for row in array)}]"
    return format_real(array.item()) if array.dtype.kind == "f" else str(array.item()).lower()


def _dense_text(array: Array, elide: bool) -> str:
    bits = array.reshape(-1).view(f"u{array.itemsize}")
    if bits[0] == bits[-1] and (bits == bits[0]).all():
        array = array.reshape(-1)[0, ...]
    # Decimals don't keep a NaN's sign and payload.
    if array.size <= _LONGEST_LIST and not np.isnan(array).any():
        return _literal(array)
    return "elided" if elide and array.size > _LONGEST_LIST else data_text(array)


class _BitPattern(int):
    """MLIR writes a float that has no decimal form as hex: `0xFF800000`."""


def _parse_literal(parser: Parser) -> Any:
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_literal(parser)
    )
    if items is not None:
        return items
    if parser.lexer.input.content[parser.pos : parser.pos + 2] == "0x":
        return _BitPattern(parser.parse_integer())
    negative = parser.parse_optional_punctuation("-")
    word = parser.parse_optional_keyword_in({"inf", "nan"})
    value = float(word) if word else parser.parse_number(allow_boolean=True)
    return -value if negative else value


def _element(value: float, dtype: DType) -> Any:
    if dtype.kind == "f" and isinstance(value, _BitPattern):
        return np.array(int(value), f"u{dtype.itemsize}").view(dtype)[()]
    fits = dtype.kind == "f" or (isinstance(value, int) and (dtype.kind != "b" or value in (0, 1)))
    require(fits, f"{value} is no {dtype} value")
    with np.errstate(over="raise"):
        return dtype.type(value)


def _dense_bytes(literal: Any, spec: Spec) -> bytes | memoryview:
    spec.check_limits()
    if isinstance(literal, bytes | memoryview):
        data = cast("bytes | memoryview", literal)
        return bytes(data) * spec.size if len(data) == spec.dtype.itemsize else data
    values = np.array(literal, object)
    require(
        values.shape in ((), spec.shape) and not any(isinstance(v, list) for v in values.flat),
        f"the values don't have the shape {list(spec.shape)}",
    )
    try:
        array = np.array([_element(value, spec.dtype) for value in values.flat], spec.dtype)
    except (OverflowError, FloatingPointError):
        raise VerifyException(f"a value is out of range for {spec.dtype}") from None
    return np.broadcast_to(array.reshape(values.shape), spec.shape).tobytes()


@irdl_op_definition
class ConstantOp(GraphOp, Constant):
    """A tensor known at compile time: one repeated value, nested lists or a hex string."""

    name = "tflgpu.constant"

    value = prop_def(Bytes)

    def __init__(self, value: ArrayLike, dtype: Element | None = None) -> None:
        """For a quantised type, `value` holds the stored integers."""
        is_quantized = isinstance(dtype, QuantizedType)
        array = np.asarray(value, dtype.data.dtype if is_quantized else dtype)
        declared = tensor_type(array.shape, dtype if is_quantized else array.dtype)
        super().__init__([], declared, value=Bytes(array.tobytes()))

    @property
    def array(self) -> Array:
        """A read-only view of the data."""
        shape, dtype = spec_of(self.result)
        return np.frombuffer(self.value.data, dtype).reshape(shape)

    def infer(self) -> Spec:
        spec = spec_of(self.result)
        held = len(self.value.data)
        require(held == spec.nbytes, f"holds {held} bytes, but its type needs {spec.nbytes}")
        if (element := quantized_type_of(self.result)) and element.data.bits < 8:
            fits = (
                element.data.lowest <= self.array.min() <= self.array.max() <= element.data.highest
            )
            require(fits, f"holds a value that needs more than {element.data.bits} bits")
        return spec

    def print(self, printer: Printer) -> None:
        text = _dense_text(self.array, isinstance(printer, ElidingPrinter))
        printer.print_string(f" dense<{text}>")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("dense")
        with parser.in_angle_brackets():
            start = parser.pos
            if parser.parse_optional_keyword("elided"):
                parser.raise_error("the data is gone: print without --elide-constants", start)
            is_data = parser.lexer.input.content.startswith(('"', "external"), start)
            literal = Bytes.parse_bare(parser) if is_data else _parse_literal(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type_ = parser.parse_type()
        try:
            value = Bytes(_dense_bytes(literal, spec_of(type_)))
        except VerifyException as problem:
            parser.raise_error(str(problem), start)
        return cls.create(result_types=[type_], properties={"value": value}, attributes=attributes)


def is_constant(value: SSAValue) -> bool:
    return isinstance(value.owner, Constant)


def constant_value(value: SSAValue | None) -> Array | None:
    """The data behind a constant. It unpacks a quantised one, which `is_constant` does not."""
    return value.owner.array if value is not None and isinstance(value.owner, Constant) else None
