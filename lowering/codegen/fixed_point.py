"""The elementwise ops of quantised models, as forms for `expressions` to fill in."""

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Bytes
from .ctext import float_literal, pointer_to, reader_text, register_type, vector
from .kernel_text import KernelText

_LONGEST_OWN_TABLE = 1024
"""Bytes. A longer one is worth a buffer that all kernels share."""


def inverse_scale(op: d.QuantizationOp) -> str:
    return float_literal(float(np.float32(1) / np.float32(op.scale.value)))


def _stored(steps: str, lowest: object, highest: object) -> str:
    return f"min(max({steps} + {{zero_point}}, ({{R}})({lowest})), ({{R}})({highest}))"


def _rounds_at_once(op: d.RescaleOp) -> bool:
    """Whether a product of 62 bits leaves room for the zero point and a half, shifted up."""
    shifts = d.constant_value(op.shift)
    return shifts is not None and abs(1 + 2 * op.zero_point.data) << int(shifts.max()) < 2**32


def _rescale(op: d.RescaleOp, lanes: int, code: KernelText) -> str:
    in_pairs = code.target.is_serial and lanes > 1
    pairs = vector("long", lanes // 2)
    shifts = d.constant_value(op.shift)
    always_shifts = shifts is not None and shifts.min() > 0
    constants = "{zero_point}, {range[0]}, {range[1]}"
    if in_pairs and always_shifts and _rounds_at_once(op):
        code.include(reader_text("rescale_cpu", lanes, pairs=pairs))
        return f"rescale_once_{{T}}({{a}}, {{b}}, {{c}}, {constants})"
    if not in_pairs:
        code.use("wide_product")
    selectors = [f".s{index:x}" for index in range(lanes)] if lanes > 1 else [""]
    products = ", ".join(f"doubling_product(x{each}, multiplier{each})" for each in selectors)
    code.include(reader_text("rescale", lanes, in_pairs=in_pairs, pairs=pairs, products=products))
    return f"rescale_{{T}}({{a}}, {{b}}, {{c}}, {int(always_shifts)}, {constants})"


def _rescale_by_double(op: d.RescaleByDoubleOp, lanes: int, code: KernelText) -> str:
    """Only a CPU asks for more than one lane."""
    type_ = register_type(d.dtype_of(op.input), lanes)
    file = "double_product_cpu" if lanes > 1 else "double_product"
    code.include(reader_text(file, lanes, T=type_, is_long=type_ == "long"))
    return _stored("double_product_{T}({a}, {b}, {c})", "{range[0]}", "{range[1]}")


def _quantize(op: d.QuantizeOp, lanes: int, code: KernelText) -> str:
    code.include(reader_text("quantize", lanes))
    limits = np.iinfo(d.dtype_of(op.result))
    steps = f"steps_of_{{T}}({{a}}, {float_literal(op.scale.value)}, {inverse_scale(op)})"
    return f"{{a}} == {{a}} ? {_stored(steps, limits.min, limits.max)} : ({{R}})(0)"


def _look_up(op: d.LookupOp, code: KernelText) -> str:
    """Of one lane. Those past the last channel may hold anything, so the index is masked."""
    entries = op.entries
    if entries.nbytes > _LONGEST_OWN_TABLE:
        table = pointer_to(entries.dtype, code.arguments.shared_data(Bytes.of(entries)))
    else:
        table = code.arguments.data(entries)
    lowest = np.iinfo(d.dtype_of(op.input)).min
    return f"{table}[{{a}} + {-lowest} & {len(entries) - 1}]"


def form_of(op: d.GraphOp, lanes: int, code: KernelText) -> str | None:
    """None for other ops. Its value is always in the range of the result's type."""
    match op:
        case d.RescaleOp():
            return _rescale(op, lanes, code)
        case d.RescaleByDoubleOp():
            return _rescale_by_double(op, lanes, code)
        case d.QuantizeOp() if op.ties.data == "away":
            return _quantize(op, lanes, code)
        case d.LookupOp():
            return _look_up(op, code)
        case _:
            return None
