"""One direction of an LSTM. Its gates are the input, forget, cell and output gates, in order."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import dialects as d
from ..builder import Builder
from ..node import Node
from ..ops.activation import activate
from .layer import Layer
from .sequence import scan

INPUT, FORGET, CELL, OUTPUT = range(4)
PEEPHOLES = {INPUT: 0, FORGET: 1, OUTPUT: 2}
_EPSILON = 1e-8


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


class LstmLayout(Layer):
    """Which tensors a direction has, and their sizes."""

    def __init__(self, node: Node, graph: Builder, at: Places, options: Options) -> None:
        super().__init__(node, graph)
        self.at = at
        self.options = options
        # Without weights of its own, the input gate is 1 less the forget gate.
        self.gates = range(INPUT if self.has(at.weights) else FORGET, 4)
        self.cells = self.matrix_shape(at.weights + OUTPUT)[0]
        self.projects = self.has(at.projection)
        self.outputs = self.matrix_shape(at.projection)[0] if self.projects else self.cells
        self.norms = at.norms if at.norms and self.has(at.norms + FORGET) else None
        self.has_peepholes = self.has(at.peepholes + PEEPHOLES[OUTPUT])


class Lstm(LstmLayout):
    def stacked(self, first: int, *depth: int) -> SSAValue:
        """The weights of all gates, so that one product serves them."""
        parts = [self.parameter(first + gate, (self.cells, *depth)) for gate in self.gates]
        return self.graph.concat(parts, 0)

    def normalised(self, x: SSAValue, gate: int, weights: int) -> SSAValue:
        graph = self.graph
        centred = graph.add(d.SubOp(x, graph.add(d.MeanOp(x, [1]))))
        variance = graph.add(d.MeanOp(graph.add(d.SquareOp(centred)), [1]))
        x = self.multiply(
            centred, graph.add(d.RsqrtOp(self.add(variance, graph.like(_EPSILON, x))))
        )
        x = self.multiply(x, self.parameter(weights + gate, (self.cells,)))
        return self.add(x, self.parameter(self.at.biases + gate, (self.cells,)))

    def gate(self, sums: SSAValue, gate: int, cell: SSAValue) -> SSAValue:
        start = self.gates.index(gate) * self.cells
        x = self.graph.slice_axis(sums, 1, range(start, start + self.cells))
        if gate in PEEPHOLES and self.has_peepholes:
            weights = self.parameter(self.at.peepholes + PEEPHOLES[gate], (self.cells,))
            x = self.add(x, self.multiply(cell, weights))
        if self.norms:
            x = self.normalised(x, gate, self.norms)
        if gate == CELL:
            return activate(self.graph, x, self.options.activation)
        return self.graph.add(d.SigmoidOp(x))

    def output(self, hidden: SSAValue) -> SSAValue:
        if not self.projects:
            return hidden
        at = self.at
        weights = self.parameter(at.projection, (self.outputs, self.cells))
        has_bias = self.has(at.projection + 1)
        bias = self.parameter(at.projection + 1, (self.outputs,)) if has_bias else None
        return self.clip(self.product([(hidden, weights)], bias), self.options.projection_clip)

    def step(self, incoming: SSAValue, states: Sequence[SSAValue]) -> Sequence[SSAValue]:
        graph = self.graph
        at = self.at
        output, cell = states
        if len(self.node.shape(at.recurrent + OUTPUT)) == 1:
            repeated = graph.add(d.TileOp(output, (1, len(self.gates))))
            recurrent = self.multiply(repeated, self.stacked(at.recurrent))
        else:
            recurrent = self.product([(output, self.stacked(at.recurrent, self.outputs))], None)
        sums = self.add(recurrent, incoming)
        forget = self.gate(sums, FORGET, cell)
        if INPUT in self.gates:
            admit = self.gate(sums, INPUT, cell)
        else:
            admit = graph.add(d.SubOp(graph.like(1, forget), forget))
        candidate = self.gate(sums, CELL, cell)
        fresh = self.multiply(admit, candidate)
        cell = self.clip(self.add(self.multiply(forget, cell), fresh), self.options.cell_clip)
        # LiteRT activates the cell into the cell gate's buffer, and with no activation skips that.
        activation = self.options.activation
        shown = activate(graph, cell, activation) if activation else candidate
        hidden = self.multiply(self.gate(sums, OUTPUT, cell), shown)
        return self.output(hidden), cell

    def run(
        self, x: SSAValue, auxiliary: SSAValue | None = None, backward: bool = False
    ) -> SSAValue:
        """Sequences are [time, batch, depth]."""
        at = self.at
        _, batch, depth = d.shape_of(x)
        terms = [(x, self.stacked(at.weights, depth))]
        if auxiliary is not None and at.auxiliary_weights:
            terms.append((auxiliary, self.stacked(at.auxiliary_weights, d.shape_of(auxiliary)[2])))
        bias = None if self.norms else self.stacked(at.biases)
        first = (
            self.state(at.states, batch, self.outputs),
            self.state(at.states + 1, batch, self.cells),
        )
        outputs, last = scan(self.graph, self.step, self.product(terms, bias), first, backward)
        for position, state in enumerate(last, at.states):
            self.keep(position, state)
        return outputs
