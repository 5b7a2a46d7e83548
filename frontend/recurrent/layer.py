"""What the recurrent operators read alike: weights and states."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Shape, require
from ..builder import Builder
from ..node import Node
from ..ops import parameters

_SOME_WEIGHTS = 2
"""An input that holds weights in every recurrent op. All of one op's weights have one type."""


class Layer:
    """Methods take the position of an input, as a `Node`'s do."""

    def __init__(self, node: Node, graph: Builder) -> None:
        self.node = node
        self.graph = graph
        self.input = parameters.float_input(node, 0)

    def has(self, position: int) -> bool:
        return self.node.has(position) and 0 not in self.node.shape(position)

    def parameter(self, position: int, shape: Shape) -> SSAValue:
        found = self.node.shape(position)
        require(found == shape, f"input {position} must be {list(shape)}, not {list(found)}")
        return parameters.unpacked(self.node, self.graph, position, self.input)

    def matrix_shape(self, position: int) -> Shape:
        require(len(self.node.shape(position)) == 2, f"input {position} must be a matrix")
        return self.node.shape(position)

    def state(self, position: int, batch: int, size: int) -> SSAValue:
        shape = self.node.shape(position)
        require(
            np.prod(shape) == batch * size,
            f"its state of {list(shape)} doesn't fit a batch of {batch} with {size} values each",
        )
        return self.graph.reshape(self.node.input(position), (batch, size))

    def keep(self, position: int, state: SSAValue) -> None:
        self.node.assign(position, self.graph.reshape(state, self.node.shape(position)))

    def product(
        self, terms: Sequence[tuple[SSAValue, SSAValue]], bias: SSAValue | None
    ) -> SSAValue:
        """The sum of inputs times weights."""
        (x, weights), *others = terms
        layer = d.FullyConnectedOp(x, weights, bias)
        total = parameters.product(self.node, self.graph, layer, _SOME_WEIGHTS)
        return self.add(total, self.product(others, None)) if others else total

    def add(self, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.graph.add(d.AddOp(a, b))

    def multiply(self, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.graph.add(d.MulOp(a, b))

    def clip(self, x: SSAValue, limit: float) -> SSAValue:
        """Zero means no limit."""
        require(limit >= 0, f"a clip must not be negative, as {limit} is")
        return self.graph.add(d.ClampOp(x, -limit, limit)) if limit else x
