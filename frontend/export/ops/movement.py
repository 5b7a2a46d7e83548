"""Ops that move elements."""

import math
from collections.abc import Callable

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.tensors import Shape
from ..writer import NUMBERS, Writer, writes
from .reductions import reduced

_BYTES = (*NUMBERS, "int8", "uint8")
_ANY = (*_BYTES, "bool")
_MOST_AXES = 5
"""Of a slice or a pad."""


@writes(d.ReshapeOp, types=None)
def reshape(op: d.ReshapeOp, out: Writer) -> SSAValue:
    if isinstance(op.input.owner, d.ConstantOp):
        return out.reshape(op.input, d.shape_of(op.result))
    return reduced(op.input, d.shape_of(op.result), out) or out.builtin("RESHAPE", op.input)


@writes(d.BroadcastOp, types=_ANY)
def broadcast(op: d.BroadcastOp, out: Writer) -> SSAValue:
    if op.input.type == op.result.type:
        return op.input
    return out.builtin("BROADCAST_TO", op.input, d.shape_of(op.result))


@writes(d.TransposeOp, types=_ANY)
def transpose(op: d.TransposeOp, out: Writer) -> SSAValue:
    order = op.permutation.data
    return out.builtin("TRANSPOSE", op.input, order) if len(order) > 1 else op.input


@writes(d.TileOp, types=_ANY)
def tile(op: d.TileOp, out: Writer) -> SSAValue:
    is_idle = op.input.type == op.result.type
    return op.input if is_idle else out.builtin("TILE", op.input, op.multiples.data)


@writes(d.ConcatOp, types=_ANY)
def concat(op: d.ConcatOp, out: Writer) -> SSAValue:
    if d.dtype_of(op.result) == np.uint8 and not d.is_quantized(op):
        # LiteRT's kernel divides by the scales, which plain bytes lack.
        wide = out.concat([out.cast(x, np.int32) for x in op.inputs], op.axis.data)
        return out.cast(wide, np.uint8)
    return out.builtin("CONCATENATION", *op.inputs, axis=op.axis.data)


def _axis_by_axis(
    out: Writer, x: SSAValue, result: Shape, change: Callable[[SSAValue, int], SSAValue]
) -> SSAValue:
    """`change` gets the tensor with all axes before that one merged, and all those after it."""
    for axis, size in enumerate(result):
        shape = d.shape_of(x)
        ahead = shape[:axis]
        behind = shape[axis + 1 :]
        x = out.reshape(x, (math.prod(ahead), shape[axis], math.prod(behind)))
        x = out.reshape(change(x, axis), (*ahead, size, *behind))
    return x


@writes(d.SliceOp, types=_ANY)
def slice_(op: d.SliceOp, out: Writer) -> SSAValue:
    x = op.input
    starts = op.starts.data
    sizes = op.sizes.data
    steps = op.steps.data
    taken = [range(i, i + n * step, step) for i, n, step in zip(starts, sizes, steps, strict=True)]
    if not 0 < len(taken) <= _MOST_AXES:
        return _axis_by_axis(out, x, sizes, lambda x, axis: out.slice_axis(x, 1, taken[axis]))
    if set(steps) == {1}:
        return out.builtin("SLICE", x, starts, sizes)
    # An end of -1 would count from the back.
    ends = [r[-1] + (1 if r.step > 0 else -1) for r in taken]
    to_the_front = sum(1 << axis for axis, end in enumerate(ends) if end < 0)
    return out.builtin("STRIDED_SLICE", x, starts, ends, steps, end_mask=to_the_front)


@writes(d.PadOp, types=NUMBERS)
def pad(op: d.PadOp, out: Writer) -> SSAValue:
    x = op.input
    mode = op.mode.data
    fill = op.fill.value
    before = op.before.data
    after = op.after.data

    def one_axis(x: SSAValue, axis: int) -> SSAValue:
        amounts = (0, before[axis], 0), (0, after[axis], 0)
        return out.add(d.PadOp(x, *amounts, mode=mode, fill=fill))

    if x.type == op.result.type:
        return x
    if len(before) > _MOST_AXES:
        return _axis_by_axis(out, x, d.shape_of(op.result), one_axis)
    amounts = out.constant(np.transpose([before, after]), np.int32)
    if mode != "constant":
        return out.builtin("MIRROR_PAD", x, amounts, mode=int(mode == "symmetric"))
    if op.fill.data == "0.0":
        return out.builtin("PAD", x, amounts)
    return out.builtin("PADV2", x, amounts, out.like(fill, x))


@writes(d.GatherOp, types=None)
def gather(op: d.GatherOp, out: Writer) -> SSAValue:
    """LiteRT fails on an index that is out of range at run time, where the op gives zeros."""
    x = op.input
    axis = op.axis.data
    batch = op.batch_dims.data
    source = d.shape_of(op.input)
    known = d.constant_value(op.indices)
    indices = op.indices
    dtype = d.dtype_of(x)
    if known is not None and not 0 <= known.min() <= known.max() < source[axis]:
        # An entry of zeros goes behind the others.
        x = out.pad(x, [0] * len(source), [int(i == axis) for i in range(len(source))])
        places = np.where((known >= 0) & (known < source[axis]), known.astype(int), source[axis])
        return out.add(d.GatherOp(x, out.constant(places, np.int32), axis, batch))
    if d.dtype_of(indices).name not in NUMBERS:
        indices = out.cast(indices, np.int64)
    if dtype.name not in _ANY and not d.is_quantized(op):
        wide = out.cast(x, np.float32 if dtype.kind == "f" else np.int64)
        return out.cast(out.add(d.GatherOp(wide, indices, axis, batch)), dtype)
    if d.quantized_constant(x) and axis == 0 and len(source) == 2:
        # It unpacks only the rows that it reads.
        count = math.prod(d.shape_of(indices))
        rows = out.reshape(out.cast(indices, np.int32), (count,))
        found = out.builtin("EMBEDDING_LOOKUP", rows, x, shape=(count, source[1]))
        return out.reshape(found, d.shape_of(op.result))
    return out.builtin("GATHER", x, indices, axis=axis, batch_dims=batch)


@writes(d.ZeroExtendedAddOp, types=None)
def zero_extended_add(op: d.ZeroExtendedAddOp, out: Writer) -> SSAValue:
    missing = np.subtract(d.shape_of(op.wide), d.shape_of(op.narrow)).tolist()
    return out.add(d.AddOp(op.wide, out.pad(op.narrow, [0] * len(missing), missing)))


@writes(d.UpdateSliceOp, types=(*NUMBERS, "int8", "bool"))
def update_slice(op: d.UpdateSliceOp, out: Writer) -> SSAValue:
    starts = op.starts if d.dtype_of(op.starts) == np.int64 else out.cast(op.starts, np.int32)
    return out.builtin("DYNAMIC_UPDATE_SLICE", op.input, op.update, starts)
