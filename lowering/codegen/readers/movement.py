"""Readers of the ops that move data. They read whole vectors wherever channels stay together."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import bhwc_of
from ..accessors import masked
from ..ctext import literal, register_type, splat
from ..prelude import Prelude
from ..registry import Body, reader_of
from .coordinates import axes_of, place_at, unravel


def read_at(code: Prelude, value: SSAValue, coordinates: Sequence[str], lanes: int) -> str:
    place, channel = place_at(coordinates, d.shape_of(value))
    return f"{code.reader(value, lanes)}({place}, {channel})"


@reader_of(d.ReshapeOp)
def reshape(code: Prelude, op: d.ReshapeOp, lanes: int) -> Body:
    source = bhwc_of(op.input)
    result = bhwc_of(op.result)
    row = f"row_of(p, {result.height}, {result.width})"
    channel = "c"
    if source.channels != result.channels:
        if source.channels % lanes or result.channels % lanes:
            return None
        row, channel = unravel(f"{row} * {result.channels} + c", (source.rows, source.channels))
    place = f"place_of({row}, {source.height}, {source.width})"
    return [f"return {code.reader(op.input, lanes)}({place}, {channel});"]


@reader_of(d.BroadcastOp)
def broadcast(code: Prelude, op: d.BroadcastOp, lanes: int) -> Body:
    return [f"return {code.broadcast(op.input, op.result, lanes)};"]


@reader_of(d.TransposeOp)
def transpose(code: Prelude, op: d.TransposeOp, lanes: int) -> Body:
    order = op.permutation.data
    if lanes > 1 and order and order[-1] != len(order) - 1:
        return None
    axes = axes_of(d.shape_of(op.result))
    source = [axes[order.index(axis)] for axis in range(len(order))]
    return [f"return {read_at(code, op.input, source, lanes)};"]


@reader_of(d.SliceOp)
def strided_slice(code: Prelude, op: d.SliceOp, lanes: int) -> Body:
    starts = op.starts.data
    sizes = op.sizes.data
    steps = [step if size > 1 else 1 for step, size in zip(op.steps.data, sizes, strict=True)]
    if lanes > 1 and starts and (starts[-1] % lanes or steps[-1] != 1):
        return None
    firsts = map(code.arguments.offset, starts)
    source = [f"{a} + {i} * {s}" for a, i, s in zip(firsts, axes_of(sizes), steps, strict=True)]
    return [f"return {read_at(code, op.input, source, lanes)};"]


@reader_of(d.TileOp)
def tile(code: Prelude, op: d.TileOp, lanes: int) -> Body:
    channels = bhwc_of(op.input).channels
    if channels % lanes and channels != bhwc_of(op.result).channels:
        return None
    axes = axes_of(d.shape_of(op.result))
    source = [f"(int)((uint){i} % {n})" for i, n in zip(axes, d.shape_of(op.input), strict=True)]
    return [f"return {read_at(code, op.input, source, lanes)};"]


@reader_of(d.PadOp)
def pad(code: Prelude, op: d.PadOp, lanes: int) -> Body:
    shape = d.shape_of(op.input)
    padded = d.shape_of(op.result)
    before = op.before.data
    widens = shape[-1:] != padded[-1:]
    if lanes > 1 and widens and (op.mode.data != "constant" or before[-1] % lanes):
        return None
    source = [f"{i} - {n}" if n else i for i, n in zip(axes_of(padded), before, strict=True)]
    grown = [axis for axis, n in enumerate(shape) if n != padded[axis]]
    if op.mode.data != "constant":
        repeats_edge = int(op.mode.data == "symmetric")
        for axis in grown:
            source[axis] = f"mirror({source[axis]}, {shape[axis]}, {repeats_edge})"
        return [f"return {read_at(code, op.input, source, lanes)};"]
    dtype = d.dtype_of(op.input)
    fill = np.float32(op.fill.value).astype(dtype).item()
    outside = " || ".join(f"(uint)({source[axis]}) >= {shape[axis]}" for axis in grown) or "false"
    end = before[-1] + shape[-1] if widens else lanes
    return [
        f"if ({outside}) return {splat(fill, dtype, lanes)};",
        f"const {register_type(dtype, lanes)} v = {read_at(code, op.input, source, lanes)};",
        f"return {masked('v', end, dtype, lanes, literal(fill, dtype))};",
    ]


@reader_of(d.ConcatOp)
def concat(code: Prelude, op: d.ConcatOp, lanes: int) -> Body:
    shape = d.shape_of(op.result)
    axis = op.axis.data
    starts = [0, *accumulate(d.shape_of(value)[axis] for value in op.inputs)]
    if axis == len(shape) - 1 and any(start % lanes for start in starts[:-1]):
        return None
    axes = axes_of(shape)
    body: list[str] = []
    for value, start, end in zip(op.inputs, starts, starts[1:], strict=False):
        source = [*axes[:axis], f"{axes[axis]} - {start}", *axes[axis + 1 :]]
        guard = f"if ({axes[axis]} < {end}) " if end < shape[axis] else ""
        body.append(f"{guard}return {read_at(code, value, source, lanes)};")
    return body


@reader_of(d.GatherOp)
def gather(code: Prelude, op: d.GatherOp, lanes: int) -> Body:
    shape = d.shape_of(op.input)
    axis = op.axis.data
    if lanes > 1 and axis == len(shape) - 1:
        return None
    axes = axes_of(d.shape_of(op.result))
    batch = op.batch_dims.data
    end = axis + len(d.shape_of(op.indices)) - batch
    index = read_at(code, op.indices, [*axes[:batch], *axes[axis:end]], 1)
    source = [*axes[:axis], "(int)index", *axes[end:]]
    return [
        f"const {register_type(d.dtype_of(op.indices))} index = {index};",
        f"if (index < 0 || index >= {shape[axis]}) return {splat(0, d.dtype_of(op.input), lanes)};",
        f"return {read_at(code, op.input, source, lanes)};",
    ]
