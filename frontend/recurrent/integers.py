"""What the integer versions of the recurrent operators share. They are spelled in integer ops."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.attributes import Ints
from ...dialects.tensors import Shape, require
from ...reference.quantized import Steps, Term
from ...reference.quantized.fixed_point import Destination, Multiplier, halved, rescale
from ...reference.quantized.functions import Q16, gate_sigmoid, gate_tanh
from ..builder import Builder
from ..importing.scope import Value
from ..node import Node
from ..tflite.model import Grid, Tensor, Unsupported
from ..tflite.overrides import BASIC_LSTM_STATES
from .layer import Layer

SHORT = Destination(np.int16, 0, -(2**15), 2**15 - 1)
GATE_BITS = 3
"""Before the point of a gate's 16 bits."""
GATE_SCALE = 2.0 ** (GATE_BITS - 15)
_BASIC_CELL_BITS = 4


def grid_of(tensor: Tensor) -> Grid:
    """Of any type, since a bias or an intermediate may be no quantised tensor otherwise."""
    found = tensor.quantization
    if found is None:
        raise VerifyException(f"tensor {tensor.name!r} needs a scale")
    if len(found.scales) > 1:
        raise Unsupported("its integer version takes one scale for each tensor")
    require(2.0**-126 <= found.scales[0] < np.inf, f"tensor {tensor.name!r} needs a positive scale")
    return Grid(float(found.scales[0]), int(found.zero_points[0]))


class _IntoGraph(Steps):
    def __init__(self, graph: Builder) -> None:
        super().__init__()
        self.graph = graph

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Term:
        return Term(self, self.graph.constant(value, dtype))

    def add_all(self, op: d.GraphOp) -> list[Term]:
        return [Term(self, self.graph.add(op))]


class IntegerLayer(Layer):
    def __init__(self, node: Node, graph: Builder) -> None:
        super().__init__(node, graph)
        self.steps = _IntoGraph(graph)

    def grid(self, position: int) -> Grid:
        return grid_of(self.node.tensor(position))

    def stored(self, position: int, shape: Shape) -> Term:
        """The integers of an input that has so many."""
        found = self.node.shape(position)
        fits = np.prod(found) == np.prod(shape)
        require(fits, f"input {position} must be {list(shape)}, not {list(found)}")
        return self.reshaped(Term(self.steps, self.node.stored(position)), shape)

    def reshaped(self, x: Term, shape: Shape) -> Term:
        return Term(self.steps, self.graph.reshape(x.value, shape))

    def columns(self, x: Term, taken: range) -> Term:
        axis = len(d.shape_of(x.value)) - 1
        return Term(self.steps, self.graph.slice_axis(x.value, axis, taken))

    def joined(self, parts: list[Term], axis: int) -> Term:
        return Term(self.steps, self.graph.concat([part.value for part in parts], axis))

    def sums(self, x: Term, weights: Term, bias: Term | None, zero_points: Shape) -> Term:
        layer = d.FullyConnectedOp(x.value, weights.value, bias and bias.value)
        layer.zero_points = Ints.of(zero_points)
        layer.verify_()
        return self.steps.add(layer)


def basic_lstm(node: Node, graph: Builder) -> list[Value]:
    """Its inputs are the data, the last output, the weights, the bias and the cell."""
    layer = IntegerLayer(node, graph)
    *batch, depth = node.shape(0)
    width = layer.matrix_shape(2)[0]
    cells = width // 4
    source = layer.grid(0)
    weights = layer.grid(2)
    parts = [layer.stored(0, node.shape(0)), layer.stored(1, (*batch, cells))]
    joined = layer.joined(parts, len(batch))
    matrix = layer.stored(2, (4 * cells, depth + cells))
    # LiteRT takes the input to span -1 to 1, and the bias to tell the step of the sums.
    sums = layer.sums(joined, matrix, layer.stored(3, (width,)), (128, weights.zero_point))
    step = layer.grid(3).scale if node.tensor(3).quantization else source.scale * weights.scale
    gates = rescale(sums, Multiplier.of(step / GATE_SCALE), SHORT)
    tables = (gate_sigmoid(), gate_tanh(GATE_BITS), gate_sigmoid(), gate_sigmoid())
    admit, fresh, forget, emit = (
        layer.columns(gates, range(gate * cells, (gate + 1) * cells)).look_up(table).wide()
        for gate, table in enumerate(tables)
    )
    kept = Q16.times(layer.stored(4, (*batch, cells)).wide(), forget)
    cell = SHORT.store(halved(Q16.times(fresh, admit), _BASIC_CELL_BITS) + kept)
    shown = Q16.doubled(cell.wide(), _BASIC_CELL_BITS - GATE_BITS).cast(np.int16)
    hidden = Q16.times(shown.look_up(gate_tanh(GATE_BITS)).wide(), emit)
    output = Destination(np.uint8, 128, 0, 255).store(halved(hidden, 8))
    for position, state in zip(BASIC_LSTM_STATES, (output, cell), strict=True):
        node.overwrite(position, graph.reshape(state.value, node.shape(position)))
    return [term.value for term in (output, cell, joined, gates)]


def svdf(node: Node, graph: Builder, rank: int) -> Value:
    layer = IntegerLayer(node, graph)
    batch, depth = layer.matrix_shape(0)
    filters, memory = layer.matrix_shape(2)
    source = layer.grid(0)
    state = layer.grid(4)
    result = grid_of(node.outputs[0])
    old = layer.stored(4, (batch, filters, memory))
    limits = np.iinfo(old.dtype)
    weights = layer.stored(1, (filters, depth))
    sums = layer.sums(layer.stored(0, (batch, depth)), weights, None, (source.zero_point, 0))
    by = Multiplier.of(source.scale * layer.grid(1).scale / state.scale)
    latest = rescale(sums, by, Destination(old.dtype, 0, limits.min, limits.max))
    parts = [layer.columns(old, range(1, memory)), layer.reshaped(latest, (batch, filters, 1))]
    new = layer.joined(parts, 2)
    layer.keep(4, new.value)
    weighted = new.wide() * layer.stored(2, (filters, memory)).wide()
    units = filters // rank
    totals = layer.reshaped(weighted, (batch, units, rank * memory)).reduce(d.SumOp)
    if layer.has(3):
        totals = totals + layer.stored(3, (units, 1))
    by = Multiplier.of(state.scale * layer.grid(2).scale / result.scale)
    output = rescale(totals, by, Destination(np.int8, result.zero_point, -128, 127))
    return graph.reshape(output.value, (batch, units))
