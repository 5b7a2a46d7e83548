"""A written .tflite stores its weights as its source did."""

import numpy as np
import pytest
from support import graphs
from support.round_trip import assert_comes_back, operators, rewritten, written
from support.tflite_builder import SAME, Graph, build, constant, given, op, result
from support.tflite_data import Data
from support.tflite_runners import OpResolverType, assert_same, run_litert, run_reference
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.dialects.attributes import Bytes
from tflgpu.dialects.model_file import ModelFile, set_model_file
from tflgpu.frontend.export.requantize import requantize
from tflgpu.frontend.tflite.reader import read_model
from tflgpu.passes import DropDynamicRangePass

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


def shifted(x):
    """All but a few bits of the shifted tensor are lost if LiteRT rounds it before the shift."""
    return op("SUB", given(x.value + np.float32(100)), np.float32(100))


def scaled(x):
    return op("MUL", x, data.weights(x.shape[-1] if x.shape else 32, low=0.01))


def on_a_grid(*shape):
    return np.float32(data.int8_weights(*shape).value * 0.01)


def layer(name, x, *shape, axis=None):
    return op(name, x, data.int8_weights(*shape, axis=axis), data.weights(32), **WINDOW)


ROUNDED = {
    "a shift ahead": op("FULLY_CONNECTED", shifted(data.floats(2, 32)), data.int8_weights(32, 32)),
    "a scale ahead": layer("CONV_2D", scaled(data.floats(1, 5, 5, 32)), 32, 1, 1, 32, axis=0),
    "a scale behind": scaled(layer("CONV_2D", data.floats(1, 5, 5, 32), 32, 3, 3, 32)),
    "one pixel": layer("CONV_2D", data.floats(2, 1, 1, 32), 32, 1, 1, 32, axis=0),
    "groups": layer("CONV_2D", data.floats(1, 4, 4, 32), 32, 3, 3, 16, axis=0),
    "few weights": layer("DEPTHWISE_CONV_2D", data.floats(1, 4, 4, 32), 1, 2, 2, 32, axis=3),
    "a constant input": op(
        "ADD",
        data.floats(2, 8),
        op("FULLY_CONNECTED", data.weights(2, 8), data.int8_weights(8, 8), out=result()),
    ),
    "a batch of matrices": op(
        "BATCH_MATMUL", data.floats(2, 3, 8), data.int8_weights(2, 4, 8), adj_y=True
    ),
    "keys": op(
        "BATCH_MATMUL",
        op("SOFTMAX", op("BATCH_MATMUL", data.floats(2, 3, 8), data.int8_weights(2, 8, 4)), beta=1),
        data.int8_weights(2, 4, 8),
    ),
    "beside floats on a grid": [dense(on_a_grid(32, 32)), dense(data.int8_weights(32, 32))],
    "beside a weight-only layer": [
        dense(widened(data.int8_weights(32, 32))),
        dense(data.int8_weights(32, 32)),
    ],
    "beside an asymmetric layer": [
        dense(data.int8_weights(32, 32), asymmetric_quantize_inputs=True),
        dense(data.int8_weights(32, 32)),
    ],
}


@pytest.mark.parametrize("name", ROUNDED)
def test_litert_rounds_what_it_rounded_in_the_source(name):
    model = build(graph := Graph(ROUNDED[name]))
    assert_same(run_litert(rewritten(model), graph.values), run_litert(model, graph.values))


def test_floats_that_happen_to_fit_a_grid_stay_floats():
    again = rewritten(build(ROUNDED["beside floats on a grid"]))
    assert operators(again) == ["FULLY_CONNECTED", "FULLY_CONNECTED"]


def test_the_rounding_survives_text_and_goes_on_request(tmp_path):
    model = build(graph := Graph(ROUNDED["a shift ahead"]))
    (text := tmp_path / "model.mlir").write_text(str(load_module(model)))
    module = load_module(text)
    assert_same(run_litert(written(module), graph.values), run_litert(model, graph.values))
    DropDynamicRangePass().apply(Context(), module)
    assert_same(run_litert(written(module), graph.values), run_reference(model, graph.values))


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


VERSIONS = {
    "rows": (dense(data.weights(4, 32)), 1),
    "symmetric": (dense(data.int8_weights(4, 32)), 3),
    "asymmetric": (dense(data.int8_weights(4, 32), asymmetric_quantize_inputs=True), 9),
    "a scale for each row": (dense(data.int8_weights(4, 32, axis=0)), 12),
    "a plain gather": (op("GATHER", data.floats(4), data.ints(2, low=0, high=4)), 1),
    "rank 5, alike": (op("SUB", data.floats(2, 1, 2, 1, 2), data.floats(2, 1, 2, 1, 2)), 1),
    "floats from bytes": (op("CAST", data.ints(4, dtype=np.int8), out=result()), 3),
    "dilated": (
        op(
            "DEPTHWISE_CONV_2D",
            *(data.floats(1, 5, 5, 2), data.weights(1, 2, 2, 2), data.weights(2)),
            dilation_h_factor=2,
            **WINDOW,
        ),
        2,
    ),
}


@pytest.mark.parametrize("name", VERSIONS)
def test_an_op_has_the_version_that_the_converter_would_give_it(name):
    output, version = VERSIONS[name]
    (code,) = read_model(rewritten(build(output))).table["operator_codes"]
    assert code["version"] == version
