"""The ways in which a depthwise strip multiplies: floats, and two for integers."""

from typing import NamedTuple

import numpy as np

from .... import dialects as d
from ....dialects.tensors import Array
from ...codegen.ctext import vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..bytes import byte_layer, use_dots
from ..packing import padded

_WHOLE_FLOAT = 3 * 2**22


class Operands(NamedTuple):
    """The placeholders of depthwise_strip.cl that depend on the type."""

    input: str
    weights: str
    store: str
    sum: str
    padding: str
    add_product: str = "ADD_PRODUCT"
    has_zero_point: bool = False
    to_real: str = ""
    from_real: str = ""


def suits_dots(site: Site, op: d.DepthwiseConv2DOp) -> bool:
    """Whether the device has a product that takes the weights, less their zero point."""
    if not d.is_constant(op.weights) or d.dtype_of(op.input).itemsize > 1:
        return False
    role, type_ = ("short_dot", np.int16) if site.target.is_serial else ("dot", np.int8)
    centred = byte_layer(site).centred
    return bool(site.target.instruction(role)) and np.array_equal(centred.astype(type_), centred)


def operands_of(site: Site, op: d.DepthwiseConv2DOp, lanes: int, code: Prelude) -> Operands:
    if op.is_integer and suits_dots(site, op) and (lanes == 4 or site.target.is_serial):
        return _by_dots(site, lanes, code)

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


def _by_dots(site: Site, lanes: int, code: Prelude) -> Operands:
    """A channel's word of weights is zeros but for one part. The inputs keep their zero point."""
    layer = byte_layer(site)
    integers = vector("int", lanes)
    centred = padded(layer.centred, 1, 1, 1, lanes)
    if site.target.is_serial:
        words = centred.astype(np.int32) & 0xFFFF
        read = code.reader(layer.op.input, lanes)
        padding = f"({integers})({layer.input_zero})"
        add_product = "add_short_dots"
        code.use("short_dot")
    else:
        # All four lanes multiply the same word, so no input is unpacked.
        words = centred.reshape(-1, 4).astype(np.uint8)[:, :, None] * np.eye(4, dtype=np.uint8)
        flip = layer.constants["input_flip"]
        read = code.function("flipped", "int", [f"return {layer.reader(code)}(p, c) ^ {flip};"])
        padding = f"({layer.constants['padding_word']} ^ {flip})"
        add_product = "add_dots"
        use_dots(code, 4)
    layer.prepare_store(code, lanes, flips=not site.target.is_serial)
    weights = code.indexed(code.constant_row(words.view(np.int32)), lanes)
    store = code.store(site, lanes)
    return Operands(read, weights, store, integers, padding, add_product, has_zero_point=True)
