"""Recurrent layers. Each multiplies all its inputs at once, and then loops over the steps."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..importing.scope import Value
from ..node import Node
from ..recurrent import integers
from ..recurrent.integer_lstm import IntegerLstm
from ..recurrent.layer import Layer
from ..recurrent.lstm import Lstm, Options, Places
from ..recurrent.sequence import scan, time_first
from ..tflite.model import Unsupported
from ..tflite.overrides import BASIC_KERNEL, BASIC_LSTM_STATES
from .activation import activate
from .registry import translates

_ONE_WAY = Places(weights=1, states=18, norms=20)
_BOTH_WAYS = Places(1, 35, auxiliary_weights=40), Places(18, 37, auxiliary_weights=44)
_FULL_KERNEL = 0


def _is_integer(node: Node) -> bool:
    return node.tensor(0).is_quantized


def _one_step(node: Node, graph: Builder) -> SSAValue:
    require(len(node.shape(0)) == 2, f"its input must have rank 2, not {len(node.shape(0))}")
    return time_first(graph, node.stored(0), True)


def _sequence(node: Node, graph: Builder, position: int, time_major: bool) -> SSAValue:
    rank = len(node.shape(position))
    require(rank == 3, f"input {position} must have rank 3, not {rank}")
    return time_first(graph, node.stored(position), time_major)


def _options(given: SimpleNamespace) -> Options:
    return Options(given.fused_activation_function, given.cell_clip, given.proj_clip)


def _one_way_lstm(node: Node, graph: Builder, given: SimpleNamespace) -> Lstm | IntegerLstm:
    return (IntegerLstm if _is_integer(node) else Lstm)(node, graph, _ONE_WAY, _options(given))


def _basic_lstm(node: Node, graph: Builder) -> list[Value]:
    """Its inputs are the data, the last output, the weights, the bias and the cell."""
    layer = Layer(node, graph)
    rank = len(node.shape(0))
    width, depth = layer.matrix_shape(2)
    require(rank and width % 4 == 0, "its weights must hold four gates")
    if _is_integer(node):
        return integers.basic_lstm(node, graph)
    joined = graph.concat([layer.input, node.input(1)], rank - 1)
    bias = layer.parameter(3, (width,))
    sums = layer.product([(joined, layer.parameter(2, (width, depth)))], bias)
    admit, fresh, forget, emit = (
        graph.add(activation(graph.slice_axis(sums, rank - 1, range(start, start + width // 4))))
        for activation, start in zip(
            (d.SigmoidOp, d.TanhOp, d.SigmoidOp, d.SigmoidOp),
            range(0, width, width // 4),
            strict=True,
        )
    )
    cell = layer.add(layer.multiply(admit, fresh), layer.multiply(forget, node.input(4)))
    output = layer.multiply(emit, graph.add(d.TanhOp(cell)))
    for position, state in zip(BASIC_LSTM_STATES, (output, cell), strict=True):
        node.overwrite(position, graph.reshape(state, node.shape(position)))
    return [output, cell, joined, sums]


@translates("LSTM", inputs=24)
def lstm(node: Node, graph: Builder) -> Value | list[Value]:
    """One step, by the full kernel as below or by the basic one, in floats or in uint8."""
    options = node.options("LSTMOptions")
    if options.kernel_type == BASIC_KERNEL:
        return _basic_lstm(node, graph)
    require(options.kernel_type == _FULL_KERNEL, f"there is no kernel {options.kernel_type}")
    outputs = _one_way_lstm(node, graph, options).run(_one_step(node, graph))
    return graph.reshape(outputs, d.shape_of(outputs)[1:])


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs=24)
def sequence_lstm(node: Node, graph: Builder) -> SSAValue:
    """Peepholes, projection, layer norm, clips, a coupled input gate, diagonal weights; int8."""
    options = node.options("UnidirectionalSequenceLSTMOptions")
    x = _sequence(node, graph, 0, options.time_major)
    return time_first(graph, _one_way_lstm(node, graph, options).run(x), options.time_major)


Direction = Callable[[SSAValue, SSAValue | None, bool], SSAValue]
"""From the input, the auxiliary input and whether it runs backward, to the outputs."""


def _both_ways(
    node: Node, graph: Builder, run: Direction, kind: str, auxiliary: int, its_weights: int
) -> list[Value]:
    """An auxiliary input with no weights is the input of the backward direction."""
    options = node.options(kind)
    if _is_integer(node):
        raise Unsupported("LiteRT defines no integer version of it")
    forward = backward = _sequence(node, graph, 0, options.time_major)
    extra = None
    if node.has(auxiliary) and 0 not in node.shape(auxiliary):
        extra = _sequence(node, graph, auxiliary, options.time_major)
        require(d.shape_of(extra)[:2] == d.shape_of(forward)[:2], "its two inputs don't match")
        if not node.has(its_weights) or 0 in node.shape(its_weights):
            backward = extra
            extra = None
    outputs = [run(forward, extra, False), run(backward, extra, True)]
    outputs = [graph.concat(outputs, 2)] if options.merge_outputs else outputs
    return [time_first(graph, y, options.time_major) for y in outputs]


@translates("BIDIRECTIONAL_SEQUENCE_LSTM", inputs=48)
def bidirectional_lstm(node: Node, graph: Builder) -> list[Value]:
    """With an auxiliary input or without, and the outputs merged or apart."""
    kind = "BidirectionalSequenceLSTMOptions"

    def run(x: SSAValue, extra: SSAValue | None, backward: bool) -> SSAValue:
        direction = Lstm(node, graph, _BOTH_WAYS[backward], _options(node.options(kind)))
        return direction.run(x, extra, backward)

    return _both_ways(node, graph, run, kind, auxiliary=39, its_weights=41)


def _rnn(
    layer: Layer,
    inputs: Sequence[tuple[SSAValue, int]],
    first: int,
    activation: int,
    backward: bool,
) -> SSAValue:
    """Each input comes with its weights' position. The layer's own tensors start at `first`."""
    if _is_integer(layer.node):
        raise Unsupported("LiteRT defines no integer version of it")
    graph = layer.graph
    units = layer.matrix_shape(first)[0]
    batch = d.shape_of(inputs[0][0])[1]
    terms = [(x, layer.parameter(at, (units, d.shape_of(x)[2]))) for x, at in inputs]
    recurrent = layer.parameter(first + 1, (units, units))

    def step(incoming: SSAValue, states: Sequence[SSAValue]) -> list[SSAValue]:
        total = layer.add(layer.product([(states[0], recurrent)], None), incoming)
        return [activate(graph, total, activation)]

    incoming = layer.product(terms, layer.parameter(first + 2, (units,)))
    outputs, (last,) = scan(graph, step, incoming, [layer.state(first + 3, batch, units)], backward)
    layer.keep(first + 3, last)
    return outputs


@translates("RNN", inputs=5)
def rnn(node: Node, graph: Builder) -> SSAValue:
    """One step."""
    activation = node.options("RNNOptions").fused_activation_function
    outputs = _rnn(Layer(node, graph), [(_one_step(node, graph), 1)], 1, activation, False)
    return graph.reshape(outputs, d.shape_of(outputs)[1:])


@translates("UNIDIRECTIONAL_SEQUENCE_RNN", inputs=5)
def sequence_rnn(node: Node, graph: Builder) -> SSAValue:
    """Time or batch first."""
    options = node.options("SequenceRNNOptions")
    x = _sequence(node, graph, 0, options.time_major)
    outputs = _rnn(Layer(node, graph), [(x, 1)], 1, options.fused_activation_function, False)
    return time_first(graph, outputs, options.time_major)


@translates("BIDIRECTIONAL_SEQUENCE_RNN", inputs=12)
def bidirectional_rnn(node: Node, graph: Builder) -> list[Value]:
    """With an auxiliary input or without, and the outputs merged or apart."""
    kind = "BidirectionalSequenceRNNOptions"
    activation = node.options(kind).fused_activation_function

    def run(x: SSAValue, extra: SSAValue | None, backward: bool) -> SSAValue:
        first = 5 if backward else 1
        inputs = [(x, first)] if extra is None else [(x, first), (extra, 10 + backward)]
        return _rnn(Layer(node, graph), inputs, first, activation, backward)

    return _both_ways(node, graph, run, kind, auxiliary=9, its_weights=10)


@translates("SVDF", inputs=5)
def svdf(node: Node, graph: Builder) -> Value:
    """Any rank. As in LiteRT, the int8 version applies no activation."""
    options = node.options("SVDFOptions")
    layer = Layer(node, graph)
    batch, depth = layer.matrix_shape(0)
    filters, memory = layer.matrix_shape(2)
    require(options.rank > 0 and filters % options.rank == 0, "its rank must divide its filters")
    if _is_integer(node):
        return integers.svdf(node, graph, options.rank)
    units = filters // options.rank
    latest = layer.product([(layer.input, layer.parameter(1, (filters, depth)))], None)
    state = graph.reshape(latest, (batch, filters, 1))
    if memory > 1:
        old = graph.reshape(layer.state(4, batch, filters * memory), (batch, filters, memory))
        state = graph.concat([graph.slice_axis(old, 2, range(1, memory)), state], 2)
    layer.keep(4, state)
    weighted = layer.multiply(state, layer.parameter(2, (filters, memory)))
    totals = graph.add(d.SumOp(graph.reshape(weighted, (batch, units, options.rank * memory)), [2]))
    result = graph.reshape(totals, (batch, units))
    if layer.has(3):
        result = layer.add(result, layer.parameter(3, (units,)))
    return activate(graph, result, options.fused_activation_function)
