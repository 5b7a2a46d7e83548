"""An LSTM with bytes for its inputs and weights, and 16 bits for its gates and its cell."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ...reference.quantized import Term
from ...reference.quantized.fixed_point import Destination, Multiplier, halved, rescale, times
from ...reference.quantized.functions import Q16, gate_sigmoid, gate_tanh, inverse_root
from ..builder import Builder
from ..node import Node
from ..tflite.model import Unsupported
from .integers import GATE_BITS, GATE_SCALE, SHORT, IntegerLayer, grid_of
from .lstm import CELL, FORGET, INPUT, OUTPUT, PEEPHOLES, LstmLayout, Options, Places
from .sequence import scan

_INTERMEDIATES = 5
"""One for each gate, and the hidden state."""
_NORM_UNIT = 1024
"""What stands for 1 in a normalised gate."""


class IntegerLstm(LstmLayout, IntegerLayer):
    def __init__(self, node: Node, graph: Builder, at: Places, options: Options) -> None:
        super().__init__(node, graph, at, options)
        if len(node.intermediates) != _INTERMEDIATES:
            raise Unsupported("its integer version is supported only with 16-bit gates")
        power = math.log2(self.grid(at.states + 1).scale)
        self.cell_bits = 15 + round(power)
        """Before its point."""
        require(
            abs(power - round(power)) < 1e-3 and 0 <= self.cell_bits <= 6,
            "its cell's scale must be a power of two, from 2**-15 to 2**-9",
        )

    def gate_scale(self, gate: int) -> float:
        return grid_of(self.node.intermediates[gate]).scale if self.norms else GATE_SCALE

    def products(self, x: Term, source: int, weights: int, bias: Term | None) -> Term:
        """For all gates at once, each on its own scale. `source` is the input that `x` is from."""
        depth = d.shape_of(x.value)[-1]
        parts = [self.stored(weights + gate, (self.cells, depth)) for gate in self.gates]
        scale, zero_point = self.grid(source)
        sums = self.sums(x, self.joined(parts, 0), bias, (zero_point, 0))
        factors = [
            _in_floats(self.grid(weights + gate).scale, scale, self.gate_scale(gate))
            for gate in self.gates
        ]
        return rescale(sums, Multiplier.of(np.repeat(factors, self.cells)))

    def normalised(self, x: Term, gate: int, weights: int) -> Term:
        wide = x.cast(np.int64)
        mean = (wide.reduce(d.SumOp) * _NORM_UNIT).apply(d.DivOp, self.cells)
        squares = (wide * wide).reduce(d.SumOp) * (_NORM_UNIT**2 // self.cells)
        variance = (squares - mean * mean).apply(d.DivOp, _NORM_UNIT**2).wide()
        scale = self.grid(weights + gate).scale
        variance = variance.replaced(variance < 1, max(1, int(10000 * scale)))
        scaled = times(x.wide() * _NORM_UNIT - mean.wide(), *inverse_root(variance))
        weighted = scaled * self.stored(weights + gate, (self.cells,)).wide()
        shifted = weighted + self.stored(self.at.biases + gate, (self.cells,))
        return rescale(halved(shifted, 10), Multiplier.of(scale / GATE_SCALE), SHORT)

    def gate(self, terms: Sequence[Term], gate: int, cell: Term) -> Term:
        start = self.gates.index(gate) * self.cells
        incoming, recurrent = (self.columns(x, range(start, start + self.cells)) for x in terms)
        x = SHORT.store(incoming.wide() + recurrent)
        if gate in PEEPHOLES and self.has_peepholes:
            position = self.at.peepholes + PEEPHOLES[gate]
            factor = (
                2.0 ** (self.cell_bits - 15) * self.grid(position).scale / self.gate_scale(gate)
            )
            seen = cell.wide() * self.stored(position, (self.cells,)).wide()
            x = SHORT.store(x.wide() + rescale(seen, Multiplier.of(np.float32(factor))))
        if self.norms:
            x = self.normalised(x, gate, self.norms)
        return x.look_up(gate_tanh(GATE_BITS) if gate == CELL else gate_sigmoid()).wide()

    def output(self, hidden: Term) -> Term:
        """From a Q0 of 31 bits."""
        at = self.at
        scale, zero_point = grid_of(self.node.intermediates[-1])
        # Ahead of a projection, LiteRT stores the hidden state with its zero point negated.
        zero_point = min(-zero_point, 127) if self.projects else zero_point
        by = Multiplier.of(np.float32(2.0**-30 / scale))
        hidden = rescale(hidden, by, Destination(np.int8, zero_point, -128, 127))
        if not self.projects:
            return hidden
        weights = self.stored(at.projection, (self.outputs, self.cells))
        has_bias = self.has(at.projection + 1)
        bias = self.stored(at.projection + 1, (self.outputs,)) if has_bias else None
        state = self.grid(at.states)
        by = Multiplier.of(_in_floats(self.grid(at.projection).scale, scale, state.scale))
        # It clips the integers about 0, and not about their zero point.
        limit = _steps(self.options.projection_clip, grid_of(self.node.outputs[0]).scale, 127)
        to = Destination(np.int8, state.zero_point, -limit or -128, limit or 127)
        return rescale(self.sums(hidden, weights, bias, (zero_point, 0)), by, to)

    def step(self, incoming: SSAValue, states: Sequence[SSAValue]) -> Sequence[SSAValue]:
        at = self.at
        output, cell = (Term(self.steps, state) for state in states)
        terms = [Term(self.steps, incoming), self.products(output, at.states, at.recurrent, None)]
        forget = self.gate(terms, FORGET, cell)
        admit = self.gate(terms, INPUT, cell) if INPUT in self.gates else Q16.highest - forget
        fresh = halved(admit * self.gate(terms, CELL, cell), 15 + self.cell_bits)
        cell = SHORT.store(halved(forget * cell.wide(), 15) + fresh)
        if limit := _steps(self.options.cell_clip, self.grid(at.states + 1).scale, Q16.highest):
            cell = cell.clamp(-limit, limit)
        shown = cell.look_up(gate_tanh(self.cell_bits)).wide()
        return self.output(self.gate(terms, OUTPUT, cell) * shown).value, cell.value

    def run(self, x: SSAValue) -> SSAValue:
        """From and to stored integers, as [time, batch, depth]."""
        at = self.at
        batch = d.shape_of(x)[1]
        biases = [self.stored(at.biases + gate, (self.cells,)) for gate in self.gates]
        bias = None if self.norms else self.joined(biases, 0)
        incoming = SHORT.store(self.products(Term(self.steps, x), 0, at.weights, bias))
        first = [
            self.stored(at.states, (batch, self.outputs)).value,
            self.stored(at.states + 1, (batch, self.cells)).value,
        ]
        outputs, last = scan(self.graph, self.step, incoming.value, first)
        for position, state in enumerate(last, at.states):
            self.keep(position, state)
        return outputs


def _in_floats(first: float, second: float, divisor: float) -> np.float32:
    return np.float32(first) * np.float32(second) / np.float32(divisor)


def _steps(clip: float, scale: float, most: int) -> int:
    """Zero means no limit."""
    require(clip >= 0, f"a clip must not be negative, as {clip} is")
    return int(min(np.float32(clip) / np.float32(scale), most))
