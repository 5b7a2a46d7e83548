"""Matrix products."""

import math

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from . import parameters
from .activation import activate
from .registry import Kind, translates


@translates("FULLY_CONNECTED", inputs=3, kind=Kind.RESCALES)
def fully_connected(node: Node, graph: Builder) -> SSAValue:
    """Any input rank, with or without `keep_num_dims`. Weights need not be constant."""
    options = node.options("FullyConnectedOptions")
    x = parameters.float_input(node, 0)
    weights = parameters.weights(node, graph, 1, x)
    require(len(node.shape(1)) == 2, f"weights must have rank 2, not {len(node.shape(1))}")
    if not options.keep_num_dims:
        size = math.prod(node.shape(0))
        depth = node.shape(1)[1]
        require(
            depth and size % depth == 0, f"an input of {size} elements has no whole rows of {depth}"
        )
        x = graph.reshape(x, (size // depth, depth))
    bias = parameters.bias(node, graph, 2, x)
    result = parameters.product(node, graph, d.FullyConnectedOp(x, weights, bias))
    return activate(graph, result, options.fused_activation_function)


def _adjoint(graph: Builder, x: SSAValue, wanted: bool) -> SSAValue:
    rank = len(d.shape_of(x))
    require(rank >= 2, f"operands must have rank 2 or more, not {rank}")
    return graph.transpose(x, [*range(rank - 2), rank - 1, rank - 2]) if wanted else x


@translates("BATCH_MATMUL", inputs=2, kind=Kind.RESCALES)
def batch_matmul(node: Node, graph: Builder) -> SSAValue:
    """Batch axes broadcast; both adjoints. Floats by one constant matrix: `fully_connected`."""
    options = node.options("BatchMatMulOptions")
    lhs = _adjoint(graph, parameters.float_input(node, 0), options.adj_x)
    shape = node.shape(1)
    if node.is_integer or len(shape) < 2 or math.prod(shape[:-2]) != 1:
        rhs = parameters.weights(node, graph, 1, lhs)
        return parameters.product(node, graph, d.MatMulOp(lhs, _adjoint(graph, rhs, options.adj_y)))
    if (weights := parameters.matrix_rows(node, graph, 1, not options.adj_y)) is None:
        rhs = parameters.unpacked(node, graph, 1, lhs)
        if d.constant_value(rhs) is None:
            return graph.add(d.MatMulOp(lhs, _adjoint(graph, rhs, options.adj_y)))
        weights = _adjoint(graph, graph.reshape(rhs, shape[-2:]), not options.adj_y)
    lhs = graph.reshape(lhs, (1,) * (len(shape) - len(node.shape(0))) + d.shape_of(lhs))
    return parameters.product(node, graph, d.FullyConnectedOp(lhs, weights))
