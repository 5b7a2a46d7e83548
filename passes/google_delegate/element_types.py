"""Works around the element types that the runtime's ops don't take."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import spec_of
from ...frontend.builder import Builder
from .rebuilding import MAX_RANK, Rebuild, again, is_real, rank_of, with_size

_COMMUTATIVE = (d.AddOp, d.MulOp, d.MaximumOp, d.MinimumOp, d.EqualOp, d.NotEqualOp)


def _is_integer(x: SSAValue) -> bool:
    return d.dtype_of(x).kind in "iu"


class MoveBooleansAsIntegers(Rebuild):
    OPS = (d.TileOp, d.SliceOp)

    def rebuilt(self, op: d.TileOp | d.SliceOp, out: Builder) -> SSAValue | None:
        is_plain_slice = isinstance(op, d.SliceOp) and set(op.steps.data) <= {1}
        if d.dtype_of(op.input) != np.bool_ or is_plain_slice:
            return None
        return out.cast(again(out, op, out.cast(op.input, np.int32))[0], np.bool_)


class IntegerSquaredDifference(Rebuild):
    OPS = (d.SquaredDiffOp,)

    def rebuilt(self, op: d.SquaredDiffOp, out: Builder) -> SSAValue | None:
        if not _is_integer(op.result):
            return None
        difference = out.add(d.SubOp(op.lhs, op.rhs))
        return out.add(d.MulOp(difference, difference))


class IntegerMean(Rebuild):
    OPS = (d.MeanOp,)

    def rebuilt(self, op: d.MeanOp, out: Builder) -> SSAValue | None:
        if not _is_integer(op.result):
            return None
        total = out.add(d.SumOp(op.input, op.axes.data))
        count = math.prod(d.shape_of(op.input)[axis] for axis in op.axes.data)
        return out.add(d.DivOp(total, out.like(count, total)))


class IntegerRunningSum(Rebuild):
    """Each step adds the sums so far to themselves, shifted twice as far as before."""

    OPS = (d.CumSumOp,)

    def rebuilt(self, op: d.CumSumOp, out: Builder) -> SSAValue | None:
        if not _is_integer(op.result):
            return None
        sums = op.input
        axis = op.axis.data
        shape = d.shape_of(sums)
        shift = 1
        while shift < shape[axis]:
            earlier = out.slice_axis(sums, axis, range(shape[axis] - shift))
            before = [shift if each == axis else 0 for each in range(len(shape))]
            sums = out.add(d.AddOp(sums, out.pad(earlier, before, [0] * len(shape))))
            shift *= 2
        return sums


class PadToConcat(Rebuild):
    """The runtime prints a pad's fill into its kernel, as a finite float with six decimals.

    It also repeats a batch of one in place of padding it.
    """

    OPS = (d.PadOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.PadOp, out: Builder) -> SSAValue | None:
        fill = op.fill.value
        survives = math.isfinite(fill) and math.isclose(round(fill, 6), fill, rel_tol=1e-6)
        is_image = rank_of(op.input) == MAX_RANK
        widens_batch = is_image and d.shape_of(op.input)[0] == 1 < d.shape_of(op.result)[0]
        if op.mode.data != "constant" or (survives and is_real(op.input) and not widens_batch):
            return None
        x = op.input
        for axis, amounts in enumerate(zip(op.before.data, op.after.data, strict=True)):
            shape = d.shape_of(x)
            fillings = [np.full(with_size(shape, axis, n), fill) for n in amounts]
            head, tail = ([out.like(each, x)] if each.size else [] for each in fillings)
            x = out.concat([*head, x, *tail], axis)
        return x


class IntegerConstantAtRunTime(Rebuild):
    """The runtime takes a tensor of constant integers for the right operand, wherever it stands."""

    OPS = (d.BinaryOp,)

    def rebuilt(self, op: d.BinaryOp, out: Builder) -> SSAValue | None:
        if not (_is_integer(op.lhs) and d.is_constant(op.lhs) and spec_of(op.lhs).size > 1):
            return None
        if isinstance(op, _COMMUTATIVE) or d.is_constant(op.rhs):
            return None
        zeros = out.add(d.MulOp(op.rhs, out.like(0, op.rhs)))
        return again(out, op, out.add(d.AddOp(zeros, op.lhs)), op.rhs)[0]


class BooleanConstantAsInteger(Rebuild):
    OPS = (d.LogicalAndOp, d.LogicalOrOp, d.EqualOp, d.NotEqualOp)

    def rebuilt(self, op: d.BinaryOp, out: Builder) -> SSAValue | None:
        if d.dtype_of(op.lhs) != np.bool_ or not any(map(d.is_constant, op.operands)):
            return None
        lhs, rhs = (out.cast(x, np.int32) for x in op.operands)
        if isinstance(op, d.LogicalAndOp):
            return out.cast(out.add(d.MinimumOp(lhs, rhs)), np.bool_)
        if isinstance(op, d.LogicalOrOp):
            return out.cast(out.add(d.MaximumOp(lhs, rhs)), np.bool_)
        return again(out, op, lhs, rhs)[0]


def patterns() -> list[Rebuild]:
    return [
        MoveBooleansAsIntegers(),
        IntegerSquaredDifference(),
        IntegerMean(),
        IntegerRunningSum(),
        PadToConcat(),
        IntegerConstantAtRunTime(),
        BooleanConstantAsInteger(),
    ]
