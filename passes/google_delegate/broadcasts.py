"""The runtime has no BROADCAST_TO, and lines up the axes of unlike ranks in a way of its own."""

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Shape, broadcast_shapes, spec_of
from ...frontend.builder import Builder
from ..rewriting import producer
from .rebuilding import MAX_RANK, Rebuild, again, at_rank, is_real, rank_of


def _is_scalar_constant(x: SSAValue) -> bool:
    return d.is_constant(x) and spec_of(x).size == 1 and rank_of(x) <= 1


def _fits_any_rank(x: SSAValue, result: Shape) -> bool:
    """A constant of one element does, and floats that vary only along the last axis or two."""
    if not d.is_constant(x):
        return False
    size = spec_of(x).size
    is_by_channel = len(result) > 1 and d.shape_of(x)[-1:] == (size,)
    is_matrix = len(result) == rank_of(x) == 3 and d.shape_of(x)[0] == 1
    return size == 1 or ((is_by_channel or is_matrix) and is_real(x))


def _only_repeats_ones(tile: d.TileOp) -> bool:
    return all(1 in pair for pair in zip(d.shape_of(tile.input), tile.multiples.data, strict=True))


class BroadcastInItsUser(Rebuild):
    """Arithmetic repeats one operand for nothing, if the other has the result's shape."""

    OPS = (d.BinaryOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.BinaryOp, out: Builder) -> SSAValue | None:
        if d.shape_of(op.lhs) != d.shape_of(op.rhs) or any(map(d.is_constant, op.operands)):
            return None
        for position, operand in enumerate(op.operands):
            tile = producer(operand, d.TileOp)
            if tile and _only_repeats_ones(tile):
                operands = list(op.operands)
                operands[position] = tile.input
                return again(out, op, *operands)[0]
        return None


class BroadcastToTile(Rebuild):
    OPS = (d.BroadcastOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.BroadcastOp, out: Builder) -> SSAValue:
        return tiled(out, op.input, d.shape_of(op.result))


class AlignRanks(Rebuild):
    """Operands get one rank. Beside a constant it is 4, since constants have yet another layout."""

    OPS = (d.BinaryOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.BinaryOp, out: Builder) -> SSAValue | None:
        if isinstance(op, d.PreluOp):
            return None
        shape = d.shape_of(op.result)
        others = [x for x in op.operands if not _fits_any_rank(x, shape)]
        rank = MAX_RANK if any(map(d.is_constant, others)) else len(shape)
        if all(rank_of(x) == rank for x in others):
            return None
        operands = [at_rank(out, x, rank) if x in others else x for x in op.operands]
        return out.reshape(again(out, op, *operands)[0], shape)


class WidenOneOperand(Rebuild):
    """The runtime takes the result's shape from an operand that is no constant."""

    OPS = (d.BinaryOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.BinaryOp, out: Builder) -> SSAValue | None:
        shape = d.shape_of(op.result)
        varying = [x for x in op.operands if not d.is_constant(x)]
        if not varying or any(d.shape_of(x) == shape for x in varying):
            return None
        operands = list(op.operands)
        operands[operands.index(varying[0])] = tiled(out, varying[0], shape)
        return again(out, op, *operands)[0]


class WidenSelect(Rebuild):
    """Its operands must have the result's shape, at rank 4. A choice may be a scalar constant."""

    OPS = (d.SelectOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.SelectOp, out: Builder) -> SSAValue | None:
        shape = d.shape_of(op.result)
        condition, *choices = op.operands
        fits = all(d.shape_of(x) == shape or _is_scalar_constant(x) for x in choices)
        if fits and len(shape) == MAX_RANK and d.shape_of(condition) == shape:
            return None
        wide = broadcast_shapes(shape, (1,) * MAX_RANK)
        choices = [x if _is_scalar_constant(x) else tiled(out, x, wide) for x in choices]
        return out.reshape(again(out, op, tiled(out, condition, wide), *choices)[0], shape)


def tiled(out: Builder, x: SSAValue, shape: Shape) -> SSAValue:
    x = at_rank(out, x, len(shape))
    multiples = [wide // own for wide, own in zip(shape, d.shape_of(x), strict=True)]
    return x if d.shape_of(x) == shape else out.add(d.TileOp(x, multiples))


def patterns() -> list[Rebuild]:
    return [BroadcastToTile(), BroadcastInItsUser(), WidenOneOperand(), AlignRanks(), WidenSelect()]
