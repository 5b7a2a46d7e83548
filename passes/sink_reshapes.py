"""Moves a reshape below the elementwise ops that follow it, so that they can fuse upward."""

import math
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import ElementwiseOp, GraphOp, ReshapeOp, shape_of
from ..dialects.tensors import Shape
from ..dialects.traits import Constant
from .remarks import remark
from .rewriting import (
    KeepsBits,
    PatternPass,
    is_open,
    must_stay_packed,
    named_after,
    producer,
    replace,
    reshaped_constant,
    with_operands,
)

_LARGEST_GROUP = 16
"""More ops than a spelled-out GELU or layer norm has, and few enough to search at each reshape."""


def _strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _trimmed(shape: Shape) -> Shape:
    """Without the leading ones, which broadcasting supplies."""
    return shape[next((axis for axis, n in enumerate(shape) if n > 1), len(shape)) :]


def _shape_above(operand: Shape, below: Shape, above: Shape) -> Shape | None:
    """The shape that broadcasts over `above` as `operand` does over `below`, if there is one."""
    # An axis spans a range of strides. Each run of axes along which the operand varies must start
    # and end between two axes of the other shape too.
    edges: set[int] = set()
    for size, stride in zip(reversed(operand), reversed(_strides(below)), strict=False):
        edges ^= {stride} ^ {stride * size}
    strides = _strides(above)
    if not edges <= {math.prod(above), *strides}:
        return None
    varies = [sum(edge <= stride for edge in edges) % 2 for stride in strides]
    return _trimmed(tuple(n if vary else 1 for n, vary in zip(above, varies, strict=True)))


def _can_read_above(value: SSAValue, reshape: ReshapeOp) -> bool:
    """Whether an operand from elsewhere is at hand in the shape that it would need above."""
    above = shape_of(reshape.input)
    needed = _shape_above(shape_of(value), shape_of(reshape.result), above)
    if other := producer(value, ReshapeOp):
        source = shape_of(other.input)
        return _trimmed(source) == needed and len(source) <= len(above)
    return needed is not None and isinstance(value.owner, Constant) and not must_stay_packed(value)


def _users(value: SSAValue) -> dict[Operation, None]:
    return dict.fromkeys(use.operation for use in value.uses)


def _group_below(reshape: ReshapeOp) -> list[GraphOp]:
    """The fewest elementwise ops that take in all of the reshape's uses and give one result."""
    inside: set[SSAValue] = {reshape.result}

    def can_move(op: ElementwiseOp) -> bool:
        return (
            is_open(op)
            and op.parent is reshape.parent
            and op.result.first_use is not None
            and shape_of(op.result) == shape_of(reshape.result)
            and all(value in inside or _can_read_above(value, reshape) for value in op.operands)
        )

    group: list[GraphOp] = []
    waiting = _users(reshape.result)
    while len(group) + len(waiting) <= _LARGEST_GROUP:
        op = next((op for op in waiting if isinstance(op, ElementwiseOp) and can_move(op)), None)
        if op is None:
            break
        del waiting[op]
        group.append(op)
        if not waiting:
            return group
        inside.add(op.result)
        waiting |= _users(op.result)
    return []


def _moved_above(group: list[GraphOp], reshape: ReshapeOp) -> list[GraphOp]:
    above = shape_of(reshape.input)
    below = shape_of(reshape.result)
    moved: dict[SSAValue, SSAValue] = {reshape.result: reshape.input}
    new_ops: list[GraphOp] = []

    def add(new_op: GraphOp, old: SSAValue) -> None:
        new_ops.append(named_after(new_op, old))
        moved[old] = new_op.result

    for op in group:
        for value in (value for value in op.operands if value not in moved):
            if isinstance(value.owner, ReshapeOp):
                moved[value] = value.owner.input
            elif isinstance(value.owner, Constant):
                shape = _shape_above(shape_of(value), below, above)
                assert shape is not None
                add(reshaped_constant(value, shape), value)
        add(with_operands(op, [moved[value] for value in op.operands], above), op.result)
    return new_ops


def _joins_reshapes(group: list[GraphOp], reshape: ReshapeOp) -> bool:
    """Whether another reshape goes too, as in the layer norms that PyTorch's converter writes."""
    others = (value for op in group for value in op.operands if value is not reshape.result)
    return any(producer(value, ReshapeOp) and value.has_one_use() for value in others)


class SinkReshape(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ReshapeOp, rewriter: PatternRewriter, /) -> None:
        source = op.input.owner
        has_kernel_above = isinstance(source, GraphOp) and not isinstance(source, Constant)
        group = _group_below(op) if has_kernel_above else []
        can_fuse = has_kernel_above and op.input.has_one_use()
        if group and (can_fuse or _joins_reshapes(group, op)):
            new_ops = _moved_above(group, op)
            lowered = ReshapeOp(new_ops[-1].result, shape_of(op.result))
            replace(rewriter, group[-1], *new_ops, lowered)
        elif can_fuse and all(isinstance(user, ElementwiseOp) for user in _users(op.result)):
            remark(op, "is not moved below its users: they would need more reshapes above it")


@dataclass(frozen=True)
class SinkReshapesPass(PatternPass):
    """Move a reshape below the elementwise ops after it, so that they fuse with the op before it.

    Chains and diamonds move. Their other operands must be constants that broadcast alike in both
    shapes, or reshapes from the matching shape, so the number of reshapes never grows.
    """

    name = "sink-reshapes"

    def patterns(self) -> list[RewritePattern]:
        return [SinkReshape()]
