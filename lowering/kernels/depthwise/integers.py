"""The two ways in which a depthwise strip multiplies integers. Each gives its placeholders."""

import numpy as np

from .... import dialects as d
from ...codegen.ctext import literal, vector
from ...codegen.prelude import Packer, Prelude
from ...selection.site import Site
from ..bytes import input_shift, use_dots, word_of, word_reader

_WHOLE_FLOAT = 3 * 2**22
_INT32 = np.dtype(np.int32)
_SIGNED_BYTES = range(-128, 128)


def suits_dots(site: Site, op: d.DepthwiseConv2DOp) -> bool:
    """Whether a GPU has a product of bytes, and the weights less their zero point are bytes."""
    if site.target.is_serial or site.target.instruction("dot") is None:
        return False
    known = d.constant_value(op.weights)
    zero = op.zero_points.data[1]
    return known is not None and all(
        int(n) - zero in _SIGNED_BYTES for n in (known.min(), known.max())
    )


def by_dots(site: Site, op: d.DepthwiseConv2DOp, pack: Packer, code: Prelude) -> dict[str, object]:
    """A channel's word of weights has zeros for the three others, so no input is unpacked."""
    known = d.constant_value(op.weights)
    assert known is not None
    input_zero, weights_zero = op.zero_points.data
    centred = pack(known.astype(np.int32) - weights_zero)
    words = centred.reshape(-1, 4).astype(np.uint8)[:, :, None] * np.eye(4, dtype=np.uint8)
    shift = input_shift(site, op)
    corrections = code.constant_row(-(input_zero + shift) * centred.sum((0, 1, 2), np.int32))
    flipped = f"{word_reader(op.input, code)}(p, c) ^ {literal(word_of(shift), _INT32)}"
    finish = f"{code.store(site, 4)}(p, c, value + {code.indexed(corrections, 4)}(c / 4));"
    use_dots(code, 4)
    return {
        "dots": True,
        "real": "int4",
        "to_real": "",
        "from_real": "",
        "zeros": "(int4)(0)",
        "padding": literal(word_of(input_zero + shift), _INT32),
        "input": code.function("flipped", "int", [f"return {flipped};"]),
        "weights": code.indexed(code.constant_row(words.view(np.int32)), 4),
        "store": code.function("corrected", "void", [finish], "int4"),
    }


def as_floats(
    site: Site, op: d.DepthwiseConv2DOp, pack: Packer, lanes: int, code: Prelude
) -> dict[str, object]:
    input_zero, weights_zero = op.zero_points.data
    floats = vector("float", lanes)
    # Added to the bits of a float whose last place is 1, an integer is that float's excess.
    bits = f"as_{floats}({code.reader(op.input, lanes)}(p, c) + as_int({_WHOLE_FLOAT}.0f))"
    read = code.function("centred", floats, [f"return {bits} - {_WHOLE_FLOAT + input_zero}.0f;"])
    if (known := d.constant_value(op.weights)) is not None:
        weights = code.indexed(code.constant_row(pack(known - np.float32(weights_zero))), lanes)
    else:
        stored = code.indexed(code.packed(op.weights, pack, False, "global"), lanes)
        weights = code.fresh_name("centred")
        code.include(f"#define {weights}(i) ({stored}(i) - {weights_zero}.0f)\n")
    finish = f"{code.store(site, lanes)}(p, c, convert_{vector('int', lanes)}(value));"
    store = code.function("whole", "void", [finish], floats)
    return {"input": read, "weights": weights, "store": store}
