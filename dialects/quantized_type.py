"""The element type of a quantised tensor. Its syntax follows MLIR's `!quant.uniform`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Data, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .attributes import Real, format_real, parse_real

STORAGE: dict[str, np.dtype[Any]] = {
    "i2": np.dtype(np.int8),
    "i4": np.dtype(np.int8),
    "i8": np.dtype(np.int8),
    "ui8": np.dtype(np.uint8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
}
"""For each kind of stored integer, the type of an array that holds one in each element."""

_SMALLEST_SCALE = 2.0**-126


@dataclass(frozen=True)
class Quantization:
    """The stored integer `q` stands for `(q - zero_point) * scale`."""

    storage: str
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None
    """If set, each index along it has a scale and a zero point of its own."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return STORAGE[self.storage]

    @property
    def bits(self) -> int:
        return int(self.storage.lstrip("ui"))

    @property
    def lowest(self) -> int:
        return 0 if self.dtype.kind == "u" else -(2 ** (self.bits - 1))

    @property
    def highest(self) -> int:
        return self.lowest + 2**self.bits - 1

    @property
    def scale(self) -> float:
        (scale,) = self.scales
        return scale

    @property
    def float_scale(self) -> np.float32:
        """For arithmetic that must round as it does on floats."""
        return np.float32(self.scale)

    @property
    def zero_point(self) -> int:
        (zero_point,) = self.zero_points
        return zero_point

    def nearest(self, value: float) -> int:
        """The stored integer for a real value. Ties round away from zero."""
        with np.errstate(over="ignore"):
            steps = float(np.float32(value) / self.float_scale)
        span = 2.0**self.bits
        whole = math.copysign(math.floor(min(abs(steps), span) + 0.5), steps)
        return min(max(int(whole) + self.zero_point, self.lowest), self.highest)


@irdl_attr_definition
class QuantizedType(Data[Quantization], TypeAttribute):
    """`!tflgpu.quant<i8, 0.5:-3>`; or with a scale for each index of axis 0, `<i8:0, {0.5, 2.0}>`.

    A zero point follows its scale after a colon, unless it is 0.
    """

    name = "tflgpu.quant"

    @staticmethod
    def of(
        storage: str, scales: Iterable[float], zero_points: Iterable[int], axis: int | None = None
    ) -> QuantizedType:
        exact = tuple(np.array(list(scales), np.float32).tolist())
        return QuantizedType(Quantization(storage, exact, tuple(map(int, zero_points)), axis))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Quantization:
        def scale_and_zero_point() -> tuple[float, int]:
            scale = Real.of(parse_real(parser)).value
            has_zero_point = parser.parse_optional_punctuation(":")
            return scale, parser.parse_integer(allow_boolean=False) if has_zero_point else 0

        with parser.in_angle_brackets():
            storage = parser.parse_identifier()
            axis = parser.parse_integer() if parser.parse_optional_punctuation(":") else None
            parser.parse_punctuation(",")
            if axis is None:
                pairs = [scale_and_zero_point()]
            else:
                braces = parser.Delimiter.BRACES
                pairs = parser.parse_comma_separated_list(braces, scale_and_zero_point)
        scales = tuple(scale for scale, _ in pairs)
        found = Quantization(storage, scales, tuple(zero_point for _, zero_point in pairs), axis)
        if problem := _problem(found):
            parser.raise_error(problem)
        return found

    def print_parameter(self, printer: Printer) -> None:
        found = self.data
        pairs = ", ".join(
            f"{format_real(scale)}:{zero_point}" if zero_point else format_real(scale)
            for scale, zero_point in zip(found.scales, found.zero_points, strict=True)
        )
        rest = f", {pairs}" if found.axis is None else f":{found.axis}, {{{pairs}}}"
        printer.print_string(f"<{found.storage}{rest}>")

    def verify(self) -> None:
        if problem := _problem(self.data):
            raise VerifyException(problem)


def _problem(found: Quantization) -> str | None:
    if found.storage not in STORAGE:
        return f"a quantised type stores {', '.join(STORAGE)}, not {found.storage}"
    # Converters give a channel of zeros the scale 0.
    least = _SMALLEST_SCALE if found.axis is None else 0
    for scale in found.scales:
        if not least <= scale < math.inf:
            return f"scale {scale:g} must be positive and finite"
    stored = range(found.lowest, found.highest + 1)
    for zero_point in set(found.zero_points):
        if zero_point not in stored:
            return f"zero point {zero_point} is outside the range of {found.dtype}"
    return None
