"""The reader of the rotary embedding."""

from ....dialects import RopeOp, shape_of
from ..ctext import vector
from ..prelude import Prelude
from ..registry import reader_of
from .coordinates import broadcast_place


@reader_of(RopeOp)
def rope(code: Prelude, op: RopeOp, lanes: int) -> list[str] | None:
    shape = shape_of(op.input)
    table = shape_of(op.cos)
    half = shape[-1] // 2
    interleaved = op.interleaved.data
    if lanes > 1 and (interleaved or half % lanes):
        return None
    is_first = "c % 2 == 0" if interleaved else f"c < {half}"
    other = "c ^ 1" if interleaved else f"(c + {half}) % {2 * half}"
    pair = "c / 2" if interleaved else f"c % {half}"
    place = f"({broadcast_place(table, shape)}, {'c' if table[-1] == shape[-1] else pair})"
    x, cos, sin = (code.reader(value, lanes) for value in op.operands)
    return [
        f"const {vector('float', lanes)} turned = {x}(p, {other}) * {sin}{place};",
        f"return {x}(p, c) * {cos}{place} + ({is_first} ? -turned : turned);",
    ]
