"""One direction of an LSTM. Its gates are the input, forget, cell and output gates, in that order.

The integer version computes in floats, and rounds and saturates where LiteRT's loses most.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node
from ..ops.activation import activate
from ..tflite.model import Grid, Unsupported
from .layer import Layer, grid_of
from .sequence import scan

_INPUT, _FORGET, _CELL, _OUTPUT = range(4)
_PEEPHOLES = {_INPUT: 0, _FORGET: 1, _OUTPUT: 2}
_TANH = 4
_EPSILON = 1e-8
_GATE_SCALE = 2.0**-12
"""An integer gate has 16 bits, 12 of them after the point."""
_NORMALISED_SCALE = 2.0**-10
_INTERMEDIATES = 5
"""Of the integer version with 16-bit gates: one for each gate, and the hidden state."""


class Places(NamedTuple):
    """Where a direction's tensors start among the operator's inputs."""

    weights: int
    states: int
    norms: int | None = None
    auxiliary_weights: int | None = None

    @property
    def recurrent(self) -> int:
        return self.weights + 4

    @property
    def peepholes(self) -> int:
        return self.weights + 8

    @property
    def biases(self) -> int:
        return self.weights + 11

    @property
    def projection(self) -> int:
        return self.weights + 15


class Options(NamedTuple):
    activation: int
    cell_clip: float
    projection_clip: float


class Lstm(Layer):
    def __init__(self, node: Node, graph: Builder, at: Places, options: Options) -> None:
        super().__init__(node, graph)
        self.at, self.options = at, options
        if self.is_integer and len(node.intermediates) != _INTERMEDIATES:
            raise Unsupported("its integer version is supported only with 16-bit gates")
        self.activation = _TANH if self.is_integer else options.activation
        # Without weights of its own, the input gate is 1 less the forget gate.
        self.gates = range(_INPUT if self.has(at.weights) else _FORGET, 4)
        self.cells = self.matrix_shape(at.weights + _OUTPUT)[0]
        self.projects = self.has(at.projection)
        self.outputs = self.matrix_shape(at.projection)[0] if self.projects else self.cells
        self.norms = at.norms if at.norms and self.has(at.norms + _FORGET) else None

    def stacked(self, first: int, *depth: int) -> SSAValue:
        """The weights of all gates, so that one product serves them."""
        parts = [self.parameter(first + gate, (self.cells, *depth)) for gate in self.gates]
        return self.graph.concat(parts, 0)

    def gate_bias(self, gate: int) -> SSAValue:
        step = 1.0
        if self.is_integer and self.norms:
            step = self.scale(self.norms + gate) * _NORMALISED_SCALE
        elif self.is_integer:
            step = self.scale(0) * self.scale(self.at.weights + gate)
        return self.bias(self.at.biases + gate, self.cells, step)

    def saturated(self, x: SSAValue, gate: int) -> SSAValue:
        if not self.is_integer:
            return x
        scale = grid_of(self.node.intermediates[gate]).scale if self.norms else _GATE_SCALE
        return self.rounded(x, Grid(scale, 0), "INT16")

    def normalised(self, x: SSAValue, gate: int, weights: int) -> SSAValue:
        graph = self.graph
        centred = graph.add(d.SubOp(x, graph.add(d.MeanOp(x, [1]))))
        variance = graph.add(d.MeanOp(graph.add(d.SquareOp(centred)), [1]))
        x = self.multiply(
            centred, graph.add(d.RsqrtOp(self.add(variance, graph.like(_EPSILON, x))))
        )
        x = self.multiply(x, self.parameter(weights + gate, (self.cells,)))
        return self.add(x, self.gate_bias(gate))

    def part(self, sums: SSAValue, gate: int) -> SSAValue:
        start = self.gates.index(gate) * self.cells
        return self.graph.slice_axis(sums, 1, range(start, start + self.cells))

    def gate(self, terms: Sequence[SSAValue], gate: int, cell: SSAValue) -> SSAValue:
        x, *others = (self.part(term, gate) for term in terms)
        if gate in _PEEPHOLES and self.has(self.at.peepholes + _PEEPHOLES[_OUTPUT]):
            weights = self.parameter(self.at.peepholes + _PEEPHOLES[gate], (self.cells,))
            others.append(self.multiply(cell, weights))
        for other in others:
            x = self.add(self.saturated(x, gate), other)
        x = self.saturated(x, gate)
        if self.norms:
            x = self.normalised(x, gate, self.norms)
        if gate == _CELL:
            return activate(self.graph, x, self.activation)
        return self.graph.add(d.SigmoidOp(x))

    def output(self, hidden: SSAValue) -> SSAValue:
        at, step = self.at, 1.0
        if self.is_integer:
            grid = grid_of(self.node.intermediates[-1])
            hidden = self.rounded(hidden, grid, "INT8")
            if not self.projects:
                return self.relabelled(hidden, grid, grid_of(self.node.tensor(at.states)))
            step = grid.scale * self.scale(at.projection)
        if not self.projects:
            return hidden
        weights = self.parameter(at.projection, (self.outputs, self.cells))
        has_bias = self.has(at.projection + 1)
        bias = self.bias(at.projection + 1, self.outputs, step) if has_bias else None
        projected, limit = self.product([(hidden, weights)], bias), self.options.projection_clip
        if not (self.is_integer and limit > 0):
            return self.stored_as(self.clip(projected, limit), at.states)
        # LiteRT clips the integers about 0, and not about their zero point.
        steps = int(min(limit / grid_of(self.node.outputs[0]).scale, 127))
        span = (-steps, steps) if steps else (-128, 127)
        return self.graph.add(d.FakeQuantOp(projected, *grid_of(self.node.tensor(at.states)), span))

    def step(self, incoming: SSAValue, states: Sequence[SSAValue]) -> Sequence[SSAValue]:
        graph, at, (output, cell) = self.graph, self.at, states
        if len(self.node.shape(at.recurrent + _OUTPUT)) == 1:
            repeated = graph.add(d.TileOp(output, (1, len(self.gates))))
            recurrent = self.multiply(repeated, self.stacked(at.recurrent))
        else:
            recurrent = self.product([(output, self.stacked(at.recurrent, self.outputs))], None)
        # Integers saturate between the two terms.
        terms = [incoming, recurrent] if self.is_integer else [self.add(recurrent, incoming)]
        forget = self.gate(terms, _FORGET, cell)
        if _INPUT in self.gates:
            admit = self.gate(terms, _INPUT, cell)
        else:
            admit = graph.add(d.SubOp(graph.like(1, forget), forget))
        candidate = self.gate(terms, _CELL, cell)
        fresh = self.multiply(admit, candidate)
        cell = self.clip(self.add(self.multiply(forget, cell), fresh), self.options.cell_clip)
        cell = self.stored_as(cell, at.states + 1)
        # LiteRT activates the cell into the cell gate's buffer, and with no activation skips that.
        shown = activate(graph, cell, self.activation) if self.activation else candidate
        hidden = self.multiply(self.gate(terms, _OUTPUT, cell), shown)
        return self.output(hidden), cell

    def run(
        self, x: SSAValue, auxiliary: SSAValue | None = None, backward: bool = False
    ) -> SSAValue:
        """Sequences are [time, batch, depth]."""
        at, (_, batch, depth) = self.at, d.shape_of(x)
        if self.is_integer:
            power = math.log2(self.scale(at.states + 1))
            require(abs(power - round(power)) < 1e-3, "its cell's scale must be a power of two")
        terms = [(x, self.stacked(at.weights, depth))]
        if auxiliary is not None and at.auxiliary_weights:
            terms.append((auxiliary, self.stacked(at.auxiliary_weights, d.shape_of(auxiliary)[2])))
        bias = None if self.norms else self.graph.concat(list(map(self.gate_bias, self.gates)), 0)
        first = (
            self.state(at.states, batch, self.outputs),
            self.state(at.states + 1, batch, self.cells),
        )
        outputs, last = scan(self.graph, self.step, self.product(terms, bias), first, backward)
        for position, state in enumerate(last, at.states):
            self.keep(position, state)
        if not self.is_integer:
            return outputs
        return self.relabelled(
            outputs, *map(grid_of, (self.node.tensor(at.states), self.node.outputs[0]))
        )
