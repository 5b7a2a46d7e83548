"""The forms in which converters write files, and the IR that the importer makes of them."""

import mmap
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support.tflite_builder import (
    RELU6,
    SAME,
    TANH,
    Graph,
    build,
    constant,
    given,
    model_table,
    op,
    pack,
    result,
)
from support.tflite_data import Data
from support.tflite_runners import assert_same, run_litert, run_reference

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.dialects.interface import input_ports, output_ports
from tflgpu.frontend import import_tflite
from tflgpu.frontend.ops.table import op_table

STEP = {"stride_h": 1, "stride_w": 1, "padding": SAME}


@pytest.fixture
def data():
    return Data(seed=3)


def body(model, *arguments):
    return list(d.main_function(import_tflite(model, *arguments)).body.ops)[:-1]


def names(model):
    return [found.name.removeprefix("tflgpu.") for found in body(model)]


def matches_litert(outputs, steps=0):
    graph = Graph(outputs)
    model = build(graph)
    assert_same(run_reference(model, graph.values), run_litert(model, graph.values), steps)
    return model


def test_the_op_table_in_the_docs_is_current():
    page = (Path(__file__).parents[2] / "docs" / "ops.md").read_text()
    assert f"\n\n{op_table()}\n\n" in page, "paste in `python -m tflgpu.frontend.ops.table`"


def test_ops_and_ports_carry_the_models_names(data):
    x = given(data.quantized(4).value, (0.5, 3), name="in/put;\n")
    model = build(op("DEQUANTIZE", x, out=result(name="out")))
    function = d.main_function(import_tflite(model))
    assert input_ports(function) == [d.Port("in/put;\n", 0, 0.5, 3)]
    assert output_ports(function) == [d.Port("out", 1)]
    assert function.attributes["tflgpu.source_ops"].data == 1
    (negation,) = body(build(op("NEG", data.floats(2), out=result(name="minus"))))
    assert d.tensor_name(negation) == "minus"


def test_half_weights_fold_into_one_float_constant(data):
    halves = op("DEQUANTIZE", data.weights(3, 4).astype(np.float16), out=result())
    model = matches_litert(op("FULLY_CONNECTED", data.floats(2, 4), halves))
    assert names(model) == ["constant", "fully_connected"]


@pytest.mark.parametrize(("name", "axis"), [("CONV_2D", 0), ("DEPTHWISE_CONV_2D", 3)])
def test_weight_only_quantisation_runs_on_the_real_weights(data, name, axis):
    x, stored = data.floats(1, 4, 4, 3), data.int8_weights(1 if axis else 3, 3, 3, 3, axis=axis)
    real = stored.value * stored.grid[0].reshape(-1, *[1] * (3 - axis))
    found = run_reference(build(op(name, x, stored, None, **STEP)), [x.value])
    plain = build(op(name, x, real, np.zeros(3, np.float32), **STEP))
    assert_same(found, run_litert(plain, [x.value]))


def test_hybrid_weights_labelled_uint8_are_signed(data):
    stored = data.int8_weights(5, 16)
    x = given(np.float32([[127, *data.rng.integers(-127, 127, 15)]]))
    matches_litert(op("FULLY_CONNECTED", x, constant(stored.value.view(np.uint8), stored.grid)))


def test_int4_weights_unpack_low_half_first(data):
    x, values = data.floats(2, 3), data.rng.integers(-8, 8, 9).astype(np.int8)
    nibbles = np.append(values, np.int8(0)).view(np.uint8) & 15
    packed = constant(nibbles[::2] | nibbles[1::2] << 4, (0.25, 0), shape=[3, 3], type=17)
    (found,) = run_reference(build(op("FULLY_CONNECTED", x, packed)), [x.value])
    np.testing.assert_allclose(found, x.value @ values.reshape(3, 3).T / 4, atol=1e-5)


def sparse(dense, block, order, index_type):
    """Blocks along the last axis, with the second level visited compressed."""
    rows, columns = dense.shape
    tiles = dense.reshape(rows, columns // block, block).transpose(*order, 2)
    kept = tiles.any(axis=2)
    levels = [schema.DimensionMetadataT() for _ in range(3)]
    levels[0].denseSize, levels[1].format, levels[2].denseSize = len(tiles), 1, block
    vectors = {"Segments": [0, *kept.sum(axis=1).cumsum()], "Indices": kept.nonzero()[1]}
    for field, values in vectors.items():
        vector = getattr(schema, f"{index_type}T")()
        vector.values = list(values)
        setattr(levels[1], f"array{field}", vector)
        setattr(levels[1], f"array{field}Type", getattr(schema.SparseIndexVector, index_type))
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [*order, 2], [1], levels
    return constant(tiles[kept], shape=list(dense.shape), sparsity=sparsity)


@pytest.mark.parametrize(
    ("block", "order", "index_type"),
    [(4, (0, 1), "Int32Vector"), (1, (0, 1), "Uint8Vector"), (2, (1, 0), "Uint16Vector")],
)
def test_sparse_weights_densify(data, block, order, index_type):
    dense = data.weights(6, 8) * (data.rng.random((6, 8)) < 0.2)
    weights = op("DENSIFY", sparse(dense, block, order, index_type))
    model = matches_litert(op("ADD", data.floats(6, 8), weights))
    assert body(model)[0].array.tolist() == dense.tolist()


def test_buffers_after_the_flatbuffer_and_appended_metadata(data, tmp_path):
    x, weights = data.floats(5), data.weights(5)
    table = model_table(op("MUL", x, weights))
    table.buffers[1].data, table.buffers[1].offset, table.buffers[1].size = None, 4096, 20
    path = tmp_path / "model.tflite"
    path.write_bytes(pack(table).ljust(4096, b"\0") + weights.tobytes() + b"PK\x03\x04labels")
    with path.open("rb") as file:
        module = import_tflite(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    assert_same(reference.run(module, [x.value]), [x.value * weights])


def test_each_signature_imports_its_own_subgraph(data):
    model = build(op("NEG", data.floats(2)), op("ABS", data.floats(3)), signatures=["a", "b"])
    found = [body(model, None, key)[0].name for key in (None, "a", "b")]
    assert found == ["tflgpu.neg", "tflgpu.neg", "tflgpu.abs"]


def test_shape_arithmetic_folds_for_the_shapes_given(data):
    x = given(data.weights(2, 3, 5), shape=[1, 1, 5], shape_signature=[-1, -1, 5])
    shape = op("SHAPE", x, out=result(np.int32), out_type=2)
    rows = op("REDUCE_PROD", op("SLICE", shape, [0], [2]), [0], keep_dims=True)
    none = op("GATHER", shape, [], axis=0)
    last = op("STRIDED_SLICE", shape, [-1], [0], [1], shrink_axis_mask=1)
    last = op("PACK", op("MUL", last, op("REDUCE_PROD", none, [0])), values_count=1)
    model = matches_litert(op("RESHAPE", x, op("CONCATENATION", rows, none, last, axis=0)))
    (reshape,) = body(model, [(4, 7, 5)])
    assert d.shape_of(reshape.result) == (28, 5)


def test_a_large_fill_stays_a_broadcast():
    model = build(op("TILE", op("FILL", [1000, 1000], 2.0, out=result()), [2, 2]))
    assert names(model) == ["constant", "broadcast", "tile"]


def test_a_composite_op_runs_its_decomposition(data):
    def composite(subgraph, *inputs):
        return op("STABLEHLO_COMPOSITE", *inputs, decomposition_subgraph_index=subgraph)

    x, scale = data.floats(2, 3), data.weights(3)
    a, b = data.floats(2, 3), data.floats(3)
    model = build(
        composite(1, composite(1, x, scale), scale),
        Graph(composite(2, op("MUL", a, b)), inputs=[a, b]),
        op("TANH", data.floats(2, 3)),
    )
    assert_same(run_reference(model, [x.value]), [np.tanh(np.tanh(x.value * scale) * scale)])


ATTENTION = "odml.scaled_dot_product_attention"


@pytest.mark.parametrize(
    ("name", "time", "adj_y", "is_scaled", "is_transposed"),
    [
        (ATTENTION, 6, False, True, True),
        (ATTENTION, 6, False, False, True),
        (ATTENTION, 4, False, True, True),
        (ATTENTION, 4, True, True, True),
        ("another", 6, False, True, False),
    ],
    ids=["faulty", "unscaled", "square", "sound and square", "no attention"],
)
def test_the_transpose_that_the_converter_loses_is_put_back(
    data, name, time, adj_y, is_scaled, is_transposed
):
    (q, a), (k, b) = ([data.floats(*shape) for _ in "12"] for shape in [(3, 2, 4), (1, time, 1, 4)])
    keys = op("MUL", b, 0.5) if is_scaled else b
    keys = op("RESHAPE", keys, [1, 1, 4, time], out=result(shape=(1, 1, 4, time)))
    keys = op("RESHAPE", op("BROADCAST_TO", keys, [1, 3, 4, time]), [3, 4, time])
    scores = op("STABLEHLO_COMPOSITE", q, k, decomposition_subgraph_index=1)
    scores.producer.options["name"] = name
    body = Graph(op("BATCH_MATMUL", a, keys, adj_y=adj_y), inputs=[a, b])
    model = build(Graph(scores, inputs=[q, k]), body)
    matrix = k.value.reshape(time, 4).T if is_transposed else k.value.reshape(4, time)
    expected = q.value @ matrix / (1 + is_scaled)
    assert_same(run_reference(model, [q.value, k.value]), [expected])


def test_a_quantised_model_keeps_its_types(data):
    x, w = data.quantized(1, 4, 4, 3), data.int8_weights(5, 1, 1, 3, axis=0)
    bias, out = data.int32_bias(x, w, 5), result(np.int8, (0.04, -100))
    y = op("CONV_2D", x, w, bias, out=out, fused_activation_function=RELU6, **STEP)
    y = op("MEAN", op("TRANSPOSE", y, [0, 2, 1, 3]), [1], keep_dims=False)
    model = matches_litert(op("RELU", y), steps=1)
    ops = [found for found in body(model) if not isinstance(found, d.ConstantOp)]
    names = [found.name.removeprefix("tflgpu.") for found in ops]
    assert names == ["conv2d", "clamp", "transpose", "mean", "reshape", "relu"]
    assert {str(d.element_of(found.result)) for found in ops} == {"!tflgpu.quant<i8, 0.04:-100>"}


def test_a_fused_tanh_is_applied(data):
    """LiteRT's CPU kernels skip it, and its GPU delegate does not."""
    x = data.floats(5)
    model = build(op("ADD", x, x, fused_activation_function=TANH))
    assert_same(run_reference(model, [x.value]), [np.tanh(2 * x.value)])


def test_gather_nd_gives_zeros_for_any_component_out_of_range(data):
    x = data.positives(3, 4)
    indices = given(np.int32([[0, 4], [1, -1], [3, 0], [2**30, 1], [-(2**31), 2], [2, 3]]))
    (found,) = run_reference(build(op("GATHER_ND", x, indices)), [x.value, indices.value])
    assert found.tolist() == [0, 0, 0, 0, 0, x.value[2, 3]]


def test_the_constants_are_the_only_copy_of_the_weights(data):
    y = data.floats(1, 512)
    for _ in range(8):
        y = op("FULLY_CONNECTED", y, data.weights(512, 512))
    model = build(y)
    import_tflite(model)
    tracemalloc.start()
    import_tflite(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * len(model)


@pytest.mark.parametrize(
    ("beta", "expected"),
    [(2, [0.5, 0, 0.5, 0]), (1e30, [0.5, 0, 0.5, 0]), (-2, [0, 1, 0, 0]), (0, [0.25] * 4)],
)
def test_softmax_stays_finite_for_any_beta(beta, expected):
    x = given(np.float32([[3e38, -3e38, 3e38, 0]]))
    assert run_reference(build(op("SOFTMAX", x, beta=beta)), [x.value])[0].tolist() == [expected]
