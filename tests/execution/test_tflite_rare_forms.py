"""Forms that few converters write, read as LiteRT's kernels read them."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from support.recurrent_cases import Weights, bidirectional_lstm, rnn
from support.tflite_builder import TANH, Graph, Tensor, build, constant, given, op, result
from support.tflite_control import assign, handle, read
from support.tflite_runners import PLAIN, assert_same, run_litert, run_reference

from tflgpu import api, reference
from tflgpu.errors import ModelError
from tflgpu.frontend import import_tflite
from tflgpu.frontend.importing import importer

SIGN_BIT = 5
W = Weights(np.random.default_rng(0))
COMPLEX = result(np.complex64)


def check(outputs):
    graph = outputs if isinstance(outputs, Graph) else Graph(outputs)
    model = build(graph)
    assert_same(run_reference(model, graph.values), run_litert(model, graph.values))


def test_a_missing_table_of_options_means_zeros():
    outputs = bidirectional_lstm(W, given(W.floats(3, 3, 4)))
    outputs[0].producer.options = {}
    check(outputs)


def test_sign_bit():
    check(rnn(W, given(W.floats(2, 4, 3)), activation=SIGN_BIT))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, bool])
def test_a_cast_of_complex_numbers_takes_their_real_parts(dtype):
    spectrum = op("RFFT2D", given(W.floats(2, 4, 8) * 9), [4, 8], out=COMPLEX)
    check(op("CAST", op("CAST", spectrum, out=COMPLEX), out=result(dtype)))


def test_a_cast_to_complex_numbers():
    z = op("CAST", given(np.int32([[3, -4]])), out=COMPLEX)
    check([op(part, z, out=result()) for part in ("REAL", "IMAG")])


def test_quantize_to_and_from_int32():
    x = given(np.int16([-32768, -5, 0, 77, 32767]), (0.25, 0))
    wide = op("QUANTIZE", x, out=result(np.int32, (0.0625, 3)))
    check([wide, op("QUANTIZE", wide, out=result(np.int8, (0.25, -2)))])


def test_a_variable_may_go_by_its_number():
    x = given(W.floats(3))
    writes = [assign(handle("first"), x), assign(constant([7]), op("NEG", x))]
    check(Graph([read(constant([n]), (3,)) for n in (0, 7)], effects=writes))


def basic_lstm(output, cell):
    inputs = given(W.floats(1, 3)), output, W.matrix(16, 7), W.floats(16), cell
    return op("LSTM", *inputs, out=[result()] * 4, kernel_type=1, fused_activation_function=TANH)


def test_a_basic_lstm_leaves_its_state_in_its_inputs():
    graph = Graph(basic_lstm(given(W.floats(1, 4)), given(W.floats(1, 4)))[0])

    def three_calls(module):
        runner = module.Interpreter(model_content=build(graph), experimental_op_resolver_type=PLAIN)
        runner.allocate_tensors()
        for detail, x in zip(runner.get_input_details(), graph.values, strict=True):
            runner.set_tensor(detail["index"], x)
        for _ in range(3):
            runner.invoke()
        details = runner.get_output_details() + runner.get_input_details()
        return [runner.get_tensor(detail["index"]) for detail in details]

    assert_same(three_calls(api), three_calls(litert))


def test_later_ops_read_the_state_that_a_basic_lstm_wrote():
    cell = op("NEG", given(W.floats(1, 4)))
    check(op("ADD", basic_lstm(given(W.floats(1, 4)), cell)[0], cell))


def test_a_basic_lstm_keeps_a_state_that_is_not_marked_as_one():
    states = [Tensor(np.dtype(np.float32), (1, 4), fields={"is_variable": True}) for _ in "hc"]
    graph = Graph(basic_lstm(*states)[0])

    def second_call():
        module, state = import_tflite(build(graph)), {}
        reference.run(module, graph.values, state=state)
        return reference.run(module, graph.values, state=state)

    marked = second_call()
    for tensor in states:
        tensor.fields.clear()
    assert_same(second_call(), marked)


def test_too_many_ops_are_refused_before_any_is_translated(monkeypatch):
    graph = Graph(op("NEG", given(W.floats(2))))
    for _ in range(10):
        y = given(W.floats(2))
        for _ in range(4):
            y = op("STABLEHLO_COMPOSITE", y, decomposition_subgraph_index=graph)
        graph = Graph(y)
    monkeypatch.delattr(importer, "Node")
    with pytest.raises(ModelError, match="past the limit of 200,000 ops"):
        import_tflite(build(graph))
