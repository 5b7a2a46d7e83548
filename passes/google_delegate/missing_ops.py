"""Spells the ops, and the forms of ops, that the runtime lacks in ones that it has."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.model_file import ModelFile
from ...dialects.ranking import TopKOp
from ...dialects.scatter import ScatterOp
from ...frontend.builder import Builder
from ...frontend.export import WRITERS, Writer
from ...reference import evaluate
from .rebuilding import (
    LANES,
    MAX_RANK,
    Rebuild,
    again,
    at_rank,
    is_real,
    rank_of,
    with_size,
)

_LARGEST_FOLDED = 2**24
"""Elements. More would make the file far larger than leaving the op on the CPU is worth."""
_MOST_ROUNDS = 16
"""Of a scatter. Each is four kernels."""
_COMBINERS = {"add": d.AddOp, "mul": d.MulOp, "maximum": d.MaximumOp, "minimum": d.MinimumOp}


class ExpandCompound(Rebuild):
    """As the writer would, but early enough for the other patterns to see the pieces."""

    OPS = (d.NormOp, d.RopeOp, d.AttentionOp, d.ZeroExtendedAddOp)

    def rebuilt(self, op: d.GraphOp, out: Builder) -> SSAValue | Sequence[SSAValue]:
        writer = Writer(op, ModelFile())
        writer.block = writer.outermost = out.block
        return WRITERS[type(op)].write(op, writer)


class FoldEveryConstant(Rebuild):
    """The runtime refuses an op on constants alone, however large its result."""

    OPS = (d.GraphOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.GraphOp, out: Builder) -> Sequence[SSAValue] | None:
        if not op.operands or not all(map(d.is_constant, op.operands)):
            return None
        is_rounded = isinstance(op, d.ContractionOp) and op.is_dynamic_range
        if is_rounded or math.prod(d.shape_of(op.result)) > _LARGEST_FOLDED:
            return None
        arrays = [np.asarray(d.constant_value(x)) for x in op.operands]
        return list(map(out.constant, evaluate(op, arrays), map(d.element_of, op.results)))


class ArgMinToArgMax(Rebuild):
    OPS = (d.ArgMinOp,)

    def rebuilt(self, op: d.ArgMinOp, out: Builder) -> SSAValue | None:
        x = op.input
        if d.dtype_of(x).kind == "f":
            reversed_ = out.add(d.NegOp(x))
        elif d.dtype_of(x).kind == "i":
            # The lowest integer has no negation.
            reversed_ = out.add(d.SubOp(out.like(-1, x), x))
        else:
            return None
        return out.add(d.ArgMaxOp(reversed_, op.axes.data))


class BackwardSliceToGather(Rebuild):
    OPS = (d.SliceOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.SliceOp, out: Builder) -> SSAValue | None:
        if min(op.steps.data, default=1) > 0:
            return None
        x = op.input
        for axis, step in enumerate(op.steps.data):
            start = op.starts.data[axis]
            taken = range(start, start + op.sizes.data[axis] * step, step)
            if step > 0:
                x = out.slice_axis(x, axis, taken)
            else:
                x = out.add(d.GatherOp(x, out.constant(taken, np.int32), axis))
        return x


class MirrorPadToGather(Rebuild):
    """The runtime only reflects, and only floats."""

    OPS = (d.PadOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.PadOp, out: Builder) -> SSAValue | None:
        mode = op.mode.data
        if mode == "constant" or (mode == "reflect" and is_real(op.input)):
            return None
        x = op.input
        for axis, amounts in enumerate(zip(op.before.data, op.after.data, strict=True)):
            if any(amounts):
                places = np.arange(d.shape_of(x)[axis])
                sources = np.pad(places, amounts, "reflect" if mode == "reflect" else "symmetric")
                x = out.add(d.GatherOp(x, out.constant(sources, np.int32), axis))
        return x


class FlattenIndices(Rebuild):
    """A gather takes one list of 32-bit indices, which is the same for the whole batch."""

    OPS = (d.GatherOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.GatherOp, out: Builder) -> SSAValue | None:
        x = op.input
        indices = op.indices
        axis = op.axis.data
        batch = op.batch_dims.data
        if rank_of(indices) == 1 and d.dtype_of(indices) == np.int32 and not batch:
            return None
        indices = out.cast(indices, np.int32)
        if batch:
            # One table of rows, in which each list of indices gets the offset of its own rows.
            shape = d.shape_of(x)
            lists = math.prod(shape[:batch])
            starts = np.arange(math.prod(shape[:axis])).reshape(lists, -1, 1) * shape[axis]
            per_list = math.prod(d.shape_of(indices)[batch:])
            indices = out.reshape(indices, (lists, 1, per_list))
            indices = out.add(d.AddOp(indices, out.like(starts, indices)))
            x = out.reshape(x, (math.prod(shape[: axis + 1]), math.prod(shape[axis + 1 :])))
            axis = 0
        flat = out.reshape(indices, [math.prod(d.shape_of(indices))])
        return out.reshape(out.add(d.GatherOp(x, flat, axis)), d.shape_of(op.result))


class GatherZerosFromPad(Rebuild):
    """A known index that is out of range gives zeros, which TFLite's op can't."""

    OPS = (d.GatherOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.GatherOp, out: Builder) -> SSAValue | None:
        axis = op.axis.data
        size = d.shape_of(op.input)[axis]
        indices = d.constant_value(op.indices)
        if indices is None or (is_within := (indices >= 0) & (indices < size)).all():
            return None
        zeros = (0,) * rank_of(op.input)
        padded = out.pad(op.input, zeros, with_size(zeros, axis, 1))
        return again(out, op, padded, out.constant(np.where(is_within, indices, size), np.int32))[0]


class ScatterToKnownRows(Rebuild):
    """Each row of the result gathers its update. A row with several takes them in rounds."""

    OPS = (ScatterOp,)

    def rebuilt(self, op: ScatterOp, out: Builder) -> SSAValue | None:
        if (indices := d.constant_value(op.indices)) is None:
            return None
        rows = d.shape_of(op.input)[0]
        waiting = np.flatnonzero((indices >= 0) & (indices < rows))
        if np.bincount(indices[waiting].astype(int)).max(initial=0) > _MOST_ROUNDS:
            return None
        x = op.input
        while len(waiting):
            targets, firsts = np.unique(indices[waiting], return_index=True)
            new = out.add(d.GatherOp(op.updates, out.constant(waiting[firsts], np.int32), 0))
            if combine := _COMBINERS.get(op.combine.data):
                old = out.add(d.GatherOp(x, out.constant(targets, np.int32), 0))
                new = out.add(combine(old, new))
            sources = np.arange(rows)
            sources[targets] = rows + np.arange(len(targets))
            x = out.add(d.GatherOp(out.concat([x, new], 0), out.constant(sources, np.int32), 0))
            waiting = np.delete(waiting, firsts)
        return x


class TopKOfWholeVectors(Rebuild):
    """The runtime gives nothing unless the channels come in fours. Of equals, the first wins."""

    OPS = (TopKOp,)

    def rebuilt(self, op: TopKOp, out: Builder) -> Sequence[SSAValue] | None:
        missing = -d.shape_of(op.input)[-1] % LANES
        if d.dtype_of(op.input).kind != "f" or (rank_of(op.input) > 1 and not missing):
            return None
        if rank_of(op.input) > MAX_RANK:
            return None
        x = at_rank(out, op.input, MAX_RANK)
        x = out.add(d.PadOp(x, (0, 0, 0, 0), (0, 0, 0, missing), fill=-math.inf))
        return [out.reshape(y, d.shape_of(op.result)) for y in again(out, op, x)]


class WholePowerToProducts(Rebuild):
    """The runtime's power is NaN for a negative base, and takes no integers."""

    OPS = (d.PowOp,)

    def rebuilt(self, op: d.PowOp, out: Builder) -> SSAValue | None:
        known = d.constant_value(op.rhs)
        if known is None or known.size > 1 or not float(known.item()).is_integer():
            return None
        exponent = int(known.item())
        if exponent == 0 or (exponent < 0 and known.dtype.kind != "f"):
            return None
        x = out.reshape(op.lhs, d.shape_of(op.result))
        power = x
        for bit in f"{abs(exponent):b}"[1:]:
            power = out.add(d.MulOp(power, power))
            if bit == "1":
                power = out.add(d.MulOp(power, x))
        return power if exponent > 0 else out.add(d.DivOp(out.like(1, x), power))


class ExpandPrelu(Rebuild):
    """The runtime's takes one constant slope from 0 to 1, or a constant one for each channel."""

    OPS = (d.PreluOp,)

    def rebuilt(self, op: d.PreluOp, out: Builder) -> SSAValue | None:
        x = op.lhs
        slopes = d.constant_value(op.rhs)
        if slopes is not None and x.type == op.result.type:
            if slopes.size == 1 and 0 <= slopes.item() <= 1:
                return None
            if rank_of(x) > 1 and slopes.size > 1 and slopes.size == slopes.shape[-1]:
                flat = out.reshape(op.rhs, [slopes.size])
                return None if flat is op.rhs else again(out, op, x, flat)[0]
        below_zero = out.add(d.MinimumOp(x, out.like(0, x)))
        return out.add(d.AddOp(out.add(d.ReluOp(x)), out.add(d.MulOp(below_zero, op.rhs))))


class UpdateAtKnownPlace(Rebuild):
    """The runtime's update takes no constant starts."""

    OPS = (d.UpdateSliceOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.UpdateSliceOp, out: Builder) -> SSAValue | None:
        if (starts := d.constant_value(op.starts)) is None:
            return None
        room = np.subtract(d.shape_of(op.input), d.shape_of(op.update))
        before = np.clip(starts, 0, room).tolist()
        y = op.update
        # From the last axis on, join the update with what lies before and behind it.
        kept = [range(at, at + size) for at, size in zip(before, d.shape_of(y), strict=True)]
        for axis, size in reversed(list(enumerate(d.shape_of(op.input)))):
            sides = range(kept[axis].start), range(kept[axis].stop, size)
            head, tail = (
                [out.slice(op.input, [*kept[:axis], side, *kept[axis + 1 :]])] if side else []
                for side in sides
            )
            y = out.concat([*head, y, *tail], axis)
            kept[axis] = range(size)
        return y


class UpdateAtRunTime(Rebuild):
    """The runtime crashes on an update of a constant, or by one."""

    OPS = (d.UpdateSliceOp,)

    def rebuilt(self, op: d.UpdateSliceOp, out: Builder) -> SSAValue | None:
        if not any(map(d.is_constant, op.operands[:2])) or d.dtype_of(op.input) == np.bool_:
            return None
        start = out.slice_axis(op.starts, 0, range(1))
        zero = out.cast(out.add(d.MulOp(start, out.like(0, start))), d.dtype_of(op.input))
        tensors = [out.add(d.AddOp(zero, x)) if d.is_constant(x) else x for x in op.operands[:2]]
        return again(out, op, *tensors, op.starts)[0]


def patterns() -> list[Rebuild]:
    return [
        FoldEveryConstant(),
        ExpandCompound(),
        ArgMinToArgMax(),
        BackwardSliceToGather(),
        MirrorPadToGather(),
        FlattenIndices(),
        GatherZerosFromPad(),
        ScatterToKnownRows(),
        TopKOfWholeVectors(),
        WholePowerToProducts(),
        ExpandPrelu(),
        UpdateAtKnownPlace(),
        UpdateAtRunTime(),
    ]
