"""The elementwise ops of quantised models as OpenCL C. Each needs helpers or data of its own."""

from collections.abc import Sequence

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Bytes
from .ctext import STORED_TYPES, float_literal, instantiate, lane, literal, register_type, vector
from .kernel_text import KernelText

_INT32 = np.dtype(np.int32)
_LONGEST_OWN_TABLE = 1024
"""Bytes. A longer one is worth a buffer that all kernels share."""


def _lane_by_lane(function: str, operands: Sequence[str], lanes: int) -> str:
    calls = (", ".join(lane(name, index, lanes) for name in operands) for index in range(lanes))
    return f"({vector('int', lanes)})({', '.join(f'{function}({call})' for call in calls)})"


def _clamped(text: str, lowest: int, highest: int, lanes: int) -> str:
    low, high = (f"({vector('int', lanes)})({literal(n, _INT32)})" for n in (lowest, highest))
    return f"min(max({text}, {low}), {high})"


def _rescale(op: d.RescaleOp, operands: Sequence[str], lanes: int, code: KernelText) -> str:
    type_ = vector("int", lanes)
    in_pairs = code.target.is_serial and lanes > 1
    if not in_pairs:
        code.use("wide_product")
    text = instantiate(
        "codegen/readers/rescale",
        T=type_,
        in_pairs=in_pairs,
        pairs=vector("long", lanes // 2),
        lane_by_lane=_lane_by_lane("doubling_product", ["x", "multiplier"], lanes),
    )
    code.include(text)
    shifts = d.constant_value(op.shift)
    always_shifts = int(shifts is not None and shifts.min() > 0)
    numbers = (literal(n, _INT32) for n in (always_shifts, op.zero_point.data, *op.range.data))
    return f"rescale_{type_}({', '.join([*operands, *numbers])})"


def _rescale_by_double(
    op: d.RescaleByDoubleOp, operands: Sequence[str], lanes: int, code: KernelText
) -> str:
    scalar = register_type(d.dtype_of(op.input))
    if code.target.is_serial and lanes > 1:
        types = {"T": scalar, "R": "int", "longs": "long", "doubles": "double"}
        vectors = {name: vector(type_, lanes) for name, type_ in types.items()}
        code.include(instantiate("codegen/readers/double_product_cpu", **vectors))
        product = f"double_product_{vectors['T']}({', '.join(operands)})"
    else:
        is_long = scalar == "long"
        code.include(instantiate("codegen/readers/double_product", T=scalar, is_long=is_long))
        product = _lane_by_lane(f"double_product_{scalar}", operands, lanes)
    lowest, highest = op.range.data
    return _clamped(f"{product} + {op.zero_point.data}", lowest, highest, lanes)


def _quantize(op: d.QuantizeOp, x: str, lanes: int, code: KernelText) -> str:
    source = vector("float", lanes)
    result = vector("int", lanes)
    code.include(instantiate("codegen/readers/quantize", T=source, R=result))
    scale = op.scale.value
    inverse = float(np.float32(1) / np.float32(scale))
    limits = np.iinfo(d.dtype_of(op.result))
    steps = f"steps_of_{source}({x}, {float_literal(scale)}, {float_literal(inverse)})"
    stored = _clamped(f"{steps} + {op.zero_point.data}", limits.min, limits.max, lanes)
    return f"{x} == {x} ? {stored} : ({result})(0)"


def _look_up(op: d.LookupOp, x: str, lanes: int, code: KernelText) -> str:
    """Lanes past the last channel may hold anything, so the index is masked."""
    entries = op.entries
    if entries.nbytes > _LONGEST_OWN_TABLE:
        pointer = code.arguments.shared_data(Bytes.of(entries))
        table = f"((global const {STORED_TYPES[entries.dtype.name]} *){pointer})"
    else:
        table = code.arguments.data(entries)
    lowest = np.iinfo(d.dtype_of(op.input)).min
    indices = (f"{lane(x, i, lanes)} + {-lowest} & {len(entries) - 1}" for i in range(lanes))
    type_ = register_type(entries.dtype, lanes)
    return f"({type_})({', '.join(f'{table}[{index}]' for index in indices)})"


def fixed_point_expression(
    op: d.GraphOp, operands: Sequence[str], lanes: int, code: KernelText
) -> str | None:
    """None for other ops. Its value is always in the range of the result's type."""
    match op:
        case d.RescaleOp():
            return _rescale(op, operands, lanes, code)
        case d.RescaleByDoubleOp():
            return _rescale_by_double(op, operands, lanes, code)
        case d.QuantizeOp() if op.ties.data == "away":
            return _quantize(op, operands[0], lanes, code)
        case d.LookupOp():
            return _look_up(op, operands[0], lanes, code)
        case _:
            return None
