"""Clears away the reshapes and transposes that raising leaves around its ops."""

from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ..rewriting import producer, with_operands
from .matching import Draft, Raising
from .views import View

_SWAP_HEADS_AND_TIME = (0, 2, 1, 3)


class PutTimeBeforeHeads(Raising):
    """A rope or a norm of heads runs before they are transposed, as the projection wrote them."""

    LAST_OPS: ClassVar = (d.RopeOp, d.RmsNormOp, d.LayerNormOp)
    OUTCOME: ClassVar = "moved above a transpose"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        x, *others = op.operands
        shape = d.shape_of(x)
        transpose = producer(x, d.TransposeOp)
        if len(shape) != 4 or not x.has_one_use():
            return None
        if transpose and transpose.permutation.data == _SWAP_HEADS_AND_TIME:
            source = transpose.input
        elif (reshape := producer(x, d.ReshapeOp)) and shape[2] == 1 < shape[1]:
            # For one token, converters write the transpose as a reshape.
            source = draft.reshape(reshape.input, (shape[0], 1, shape[1], shape[3]))
        else:
            return None

        def swapped(value: SSAValue) -> SSAValue:
            return draft.add(d.TransposeOp(value, _SWAP_HEADS_AND_TIME))

        operands = [source, *(map(swapped, others) if isinstance(op, d.RopeOp) else others)]
        return swapped(draft.add(with_operands(op, operands, d.shape_of(source))))


class ActivateBeforeTranspose(Raising):
    """A function of one tensor runs ahead of a transpose, so that a layer's kernel can take it in.

    That often leaves the transpose beside another that undoes it.
    """

    LAST_OPS: ClassVar = (d.ElementwiseOp,)
    OUTCOME: ClassVar = "moved above a transpose"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        x, *others = op.operands
        if others:
            return None
        moves: list[d.GraphOp] = []
        while x.has_one_use() and (move := producer(x, d.TransposeOp) or producer(x, d.ReshapeOp)):
            moves.append(move)
            x = move.input
        follows_layer = x.has_one_use() and isinstance(x.owner, d.WeightedOp)
        if not follows_layer or not any(isinstance(m, d.TransposeOp) for m in moves):
            return None
        if d.element_of(op.result) != d.element_of(x):
            return None
        x = draft.add(with_operands(op, [x], d.shape_of(x)))
        for move in reversed(moves):
            x = draft.add(with_operands(move, [x]))
        return x


class CancelTransposes(Raising):
    """Two transposes that undo each other, with reshapes between them, are a reshape."""

    LAST_OPS: ClassVar = (d.TransposeOp,)
    OUTCOME: ClassVar = "cancelled"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        view = View.of(op.result).above()
        while view and view.op(d.ReshapeOp):
            view = view.above()
        source = view.above() if view and view.op(d.TransposeOp) else None
        return draft.arrange(source) if source and source.is_in_order else None


class UpdateInOwnShape(Raising):
    """A cache is updated as it lies, not after a reshape that adds or drops axes of size 1."""

    LAST_OPS: ClassVar = (d.UpdateSliceOp,)
    OUTCOME: ClassVar = "moved above a reshape"

    def raised(self, op: d.GraphOp, draft: Draft) -> SSAValue | None:
        assert isinstance(op, d.UpdateSliceOp)
        if not (reshape := producer(op.input, d.ReshapeOp)):
            return None
        own = d.shape_of(reshape.input)
        shape = d.shape_of(op.input)
        if not own or not shape or [n for n in own if n > 1] != [n for n in shape if n > 1]:
            return None
        long_axes = (axis for axis, n in enumerate(shape) if n > 1)
        # On an axis of size 1 any start is clamped to 0.
        axes = [next(long_axes) if n > 1 else 0 for n in own]
        sizes = tuple(
            min(n, d.shape_of(op.update)[axis]) for n, axis in zip(own, axes, strict=True)
        )
        starts = draft.add(d.GatherOp(op.starts, draft.add(d.ConstantOp(axes, np.int32)), 0))
        update = d.UpdateSliceOp(reshape.input, draft.reshape(op.update, sizes), starts)
        return draft.reshape(draft.add(update), shape)
