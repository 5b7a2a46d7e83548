"""What the recurrent operators read alike: weights, states, and the grids of integer versions."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.tensors import Shape, require
from ..builder import Builder
from ..importing.quantization import check_grid
from ..node import Node
from ..ops import parameters
from ..tflite.model import DTYPES, Grid, Tensor, Unsupported

_SOME_WEIGHTS = 2
"""An input that holds weights in every recurrent op. All of one op's weights have one type."""


def grid_of(tensor: Tensor) -> Grid:
    """Of any type, since a bias or an intermediate may be no quantised tensor otherwise."""
    found = tensor.quantization
    if found is None:
        raise VerifyException(f"tensor {tensor.name!r} needs a scale")
    if len(found.scales) > 1:
        raise Unsupported("its integer version takes one scale for each tensor")
    require(2.0**-126 <= found.scales[0] < np.inf, f"tensor {tensor.name!r} needs a positive scale")
    return Grid(float(found.scales[0]), int(found.zero_points[0]))


class Layer:
    """Methods take the position of an input, as a `Node`'s do."""

    def __init__(self, node: Node, graph: Builder) -> None:
        self.node, self.graph = node, graph
        self.input = parameters.float_input(node, 0)
        self.is_integer = node.tensor(0).is_quantized

    def has(self, position: int) -> bool:
        return self.node.has(position) and 0 not in self.node.shape(position)

    def parameter(self, position: int, shape: Shape) -> SSAValue:
        found = self.node.shape(position)
        require(found == shape, f"input {position} must be {list(shape)}, not {list(found)}")
        return parameters.unpacked(self.node, self.graph, position, self.input)

    def matrix_shape(self, position: int) -> Shape:
        require(len(self.node.shape(position)) == 2, f"input {position} must be a matrix")
        return self.node.shape(position)

    def scale(self, position: int) -> float:
        return grid_of(self.node.tensor(position)).scale

    def bias(self, position: int, size: int, step: float) -> SSAValue:
        """An integer one counts in units of `step`."""
        if not self.is_integer:
            return self.parameter(position, (size,))
        require(self.node.shape(position) == (size,), f"input {position} must be [{size}]")
        steps = self.graph.cast(self.node.stored(position), np.float32)
        return self.graph.add(d.MulOp(steps, self.graph.like(step, steps)))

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

    def rounded(self, x: SSAValue, grid: Grid, type_: str) -> SSAValue:
        check_grid(grid, DTYPES[type_])
        limits = np.iinfo(DTYPES[type_])
        return self.graph.add(d.FakeQuantOp(x, *grid, (limits.min, limits.max)))

    def stored_as(self, x: SSAValue, position: int) -> SSAValue:
        """On an input's grid, if it has one."""
        tensor = self.node.tensor(position)
        return self.rounded(x, tensor.grid, tensor.type) if tensor.grid else x

    def relabelled(self, x: SSAValue, old: Grid, new: Grid) -> SSAValue:
        """What the integers of `x` stand for on another grid, where LiteRT only copies them."""
        if old == new:
            return x
        scaled = self.multiply(x, self.graph.like(new.scale / old.scale, x))
        return self.add(scaled, self.graph.like((old.zero_point - new.zero_point) * new.scale, x))
