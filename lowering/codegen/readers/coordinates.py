"""Index arithmetic between a tensor's true axes and a kernel's `Place p, int c`."""

import math
from collections.abc import Sequence

from ....dialects.tensors import Shape


def unravel(index: str, shape: Shape) -> list[str]:
    """The coordinates of a row-major index."""
    coordinates: list[str] = []
    for axis, size in enumerate(shape):
        quotient = f"(uint)({index}) / {math.prod(shape[axis + 1 :])}".removesuffix(" / 1")
        wrap = f" % {size}" if math.prod(shape[:axis]) > 1 else ""
        coordinates.append("0" if size == 1 else f"(int)({quotient}{wrap})")
    return coordinates


def ravel(coordinates: Sequence[str], shape: Shape) -> str:
    terms = [
        f"({coordinate}) * {math.prod(shape[axis + 1 :])}"
        for axis, coordinate in enumerate(coordinates)
        if shape[axis] > 1
    ]
    return " + ".join(terms).removesuffix(" * 1") or "0"


def axes_of(shape: Shape) -> list[str]:
    """The coordinate on each axis of the place `p, c`."""
    return [*unravel("p.b", shape[:-3]), *["p.y", "p.x", "c"][max(3 - len(shape), 0) :]]


def place_at(coordinates: Sequence[str], shape: Shape) -> tuple[str, str]:
    """The place and the channel of some coordinates."""
    y, x, c = ["0", "0", "0", *coordinates][-3:]
    return f"at({ravel(coordinates[:-3], shape[:-3])}, {y}, {x})", c


def broadcast_place(shape: Shape, to: Shape) -> str:
    if shape[:-1] == to[:-1]:
        return "p"
    shared = axes_of(to)[len(to) - len(shape) :]
    return place_at(["0" if n == 1 else i for n, i in zip(shape, shared, strict=True)], shape)[0]
