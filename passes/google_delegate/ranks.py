"""Brings ops to a rank that the runtime takes, which is 4 at most.

The reshapes between them then merge, and the long shapes go. The runtime reads a vector as a batch,
a matrix as a batch of channels, and rank 3 as batch, width and channels.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import groupby

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.ranking import TopKOp
from ...dialects.tensors import Shape
from ...frontend.builder import Builder
from ..rewriting import is_exact
from .rebuilding import MAX_RANK, Rebuild, again, at_rank, rank_of, with_ones_ahead, with_size


def _is_too_high(op: d.GraphOp) -> bool:
    return max(map(rank_of, (*op.operands, *op.results))) > MAX_RANK


def _runs(axes: Sequence[int], kind: Callable[[int], Hashable]) -> list[list[int]]:
    """Neighbouring axes of one kind."""
    return [list(run) for _, run in groupby(axes, kind)]


def _merged(shape: Shape, runs: Sequence[Sequence[int]]) -> Shape:
    return tuple(math.prod(shape[axis] for axis in run) for run in runs)


def _around(out: Builder, x: SSAValue, axis: int) -> SSAValue:
    """As three axes: all that come before this one, this one, and all after it."""
    shape = d.shape_of(x)
    return out.reshape(x, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))


class MergeElementwiseAxes(Rebuild):
    """Neighbouring axes become one if the same operands repeat along them."""

    OPS = (d.ElementwiseOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.ElementwiseOp, out: Builder) -> SSAValue | None:
        if not _is_too_high(op):
            return None
        shape = d.shape_of(op.result)
        shapes = [with_ones_ahead(d.shape_of(x), len(shape)) for x in op.operands]
        long_axes = [axis for axis, size in enumerate(shape) if size > 1]
        runs = _runs(long_axes, lambda axis: tuple(each[axis] > 1 for each in shapes))
        if len(runs) > MAX_RANK:
            flat = (math.prod(shape[:-1]), shape[-1])
            operands = [out.reshape(out.broadcast(x, shape), flat) for x in op.operands]
        else:
            pairs = zip(op.operands, shapes, strict=True)
            operands = [out.reshape(x, _merged(own, runs)) for x, own in pairs]
        return out.reshape(again(out, op, *operands)[0], shape)


class SplitTranspose(Rebuild):
    """Axes that move together become one. If too many are left, each step puts one in its place."""

    OPS = (d.TransposeOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.TransposeOp, out: Builder) -> SSAValue | None:
        if not _is_too_high(op):
            return None
        shape = d.shape_of(op.input)
        long_axes = [axis for axis, size in enumerate(shape) if size > 1]
        order = [axis for axis in op.permutation.data if shape[axis] > 1]
        wanted = _runs(order, lambda axis: long_axes.index(axis) - order.index(axis))
        present = sorted(wanted)
        x = op.input
        if len(wanted) <= MAX_RANK:
            x = out.reshape(x, _merged(shape, present))
            x = out.transpose(x, list(map(present.index, wanted)))
            return out.reshape(x, d.shape_of(op.result))
        for place, run in enumerate(wanted):
            if (found := present.index(run)) != place:
                sizes = _merged(shape, present)
                parts = sizes[:place], sizes[place:found], [sizes[found]], sizes[found + 1 :]
                x = out.transpose(out.reshape(x, list(map(math.prod, parts))), [0, 2, 1, 3])
                present.insert(place, present.pop(found))
        return out.reshape(x, d.shape_of(op.result))


class ResizeAxisByAxis(Rebuild):
    """A slice, a pad or a tile treats each axis apart from the others."""

    OPS = (d.SliceOp, d.PadOp, d.TileOp)
    KEEPS_BITS = True

    def rebuilt(self, op: d.SliceOp | d.PadOp | d.TileOp, out: Builder) -> SSAValue | None:
        if not _is_too_high(op):
            return None
        x = op.input
        for axis, size in enumerate(d.shape_of(op.result)):
            shape = with_size(d.shape_of(x), axis, size)
            x = out.reshape(self.along(op, axis, _around(out, x, axis), out), shape)
        return x

    def along(
        self, op: d.SliceOp | d.PadOp | d.TileOp, axis: int, x: SSAValue, out: Builder
    ) -> SSAValue:
        """The op's work on `axis`, which is the middle one of `x`."""
        match op:
            case d.SliceOp():
                start = op.starts.data[axis]
                step = op.steps.data[axis]
                return out.slice_axis(x, 1, range(start, start + op.sizes.data[axis] * step, step))
            case d.PadOp():
                before = 0, op.before.data[axis], 0
                after = 0, op.after.data[axis], 0
                return out.add(d.PadOp(x, before, after, mode=op.mode.data, fill=op.fill.value))
            case d.TileOp():
                return out.add(d.TileOp(x, (1, op.multiples.data[axis], 1)))


class MergeAroundAxis(Rebuild):
    OPS = (d.ConcatOp, d.CumSumOp, d.GatherOp)
    KEEPS_BITS = True

    def rebuilt(self, op: d.ConcatOp | d.CumSumOp | d.GatherOp, out: Builder) -> SSAValue | None:
        if not _is_too_high(op) or (isinstance(op, d.GatherOp) and op.batch_dims.data):
            return None
        axis = op.axis.data
        match op:
            case d.ConcatOp():
                y = out.concat([_around(out, x, axis) for x in op.inputs], 1)
            case d.CumSumOp():
                y = out.add(d.CumSumOp(_around(out, op.input, axis), 1))
            case d.GatherOp():
                indices = out.reshape(op.indices, [math.prod(d.shape_of(op.indices))])
                y = out.add(d.GatherOp(_around(out, op.input, axis), indices, 1))
        return out.reshape(y, d.shape_of(op.result))


class MergeReducedAxes(Rebuild):
    """Neighbouring axes become one if both are reduced, or neither. What is left goes in turn."""

    OPS = (d.ReductionOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.ReductionOp, out: Builder) -> SSAValue | None:
        if not _is_too_high(op):
            return None
        shape = d.shape_of(op.input)
        runs = _runs(range(len(shape)), lambda axis: axis in op.axes.data)
        if len(runs) > MAX_RANK and is_exact(op):
            return None  # It would round more than once.
        x = out.reshape(op.input, _merged(shape, runs))
        reduced = [place for place, run in enumerate(runs) if run[0] in op.axes.data]
        if len(runs) <= MAX_RANK:
            x = out.add(type(op)(x, reduced))
        else:
            for axis in reduced:
                smaller = with_size(d.shape_of(x), axis, 1)
                x = out.reshape(out.add(type(op)(_around(out, x, axis), [1])), smaller)
        return out.reshape(x, d.shape_of(op.result))


class MergeRows(Rebuild):
    """These ops work along the last axis."""

    OPS = (d.FullyConnectedOp, d.SoftmaxOp, TopKOp)
    KEEPS_BITS = True

    def rebuilt(self, op: d.GraphOp, out: Builder) -> Sequence[SSAValue] | None:
        if not _is_too_high(op):
            return None
        x, *others = op.operands
        shape = d.shape_of(x)
        rows = out.reshape(x, (1, math.prod(shape[:-2]), *shape[-2:]))
        return [out.reshape(y, d.shape_of(op.result)) for y in again(out, op, rows, *others)]


class StackMatrices(Rebuild):
    """The runtime neither broadcasts a product's batch nor takes more than two axes for it."""

    OPS = (d.MatMulOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.MatMulOp, out: Builder) -> SSAValue | None:
        shape = d.shape_of(op.result)
        batch = shape[:-2]
        if not _is_too_high(op) and all(d.shape_of(x)[:-2] == batch for x in op.operands):
            return None

        def stacked(x: SSAValue) -> SSAValue:
            matrix = d.shape_of(x)[-2:]
            return out.reshape(out.broadcast(x, (*batch, *matrix)), (1, math.prod(batch), *matrix))

        return out.reshape(again(out, op, stacked(op.lhs), stacked(op.rhs))[0], shape)


class KeepOffTheBatch(Rebuild):
    """The runtime's softmax and running sum can't go along the first axis."""

    OPS = (d.SoftmaxOp, d.CumSumOp)
    KEEPS_BITS = True

    def rebuilt(self, op: d.SoftmaxOp | d.CumSumOp, out: Builder) -> SSAValue | None:
        shape = d.shape_of(op.input)
        if isinstance(op, d.SoftmaxOp):
            if len(shape) > 1:
                return None
            return out.reshape(out.add(d.SoftmaxOp(at_rank(out, op.input, 2))), shape)
        if op.axis.data > 0:
            return None
        return out.reshape(out.add(d.CumSumOp(_around(out, op.input, 0), 1)), shape)


class PadAtRank4(Rebuild):
    OPS = (d.PadOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.PadOp, out: Builder) -> SSAValue | None:
        if rank_of(op.input) >= MAX_RANK:
            return None
        before = with_ones_ahead(op.before.data, MAX_RANK, 0)
        after = with_ones_ahead(op.after.data, MAX_RANK, 0)
        x = at_rank(out, op.input, MAX_RANK)
        y = out.add(d.PadOp(x, before, after, mode=op.mode.data, fill=op.fill.value))
        return out.reshape(y, d.shape_of(op.result))


class StridedSliceAtRank4(Rebuild):
    OPS = (d.SliceOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.SliceOp, out: Builder) -> SSAValue | None:
        if rank_of(op.input) >= MAX_RANK or set(op.steps.data) <= {1}:
            return None
        starts = with_ones_ahead(op.starts.data, MAX_RANK, 0)
        sizes = with_ones_ahead(op.sizes.data, MAX_RANK)
        steps = with_ones_ahead(op.steps.data, MAX_RANK)
        y = out.add(d.SliceOp(at_rank(out, op.input, MAX_RANK), starts, sizes, steps))
        return out.reshape(y, op.sizes.data)


class UpdateAtRank4(Rebuild):
    OPS = (d.UpdateSliceOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.UpdateSliceOp, out: Builder) -> SSAValue | None:
        missing = MAX_RANK - rank_of(op.input)
        if missing <= 0:
            return None
        starts = out.concat([out.like([0] * missing, op.starts), op.starts], 0)
        x = at_rank(out, op.input, MAX_RANK)
        update = at_rank(out, op.update, MAX_RANK)
        return out.reshape(again(out, op, x, update, starts)[0], d.shape_of(op.result))


def patterns() -> list[Rebuild]:
    return [
        MergeElementwiseAxes(),
        SplitTranspose(),
        ResizeAxisByAxis(),
        MergeAroundAxis(),
        MergeReducedAxes(),
        MergeRows(),
        StackMatrices(),
        KeepOffTheBatch(),
        PadAtRank4(),
        StridedSliceAtRank4(),
        UpdateAtRank4(),
    ]
