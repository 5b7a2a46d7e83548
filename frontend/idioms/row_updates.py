"""Finds `concat(x[:i], row, x[i + 1:])`, which is how the converter writes into a list of tensors.

The sizes of its slices vary from step to step, so the three operators are translated as one.
"""

from collections import Counter
from dataclasses import replace

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node, wrap_axis
from ..tflite.model import Operator, Subgraph, Unsupported
from .offsets import known, offsets


def row_updates(subgraph: Subgraph) -> dict[int, tuple[int, int]]:
    """For the position of each such CONCATENATION, the positions of its two SLICEs."""
    operators = subgraph.operators
    slices = {
        op.outputs[0]: position
        for position, op in enumerate(operators)
        if _is(op, "SLICE") and len(op.outputs) == 1
    }
    if not slices:
        return {}
    uses = Counter([*subgraph.outputs, *(index for op in operators for index in op.inputs)])
    private = {index: position for index, position in slices.items() if uses[index] == 1}
    return {
        position: (head, tail)
        for position, op in enumerate(operators)
        if _is(op, "CONCATENATION") and {op.inputs[0], op.inputs[2]} <= private.keys()
        for head, tail in [(private[op.inputs[0]], private[op.inputs[2]])]
        if operators[head].inputs[0] == operators[tail].inputs[0] and max(head, tail) < position
    }


def _is(operator: Operator, name: str) -> bool:
    return (operator.name, operator.is_custom, len(operator.inputs)) == (name, False, 3)


def joined(concat: Operator, head: Operator, tail: Operator) -> Operator:
    """Its inputs are the tensor, the row, and the start and the size of each slice."""
    inputs = (head.inputs[0], concat.inputs[1], *head.inputs[1:], *tail.inputs[1:])
    return replace(concat, inputs=inputs, gap=concat.gap or head.gap or tail.gap)


def update_row(node: Node, graph: Builder) -> SSAValue:
    """Translates what `joined` gives."""
    options = node.options("ConcatenationOptions")
    shape = node.shape(0)
    part = node.shape(1)
    axis = wrap_axis(options.axis, len(shape))
    rank = len(shape)
    for position in range(2, 6):
        is_index = node.tensor(position).type in ("INT32", "INT64")
        require(is_index and node.shape(position) == (rank,), f"a slice needs {rank} indices")
    head_start, head_size, tail_start, tail_size = (offsets(node.input(i)) for i in range(2, 6))
    across = [other for other in range(rank) if other != axis]
    is_update = (
        len(part) == rank
        and not options.fused_activation_function
        and set(head_start) | {tail_start[other] for other in across} == {known(0)}
        and all(part[other] == shape[other] for other in across)
        and all({head_size[i], tail_size[i]} <= {known(-1), known(shape[i])} for i in across)
        and (tail_start[axis], tail_size[axis]) == (head_size[axis].plus(part[axis]), known(-1))
    )
    if not is_update:
        raise Unsupported("it joins slices whose sizes are only known at run time")
    # The other starts are clamped to 0, since the row spans those axes.
    return graph.add(d.UpdateSliceOp(node.input(0), node.input(1), node.input(3)))
