"""A written .tflite stores its weights as its source did."""

import numpy as np
import pytest
from support import graphs
from support.round_trip import assert_comes_back, operators, rewritten
from support.tflite_builder import SAME, Graph, build, constant, op, result
from support.tflite_data import Data
from support.tflite_runners import OpResolverType, assert_same, run_litert, run_reference

from tflgpu import dialects as d
from tflgpu.dialects.attributes import Bytes
from tflgpu.dialects.model_file import ModelFile, set_model_file
from tflgpu.frontend.export.requantize import requantize
from tflgpu.frontend.tflite.reader import read_model

data = Data(seed=0)
WINDOW = {"stride_h": 1, "stride_w": 1, "padding": SAME}


def largest_constant(model):
    tensors = read_model(model).subgraphs[0].tensors
    return max((x for x in tensors if x.data is not None), key=lambda x: np.prod(x.shape))


def widened(weights):
    return op("DEQUANTIZE", weights, out=result(shape=weights.shape))


def dense(weights, **options):
    return op("FULLY_CONNECTED", data.floats(2, 32), weights, **options)


def convolution(name, weights):
    return op(name, data.floats(1, 5, 5, 32), weights, data.weights(32), **WINDOW)


UNCHANGED = {
    "float32 that halves could hold": dense(np.float32(np.float16(data.weights(32, 32)))),
    "float16": dense(widened(constant(np.float16(data.weights(32, 32))))),
    "weight-only": dense(widened(data.int8_weights(32, 32, axis=0))),
    "dynamic range": dense(data.int8_weights(32, 32, axis=0), asymmetric_quantize_inputs=True),
    "dynamic range, one scale": dense(data.int8_weights(32, 32)),
    "convolution": convolution("CONV_2D", data.int8_weights(32, 3, 3, 32, axis=0)),
    "depthwise": convolution("DEPTHWISE_CONV_2D", data.int8_weights(1, 3, 3, 32, axis=3)),
    "addend": op("ADD", data.floats(32), widened(constant(data.quantized(32, 32).value, (0.1, 9)))),
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_weights_keep_their_type_and_their_kernel(name):
    """A layer that rounds its inputs differs from an exact one by far more than the tolerance."""
    again = rewritten(model := build(graph := Graph(UNCHANGED[name])))
    assert operators(again) == operators(model)
    assert largest_constant(again).type == largest_constant(model).type
    assert_same(run_litert(again, graph.values), run_litert(model, graph.values))


def test_a_float_layer_whose_weights_happen_to_fit_a_grid_stays_exact():
    selection = np.eye(32, dtype=np.float32)
    graph = Graph([dense(selection), dense(data.int8_weights(32, 32))])
    again = rewritten(model := build(graph))
    assert_same(run_litert(again, graph.values), run_litert(model, graph.values))


def test_a_file_with_both_forms_of_a_layer_gets_the_exact_one():
    hybrid, exact = data.int8_weights(32, 32), widened(data.int8_weights(32, 32))
    graph = Graph(op("FULLY_CONNECTED", dense(hybrid), exact))
    model = build(graph)
    assert_same(run_litert(rewritten(model), graph.values), run_reference(model, graph.values))


@pytest.mark.parametrize(
    ("weights", "stored"),
    [(data.int8_weights(32, 32), "INT8"), (constant(np.float16(data.weights(32, 32))), "FLOAT32")],
)
def test_a_folded_scale_goes_into_the_scales_and_is_never_rounded_to_halves(weights, stored):
    graph = Graph(op("MUL", dense(widened(weights)), data.weights(32, low=0.5)))
    again = rewritten(model := build(graph))
    assert "MUL" not in operators(again) and largest_constant(again).type == stored
    assert_same(run_litert(again, graph.values), run_litert(model, graph.values))


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("count", "dtype"), [(1, "f4"), (2, "f4"), (4, "f4"), (4, "f2"), (8, "f2"), (8, "f4")]
)
def test_packed_weights_stay_packed(bits, has_zero_points, count, dtype):
    g = graphs.Graph()
    packed = Bytes(g.rng.bytes(4 * 64 * bits // 8))
    scales = g.rng.uniform(0.01, 0.02, count).astype(dtype)
    zero_points = g.rng.integers(-2, 2, count) | 1 if has_zero_points else None
    weights = g(d.QuantizedConstantOp, packed, (4, 64), bits, scales, zero_points)
    g.returning(
        g(d.FullyConnectedOp, g.input(3, 64), weights),
        g(d.GatherOp, weights, g.given(np.int64([[3, 0]])), 0),
    )
    stored = largest_constant(assert_comes_back(g))
    assert (stored.type, stored.data.tobytes()) == (f"INT{bits}", packed.data)


@pytest.mark.parametrize("resolver", [[], [OpResolverType.AUTO]], ids=["plain", "xnnpack"])
def test_sparse_weights_stay_sparse(resolver):
    g = graphs.Graph()
    weights = np.float16(g.random((40, 1, 1, 32)) * (g.rng.random((40, 1, 1, 32)) < 0.2))
    g.returning(g(d.Conv2DOp, g.input(1, 2, 2, 32), g.constant(weights)))
    set_model_file(g.module, ModelFile(uses=("FLOAT16", "sparse")))
    stored = largest_constant(assert_comes_back(g, *resolver))
    assert stored.sparsity and stored.data.nbytes == 2 * np.count_nonzero(weights)


def test_floats_that_are_not_on_a_grid_are_not_quantised():
    steps = data.int8_weights(8, 64).value * np.float32(0.01)
    assert requantize(steps, [4, 8], 0)[0] == 8
    assert requantize(steps, [4], 0) is None
    steps[7, 63] += 1e-5
    assert requantize(steps, [8], 0) is None
