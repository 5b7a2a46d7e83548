"""Which ops treat the rows along an axis alike, and each apart from the others.

Such an op gives the same rows whether it gets them all at once or a few at a time.
"""

import math
from collections.abc import Mapping

from xdsl.ir import SSAValue

from .. import dialects as d
from ..dialects.tensors import shape_of

RowAxes = Mapping[SSAValue, int]
"""The axis along which each value has its rows. Any other value is the same for all rows."""


def row_axis(op: d.GraphOp, axes: RowAxes) -> int | None:
    """The axis of the result whose row `i` is one function of the operands' row `i`, if any."""
    if isinstance(op, d.ElementwiseOp | d.BroadcastOp):
        return _broadcast_axis(op, axes)
    if isinstance(op, d.RopeOp):
        return _unless_last(op, _broadcast_axis(op, axes))
    if isinstance(op, d.ConcatOp):
        axis = axes.get(op.inputs[0])
        is_shared = all(axes.get(value) == axis for value in op.inputs)
        return axis if is_shared and axis != op.axis.data else None

    with_rows = [index for index, value in enumerate(op.operands) if value in axes]
    if len(with_rows) != 1:
        return None
    (index,) = with_rows
    axis = axes[op.operands[index]]
    if isinstance(op, d.MatMulOp):
        # The rows of the left matrix stay apart, and the columns of the right one.
        from_end = axis - len(shape_of(op.operands[index]))
        return len(shape_of(op.result)) + from_end if from_end == (-2, -1)[index] else None
    if isinstance(op, d.GatherOp):
        is_lookup = op.indices in axes and not op.batch_dims.data
        return op.axis.data + axis if is_lookup else None
    return _axis_from_input(op, axis) if index == 0 else None


def _unless_last(op: d.GraphOp, axis: int | None) -> int | None:
    return None if axis == len(shape_of(op.result)) - 1 else axis


def _broadcast_axis(op: d.GraphOp, axes: RowAxes) -> int | None:
    from_ends = {axes[value] - len(shape_of(value)) for value in op.operands if value in axes}
    if len(from_ends) != 1:
        return None
    (from_end,) = from_ends
    for value in op.operands:
        shape = shape_of(value)
        if value not in axes and len(shape) >= -from_end and shape[from_end] != 1:
            return None  # It has something else for each row.
    return len(shape_of(op.result)) + from_end


def _axis_from_input(op: d.GraphOp, axis: int) -> int | None:
    """For an op of which only the first operand has rows."""
    source = shape_of(op.operands[0])
    result = shape_of(op.result)
    if isinstance(op, d.FullyConnectedOp | d.NormOp | d.SoftmaxOp):
        return _unless_last(op, axis)
    if isinstance(op, d.ReductionOp):
        return None if axis in op.axes.data else axis
    if isinstance(op, d.TransposeOp):
        return op.permutation.data.index(axis)
    if isinstance(op, d.PadOp | d.TileOp):
        return axis if result[axis] == source[axis] else None
    if isinstance(op, d.SliceOp):
        return axis if result[axis] == source[axis] and op.steps.data[axis] == 1 else None
    if isinstance(op, d.ReshapeOp):
        outer = math.prod(source[:axis])
        for candidate, size in enumerate(result):
            if size == source[axis] and math.prod(result[:candidate]) == outer:
                return candidate
    return None
