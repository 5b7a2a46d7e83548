"""Ops that write the diagonals of matrices."""

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from ..tflite.weights import check_generated
from .registry import Kind, translates


def _with_diagonal(
    graph: Builder, others: SSAValue, diagonal: SSAValue, rows: int, columns: int
) -> SSAValue:
    check_generated(max(rows, columns))
    row = graph.constant(np.arange(rows)[:, None], np.int32)
    is_diagonal = graph.add(d.EqualOp(row, graph.constant(np.arange(columns), np.int32)))
    *batch, length = d.shape_of(diagonal)
    diagonal = graph.pad(diagonal, [0] * (len(batch) + 1), [0] * len(batch) + [columns - length])
    return graph.add(d.SelectOp(is_diagonal, graph.reshape(diagonal, (*batch, 1, columns)), others))


@translates("MATRIX_DIAG", inputs=1)
def matrix_diag(node: Node, graph: Builder) -> SSAValue:
    """Any batch axes. A quantised result has the integer 0 off the diagonal, as in LiteRT."""
    require(node.shape(0), "its input needs an axis")
    diagonal = node.stored(0)
    size = node.shape(0)[-1]
    return _with_diagonal(graph, graph.like(0, diagonal), diagonal, size, size)


@translates("MATRIX_SET_DIAG", inputs=2, kind=Kind.COPIES)
def matrix_set_diag(node: Node, graph: Builder) -> SSAValue:
    """Any batch axes. The matrices need not be square."""
    shape = node.shape(0)
    require(
        len(shape) >= 2 and node.shape(1) == (*shape[:-2], min(shape[-2:])),
        f"a diagonal of shape {list(node.shape(1))} does not fit matrices of shape {list(shape)}",
    )
    return _with_diagonal(graph, node.input(0), node.input(1), *shape[-2:])
