"""The ways in which a depthwise strip multiplies: floats, and two for integers."""

from typing import NamedTuple

import numpy as np

from .... import dialects as d
from ....dialects.tensors import Array
from ...codegen.ctext import vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..bytes import input_shift, use_dots, word_literal, word_reader
from ..packing import padded

_WHOLE_FLOAT = 3 * 2**22
_SIGNED_BYTES = range(-128, 128)


class Operands(NamedTuple):
    """The placeholders of depthwise_strip.cl that depend on the type."""

    input: str
    weights: str
    store: str
    sum: str
    padding: str
    has_zero_point: bool = False
    add_product: str = "ADD_PRODUCT"
    to_real: str = ""
    from_real: str = ""


def suits_dots(site: Site, op: d.DepthwiseConv2DOp) -> bool:
    """Whether a GPU has a product of bytes, and the weights less their zero point are bytes."""
    if site.target.is_serial or site.target.instruction("dot") is None:
        return False
    known = d.constant_value(op.weights)
    zero = op.zero_points.data[1]
    return known is not None and all(
        int(n) - zero in _SIGNED_BYTES for n in (known.min(), known.max())
    )


def _suits_short_dots(site: Site, op: d.DepthwiseConv2DOp) -> bool:
    has_bytes = d.dtype_of(op.input).itemsize == d.dtype_of(op.weights).itemsize == 1
    return has_bytes and d.is_constant(op.weights) and bool(site.target.instruction("short_dot"))


def operands_of(site: Site, op: d.DepthwiseConv2DOp, lanes: int, code: Prelude) -> Operands:
    if op.is_integer and (_suits_short_dots(site, op) or (lanes == 4 and suits_dots(site, op))):
        return _by_dots(site, op, lanes, code)

    def pack(weights: Array) -> Array:
        return padded(weights, 1, 1, 1, lanes)

    floats = vector("float", lanes)
    zeros = f"({floats})(0)"
    read = code.reader(op.input, lanes)
    if not op.is_integer:
        functions = (read, code.weights(op.weights, pack, lanes), code.store(site, lanes))
        if lanes > 4:
            return Operands(*functions, floats, zeros)
        return Operands(*functions, "real", zeros, to_real="to_real", from_real="from_real")

    input_zero, weights_zero = op.zero_points.data
    # Added to the bits of a float whose last place is 1, an integer is that float's excess.
    bits = f"as_{floats}({read}(p, c) + as_int({_WHOLE_FLOAT}.0f))"
    read = code.function("centred", floats, [f"return {bits} - {_WHOLE_FLOAT + input_zero}.0f;"])
    if (known := d.constant_value(op.weights)) is not None:
        weights = code.indexed(code.constant_row(pack(known - np.float32(weights_zero))), lanes)
    else:
        stored = code.indexed(code.packed(op.weights, pack, False, "global"), lanes)
        weights = code.fresh_name("centred")
        code.include(f"#define {weights}(i) ({stored}(i) - {weights_zero}.0f)\n")
    to_integers = f"convert_{vector('int', lanes)}"
    return Operands(read, weights, code.store(site, lanes), floats, zeros, from_real=to_integers)


def _by_dots(site: Site, op: d.DepthwiseConv2DOp, lanes: int, code: Prelude) -> Operands:
    """A channel's word of weights is zeros but for one part. The inputs keep their zero point."""
    known = d.constant_value(op.weights)
    assert known is not None
    input_zero, weights_zero = op.zero_points.data
    integers = vector("int", lanes)
    centred = padded(known.astype(np.int32) - weights_zero, 1, 1, 1, lanes)
    if site.target.is_serial:
        words = centred & 0xFFFF
        read = code.reader(op.input, lanes)
        padding = f"({integers})({input_zero})"
        code.use("short_dot")
    else:
        # All four lanes multiply the same word, so no input is unpacked.
        words = centred.reshape(-1, 4).astype(np.uint8)[:, :, None] * np.eye(4, dtype=np.uint8)
        shift = input_shift(site, op)
        input_zero += shift
        flipped = f"{word_reader(op.input, code)}(p, c) ^ {word_literal(shift)}"
        read = code.function("flipped", "int", [f"return {flipped};"])
        padding = word_literal(input_zero)
        use_dots(code, 4)
    corrections = code.constant_row(-input_zero * centred.sum((0, 1, 2), np.int32))
    corrected = f"value + {code.indexed(corrections, lanes)}(c / {lanes})"
    finish = f"{code.store(site, lanes)}(p, c, {corrected});"
    return Operands(
        input=read,
        weights=code.indexed(code.constant_row(words.view(np.int32)), lanes),
        store=code.function("corrected", "void", [finish], integers),
        sum=integers,
        padding=padding,
        has_zero_point=True,
        add_product="add_short_dots" if site.target.is_serial else "add_dots",
    )
